//! Real Redis servers on free loopback ports, which end with the test.

use std::cell::Cell;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bloomgate::gate::{GateOptions, Layout, RedisGate, RedisOptions};

/// The first and last slot of each node of the Cluster.
const SLOT_RANGES: [&str; 3] = ["0 5460", "5461 10922", "10923 16383"];

fn wait_until(mut is_ready: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_ready() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "Redis did not come up"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

struct Ports {
    client: u16,
    /// The port on which the nodes of a Cluster talk to each other.
    bus: u16,
}

impl Ports {
    fn find_free() -> Self {
        // Both are held at once, so that they differ.
        let client = TcpListener::bind("127.0.0.1:0").unwrap();
        let bus = TcpListener::bind("127.0.0.1:0").unwrap();
        Self {
            client: client.local_addr().unwrap().port(),
            bus: bus.local_addr().unwrap().port(),
        }
    }
}

#[derive(Clone, Copy)]
enum Mode {
    Standalone,
    ClusterNode,
}

struct Server {
    process: Child,
    ports: Ports,
    _folder: tempfile::TempDir,
}

impl Server {
    fn start(mode: Mode) -> Self {
        let ports = Ports::find_free();
        let folder = tempfile::tempdir().unwrap();
        let cluster_enabled = match mode {
            Mode::Standalone => "no",
            Mode::ClusterNode => "yes",
        };
        let spawn = |program| {
            Command::new(program)
                .args(["--bind", "127.0.0.1"])
                .args(["--port", &ports.client.to_string()])
                .args(["--cluster-port", &ports.bus.to_string()])
                .args(["--cluster-enabled", cluster_enabled])
                .current_dir(&folder)
                .stdout(Stdio::null())
                .spawn()
        };
        let process = spawn("redis-server")
            .or_else(|_| spawn("valkey-server"))
            .expect("`make test` installs Redis");
        let server = Self {
            process,
            ports,
            _folder: folder,
        };
        wait_until(|| server.run("PING").is_ok());
        server
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.ports.client)
    }

    fn run(&self, line: &str) -> redis::RedisResult<String> {
        let mut command = redis::Cmd::new();
        for word in line.split(' ') {
            command.arg(word);
        }
        command.query(&mut redis::Client::open(self.url())?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}

fn start_cluster() -> Vec<Server> {
    let nodes = Vec::from_fn(SLOT_RANGES.len(), |_| Server::start(Mode::ClusterNode));
    for (node, slots) in nodes.iter().zip(SLOT_RANGES) {
        node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}")).unwrap();
        for other in &nodes {
            let Ports { client, bus } = other.ports;
            let meet = format!("CLUSTER MEET 127.0.0.1 {client} {bus}");
            node.run(&meet).unwrap();
        }
    }
    let is_ready = |node: &Server| {
        let info = node.run("CLUSTER INFO").unwrap();
        info.contains("cluster_state:ok")
    };
    wait_until(|| nodes.iter().all(is_ready));
    nodes
}

/// One server, and a Cluster of three.
pub struct Servers {
    standalone: Server,
    cluster: Vec<Server>,
    /// How many names of gates have been given out.
    names_used: Cell<u32>,
}

impl Servers {
    pub fn start() -> Self {
        Self {
            standalone: Server::start(Mode::Standalone),
            cluster: start_cluster(),
            names_used: Cell::new(0),
        }
    }

    /// A name for a new gate in each layout, on the server and on the Cluster.
    pub fn places(&self) -> Vec<RedisOptions> {
        let mut places = Vec::new();
        for server in [&self.standalone, self.cluster.first().unwrap()] {
            for layout in [Layout::Direct, Layout::Log] {
                let name = format!("gate {}", self.names_used.get());
                self.names_used.update(|count| count + 1);
                places.push(RedisOptions {
                    layout: Some(layout),
                    ..RedisOptions::new(&server.url(), &name).unwrap()
                });
            }
        }
        places
    }

    /// A new gate in each of the [`places`](Self::places).
    pub fn gates(&self, options: &GateOptions) -> Vec<RedisGate> {
        self.places()
            .iter()
            .map(|place| RedisGate::open(place, options).unwrap())
            .collect()
    }
}
