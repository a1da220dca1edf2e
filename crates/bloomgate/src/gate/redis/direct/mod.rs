//! The direct layout: the keys are in Redis, and a script tests and sets a batch.

mod shares;
mod stats;

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use bloomgate_core::{KeyIndex, KeySet};
use redis::RedisError;
use serde::Serialize;

use shares::Share;
use stats::ShardFigures;

use super::batch::Batch;
use super::client::{Client, Operation, Reply, Request};
use super::driver::{LayoutDriver, Look, Offer, Purpose, Standing, Verdict};
use super::link::{Link, Script};
use super::spec::Spec;
use crate::gate::Stats;
use crate::{Error, Key, Result};

pub(super) static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("../lua/head.lua"),
        include_str!("../lua/direct_layers.lua"),
        include_str!("../lua/direct_claims.lua"),
        include_str!("../lua/direct.lua"),
        include_str!("../lua/tail.lua")
    ))
});

/// About the keys in one shard's call. A script blocks the server, for 2 ms at this size.
const CALL_KEYS: usize = 1000;
/// About the most look-ups in one shard's call. Each key is looked up in each layer, and a window
/// may have thousands of layers.
const CALL_LOOKUPS: usize = 50_000;
/// The most shards for which a batch is made larger, so that each gets a full call.
const MOST_FULL_CALLS: usize = 64;

// What the script says of a key. Its `look` has a fourth flag, for a key that no layer has.
const SEEN: u8 = b'0';
const NEW: u8 = b'1';
const CLAIMED: u8 = b'2';

pub(super) struct Direct {
    spec: Spec,
    /// The capacity, words and probes of each level of layer, as the script reads them.
    shapes: Vec<u8>,
    /// The probes to send for each key: as many as any layer has asked for.
    probes: u32,
    /// For each shard that has answered, the layers that it had then.
    layer_counts: Vec<Option<LayerCount>>,
}

#[derive(Clone, Copy)]
struct LayerCount {
    layers: usize,
    counted_at: Instant,
}

/// The options of an operation, which are the same for every shard.
#[derive(Clone, Copy, Default, Serialize)]
struct Modifiers {
    /// How far a peek looks back, in ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    span: Option<u64>,
    /// Whether an offer releases its keys.
    gives_back: bool,
}

/// The layout's own part of `call` in the script.
#[derive(Serialize)]
struct Details {
    probes: u32,
    offered: u64,
    #[serde(flatten)]
    modifiers: Modifiers,
}

impl Direct {
    pub(super) fn new(spec: &Spec) -> Self {
        let mut shapes = Vec::new();
        for layer in &spec.layers {
            for number in [layer.capacity, layer.words, layer.probes.into()] {
                shapes.extend(number.to_le_bytes());
            }
        }
        Self {
            spec: spec.clone(),
            shapes,
            probes: spec.layers.first().map_or_default(|layer| layer.probes),
            layer_counts: vec![None; spec.shards],
        }
    }

    /// About the most layers that any shard has now: the layers that it last had, and one more for
    /// each slice since then.
    fn most_layers(&self) -> usize {
        let Some(window) = self.spec.settings.window else {
            return 1;
        };
        let slices = self.spec.settings.slices() as usize;
        let now = Instant::now();
        let mut most = 1;
        for count in &self.layer_counts {
            let layers = match count {
                Some(count) => {
                    let age = (now - count.counted_at).as_millis();
                    let new_slices = (age / u128::from(window.resolution)) as usize + 1;
                    (count.layers + new_slices).min(slices.max(count.layers))
                }
                None => slices,
            };
            most = most.max(layers);
        }
        most
    }

    /// Notes each shard's number of layers, which is the news in its reply.
    fn note_layers(&mut self, link: &Link, shares: &[Share], replies: &[Reply]) -> Result<()> {
        let counted_at = Instant::now();
        for (share, reply) in shares.iter().zip(replies) {
            let layers = link.parse(reply.news.clone())?;
            self.layer_counts[share.shard] = Some(LayerCount { layers, counted_at });
        }
        Ok(())
    }

    /// The shares of a question, in which every key is sent, even a repeat.
    fn share_all(&self, keys: &[Key]) -> Vec<Share> {
        Share::split(keys, self.spec.shards, |_| true)
    }

    /// Runs an operation on the shards of `shares`, with as many probes as the shards ask for.
    fn call(
        &mut self,
        client: &mut Client,
        operation: Operation,
        modifiers: Modifiers,
        shares: &[Share],
    ) -> Result<Vec<Reply>> {
        loop {
            let probes: Vec<_> = shares
                .iter()
                .map(|share| share.pack_probes(self.probes))
                .collect();
            let requests: Vec<_> = shares
                .iter()
                .zip(&probes)
                .map(|(share, probes)| self.request(share, probes, modifiers))
                .collect();
            let error = match client.try_call(operation, &requests) {
                Ok(replies) => {
                    self.note_layers(&client.link, shares, &replies)?;
                    return Ok(replies);
                }
                Err(error) => error,
            };
            match probes_wanted(&error) {
                Some(wanted) if wanted > self.probes => self.probes = wanted,
                _ if error.code() == Some("FULL") => return Err(self.full()),
                _ => return Err(client.link.explain(error)),
            }
        }
    }

