//! The log layout: Redis puts the batches in order, and each client replays them into its own copy.

mod claims;
mod entry;
mod replica;
mod snapshot;

use std::sync::LazyLock;
use std::time::Duration;

use redis::Value;
use serde::Serialize;

use entry::{EntryKind, Head};
use replica::Replica;
pub use snapshot::check_log_snapshot;

use super::batch::Batch;
use super::client::{Anchor, Client, Operation, Reply, Request};
use super::driver::{LayoutDriver, Look, Offer, Purpose, Standing, Verdict};
use super::link::{Link, Script};
use crate::gate::{Settings, Stats};
use crate::{Error, Key, Result};

pub(super) static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("../lua/head.lua"),
        include_str!("../lua/log.lua"),
        include_str!("../lua/tail.lua")
    ))
});

/// The only shard of a gate in this layout.
const SHARD: usize = 0;
const ENTRY_KEYS: usize = 1 << 15;
/// The size of the parts in which a snapshot is written and read.
const PART_BYTES: usize = 1 << 20;
/// A snapshot is due once the log since the last snapshot has twice its bytes, and this many more.
const LOG_ALLOWANCE: u64 = 4 << 20;

pub(super) struct Log {
    settings: Settings,
    replica: Replica,
    /// The log that `replica` follows, or `None` if the replica must be built anew.
    origin: Option<Origin>,
    /// Whether the server has asked this client for a snapshot.
    is_drafter: bool,
}

/// What tells a log from the log that replaces it, after a clearing or an idle window.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    generation: u64,
    /// The version after which the log begins.
    start: u64,
}

/// The layout's own part of `call` in the script.
#[derive(Serialize, Default)]
struct Details {
    /// The version of the copy. Without it, the server sends no entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    read: Option<u64>,
    /// The start of the log that the copy follows.
    start: Option<u64>,
    /// The kind of entry that an offer appends.
    kind: Option<EntryKind>,
    /// The bytes of log after which a snapshot is due.
    allowance: u64,
    /// The version of the snapshot that is read or written.
    snapshot: u64,
    part: usize,
    parts: usize,
}

/// What the script adds to every reply.
struct News {
    /// The version after which the log begins.
    start: u64,
    /// The last version whose entry is gone from the stream.
    trimmed: u64,
    /// The version of the latest snapshot.
    snapshot: u64,
    snapshot_parts: usize,
    /// Whether this client is to write the next snapshot.
    is_drafter: bool,
    entries: Vec<SentEntry>,
}

/// An entry as the server sends it.
struct SentEntry {
    head: Vec<u8>,
    /// The packed batch, or `None` for the batch that this client has just sent.
    batch: Option<Vec<u8>>,
}

impl News {
    fn parse(link: &Link, news: Value) -> Result<Self> {
        let (start, trimmed, snapshot, snapshot_parts, is_drafter, entries) = link.parse(news)?;
        let entries: Vec<(Vec<u8>, Option<Vec<u8>>)> = link.parse(entries)?;
        Ok(Self {
            start,
            trimmed,
            snapshot,
            snapshot_parts,
            is_drafter,
            entries: entries
                .into_iter()
                .map(|(head, batch)| SentEntry { head, batch })
                .collect(),
        })
    }
}

fn anchor(client: &Client) -> Anchor {
    client.anchors[SHARD]
}

fn entry_kind(purpose: Purpose, is_worker: bool) -> EntryKind {
    match purpose {
        Purpose::GiveBack => EntryKind::Return,
        Purpose::Retake if is_worker => EntryKind::Reclaim,
        Purpose::Retake => EntryKind::Retake,
        Purpose::Offer | Purpose::Recall if is_worker => EntryKind::Claim,
        Purpose::Offer | Purpose::Recall => EntryKind::Offer,
    }
}

