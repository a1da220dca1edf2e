//! A gate's figures for Prometheus.

use std::net::SocketAddr;
use std::sync::Arc;

use tiny_http::{Header, Response, Server};

use super::Stats;
use crate::{Error, Result};

/// Metrics in Prometheus's text format.
#[derive(Default)]
struct Page {
    text: String,
}

impl Page {
    /// Adds a figure that only ever rises.
    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.add("counter", name, help, value as f64);
    }

    /// Adds a figure that may rise and fall.
    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.add("gauge", name, help, value);
    }

    fn add(&mut self, kind: &str, name: &str, help: &str, value: f64) {
        self.text += &format!("# HELP bloomgate_{name} {help}.\n");
        self.text += &format!("# TYPE bloomgate_{name} {kind}\n");
        self.text += &format!("bloomgate_{name} {value}\n");
    }
}

impl Stats {
    /// The figures in Prometheus's text format.
    pub fn prometheus(&self) -> String {
        let mut page = Page::default();
        page.counter("offered_total", "Keys offered", self.offered);
        page.counter("kept_total", "Keys called new", self.kept);
        page.counter("dropped_total", "Keys called seen", self.dropped);
        page.counter(
            "rotations_total",
            "Slices or generations started",
            self.rotations,
        );
        page.counter("late_total", "Rows behind the watermark", self.late);
        page.counter(
            "stray_total",
            "Rows dated far ahead of their neighbours",
            self.stray,
        );
        if let Some(false_positives) = self.false_positives {
            page.counter(
                "false_positives_total",
                "New keys that the filter alone would have dropped",
                false_positives,
            );
        }
        page.gauge(
            "growths",
            "Layers that the filter has added and still holds",
            self.growths as f64,
        );
        page.gauge("keys", "Keys remembered", self.keys as f64);
        page.gauge("bytes", "Memory held", self.bytes as f64);
        if let Some(fill_ratio) = self.fill_ratio {
            page.gauge(
                "fill_ratio",
                "Share of the filter's bits that are set",
                fill_ratio,
            );
        }
        page.gauge(
            "error_rate",
            "Chance that the filter calls a new key seen",
            self.error_rate,
        );
        page.text
    }
}

/// Answers every HTTP request with a gate's metrics, until it is dropped.
pub struct MetricsServer {
    server: Arc<Server>,
}

impl MetricsServer {
    /// `address` is `HOST:PORT`, or a port alone for the loopback interface.
    pub fn start(address: &str, stats: impl Fn() -> Stats + Send + 'static) -> Result<Self> {
        let address = match address.trim_prefix(':').parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) => address.to_string(),
        };
        let server = Server::http(&address).map_err(|error| {
            Error::options(format!("metrics cannot be served on {address}: {error}"))
        })?;
        let server = Arc::new(server);
        let answering = Arc::clone(&server);
        std::thread::spawn(move || answer_requests(&answering, stats));
        Ok(Self { server })
    }

    /// The address on which the server listens.
    pub fn address(&self) -> Option<SocketAddr> {
        self.server.server_addr().to_ip()
    }
}

fn answer_requests(server: &Server, stats: impl Fn() -> Stats) {
    let content_type =
        Header::from_bytes("Content-Type", "text/plain; version=0.0.4").expect("a valid header");
    for request in server.incoming_requests() {
        let response = Response::from_string(stats().prometheus());
        // A client that has gone away is no reason to stop.
        let _ = request.respond(response.with_header(content_type.clone()));
    }
}

impl Drop for MetricsServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
