//! One client's calls on a gate's shards. Each says what the client was last told, so that the
//! server can see whether it has forgotten that.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use redis::{FromRedisValue, RedisResult, Value};
use serde::Serialize;

use super::Worker;
use super::link::{Link, Script};
use crate::Result;

/// How long, in ms, the answer to a client's last offer is kept for a retry.
pub(super) const RECEIPT_LIFE: i64 = 3_600_000;

/// What a shard last told this client.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Anchor {
    /// It rises when the gate is cleared.
    pub(super) generation: u64,
    pub(super) version: u64,
    /// It changes when a window or a rotation makes the shard forget which claims have lapsed.
    #[serde(skip)]
    epoch: u64,
    /// The last offer that was answered, and when.
    answered: u64,
    answered_at: i64,
}

pub(super) struct Request<'a, T> {
    pub(super) shard: usize,
    /// The operation's own part of `call` in the script.
    pub(super) details: T,
    pub(super) data: Vec<&'a [u8]>,
}

pub(super) struct Reply {
    /// The server's time, in ms.
    pub(super) now: i64,
    pub(super) result: Value,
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
    rules: String,
    pub(super) id: String,
    pub(super) worker: Option<Worker>,
    /// Whether this client carries on when its claims have lapsed, and whether that has happened.
    pub(super) outlives_lapses: bool,
    pub(super) has_lapsed: bool,
    pub(super) anchors: Vec<Anchor>,
    /// The sequence number of the last offer.
    pub(super) offers: u64,
    /// For each shard, the last offer that may have left claims there, until they are settled.
    claims: Vec<Option<u64>>,
    /// When the leases on all shards were last renewed.
    renewed_at: Instant,
    /// Whether a shard may have lost track of a claim that lapsed, by a clearing or with a new epoch.
    /// Until then, a claim that is neither pending nor released is final, even if its key has left the window.
    pub(super) may_miss_lapses: bool,
}

