//! Finds the master that Sentinels name, and hears when they set about replacing it.
//!
//! This follows Sentinel's client specification and goes one step further. In a planned failover
//! the old master takes writes until seconds after its replica is promoted, and `+switch-master`
//! comes after the promotion too. So a client stops at `+try-failover`, which comes before, and
//! goes on when there is a new master.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use redis::{Cmd, Connection, ErrorKind, RedisError, RedisResult, Value};

use super::address::{Node, RedisUrl};

/// How long a Sentinel has to answer before the next Sentinel is asked.
const SENTINEL_PATIENCE: Duration = Duration::from_millis(500);
const FAILOVER_BEGINS: &str = "+try-failover";
/// The events after which the master may be another server, or about to be.
const EVENTS: [&str; 3] = [FAILOVER_BEGINS, "+elected-leader", "+switch-master"];
/// A watcher subscribes again after this many waits without an event, to show up a dead connection.
const MOST_QUIET_WAITS: u32 = 10;

/// What `SENTINEL MASTER` and `SENTINEL SENTINELS` say of an instance.
type Fields = HashMap<String, String>;

fn has_flag(fields: &Fields, flag: &str) -> bool {
    fields
        .get("flags")
        .is_some_and(|flags| flags.split(',').any(|each| each == flag))
}

/// Whether the Sentinel is about to promote a replica.
fn is_promoting(master: &Fields) -> bool {
    match master.get("failover-state").map(String::as_str) {
        Some("select_slave" | "send_slaveof_noone" | "wait_promotion") => true,
        // A Sentinel that is cut off from the others waits here for an election that it cannot win.
        Some("wait_start") => !has_flag(master, "o_down"),
        _ => false,
    }
}

/// An error that is retried like a broken connection.
fn passing_fault(problem: impl Into<String>) -> RedisError {
    io::Error::other(problem.into()).into()
}

/// What one Sentinel believes.
struct Opinion {
    master: Node,
    /// A number that rises with each failover, so the highest is the latest.
    epoch: u64,
    is_promoting: bool,
}

/// What all Sentinels answered when they were asked for the master.
#[derive(Default)]
struct Poll {
    opinions: Vec<Opinion>,
    /// Whether some Sentinel knows no master of that name.
    is_name_unknown: bool,
    /// The most telling error of a Sentinel that gave no answer.
    failure: Option<RedisError>,
}

impl Poll {
    fn add(&mut self, answer: RedisResult<Option<Opinion>>) {
        match answer {
            Ok(Some(opinion)) => self.opinions.push(opinion),
            Ok(None) => self.is_name_unknown = true,
            Err(error) => {
                // A refusal says more than a Sentinel that is down.
                if self.failure.as_ref().is_none_or(RedisError::is_io_error) {
                    self.failure = Some(error);
                }
            }
        }
    }

    /// The master with the latest epoch. In a tie, the first Sentinel that was asked decides.
    fn master(self) -> RedisResult<Node> {
        if self.opinions.iter().any(|opinion| opinion.is_promoting) {
            return Err(passing_fault("the Sentinels are replacing the master"));
        }
        let last_first = self.opinions.into_iter().rev();
        if let Some(latest) = last_first.max_by_key(|opinion| opinion.epoch) {
            return Ok(latest.master);
        }
        match self.failure {
            Some(refusal) if !refusal.is_io_error() => Err(refusal),
            Some(error) if !self.is_name_unknown => {
                Err(passing_fault(format!("no Sentinel answers ({error})")))
            }
            _ => Err(RedisError::from((
                ErrorKind::MasterNameNotFoundBySentinel,
                "no Sentinel knows a master of that name",
            ))),
        }
    }
}

/// The Sentinels of one master.
pub(super) struct Sentinels {
    url: RedisUrl,
    master_name: String,
    /// The Sentinels in the URL, and then the Sentinels that they have named.
    nodes: Vec<Node>,
    watched: HashSet<Node>,
    /// A flag that the watchers set. They end when it is dropped.
    has_news: Arc<AtomicBool>,
    /// Whether any Sentinel has named a master, which shows that the URL is right.
    pub(super) has_answered: bool,
}

impl Sentinels {
    /// `None` unless `url` names Sentinels.
    pub(super) fn of(url: &RedisUrl) -> Option<Self> {
        Some(Self {
            url: url.clone(),
            master_name: url.master_name.clone()?,
            nodes: url.nodes.clone(),
            watched: HashSet::new(),
            has_news: Arc::default(),
            has_answered: false,
        })
    }

