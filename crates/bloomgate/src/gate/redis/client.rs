//! One client's calls on a gate's shards. Each call says what the client was last told, so that
//! the server can see whether it has forgotten that.

use std::hash::{BuildHasher, RandomState};
use std::time::{Instant, SystemTime};

use redis::{RedisResult, Value};
use serde::Serialize;

use super::Worker;
use super::link::{Call, Link, Script};
use crate::Result;

/// How long, in ms, the answer to a client's last offer is kept for a retry.
pub(super) const RECEIPT_LIFE: i64 = 3_600_000;
/// The sequence number before a client's first offer.
const NO_OFFER: u64 = 0;

/// What a script is asked to do.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    name: &'static str,
    /// The number of an offer, or of the last offer that a settlement covers.
    sequence: u64,
}

impl Operation {
    /// An operation that concerns no particular offer.
    pub(super) fn named(name: &'static str) -> Self {
        Self {
            name,
            sequence: NO_OFFER,
        }
    }

    pub(super) fn offer(sequence: u64) -> Self {
        Self {
            name: "offer",
            sequence,
        }
    }

    fn is_offer(self) -> bool {
        self.name == "offer"
    }
}

/// What a shard last told this client.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Anchor {
    /// A number that rises when the gate is cleared or a loss is accepted. It is 0 before a reply.
    pub(super) generation: u64,
    /// A number that rises with each write.
    pub(super) version: u64,
    /// A number that changes when a window or a rotation makes the shard forget lapsed claims.
    #[serde(skip)]
    epoch: u64,
    /// The last offer that the shard answered.
    answered: u64,
    /// The server's time of that answer, in ms.
    answered_at: i64,
}

/// One shard's part of an operation.
pub(super) struct Request<'a, T> {
    pub(super) shard: usize,
    /// The operation's own part of `call` in the script.
    pub(super) details: T,
    /// The script's arguments after `call`.
    pub(super) data: Vec<&'a [u8]>,
}

/// `call` in the scripts.
#[derive(Serialize)]
struct Header<'a, T> {
    client: &'a str,
    sequence: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<&'a str>,
    /// The length of a worker's lease, in ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<u64>,
    knows_of_lapse: bool,
    #[serde(flatten)]
    anchor: Anchor,
    #[serde(flatten)]
    details: &'a T,
}

/// One shard's answer.
pub(super) struct Reply {
    /// The server's time, in ms.
    pub(super) now: i64,
    /// What the operation returned.
    pub(super) result: Value,
    /// What the layout adds to every answer.
    pub(super) news: Value,
}

/// Another worker's lease on one shard. Each sign of life moves its end.
#[derive(PartialEq)]
pub(super) struct Lease {
    shard: usize,
    pub(super) client: String,
    ends: i64,
}

pub(super) struct Client {
    pub(super) link: Link,
    script: &'static Script,
    /// `rules` in the scripts.
    rules: String,
    pub(super) id: String,
    pub(super) worker: Option<Worker>,
    /// Whether this client carries on when its claims have lapsed.
    pub(super) outlives_lapses: bool,
    /// Whether this client has carried on after a lapse.
    pub(super) has_lapsed: bool,
    /// An anchor for each shard.
    pub(super) anchors: Vec<Anchor>,
    /// The sequence number of the last offer.
    pub(super) last_offer: u64,
    /// For each shard, the last offer that may have left claims there, until they are settled.
    last_claims: Vec<Option<u64>>,
    /// When the leases on all shards were last renewed.
    renewed_at: Instant,
    /// Whether a shard may have lost track of a claim that lapsed, in a new generation or epoch.
    /// Until then, a claim that is neither pending nor released is final, even if its key has left
    /// the window.
    pub(super) may_miss_lapses: bool,
}

/// 128 random bits. The process is mixed in, because a forked child has its parent's seed.
pub(super) fn random_id() -> String {
    let half = || RandomState::new().hash_one((std::process::id(), SystemTime::now()));
    format!("{:016x}{:016x}", half(), half())
}

impl Client {
    pub(super) fn new(link: Link, script: &'static Script, rules: String, shards: usize) -> Self {
        Self {
            link,
            script,
            rules,
            id: random_id(),
            worker: None,
            outlives_lapses: false,
            has_lapsed: false,
            anchors: vec![Anchor::default(); shards],
            last_offer: NO_OFFER,
            last_claims: vec![None; shards],
            renewed_at: Instant::now(),
            may_miss_lapses: false,
        }
    }

    /// The sequence number for a new offer.
    pub(super) fn next_offer(&mut self) -> u64 {
        self.last_offer += 1;
        self.last_offer
    }

    /// Makes a forked child a new client that knows what its parent knew.
    pub(super) fn start_anew(&mut self) {
        self.link.start_anew();
        self.id = random_id();
        for anchor in &mut self.anchors {
            anchor.answered = NO_OFFER;
        }
    }

    /// Runs an operation on the shards of `requests`. An error is left as Redis gave it, for a
    /// caller that can mend some refusals.
    pub(super) fn try_call<T: Serialize>(
        &mut self,
        operation: Operation,
        requests: &[Request<T>],
    ) -> RedisResult<Vec<Reply>> {
        match self.call_once(operation, requests) {
            Err(error) if self.outlives_lapses && error.code() == Some("LAPSED") => {
                self.has_lapsed = true;
                self.call_once(operation, requests)
            }
            outcome => outcome,
        }
    }

    pub(super) fn call<T: Serialize>(
        &mut self,
        operation: Operation,
        requests: &[Request<T>],
    ) -> Result<Vec<Reply>> {
        self.try_call(operation, requests)
            .map_err(|error| self.link.explain(error))
    }

