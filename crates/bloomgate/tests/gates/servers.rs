//! Real Redis servers on free loopback ports, which end with the test.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bloomgate::gate::{GateOptions, Layout, RedisGate, RedisOptions};

struct Server {
    process: Child,
    ports: [u16; 2],
    _folder: tempfile::TempDir,
}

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

impl Server {
    fn start(in_cluster: bool) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let (ports, folder) = (
            listeners.map(|free| free.local_addr().unwrap().port()),
            tempfile::tempdir().unwrap(),
        );
        let cluster = if in_cluster { "yes" } else { "no" };
        let options = format!(
            "--bind 127.0.0.1 --port {} --cluster-port {} --cluster-enabled {cluster}",
            ports[0], ports[1]
        );
        let spawn = |name| {
            Command::new(name)
                .args(options.split(' '))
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
        format!("redis://127.0.0.1:{}", self.ports[0])
    }

    fn run(&self, command: &str) -> redis::RedisResult<String> {
        let words: Vec<_> = command.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut redis::Client::open(self.url())?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// One server, and a Cluster of three.
pub struct Servers {
    servers: Vec<Server>,
    gates: std::cell::Cell<u32>,
}

impl Servers {
    pub fn start() -> Self {
        let servers = Vec::from([false, true, true, true].map(Server::start));
        for (node, slots) in servers[1..]
            .iter()
            .zip(["0 5460", "5461 10922", "10923 16383"])
        {
            node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}")).unwrap();
            for Server {
                ports: [port, bus], ..
            } in &servers[1..]
            {
                node.run(&format!("CLUSTER MEET 127.0.0.1 {port} {bus}"))
                    .unwrap();
            }
        }
        wait_until(|| {
            servers[1..].iter().all(|node| {
                node.run("CLUSTER INFO")
                    .unwrap()
                    .contains("cluster_state:ok")
            })
        });
        Self {
            servers,
            gates: 0.into(),
        }
    }

    /// A name for a new gate in each layout, on the server and on the Cluster.
    pub fn places(&self) -> Vec<RedisOptions> {
        let place = |server: &Server, layout| {
            let name = format!("gate {}", self.gates.replace(self.gates.get() + 1));
            RedisOptions {
                layout: Some(layout),
                ..RedisOptions::new(&server.url(), &name).unwrap()
            }
        };
        self.servers[..2]
            .iter()
            .flat_map(|server| [Layout::Direct, Layout::Log].map(|layout| place(server, layout)))
            .collect()
    }

    pub fn gates(&self, options: &GateOptions) -> Vec<RedisGate> {
        self.places()
            .iter()
            .map(|place| RedisGate::open(place, options).unwrap())
            .collect()
    }
}
