//! Gets script calls to the node that holds each shard, through reconnects, failovers and redirections.
//!
//! The `redis` crate's own Cluster client waits for one node at a time and retries out of sight.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use redis::{Connection, ErrorKind, RedisError, RedisResult, Value};

use super::address::{Node, RedisUrl};
use super::sentinel::{self, Sentinels};
use crate::Error;

/// A Lua script and the SHA-1 that the server knows it by.
pub(super) struct Script {
    source: &'static str,
    hash: String,
}

impl Script {
    pub(super) fn new(source: &'static str) -> Self {
        Self {
            source,
            hash: redis::Script::new(source).get_hash().into(),
        }
    }
}

/// A shard's number and the arguments for it.
pub(super) type Call<'a> = (usize, Vec<&'a [u8]>);

pub(super) struct Link {
    url: RedisUrl,
    name: String,
    /// The nodes to start from. The last one that answered is first.
    seeds: Vec<Node>,
    /// If the URL names Sentinels, they find the home, and the seeds are not used.
    sentinels: Option<Sentinels>,
    /// Where calls go that no Cluster has redirected.
    home: Option<Node>,
    routes: HashMap<usize, Node>,
    connections: HashMap<Node, Connection>,
    /// Until then an error is more likely a wrong address than a passing fault, and is not retried.
    has_answered: bool,
    /// Whether a call that meets a fault waits and is sent again, until the URL's time-out.
    pub(super) retries: bool,
    /// Whether a call went unanswered, and so may still reach Redis.
    pub(super) has_strays: bool,
}

/// What a failed call asks for, from the mildest.
#[derive(PartialEq, PartialOrd, Clone, Copy)]
enum Remedy {
    /// The script did some of its work.
    Continue,
    Resend,
    Wait,
    Reconnect,
    GiveUp,
}

/// How a script's command fails while its slot moves or its Cluster is down. All have the code `ERR`.
const CLUSTER_FAULTS: [&str; 5] = [
    "non local key",
    "rehashing of the slot",
    "slot not served",
    "slot being trimmed",
    "cluster is down",
];

/// A server at `maxclients` says so in answer to a connection's first command, which may be the login.
fn has_too_many_clients(error: &RedisError) -> bool {
    error
        .detail()
        .is_some_and(|detail| detail.contains("max number of clients"))
}

fn remedy(error: &RedisError) -> Remedy {
    let detail = error.detail().unwrap_or_default();
    match error.code() {
        _ if has_too_many_clients(error) => Remedy::Reconnect,
        Some("UNFINISHED") => Remedy::Continue,
        Some("NOSCRIPT" | "MOVED") => Remedy::Resend,
        Some("ASK" | "TRYAGAIN" | "LOADING" | "BUSY" | "NOREPLICAS") => Remedy::Wait,
        Some("READONLY" | "CLUSTERDOWN" | "MASTERDOWN") => Remedy::Reconnect,
        Some(_) if CLUSTER_FAULTS.iter().any(|fault| detail.contains(fault)) => Remedy::Wait,
        None if matches!(error.kind(), ErrorKind::Io | ErrorKind::Parse) => Remedy::Reconnect,
        _ => Remedy::GiveUp,
    }
}

impl Link {
    pub(super) fn new(url: &RedisUrl, name: &str) -> Self {
        Self {
            url: url.clone(),
            name: name.into(),
            seeds: url.nodes.clone(),
            sentinels: Sentinels::of(url),
            home: None,
            routes: HashMap::new(),
            connections: HashMap::new(),
            has_answered: false,
            retries: true,
            has_strays: false,
        }
    }

    /// The gate's name and place, for a message.
    pub(super) fn label(&self) -> String {
        format!("{:?} at {}", self.name, self.url)
    }

    /// Closing a socket leaves the copy of a forked process as it is.
    fn disconnect(&mut self) {
        self.connections.clear();
        self.routes.clear();
        self.home = None;
    }