impl Log {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            replica: Replica::empty(settings, 0)?,
            settings: settings.clone(),
            origin: None,
            is_drafter: false,
        })
    }

    fn call(
        &self,
        client: &mut Client,
        operation: Operation,
        mut details: Details,
        data: &[u8],
    ) -> Result<Reply> {
        // Other calls on the client may have heard of a clearing that the copy has not.
        if let Some(origin) = self.origin
            && origin.generation == anchor(client).generation
        {
            details.start = Some(origin.start);
        }
        let request = Request {
            shard: SHARD,
            details,
            data: vec![data],
        };
        Ok(client.call(operation, &[request])?.remove(0))
    }

    /// The details of a call that asks for the entries that the copy lacks.
    fn reading(&self) -> Details {
        Details {
            read: Some(self.replica.version),
            allowance: 2 * snapshot::size(&self.replica) + LOG_ALLOWANCE,
            ..Details::default()
        }
    }

    /// Runs an operation that sends no keys, and brings the copy up to that moment. Returns the
    /// server's time.
    fn catch_up(&mut self, client: &mut Client, operation: Operation) -> Result<i64> {
        let reply = self.call(client, operation, self.reading(), &[])?;
        self.follow(client, reply, Batch::default())
    }

    /// Brings the copy up to the moment of `reply`, and returns the server's time. `sent` is the
    /// batch that the call sent, which the server does not send back.
    fn follow(&mut self, client: &mut Client, mut reply: Reply, sent: Batch) -> Result<i64> {
        let mut goal = anchor(client);
        loop {
            let news = News::parse(&client.link, reply.news)?;
            self.take_news(client, news, sent)?;
            if anchor(client).generation != goal.generation {
                goal = anchor(client);
            }
            if self.replica.version >= goal.version {
                return Ok(reply.now);
            }
            reply = self.call(client, Operation::named("check"), self.reading(), &[])?;
        }
    }

    fn take_news(&mut self, client: &mut Client, news: News, sent: Batch) -> Result<()> {
        let origin = Origin {
            generation: anchor(client).generation,
            start: news.start,
        };
        if self.origin != Some(origin) {
            self.replica = Replica::empty(&self.settings, news.start)?;
            self.origin = Some(origin);
        }
        self.is_drafter = news.is_drafter;
        if self.replica.version < news.trimmed {
            return self.load_snapshot(client, &news);
        }
        for entry in news.entries {
            self.take_entry(&client.link, entry, sent)?;
        }
        Ok(())
    }

    fn take_entry(&mut self, link: &Link, entry: SentEntry, sent: Batch) -> Result<()> {
        let Ok(head) = serde_json::from_slice::<Head>(&entry.head) else {
            return Err(link.unusable("its log is damaged"));
        };
        if head.after != self.replica.time {
            return Err(link.lost_writes("its log has taken another course, as after a failover"));
        }
        let applied = match entry.batch {
            Some(packed) => {
                let batch = entry::unpack(&packed, self.settings.event_time);
                self.replica.apply(head, batch.as_batch())
            }
            None => self.replica.apply(head, sent),
        };
        if applied.is_err() {
            self.origin = None;
        }
        applied
    }

    /// Replaces the copy with the snapshot that `news` tells of. The copy stays as it is if that
    /// snapshot is replaced while it is read.
    fn load_snapshot(&mut self, client: &mut Client, news: &News) -> Result<()> {
        let generation = anchor(client).generation;
        let mut bytes = Vec::new();
        for part in 0..news.snapshot_parts {
            let details = Details {
                snapshot: news.snapshot,
                part,
                ..Details::default()
            };
            let reply = self.call(client, Operation::named("part"), details, &[])?;
            match client.link.parse::<Option<Vec<u8>>>(reply.result)? {
                Some(mut more) if anchor(client).generation == generation => {
                    bytes.append(&mut more)
                }
                _ => return Ok(()),
            }
        }
        let damaged = |error| format!("its snapshot is damaged: {error}");
        self.replica =
            snapshot::decode(&bytes).map_err(|error| client.link.unusable(damaged(error)))?;
        Ok(())
    }

    fn publish_snapshot(&self, client: &mut Client) -> Result<()> {
        let bytes = snapshot::encode(&self.replica);
        for (part, part_bytes) in bytes.chunks(PART_BYTES).enumerate() {
            let details = Details {
                snapshot: self.replica.version,
                part,
                parts: bytes.len().div_ceil(PART_BYTES),
                ..Details::default()
            };
            let reply = self.call(client, Operation::named("draft"), details, part_bytes)?;
            let wants_more: bool = client.link.parse(reply.result)?;
            if !wants_more {
                break;
            }
        }
        Ok(())
    }

    /// Appends an offer to the log, and returns whether each of its keys is new. Returns `None` if
    /// the log began again after that entry, so that the keys are forgotten.
    fn append(&mut self, client: &mut Client, offer: Offer) -> Result<Option<Vec<bool>>> {
        let sent = match offer.purpose {
            Purpose::Recall => Batch::default(),
            _ => offer.batch,
        };
        let details = Details {
            kind: Some(entry_kind(offer.purpose, client.worker.is_some())),
            ..self.reading()
        };
        let operation = Operation::offer(offer.sequence);
        let reply = self.call(client, operation, details, &entry::pack(sent))?;
        self.follow(client, reply, sent)?;
        match self.replica.receipts.get(&client.id) {
            Some(receipt) if receipt.sequence == offer.sequence => match &receipt.verdicts {
                Some(new) => Ok(Some(new.clone())),
                None => Err(Error::Full {
                    capacity: self.settings.capacity.unwrap_or(u64::MAX),
                }),
            },
            _ => Ok(None),
        }
    }

    /// Tells the claimed keys from the seen keys. The copy may be past the offer by now, so a key
    /// whose claim has lapsed since then counts as claimed.
    fn verdicts(&mut self, asker: &str, batch: Batch, new: &[bool]) -> Vec<Verdict> {
        let mut verdicts: Vec<_> = new
            .iter()
            .map(|&new| if new { Verdict::New } else { Verdict::Seen })
            .collect();
        if !new.contains(&false) {
            return verdicts;
        }
        let others = self.replica.claims.other_claimants(asker);
        let released = &self.replica.released;
        if others.is_empty() && released.is_empty() {
            return verdicts;
        }
        for (position, key) in batch.keys.iter().enumerate() {
            if new[position] {
                continue;
            }
            let is_released = released.contains(key, batch.time(position));
            if is_released || others.iter().any(|other| other.claims(key)) {
                verdicts[position] = Verdict::Claimed;
            }
        }
        verdicts
    }
}

