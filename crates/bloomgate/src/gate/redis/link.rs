//! Gets script calls to the node that holds each shard, through reconnects, failovers and redirections.
//!
//! The `redis` crate's own Cluster client waits for one node at a time and retries out of sight.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use redis::{Connection, ErrorKind, RedisError, RedisResult, Value};

use super::address::{Node, RedisUrl};
use crate::Error;

/// A Lua script and the SHA-1 that the server knows it by.
pub(super) struct Script {
    source: &'static str,
    hash: String,
}

impl Script {
    pub(super) fn new(source: &'static str) -> Self {
        Self { source, hash: redis::Script::new(source).get_hash().into() }
    }
}

/// A shard's number and the arguments for it.
pub(super) type Call<'a> = (usize, Vec<&'a [u8]>);

pub(super) struct Link {
    url: RedisUrl,
    name: String,
    /// The nodes to start from. The last one that answered is first.
    seeds: Vec<Node>,
    /// Where calls go that no Cluster has redirected.
    home: Option<Node>,
    routes: HashMap<usize, Node>,
    connections: HashMap<Node, Connection>,
    /// Until then an error is more likely a wrong address than a passing fault, and is not retried.
    has_answered: bool,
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

fn remedy(error: &RedisError) -> Remedy {
    let is_moving = || error.detail().is_some_and(|detail| detail.contains("non local key"));
    match error.code() {
        Some("UNFINISHED") => Remedy::Continue,
        Some("NOSCRIPT" | "MOVED") => Remedy::Resend,
        Some("ASK" | "TRYAGAIN" | "LOADING" | "BUSY" | "NOREPLICAS") => Remedy::Wait,
        Some("READONLY" | "CLUSTERDOWN" | "MASTERDOWN") => Remedy::Reconnect,
        Some(_) if is_moving() => Remedy::Wait,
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
            home: None,
            routes: HashMap::new(),
            connections: HashMap::new(),
            has_answered: false,
            has_strays: false,
        }
    }

    /// The gate's name and place, for a message.
    pub(super) fn label(&self) -> String {
        format!("{:?} at {}", self.name, self.url)
    }

    /// Closing a socket leaves the copy of a forked process as it is.
    pub(super) fn disconnect(&mut self) {
        self.connections.clear();
        self.routes.clear();
        self.home = None;
    }

    /// For last words, which are not worth a wait.
    pub(super) fn stop_retrying(&mut self) -> bool {
        self.has_answered = false;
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

    fn master_from(&mut self, seed: &Node) -> RedisResult<Node> {
        let master = match &self.url.service {
            None => seed.clone(),
            Some(service) => {
                let mut sentinel = self.url.connect(seed, true, self.patience())?;
                let master: Option<Node> =
                    redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service).query(&mut sentinel)?;
                master.ok_or((ErrorKind::MasterNameNotFoundBySentinel, "the Sentinel knows no master of that name"))?
            }
        };
        self.connection(&master).map(drop).map(|()| master)
    }

    fn home(&mut self) -> RedisResult<Node> {
        let (mut untried, start) = (self.seeds.len(), Instant::now());
        loop {
            if let Some(home) = &self.home {
                return Ok(home.clone());
            }
            untried -= 1;
            match self.master_from(&self.seeds[0].clone()) {
                Ok(master) => self.home = Some(master),
                Err(error) => {
                    self.seeds.rotate_left(1);
                    if untried == 0 || start.elapsed() > self.url.timeout {
                        return Err(error);
                    }
                }
            }
        }
    }

    fn learn(&mut self, (host, port): (&str, u16), told_by: &Node) -> Node {
        let node = (if host.is_empty() { &told_by.0 } else { host }.to_string(), port);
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
        let ranges = self.connection(&home).and_then(|node| redis::cmd("CLUSTER").arg("SLOTS").query(node));
        let ranges: Vec<Vec<Value>> = ranges.unwrap_or_default();
        let mut masters = Vec::new();
        for node in ranges.iter().filter_map(|range| range.get(2)?.as_sequence()) {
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
    fn attempt(&mut self, how: [&str; 2], calls: &[Call], replies: &mut [Option<Value>]) -> RedisResult<()> {
        let mut sent = Vec::with_capacity(calls.len());
        for ((shard, arguments), reply) in calls.iter().zip(replies).filter(|(_, reply)| reply.is_none()) {
            let node = self.routes.get(shard).cloned().map_or_else(|| self.home(), Ok)?;
            let mut command = redis::cmd(how[0]);
            command.arg(how[1]).arg(1).arg(format!("bloomgate:{{{}:{shard}}}:state", self.name)).arg(arguments);
            self.connection(&node)?.send_packed_command(&command.get_packed_command())?;
            sent.push((*shard, node, reply));
        }
        let mut worst: Option<RedisError> = None;
        for (shard, node, reply) in sent {
            let answer = self.connection(&node)?.recv_response()?;
            self.has_answered = true;
            let Value::ServerError(error) = answer else {
                *reply = Some(answer);
                continue;
            };
            let error = RedisError::from(error);
            let target = error.redirect_node().filter(|_| error.code() == Some("MOVED"));
            if let Some((host, Ok(port))) =
                target.and_then(|(target, _)| target.rsplit_once(':')).map(|(host, port)| (host, port.parse()))
            {
                let target = self.learn((host, port), &node);
                self.routes.insert(shard, target);
            }
            worst = Some(worst.filter(|worst| remedy(worst) >= remedy(&error)).unwrap_or(error));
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
                Remedy::Wait | Remedy::Reconnect => {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(Duration::from_millis(200));
                }
            }
        }
        Ok(replies.into_iter().flatten().collect())
    }

    pub(super) fn explain(&self, error: impl Into<RedisError>) -> Error {
        let (gate, error) = (self.label(), error.into());
        let said = error.detail().map_or_else(|| error.to_string(), Into::into);
        let said = said.split(" script: ").next().unwrap_or_default();
        let problem = match error.code() {
            Some("FORGOT") => return Error::Forgotten { gate, problem: said.into() },
            Some("LAPSED") => {
                let problem = "this worker's claims were freed, since it was silent past its lease or another took its name; \
                               replay its input, with a longer lease";
                return Error::State { file: gate, problem: problem.into() };
            }
            _ if error.kind() == ErrorKind::AuthenticationFailed => "the user or the password is wrong".into(),
            Some("NOAUTH") => "Redis wants a password; put it in the URL or in BLOOMGATE_REDIS_PASSWORD".into(),
            Some(code) => format!("Redis refused: {code} {said}"),
            None if error.is_timeout() => format!("Redis did not answer within {:?}", self.patience()),
            None if error.is_io_error() => format!("Redis cannot be reached: {error}"),
            None => error.to_string(),
        };
        Error::Redis { gate, problem: self.url.without_passwords(problem) }
    }
}