    /// Whether the master must be looked up again before the next call.
    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(SeqCst)
    }

    /// Notes that no Sentinel is watched, since a forked child has none of its parent's threads.
    pub(super) fn forget_watchers(&mut self) {
        self.watched.clear();
    }

    fn patience(&self) -> Duration {
        SENTINEL_PATIENCE.min(self.url.patience())
    }

    /// Asks every Sentinel, since at first only the leader of a failover knows of that failover.
    pub(super) fn find_master(&mut self) -> RedisResult<Node> {
        self.has_news.store(false, SeqCst);
        let mut poll = Poll::default();
        // The list grows while it is read, as Sentinels name their peers.
        let mut asked = 0;
        while let Some(node) = self.nodes.get(asked).cloned() {
            poll.add(self.ask(&node));
            asked += 1;
        }
        self.has_answered |= !poll.opinions.is_empty();
        poll.master()
    }

    fn command(&self, name: &str) -> Cmd {
        redis::cmd("SENTINEL")
            .arg(name)
            .arg(&self.master_name)
            .clone()
    }

    /// A Sentinel's opinion, or `None` if the Sentinel does not know the master's name.
    fn ask(&mut self, node: &Node) -> RedisResult<Option<Opinion>> {
        self.watch(node)?;
        let mut sentinel = self.url.connect_to_sentinel(node, self.patience())?;
        // The address is asked for second, so that it is never older than the epoch.
        let fields: RedisResult<Fields> = self.command("MASTER").query(&mut sentinel);
        let address: Option<(String, u16)> = self
            .command("GET-MASTER-ADDR-BY-NAME")
            .query(&mut sentinel)?;
        let Some((host, port)) = address else {
            return Ok(None);
        };
        let fields = fields?;
        let peers: Vec<Fields> = self.command("SENTINELS").query(&mut sentinel)?;
        for peer in peers {
            self.learn_peer(&peer);
        }
        let epoch = fields.get("config-epoch");
        Ok(Some(Opinion {
            master: Node { host, port },
            epoch: epoch.and_then(|epoch| epoch.parse().ok()).unwrap_or(0),
            is_promoting: is_promoting(&fields),
        }))
    }

    fn learn_peer(&mut self, peer: &Fields) {
        if !has_flag(peer, "s_down")
            && let Some(host) = peer.get("ip").cloned()
            && let Some(port) = peer.get("port")
            && let Ok(port @ 1..) = port.parse::<u16>()
        {
            let node = Node { host, port };
            if !self.nodes.contains(&node) {
                self.nodes.push(node);
            }
        }
    }

    /// Starts to watch a Sentinel. It returns once the watcher has subscribed, so that no event
    /// falls between a Sentinel's answer and the subscription.
    fn watch(&mut self, node: &Node) -> RedisResult<()> {
        if self.watched.contains(node) {
            return Ok(());
        }
        let (first_outcome, subscribed) = mpsc::channel();
        let watcher = Watcher {
            url: self.url.clone(),
            node: node.clone(),
            master_name: self.master_name.clone(),
            patience: self.patience(),
            has_news: Arc::downgrade(&self.has_news),
            first_outcome: Some(first_outcome),
        };
        std::thread::spawn(move || watcher.run());
        self.watched.insert(node.clone());
        subscribed.recv().unwrap_or(Ok(()))
    }
}

/// Fails unless the server is a master. A Sentinel may be behind the times.
pub(super) fn check_role(server: &mut Connection) -> RedisResult<()> {
    let role: Vec<Value> = redis::cmd("ROLE").query(server)?;
    match role.first() {
        Some(Value::BulkString(name)) if name == b"master" => Ok(()),
        _ => Err(passing_fault(
            "the server that the Sentinels name is not a master",
        )),
    }
}

/// A thread that listens to one Sentinel's events.
struct Watcher {
    url: RedisUrl,
    node: Node,
    master_name: String,
    patience: Duration,
    has_news: Weak<AtomicBool>,
    /// The channel for the outcome of the first try to subscribe.
    first_outcome: Option<mpsc::Sender<RedisResult<()>>>,
}

impl Watcher {
    fn run(mut self) {
        while let Err(error) = self.listen() {
            if let Some(first_outcome) = self.first_outcome.take() {
                let _ = first_outcome.send(Err(error));
            }
            std::thread::sleep(SENTINEL_PATIENCE);
            if !self.is_wanted() {
                return;
            }
        }
    }

    fn is_wanted(&self) -> bool {
        self.has_news.strong_count() > 0
    }

    fn announce(&self) {
        if let Some(has_news) = self.has_news.upgrade() {
            has_news.store(true, SeqCst);
        }
    }

    fn listen(&mut self) -> RedisResult<()> {
        let mut sentinel = self.url.connect_to_sentinel(&self.node, self.patience)?;
        let mut events = sentinel.as_pubsub();
        for event in EVENTS {
            events.subscribe(event)?;
        }
        if let Some(first_outcome) = self.first_outcome.take() {
            let _ = first_outcome.send(Ok(()));
        } else {
            // Events were missed while there was no subscription.
            self.announce();
        }
        let mut quiet_waits = 0;
        while self.is_wanted() {
            match events.get_message() {
                Ok(event) => {
                    let mut words = event.get_payload_bytes().split(|byte| *byte == b' ');
                    if words.any(|word| word == self.master_name.as_bytes()) {
                        self.announce();
                    }
                }
                Err(error) if error.is_timeout() => quiet_waits += 1,
                Err(error) => return Err(error),
            }
            if quiet_waits == MOST_QUIET_WAITS {
                quiet_waits = 0;
                events.subscribe(FAILOVER_BEGINS)?;
            }
        }
        Ok(())
    }
}
