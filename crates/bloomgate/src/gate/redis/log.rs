//! The log layout: Redis puts the batches in order, and each client replays them into its own copy.

use std::sync::LazyLock;
use std::time::Duration;

use serde::Serialize;

use super::client::{Client, Reply, Request};
use super::link::Script;
use super::manage::refuse;
use super::replica::{self, EntryKind, Head, Replica};
use super::{Keeper, Look, Offer, Purpose, Standing, Verdict};
use crate::gate::{Settings, Stats};
use crate::{Error, Key, Result};

pub(super) static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("lua/head.lua"),
        include_str!("lua/log.lua"),
        include_str!("lua/tail.lua")
    ))
});

const ENTRY_KEYS: usize = 1 << 15;
const PART_BYTES: usize = 1 << 20;
/// A snapshot is due once the log since the last is twice its size plus this.
const LOG_ALLOWANCE: u64 = 4 << 20;

pub(super) struct Log {
    settings: Settings,
    replica: Replica,
    /// The generation and the first version of the log that `replica` follows.
    origin: Option<(u64, u64)>,
    /// The server has asked this client for a snapshot.
    is_drafter: bool,
}

#[derive(Serialize, Default)]
struct Details {
    /// Where the copy is. Without it, no entries are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    read: Option<u64>,
    start: Option<u64>,
    /// What an offer appends.
    kind: Option<EntryKind>,
    allowance: u64,
    snapshot: u64,
    part: usize,
    parts: usize,
}

/// The log's start, how far it is trimmed, its snapshot's version and parts, whether we are to write
/// the next, and the entries. Our own comes without its keys.
type News = (u64, u64, u64, usize, bool, Vec<(Vec<u8>, Option<Vec<u8>>)>);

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
        op: &str,
        sequence: u64,
        details: Details,
        data: &[u8],
    ) -> Result<Reply> {
        // Other calls on the client may have heard of a clearing that the copy has not.
        let origin = self
            .origin
            .filter(|(generation, _)| *generation == client.anchors[0].generation);
        let details = Details {
            start: origin.map(|(_, start)| start),
            ..details
        };
        let replies = client.try_call(
            op,
            sequence,
            &[Request {
                shard: 0,
                details,
                data: vec![data],
            }],
        );
        Ok(replies
            .map_err(|error| client.link.explain(error))?
            .remove(0))
    }

    fn reading(&self) -> Details {
        Details {
            read: Some(self.replica.version),
            allowance: 2 * self.replica.bytes() + LOG_ALLOWANCE,
            ..Details::default()
        }
    }

    fn take_news(
        &mut self,
        client: &mut Client,
        news: redis::Value,
        own: Option<&Offer>,
    ) -> Result<()> {
        let (start, trimmed, snapshot, parts, is_drafter, entries): News = client.parse(news)?;
        let origin = Some((client.anchors[0].generation, start));
        if self.origin != origin {
            (self.replica, self.origin) = (Replica::empty(&self.settings, start)?, origin);
        }
        self.is_drafter = is_drafter;
        if self.replica.version < trimmed {
            return self.load(client, snapshot, parts);
        }
        for (head, bytes) in entries {
            let head: Head = serde_json::from_slice(&head)
                .map_err(|_| refuse(&client.link, "its log is damaged"))?;
            if head.after != self.replica.time {
                return Err(client
                    .link
                    .lost_writes("its log has taken another course, as after a failover"));
            }
            let applied = match (bytes, own) {
                (None, Some(own)) => self.replica.apply(head, own.keys, own.times),
                (bytes, _) => {
                    let (keys, times) = self.replica.unpack(&bytes.unwrap_or_default());
                    self.replica.apply(head, &keys, &times)
                }
            };
            applied.inspect_err(|_| self.origin = None)?;
        }
        Ok(())
    }

    /// Leaves the copy as it is if a newer snapshot takes this one's place meanwhile.
    fn load(&mut self, client: &mut Client, snapshot: u64, parts: usize) -> Result<()> {
        let (mut bytes, generation) = (Vec::new(), client.anchors[0].generation);
        for part in 0..parts {
            let reply = self.call(
                client,
                "part",
                0,
                Details {
                    snapshot,
                    part,
                    ..Details::default()
                },
                &[],
            )?;
            match client.parse::<Option<Vec<u8>>>(reply.result)? {
                Some(mut part) if client.anchors[0].generation == generation => {
                    bytes.append(&mut part)
                }
                _ => return Ok(()),
            }
        }
        let damaged = |error| refuse(&client.link, format!("its snapshot is damaged: {error}"));
        Replica::from_bytes(&bytes)
            .map(|replica| self.replica = replica)
            .map_err(damaged)
    }

    /// Brings the copy up to the moment of `reply`, and returns the server's time.
    fn follow(
        &mut self,
        client: &mut Client,
        mut reply: Reply,
        own: Option<&Offer>,
    ) -> Result<i64> {
        let wanted = client.anchors[0];
        loop {
            self.take_news(client, reply.news, own)?;
            let latest = client.anchors[0];
            if self.replica.version
                >= if latest.generation == wanted.generation {
                    wanted
                } else {
                    latest
                }
                .version
            {
                return Ok(reply.now);
            }
            reply = self.call(client, "check", 0, self.reading(), &[])?;
        }
    }

    fn catch_up(&mut self, client: &mut Client) -> Result<i64> {
        let reply = self.call(client, "check", 0, self.reading(), &[])?;
        self.follow(client, reply, None)
    }

    /// Tells the claimed keys from the seen ones. The copy may be past the offer by now, so a key
    /// whose claim has lapsed since then counts as claimed.
    fn verdicts(&mut self, asker: &str, offer: Offer, new: &[bool]) -> Vec<Verdict> {
        let mut verdicts: Vec<_> = new
            .iter()
            .map(|&new| if new { Verdict::New } else { Verdict::Seen })
            .collect();
        if !new.contains(&false) {
            return verdicts;
        }
        let others = self.replica.claims.of_others(asker);
        let released = &self.replica.released;
        if others.is_empty() && released.is_empty() {
            return verdicts;
        }
        for (position, key) in offer.keys.iter().enumerate() {
            if new[position] {
                continue;
            }
            let is_released = released.contains(key, offer.times.get(position));
            if is_released || others.iter().any(|(_, claims)| claims.contains(key)) {
                verdicts[position] = Verdict::Claimed;
            }
        }
        verdicts
    }

    fn publish(&self, client: &mut Client) -> Result<()> {
        let bytes = self.replica.to_bytes();
        let (snapshot, parts) = (self.replica.version, bytes.len().div_ceil(PART_BYTES));
        for (part, bytes) in bytes.chunks(PART_BYTES).enumerate() {
            let reply = self.call(
                client,
                "draft",
                0,
                Details {
                    snapshot,
                    part,
                    parts,
                    ..Details::default()
                },
                bytes,
            )?;
            if !client.parse::<bool>(reply.result)? {
                break;
            }
        }
        Ok(())
    }
}