/// 128 random bits. The process is mixed in, because a forked child has its parent's seed.
pub(super) fn random_id() -> String {
    let half = || RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()));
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
            offers: 0,
            claims: vec![None; shards],
            renewed_at: Instant::now(),
            may_miss_lapses: false,
        }
    }

    pub(super) fn next_offer(&mut self) -> u64 {
        self.offers += 1;
        self.offers
    }

    /// A forked child is a new client that knows what its parent knew.
    pub(super) fn start_anew(&mut self) {
        self.link.start_anew();
        self.id = random_id();
        self.anchors
            .iter_mut()
            .for_each(|anchor| anchor.answered = 0);
    }

    /// `sequence` numbers an offer, or is the last offer that a settlement covers.
    pub(super) fn try_call<T: Serialize>(
        &mut self,
        op: &str,
        sequence: u64,
        requests: &[Request<T>],
    ) -> RedisResult<Vec<Reply>> {
        match self.call_once(op, sequence, requests) {
            Err(error) if self.outlives_lapses && error.code() == Some("LAPSED") => {
                self.has_lapsed = true;
                self.call_once(op, sequence, requests)
            }
            outcome => outcome,
        }
    }

    fn call_once<T: Serialize>(
        &mut self,
        op: &str,
        sequence: u64,
        requests: &[Request<T>],
    ) -> RedisResult<Vec<Reply>> {
        #[derive(Serialize)]
        struct Header<'a, T> {
            client: &'a str,
            sequence: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            worker: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            lease: Option<u64>,
            knows_of_lapse: bool,
            #[serde(flatten)]
            anchor: Anchor,
            #[serde(flatten)]
            details: &'a T,
        }
        let is_offer = op == "offer";
        let worker = self
            .worker
            .as_ref()
            .and_then(|worker| worker.name.as_deref());
        let lease = self
            .worker
            .as_ref()
            .map(|worker| worker.lease.as_millis() as u64);
        let headers = requests.iter().map(|Request { shard, details, .. }| {
            let header = Header {
                client: &self.id,
                sequence,
                worker,
                lease,
                knows_of_lapse: self.has_lapsed,
                anchor: self.anchors[*shard],
                details,
            };
            serde_json::to_vec(&header).expect("a header has only string keys")
        });
        let headers: Vec<_> = headers.collect();
        let calls = requests.iter().zip(&headers).map(|(request, header)| {
            (
                request.shard,
                [
                    &[op.as_bytes(), self.rules.as_bytes(), header],
                    &request.data[..],
                ]
                .concat(),
            )
        });
        if is_offer && lease.is_some() {
            requests
                .iter()
                .for_each(|request| self.claims[request.shard] = Some(sequence));
        }
        let replies = self.link.run(self.script, &calls.collect::<Vec<_>>())?;
        let read = |(request, reply): (&Request<T>, Value)| {
            let (generation, version, epoch, now, result, news) = redis::from_redis_value(reply)?;
            let anchor = &mut self.anchors[request.shard];
            let is_first_reply = anchor.generation == 0;
            if !is_first_reply && (anchor.generation != generation || anchor.epoch != epoch) {
                self.may_miss_lapses = true;
            }
            let known = if anchor.generation == generation {
                *anchor
            } else {
                Anchor::default()
            };
            let (answered, answered_at) = if is_offer {
                (sequence, now)
            } else {
                (known.answered, known.answered_at)
            };
            *anchor = Anchor {
                generation,
                version,
                epoch,
                answered,
                answered_at,
            };
            Ok(Reply { now, result, news })
        };
        requests.iter().zip(replies).map(read).collect()
    }

    pub(super) fn parse<T: FromRedisValue>(&self, value: Value) -> Result<T> {
        redis::from_redis_value(value).map_err(|error| self.link.explain(error))
    }

    /// An operation that needs no details, on the shards that are `wanted`.
    fn call_where(
        &mut self,
        op: &str,
        sequence: u64,
        wanted: impl Fn(&Self, usize) -> bool,
    ) -> Result<Vec<Reply>> {
        let shards = (0..self.anchors.len()).filter(|shard| wanted(self, *shard));
        let requests: Vec<_> = shards
            .map(|shard| Request {
                shard,
                details: (),
                data: Vec::new(),
            })
            .collect();
        self.try_call(op, sequence, &requests)
            .map_err(|error| self.link.explain(error))
    }

    /// Fails unless every shard is whole.
    pub(super) fn check(&mut self) -> Result<()> {
        self.call_where("check", 0, |_, _| true).map(drop)
    }

    /// Makes every shard go on from what Redis still has.
    pub(super) fn accept_loss(&mut self) -> Result<()> {
        self.call_where("accept", 0, |_, _| true).map(drop)
    }

    /// Frees the claims of this worker's last run.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.call_where("resume", 0, |_, _| true).map(drop)
    }

    /// Frees the claims of the dead, and returns the leases that other workers still hold.
    pub(super) fn leases(&mut self) -> Result<Vec<Lease>> {
        let mut leases = Vec::new();
        for (shard, reply) in self
            .call_where("leases", 0, |_, _| true)?
            .into_iter()
            .enumerate()
        {
            let held: Vec<(String, i64)> = self.parse(reply.result)?;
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

    /// Makes the claims of offers up to `sequence` final, and renews the lease on later ones.
    pub(super) fn settle(&mut self, sequence: u64) -> Result<()> {
        self.renewed_at = Instant::now();
        self.call_where("settle", sequence, |client, shard| {
            client.claims[shard].is_some()
        })?;
        self.claims
            .iter_mut()
            .for_each(|last| *last = last.filter(|last| *last > sequence));
        Ok(())
    }

    /// Renews this worker's lease if that is due. Long calls do this too, since they lock the heartbeat out.
    pub(super) fn keep_lease(&mut self) -> Result<()> {
        match &self.worker {
            Some(worker) if self.renewed_at.elapsed() >= worker.renewal_period() => self.settle(0),
            _ => Ok(()),
        }
    }

    pub(super) fn has_claims(&self) -> bool {
        self.claims.iter().any(Option::is_some)
    }

    /// Frees this client's claims and removes its receipts. If that fails, both lapse in time.
    ///
    /// The receipts stay if an offer may still arrive: without them, it would look as if Redis had forgotten.
    pub(super) fn leave(&mut self) {
        if self.link.is_connected()
            && self
                .call_where("release", 0, |client, shard| client.claims[shard].is_some())
                .is_ok()
            && !self.link.has_strays
        {
            let _ = self.call_where("leave", 0, |client, shard| {
                client.anchors[shard].answered > 0
            });
        }
    }
}
