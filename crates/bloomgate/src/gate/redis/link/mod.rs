//! Gets script calls to the node that holds each shard, through reconnects, failovers and
//! redirections.
//!
//! The `redis` crate's own Cluster client waits for one node at a time and retries out of sight.

mod address;
mod faults;
mod sentinel;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use redis::{Cmd, Connection, FromRedisValue, RedisError, RedisResult, Value};

use address::Node;
pub use address::RedisUrl;
use faults::{Remedy, has_too_many_clients};
use sentinel::Sentinels;

use crate::Result;

/// The pause before a call is tried again. It doubles with each try.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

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

    /// The start of a command that runs the script on a server that knows it.
    fn by_hash(&self) -> Cmd {
        redis::cmd("EVALSHA").arg(&self.hash).clone()
    }

    /// The start of a command that runs the script on any server.
    fn by_source(&self) -> Cmd {
        redis::cmd("EVAL").arg(self.source).clone()
    }
}

/// One run of a script on one shard.
pub(super) struct Call<'a> {
    pub(super) shard: usize,
    pub(super) arguments: Vec<&'a [u8]>,
}

/// A call whose reply has yet to be read.
struct SentCall<'a> {
    shard: usize,
    node: Node,
    reply: &'a mut Option<Value>,
}

/// One client's connections to the nodes that hold one gate.
pub(super) struct Link {
    url: RedisUrl,
    gate_name: String,
    /// The nodes to start from. The last node that answered is first.
    seeds: Vec<Node>,
    /// The Sentinels, if the URL names any. They then find the home, and the seeds are not used.
    sentinels: Option<Sentinels>,
    /// The node for the calls that no Cluster has redirected.
    home: Option<Node>,
    /// The node that a Cluster has named for each shard.
    routes: HashMap<usize, Node>,
    connections: HashMap<Node, Connection>,
    /// Whether any node has answered. Until then an error is more likely a wrong address than a
    /// passing fault, and is not retried.
    has_answered: bool,
    /// Whether a call that meets a fault waits and is sent again, until the URL's time-out.
    pub(super) retries: bool,
    /// Whether a call went unanswered, and so may still reach Redis.
    pub(super) has_strays: bool,
}

