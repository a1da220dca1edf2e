//! A gate's figures for Prometheus.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use super::Stats;
use crate::{Error, Result};

impl Stats {
    /// In Prometheus's text format.
    pub fn prometheus(&self) -> String {
        let count = |count: u64| Some(count as f64);
        let metrics = [
            ("offered_total", "Keys offered", count(self.offered)),
            ("kept_total", "Keys called new", count(self.kept)),
            ("dropped_total", "Keys called seen", count(self.dropped)),
            (
                "rotations_total",
                "Slices or generations started",
                count(self.rotations),
            ),
            ("late_total", "Rows behind the watermark", count(self.late)),
            (
                "stray_total",
                "Rows dated far ahead of their neighbours",
                count(self.stray),
            ),
            (
                "false_positives_total",
                "New keys that the filter alone would have dropped",
                self.false_positives.and_then(count),
            ),
            (
                "growths",
                "Layers that the filter has added and still holds",
                count(self.growths),
            ),
            ("keys", "Keys remembered", count(self.keys)),
            ("bytes", "Memory held", count(self.bytes)),
            (
                "fill_ratio",
                "Share of the filter's bits that are set",
                self.fill_ratio,
            ),
            (
                "error_rate",
                "Chance that the filter calls a new key seen",
                Some(self.error_rate),
            ),
        ];
        let mut text = String::new();
        for (name, help, value) in metrics
            .into_iter()
            .filter_map(|(name, help, value)| Some((name, help, value?)))
        {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            let _ = writeln!(
                text,
                "# HELP bloomgate_{name} {help}.\n# TYPE bloomgate_{name} {kind}\nbloomgate_{name} {value}"
            );
        }
        text
    }
}

/// Answers every HTTP request with a gate's metrics, until it is dropped.
pub struct MetricsServer(Arc<tiny_http::Server>);

impl MetricsServer {
    /// `address` is `HOST:PORT`, or a port alone for the loopback interface.
    pub fn start(address: &str, stats: impl Fn() -> Stats + Send + 'static) -> Result<Self> {
        let port = address.strip_prefix(':').unwrap_or(address).parse::<u16>();
        let address = port.map_or(address.into(), |port| format!("127.0.0.1:{port}"));
        let server = tiny_http::Server::http(&address).map_err(|error| {
            Error::options(format!("metrics cannot be served on {address}: {error}"))
        })?;
        let server = Arc::new(server);
        let requests = server.clone();
        std::thread::spawn(move || {
            let kind = tiny_http::Header::from_bytes("Content-Type", "text/plain; version=0.0.4")
                .expect("a valid header");
            for request in requests.incoming_requests() {
                let _ = request.respond(
                    tiny_http::Response::from_string(stats().prometheus())
                        .with_header(kind.clone()),
                );
            }
        });
        Ok(Self(server))
    }

    /// Where it listens.
    pub fn address(&self) -> Option<SocketAddr> {
        self.0.server_addr().to_ip()
    }
}

impl Drop for MetricsServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}