impl Keeper for Log {
    fn stride(&self) -> usize {
        ENTRY_KEYS
    }

    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>> {
        let sent = match offer.purpose {
            Purpose::Recall => Offer {
                keys: &[],
                times: &[],
                ..offer
            },
            _ => offer,
        };
        let is_worker = client.worker.is_some();
        let kind = match offer.purpose {
            Purpose::GiveBack => EntryKind::Return,
            Purpose::Retake if is_worker => EntryKind::Reclaim,
            Purpose::Retake => EntryKind::Retake,
            _ if is_worker => EntryKind::Claim,
            _ => EntryKind::Offer,
        };
        let timed = (!sent.times.is_empty()).then(|| replica::pack(sent.keys, sent.times));
        let bytes = timed.as_deref().unwrap_or(bytemuck::cast_slice(sent.keys));
        let details = Details {
            kind: Some(kind),
            ..self.reading()
        };
        let reply = self.call(client, "offer", sent.sequence, details, bytes)?;
        self.follow(client, reply, Some(&sent))?;
        let receipt = self
            .replica
            .receipts
            .get(&client.id)
            .filter(|receipt| receipt.sequence == sent.sequence);
        let mut new = match receipt.map(|receipt| receipt.verdicts.clone()) {
            Some(Some(new)) => new,
            Some(None) => {
                return Err(Error::Full {
                    capacity: self.settings.capacity.unwrap_or(u64::MAX),
                });
            }
            // The log began again after our entry, so these keys are forgotten and can be offered anew.
            None if offer.purpose == Purpose::Recall => Vec::new(),
            None => {
                let sequence = client.next_offer();
                return self.offer(client, Offer { sequence, ..offer });
            }
        };
        if self.is_drafter {
            // The verdicts stand either way, and a lasting fault shows at the next call.
            let _ = self.publish(client);
        }
        new.resize(offer.keys.len(), false);
        Ok(self.verdicts(&client.id, offer, &new))
    }

    fn look(&mut self, client: &mut Client, keys: &[Key], times: &[i64]) -> Result<Look> {
        let reply = self.call(client, "look", 0, self.reading(), &[])?;
        let now = self.follow(client, reply, None)?;
        let absent = self.replica.gate.peek_at(keys, now, None)?;
        let others = self.replica.claims.of_others(&client.id);
        let mut look = Look::default();
        for (position, key) in keys.iter().enumerate() {
            let is_absent = absent[position];
            let standing = if self.replica.released.contains(key, times.get(position)) {
                // A clock's window must start again for a key that has left it. An event's time must not be heard twice.
                if is_absent && !self.settings.event_time {
                    Standing::Forgotten
                } else {
                    Standing::Released
                }
            } else if let Some((worker, _)) = others.iter().find(|(_, claims)| claims.contains(key))
            {
                if !look.claimants.contains(*worker) {
                    look.claimants.insert(worker.to_string());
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
        let now = self.catch_up(client)?;
        self.replica.peek(keys, now, span)
    }

    fn stats(&mut self, client: &mut Client) -> Result<Stats> {
        self.catch_up(client).map(|_| self.replica.gate.stats())
    }
}