impl Link {
    pub(super) fn new(url: &RedisUrl, gate_name: &str) -> Self {
        Self {
            url: url.clone(),
            gate_name: gate_name.into(),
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
        format!("{:?} at {}", self.gate_name, self.url)
    }

    /// Closes this process's sockets, which leaves a forked process's copies of them open.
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

    fn connection(&mut self, node: &Node) -> RedisResult<&mut Connection> {
        match self.connections.entry(node.clone()) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(free) => Ok(free.insert(self.url.connect_to_server(node)?)),
        }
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
            let found = sentinels.find_master();
            self.has_answered |= sentinels.has_answered;
            let master = found?;
            sentinel::check_role(self.connection(&master)?)?;
            master
        } else {
            self.reach_seed()?
        };
        self.home = Some(home.clone());
        Ok(home)
    }

    /// Adds a Cluster's node to the seeds. An empty host stands for the host that told of the node.
    fn learn_node(&mut self, host: &str, port: u16, told_by: &Node) -> Node {
        let host = if host.is_empty() { &told_by.host } else { host };
        let node = Node {
            host: host.into(),
            port,
        };
        if !self.seeds.contains(&node) {
            self.seeds.push(node.clone());
        }
        node
    }

    pub(super) fn server_info(&mut self) -> RedisResult<String> {
        let home = self.home()?;
        redis::cmd("INFO").query(self.connection(&home)?)
    }

    /// Learns a Cluster's masters, so that any may fail. Returns their number, or 0 for one server.
    pub(super) fn discover_masters(&mut self) -> usize {
        self.cluster_masters().map_or(0, |masters| masters.len())
    }

    fn cluster_masters(&mut self) -> RedisResult<HashSet<Node>> {
        let home = self.home()?;
        let slot_ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER")
            .arg("SLOTS")
            .query(self.connection(&home)?)?;
        let mut masters = HashSet::new();
        for range in &slot_ranges {
            if let [_first_slot, _last_slot, master, ..] = range.as_slice()
                && let Some([host, Value::Int(port), ..]) = master.as_sequence()
            {
                let host: String = redis::from_redis_value_ref(host).unwrap_or_default();
                masters.insert(self.learn_node(&host, *port as u16, &home));
            }
        }
        Ok(masters)
    }

    /// Sends a call, and returns the node that will answer it.
    fn send(&mut self, script: &Cmd, call: &Call) -> RedisResult<Node> {
        const KEY_COUNT: usize = 1;
        let node = match self.routes.get(&call.shard) {
            Some(node) => node.clone(),
            None => self.home()?,
        };
        let state_key = format!("bloomgate:{{{}:{}}}:state", self.gate_name, call.shard);
        let mut command = script.clone();
        command.arg(KEY_COUNT).arg(state_key).arg(&call.arguments);
        self.connection(&node)?
            .send_packed_command(&command.get_packed_command())?;
        Ok(node)
    }

    /// Reads the reply to a call. Returns the server's refusal if that came in the reply's place.
    fn receive(&mut self, call: SentCall) -> RedisResult<Option<RedisError>> {
        let answer = self.connection(&call.node)?.recv_response()?;
        let Value::ServerError(refusal) = answer else {
            self.has_answered = true;
            *call.reply = Some(answer);
            return Ok(None);
        };
        let refusal = RedisError::from(refusal);
        if has_too_many_clients(&refusal) {
            // The server has closed the connection, and the next read would hide the reason.
            return Err(refusal);
        }
        self.has_answered = true;
        if refusal.code() == Some("MOVED")
            && let Some((address, _slot)) = refusal.redirect_node()
            && let Some((host, port)) = address.rsplit_once(':')
            && let Ok(port) = port.parse()
        {
            let target = self.learn_node(host, port, &call.node);
            self.routes.insert(call.shard, target);
        }
        Ok(Some(refusal))
    }

    /// Sends every call that has no reply yet, and only then reads, so that all nodes work at once.
    /// Of several refusals, the gravest is returned.
    fn attempt(
        &mut self,
        script: &Cmd,
        calls: &[Call],
        replies: &mut [Option<Value>],
    ) -> RedisResult<()> {
        if self.sentinels.as_ref().is_some_and(Sentinels::has_news) {
            self.disconnect();
        }
        let mut sent = Vec::with_capacity(calls.len());
        for (call, reply) in calls.iter().zip(replies) {
            if reply.is_none() {
                sent.push(SentCall {
                    shard: call.shard,
                    node: self.send(script, call)?,
                    reply,
                });
            }
        }
        let mut gravest: Option<RedisError> = None;
        for call in sent {
            if let Some(refusal) = self.receive(call)?
                && gravest
                    .as_ref()
                    .is_none_or(|earlier| Remedy::of(&refusal) > Remedy::of(earlier))
            {
                gravest = Some(refusal);
            }
        }
        gravest.map_or(Ok(()), Err)
    }

    /// Runs `script` for each call. A call may be sent twice, so it must be safe to repeat.
    pub(super) fn run(&mut self, script: &Script, calls: &[Call]) -> RedisResult<Vec<Value>> {
        let mut replies = vec![None; calls.len()];
        let mut command = script.by_hash();
        let mut start = Instant::now();
        let mut pause = FIRST_PAUSE;
        while let Err(error) = self.attempt(&command, calls, &mut replies) {
            let remedy = Remedy::of(&error);
            // Replies that are still on their way must not be taken for the replies to later calls.
            if remedy == Remedy::Reconnect || error.code().is_none() || self.home.is_none() {
                self.has_strays = true;
                self.disconnect();
            }
            match remedy {
                Remedy::Continue => start = Instant::now(),
                Remedy::GiveUp => return Err(error),
                _ if !self.has_answered || start.elapsed() > self.url.timeout => return Err(error),
                Remedy::Resend if error.code() == Some("NOSCRIPT") => command = script.by_source(),
                Remedy::Resend => {}
                Remedy::Wait | Remedy::Reconnect if !self.retries => return Err(error),
                Remedy::Wait | Remedy::Reconnect => {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
        Ok(replies.into_iter().flatten().collect())
    }

    /// Runs `script` on the first shard, which holds what concerns the whole gate.
    pub(super) fn run_on_first_shard<T: FromRedisValue>(
        &mut self,
        script: &Script,
        arguments: Vec<&[u8]>,
    ) -> Result<T> {
        let call = Call {
            shard: 0,
            arguments,
        };
        let mut replies = self
            .run(script, &[call])
            .map_err(|error| self.explain(error))?;
        self.parse(replies.remove(0))
    }

    pub(super) fn parse<T: FromRedisValue>(&self, value: Value) -> Result<T> {
        redis::from_redis_value(value).map_err(|error| self.explain(error))
    }
}