    fn call_once<T: Serialize>(
        &mut self,
        operation: Operation,
        requests: &[Request<T>],
    ) -> RedisResult<Vec<Reply>> {
        let headers: Vec<_> = requests
            .iter()
            .map(|request| self.header(operation, request))
            .collect();
        let mut calls = Vec::with_capacity(requests.len());
        for (request, header) in requests.iter().zip(&headers) {
            let common = [operation.name.as_bytes(), self.rules.as_bytes(), header];
            calls.push(Call {
                shard: request.shard,
                arguments: [&common[..], &request.data].concat(),
            });
            if operation.is_offer() && self.worker.is_some() {
                self.last_claims[request.shard] = Some(operation.sequence);
            }
        }
        let answers = self.link.run(self.script, &calls)?;
        requests
            .iter()
            .zip(answers)
            .map(|(request, answer)| self.read_reply(operation, request.shard, answer))
            .collect()
    }

    fn header<T: Serialize>(&self, operation: Operation, request: &Request<T>) -> Vec<u8> {
        let worker = self.worker.as_ref();
        let header = Header {
            client: &self.id,
            sequence: operation.sequence,
            worker: worker.and_then(|worker| worker.name.as_deref()),
            lease: worker.map(|worker| worker.lease.as_millis() as u64),
            knows_of_lapse: self.has_lapsed,
            anchor: self.anchors[request.shard],
            details: &request.details,
        };
        serde_json::to_vec(&header).expect("a header has only string keys")
    }

    /// Takes a shard's answer apart, and moves the shard's anchor to what the answer says.
    fn read_reply(
        &mut self,
        operation: Operation,
        shard: usize,
        answer: Value,
    ) -> RedisResult<Reply> {
        let (generation, version, epoch, now, result, news) = redis::from_redis_value(answer)?;
        let anchor = &mut self.anchors[shard];
        let is_first_reply = anchor.generation == 0;
        if !is_first_reply && (anchor.generation != generation || anchor.epoch != epoch) {
            self.may_miss_lapses = true;
        }
        if anchor.generation != generation {
            *anchor = Anchor::default();
        }
        anchor.generation = generation;
        anchor.version = version;
        anchor.epoch = epoch;
        if operation.is_offer() {
            anchor.answered = operation.sequence;
            anchor.answered_at = now;
        }
        Ok(Reply { now, result, news })
    }

    /// Runs an operation that needs no details.
    fn call_shards(&mut self, operation: Operation, shards: Vec<usize>) -> Result<Vec<Reply>> {
        let request = |shard| Request {
            shard,
            details: (),
            data: Vec::new(),
        };
        let requests: Vec<_> = shards.into_iter().map(request).collect();
        self.call(operation, &requests)
    }

    fn call_all_shards(&mut self, name: &'static str) -> Result<Vec<Reply>> {
        let shards = (0..self.anchors.len()).collect();
        self.call_shards(Operation::named(name), shards)
    }

    fn shards_with_claims(&self) -> Vec<usize> {
        (0..self.anchors.len())
            .filter(|shard| self.last_claims[*shard].is_some())
            .collect()
    }

    fn shards_with_receipts(&self) -> Vec<usize> {
        (0..self.anchors.len())
            .filter(|shard| self.anchors[*shard].answered != NO_OFFER)
            .collect()
    }

    /// Fails unless every shard is whole.
    pub(super) fn check(&mut self) -> Result<()> {
        self.call_all_shards("check")?;
        Ok(())
    }

    /// Makes every shard go on from what Redis still has.
    pub(super) fn accept_loss(&mut self) -> Result<()> {
        self.call_all_shards("accept")?;
        Ok(())
    }

    /// Frees the claims of this worker's last run.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.call_all_shards("resume")?;
        Ok(())
    }

    /// Frees the claims of dead workers, and returns the leases that other workers still hold.
    pub(super) fn leases(&mut self) -> Result<Vec<Lease>> {
        let mut leases = Vec::new();
        for (shard, reply) in self.call_all_shards("leases")?.into_iter().enumerate() {
            let held: Vec<(String, i64)> = self.link.parse(reply.result)?;
            for (client, ends) in held {
                leases.push(Lease {
                    shard,
                    client,
                    ends,
                });
            }
        }
        Ok(leases)
    }

    /// Makes the claims of offers up to `sequence` final, and renews the lease on later claims.
    pub(super) fn settle(&mut self, sequence: u64) -> Result<()> {
        self.renewed_at = Instant::now();
        let operation = Operation {
            name: "settle",
            sequence,
        };
        self.call_shards(operation, self.shards_with_claims())?;
        for last_claim in &mut self.last_claims {
            if last_claim.is_some_and(|offer| offer <= sequence) {
                *last_claim = None;
            }
        }
        Ok(())
    }

    /// Renews this worker's lease if that is due. Long calls do this between their parts, since
    /// they lock the heartbeat out.
    pub(super) fn keep_lease(&mut self) -> Result<()> {
        if let Some(worker) = &self.worker
            && self.renewed_at.elapsed() >= worker.renewal_period()
        {
            self.settle(NO_OFFER)?;
        }
        Ok(())
    }

    pub(super) fn has_claims(&self) -> bool {
        self.last_claims.iter().any(Option::is_some)
    }

    /// Frees this client's claims and removes its receipts. If that fails, both lapse in time.
    pub(super) fn leave(&mut self) {
        if !self.link.is_connected() {
            return;
        }
        let released = self.call_shards(Operation::named("release"), self.shards_with_claims());
        // The receipts stay if an offer may still arrive. Without them, that offer would look as if
        // Redis had forgotten this client.
        if released.is_ok() && !self.link.has_strays {
            let _ = self.call_shards(Operation::named("leave"), self.shards_with_receipts());
        }
    }
}