    fn request<'a>(
        &'a self,
        share: &'a Share,
        packed_probes: &'a [u8],
        modifiers: Modifiers,
    ) -> Request<'a, Details> {
        let mut data = vec![&self.shapes[..], bytemuck::cast_slice(&share.keys)];
        if self.probes > 0 {
            data.push(packed_probes);
        }
        Request {
            shard: share.shard,
            details: Details {
                probes: self.probes,
                offered: share.offered,
                modifiers,
            },
            data,
        }
    }

    fn full(&self) -> Error {
        let one_shard: u64 = self.spec.layers.iter().map(|layer| layer.capacity).sum();
        Error::Full {
            capacity: one_shard.saturating_mul(self.spec.shards as u64),
        }
    }
}

/// The number of probes that a shard asks for, if `error` is such a request.
fn probes_wanted(error: &RedisError) -> Option<u32> {
    if error.code() != Some("PROBES") {
        return None;
    }
    error.detail()?.parse().ok()
}

/// A flag for each of `count` keys. A key that was not sent is seen.
fn gather(link: &Link, shares: &[Share], replies: Vec<Reply>, count: usize) -> Result<Vec<u8>> {
    let mut batch_flags = vec![SEEN; count];
    for (share, reply) in shares.iter().zip(replies) {
        let flags: Vec<u8> = link.parse(reply.result)?;
        share.scatter(&flags, &mut batch_flags);
    }
    Ok(batch_flags)
}

/// The verdicts on a batch whose repeats were not sent. The repeat of a claimed key is claimed too.
fn verdicts(keys: &[Key], flags: &[u8]) -> Vec<Verdict> {
    let mut claimed = HashSet::new();
    let mut verdicts = Vec::with_capacity(keys.len());
    for (key, &flag) in keys.iter().zip(flags) {
        if flag == CLAIMED {
            claimed.insert(key);
        }
        verdicts.push(match flag {
            NEW => Verdict::New,
            _ if claimed.contains(key) => Verdict::Claimed,
            _ => Verdict::Seen,
        });
    }
    verdicts
}

impl LayoutDriver for Direct {
    fn stride(&self) -> usize {
        let call_keys = (CALL_LOOKUPS / self.most_layers()).clamp(1, CALL_KEYS);
        call_keys * self.spec.shards.min(MOST_FULL_CALLS)
    }

    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>> {
        let keys = offer.batch.keys;
        let mut is_first = vec![true; keys.len()];
        KeyIndex::default().insert_flagged(keys, &mut is_first)?;
        let mut shares = Share::split(keys, self.spec.shards, |position| is_first[position]);
        for share in &mut shares {
            if offer.purpose != Purpose::Offer {
                share.offered = 0;
            }
            if offer.purpose == Purpose::Recall {
                share.keys.clear();
            }
        }
        let modifiers = Modifiers {
            gives_back: offer.purpose == Purpose::GiveBack,
            ..Modifiers::default()
        };
        let replies = self.call(client, Operation::offer(offer.sequence), modifiers, &shares)?;
        let flags = gather(&client.link, &shares, replies, keys.len())?;
        Ok(verdicts(keys, &flags))
    }

    fn look(&mut self, client: &mut Client, batch: Batch) -> Result<Look> {
        let shares = self.share_all(batch.keys);
        let operation = Operation::named("look");
        let replies = self.call(client, operation, Modifiers::default(), &shares)?;
        let mut look = Look::default();
        let mut batch_flags = vec![CLAIMED; batch.len()];
        for (share, reply) in shares.iter().zip(replies) {
            let (flags, claimants): (Vec<u8>, Vec<String>) = client.link.parse(reply.result)?;
            share.scatter(&flags, &mut batch_flags);
            look.claimants.extend(claimants);
        }
        for flag in batch_flags {
            look.standings.push(match flag {
                SEEN => Standing::Final,
                NEW => Standing::Released,
                CLAIMED => Standing::Pending,
                _absent if client.may_miss_lapses => Standing::Forgotten,
                _absent => Standing::Final,
            });
        }
        Ok(look)
    }

    fn peek(
        &mut self,
        client: &mut Client,
        keys: &[Key],
        span: Option<Duration>,
    ) -> Result<Vec<bool>> {
        let modifiers = Modifiers {
            span: span.map(|span| span.as_micros().div_ceil(1000) as u64),
            ..Modifiers::default()
        };
        let shares = self.share_all(keys);
        let replies = self.call(client, Operation::named("peek"), modifiers, &shares)?;
        let flags = gather(&client.link, &shares, replies, keys.len())?;
        Ok(flags.into_iter().map(|flag| flag == NEW).collect())
    }

    fn stats(&mut self, client: &mut Client) -> Result<Stats> {
        let shares = Vec::from_fn(self.spec.shards, Share::empty);
        let operation = Operation::named("stats");
        let mut shards = Vec::new();
        for reply in self.call(client, operation, Modifiers::default(), &shares)? {
            shards.push(ShardFigures::parse(&client.link, &self.spec, reply.result)?);
        }
        Ok(stats::add_up(&self.spec, &shards))
    }
}