    /// Makes the link of a forked child its own.
    pub(super) fn start_anew(&mut self) {
        self.disconnect();
        if let Some(sentinels) = &mut self.sentinels {
            sentinels.forget_watchers();
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        !self.connections.is_empty()
    }

    /// How long one step may take, which leaves time to try again.
    fn patience(&self) -> Duration {
        self.url.timeout / 3
    }

    fn connection(&mut self, node: &Node) -> RedisResult<&mut Connection> {
        let wait = self.patience();
        Ok(match self.connections.entry(node.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => free.insert(self.url.connect(node, false, wait)?),
        })
    }

    /// Connects to the first seed that answers.
    fn reach_seed(&mut self) -> RedisResult<Node> {
        let start = Instant::now();
        let mut untried = self.seeds.len();
        loop {
            let seed = self.seeds[0].clone();
            let Err(error) = self.connection(&seed) else {
                return Ok(seed);
            };
            self.seeds.rotate_left(1);
            untried -= 1;
            if untried == 0 || start.elapsed() > self.url.timeout {
                return Err(error);
            }
        }
    }

    fn home(&mut self) -> RedisResult<Node> {
        if let Some(home) = &self.home {
            return Ok(home.clone());
        }
        let home = if let Some(sentinels) = &mut self.sentinels {
            let master = sentinels.find_master();
            self.has_answered |= sentinels.has_answered;
            let master = master?;
            sentinel::check_role(self.connection(&master)?)?;
            master
        } else {
            self.reach_seed()?
        };
        self.home = Some(home.clone());
        Ok(home)
    }

    fn learn(&mut self, (host, port): (&str, u16), told_by: &Node) -> Node {
        let node = (
            if host.is_empty() { &told_by.0 } else { host }.to_string(),
            port,
        );
        if !self.seeds.contains(&node) {
            self.seeds.push(node.clone());
        }
        node
    }

    pub(super) fn info(&mut self) -> RedisResult<String> {
        let home = self.home()?;
        redis::cmd("INFO").query(self.connection(&home)?)
    }

    /// Learns a Cluster's nodes, so that any may fail. Returns their number, or 0 for one server.
    pub(super) fn discover(&mut self) -> usize {
        let Ok(home) = self.home() else { return 0 };
        let ranges = self
            .connection(&home)
            .and_then(|node| redis::cmd("CLUSTER").arg("SLOTS").query(node));
        let ranges: Vec<Vec<Value>> = ranges.unwrap_or_default();
        let mut masters = Vec::new();
        for node in ranges
            .iter()
            .filter_map(|range| range.get(2)?.as_sequence())
        {
            if let [host, Value::Int(port), ..] = node {
                let host: String = redis::from_redis_value_ref(host).unwrap_or_default();
                masters.push(self.learn((&host, *port as u16), &home));
            }
        }
        masters.sort();
        masters.dedup();
        masters.len()
    }

    /// Sends every call that has no reply yet, and only then reads, so that all nodes work at once.
    fn attempt(
        &mut self,
        how: [&str; 2],
        calls: &[Call],
        replies: &mut [Option<Value>],
    ) -> RedisResult<()> {
        if self.sentinels.as_ref().is_some_and(Sentinels::has_news) {
            self.disconnect();
        }
        let mut sent = Vec::with_capacity(calls.len());
        for ((shard, arguments), reply) in calls
            .iter()
            .zip(replies)
            .filter(|(_, reply)| reply.is_none())
        {
            let node = self
                .routes
                .get(shard)
                .cloned()
                .map_or_else(|| self.home(), Ok)?;
            let mut command = redis::cmd(how[0]);
            command
                .arg(how[1])
                .arg(1)
                .arg(format!("bloomgate:{{{}:{shard}}}:state", self.name))
                .arg(arguments);
            self.connection(&node)?
                .send_packed_command(&command.get_packed_command())?;
            sent.push((*shard, node, reply));
        }
        let mut worst: Option<RedisError> = None;
        for (shard, node, reply) in sent {
            let answer = self.connection(&node)?.recv_response()?;
            let Value::ServerError(error) = answer else {
                self.has_answered = true;
                *reply = Some(answer);
                continue;
            };
            let error = RedisError::from(error);
            if has_too_many_clients(&error) {
                // The server has closed the connection, and the next read would hide the reason.
                return Err(error);
            }
            self.has_answered = true;
            let target = error
                .redirect_node()
                .filter(|_| error.code() == Some("MOVED"));
            if let Some((host, Ok(port))) = target
                .and_then(|(target, _)| target.rsplit_once(':'))
                .map(|(host, port)| (host, port.parse()))
            {
                let target = self.learn((host, port), &node);
                self.routes.insert(shard, target);
            }
            worst = Some(
                worst
                    .filter(|worst| remedy(worst) >= remedy(&error))
                    .unwrap_or(error),
            );
        }
        worst.map_or(Ok(()), Err)
    }

    /// Runs `script` for each call. A call may be sent more than once, so it must be safe to repeat.
    pub(super) fn run(&mut self, script: &Script, calls: &[Call]) -> RedisResult<Vec<Value>> {
        let (mut replies, mut how) = (vec![None; calls.len()], ["EVALSHA", &script.hash]);
        let (mut start, mut pause) = (Instant::now(), Duration::from_millis(2));
        while let Err(error) = self.attempt(how, calls, &mut replies) {
            let remedy = remedy(&error);
            // Replies that are still on their way must not be taken for those of later calls.
            if remedy == Remedy::Reconnect || error.code().is_none() || self.home.is_none() {
                self.has_strays = true;
                self.disconnect();
            }
            match remedy {
                Remedy::Continue => start = Instant::now(),
                Remedy::GiveUp => return Err(error),
                _ if !self.has_answered || start.elapsed() > self.url.timeout => return Err(error),
                Remedy::Resend if error.code() == Some("NOSCRIPT") => how = ["EVAL", script.source],
                Remedy::Resend => {}
                Remedy::Wait | Remedy::Reconnect if !self.retries => return Err(error),
                Remedy::Wait | Remedy::Reconnect => {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(Duration::from_millis(200));
                }
            }
        }
        Ok(replies.into_iter().flatten().collect())
    }

    /// The error for a gate that has lost some keys, and can go on without them.
    pub(super) fn lost_writes(&self, sign: &str) -> Error {
        let cure = "to keep the gate and let the lost keys pass once more, run `bloomgate gate accept-loss` \
                    (`accept_loss` in Python and Rust)";
        Error::Forgotten {
            gate: self.label(),
            problem: format!("{sign}; {cure}"),
        }
    }

    pub(super) fn explain(&self, error: impl Into<RedisError>) -> Error {
        let (gate, error) = (self.label(), error.into());
        let said = error.detail().map_or_else(|| error.to_string(), Into::into);
        let said = said.split(" script: ").next().unwrap_or_default();
        let problem = match error.code() {
            Some("FORGOT") => {
                return Error::Forgotten {
                    gate,
                    problem: said.into(),
                };
            }
            Some("BEHIND") => return self.lost_writes(said),
            Some("LAPSED") => {
                let problem = "this worker's claims were freed, since it was silent past its lease or another took its name; \
                               replay its input, with a longer lease";
                return Error::State {
                    file: gate,
                    problem: problem.into(),
                };
            }
            _ if has_too_many_clients(&error) => {
                "Redis has as many clients as its `maxclients` allows".into()
            }
            Some("WRONGPASS") => "the user or the password is wrong".into(),
            Some("NOAUTH") => {
                "Redis wants a password; put it in the URL or in BLOOMGATE_REDIS_PASSWORD".into()
            }
            Some(code) => format!("Redis refused: {code} {said}"),
            None if error.is_timeout() => {
                format!("Redis did not answer within {:?}", self.patience())
            }
            None if error.is_io_error() => format!("Redis cannot be reached: {error}"),
            None => error.to_string(),
        };
        Error::Redis {
            gate,
            problem: self.url.without_passwords(problem),
        }
    }
}