impl LayoutDriver for Log {
    fn stride(&self) -> usize {
        ENTRY_KEYS
    }

    fn offer(&mut self, client: &mut Client, mut offer: Offer) -> Result<Vec<Verdict>> {
        let mut new = loop {
            match self.append(client, offer)? {
                Some(new) => break new,
                None if offer.purpose == Purpose::Recall => break Vec::new(),
                // The keys are forgotten, and can be offered anew.
                None => offer.sequence = client.next_offer(),
            }
        };
        if self.is_drafter {
            // The verdicts stand either way, and a lasting fault shows at the next call.
            let _ = self.publish_snapshot(client);
        }
        new.resize(offer.batch.len(), false);
        Ok(self.verdicts(&client.id, offer.batch, &new))
    }

    fn look(&mut self, client: &mut Client, batch: Batch) -> Result<Look> {
        let now = self.catch_up(client, Operation::named("look"))?;
        let absent = self.replica.gate.peek_at(batch.keys, now, None)?;
        let others = self.replica.claims.other_claimants(&client.id);
        let mut look = Look::default();
        for (position, key) in batch.keys.iter().enumerate() {
            let is_absent = absent[position];
            let standing = if self.replica.released.contains(key, batch.time(position)) {
                // A key that has left a clock's window must be offered, so that its window starts
                // again. An event must not be offered, since the gate has heard its time already.
                if is_absent && !self.settings.event_time {
                    Standing::Forgotten
                } else {
                    Standing::Released
                }
            } else if let Some(claimant) = others.iter().find(|other| other.claims(key)) {
                if !look.claimants.contains(claimant.id) {
                    look.claimants.insert(claimant.id.into());
                }
                Standing::Pending
            } else if is_absent && client.may_miss_lapses {
                Standing::Forgotten
            } else {
                Standing::Final
            };
            look.standings.push(standing);
        }
        Ok(look)
    }

    fn peek(
        &mut self,
        client: &mut Client,
        keys: &[Key],
        span: Option<Duration>,
    ) -> Result<Vec<bool>> {
        let now = self.catch_up(client, Operation::named("check"))?;
        self.replica.peek(keys, now, span)
    }

    fn stats(&mut self, client: &mut Client) -> Result<Stats> {
        self.catch_up(client, Operation::named("check"))?;
        Ok(self.replica.gate.stats())
    }
}
