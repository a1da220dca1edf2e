//! The direct layout: the keys are in Redis, and a script tests and sets a batch.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use bloomgate_core::KeyIndex;
use bloomgate_core::bloom::{WordLayer, any_of};
use serde::Serialize;

use super::client::{Client, Reply, Request};
use super::link::Script;
use super::spec::Spec;
use super::{Keeper, Look, Offer, Purpose, Standing, Verdict};
use crate::gate::{Kind, Stats};
use crate::{Error, Key, Result};

pub(super) static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("lua/head.lua"),
        include_str!("lua/direct.lua"),
        include_str!("lua/tail.lua")
    ))
});

/// About the keys in one call. A script blocks the server, for 2 ms at this size.
const CALL_KEYS: usize = 1000;
/// About the most look-ups in one call. Each key is looked up in each layer, and a window may have thousands.
const CALL_LOOKUPS: usize = 50_000;

/// What the script says of a key.
const SEEN: u8 = b'0';
const NEW: u8 = b'1';
const CLAIMED: u8 = b'2';

pub(super) struct Direct {
    spec: Spec,
    /// The layers' shapes, as the script reads them.
    plan: Vec<u8>,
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

#[derive(Serialize)]
struct Details {
    probes: u32,
    offered: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    span: Option<u64>,
    gives_back: bool,
}

/// What a call asks of every shard.
#[derive(Default)]
struct Operation {
    name: &'static str,
    sequence: u64,
    /// How far a peek looks back, in ms.
    span: Option<u64>,
    /// Whether an offer releases its keys.
    gives_back: bool,
}

impl Operation {
    fn named(name: &'static str) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }
}

/// One shard's part of a batch.
#[derive(Default, Clone)]
struct Share {
    keys: Vec<Key>,
    positions: Vec<usize>,
    /// With the repeats within the batch, which are not sent.
    offered: u64,
}

/// A MessagePack array of each probe's place and the halves of its mask, which Lua decodes in one call.
fn pack_probes(keys: &[Key], probes: u32) -> Vec<u8> {
    let count = keys.len() * probes as usize;
    let mut packed = Vec::with_capacity(5 + 19 * count);
    packed.push(0xdd);
    packed.extend((3 * count as u32).to_be_bytes());
    for (place, mask) in keys
        .iter()
        .flat_map(|&key| (0..probes).map(move |nth| WordLayer::probe(key, nth)))
    {
        packed.push(0xcf);
        packed.extend(place.to_be_bytes());
        for half in [mask & 0xFF_FFFF, mask >> 24] {
            packed.push(0xce);
            packed.extend((half as u32).to_be_bytes());
        }
    }
    packed
}

impl Direct {
    pub(super) fn new(spec: &Spec) -> Self {
        let shapes = spec
            .layers
            .iter()
            .flat_map(|layer| [layer.capacity, layer.words, layer.probes.into()]);
        Self {
            spec: spec.clone(),
            plan: shapes.flat_map(u64::to_le_bytes).collect(),
            probes: spec.layers[0].probes,
            layer_counts: vec![None; spec.shards],
        }
    }

    /// About the most layers that any shard has now: those it last had, and one for each slice since then.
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
                    let new_slices =
                        (now - count.counted_at).as_millis() / u128::from(window.resolution);
                    (count.layers + new_slices as usize + 1).min(slices.max(count.layers))
                }
                None => slices,
            };
            most = most.max(layers);
        }
        most
    }

    fn note_layers(
        &mut self,
        client: &Client,
        shares: &[(usize, Share)],
        replies: &[Reply],
    ) -> Result<()> {
        let counted_at = Instant::now();
        for ((shard, _), reply) in shares.iter().zip(replies) {
            let layers = client.parse(reply.news.clone())?;
            self.layer_counts[*shard] = Some(LayerCount { layers, counted_at });
        }
        Ok(())
    }

    /// The shards that have any of `keys`. Only those that are `first` of their kind are sent.
    fn share(&self, keys: &[Key], first: &[bool]) -> Vec<(usize, Share)> {
        let mut shares = vec![Share::default(); self.spec.shards];
        for (position, (key, first)) in keys.iter().zip(first).enumerate() {
            let share = &mut shares[key.shard(self.spec.shards as u64) as usize];
            share.offered += 1;
            if *first {
                share.keys.push(*key);
                share.positions.push(position);
            }
        }
        shares
            .into_iter()
            .enumerate()
            .filter(|(_, share)| share.offered > 0)
            .collect()
    }

    fn call(
        &mut self,
        client: &mut Client,
        operation: Operation,
        shares: &[(usize, Share)],
    ) -> Result<Vec<Reply>> {
        let Operation {
            name,
            sequence,
            span,
            gives_back,
        } = operation;
        loop {
            let packed: Vec<_> = shares
                .iter()
                .map(|(_, share)| pack_probes(&share.keys, self.probes))
                .collect();
            let requests = shares.iter().zip(&packed).map(|((shard, share), packed)| {
                let mut data = vec![&self.plan[..], bytemuck::cast_slice(&share.keys)];
                data.extend((self.probes > 0).then_some(&packed[..]));
                let details = Details {
                    probes: self.probes,
                    offered: share.offered,
                    span,
                    gives_back,
                };
                Request {
                    shard: *shard,
                    details,
                    data,
                }
            });
            let error = match client.try_call(name, sequence, &requests.collect::<Vec<_>>()) {
                Ok(replies) => return self.note_layers(client, shares, &replies).map(|()| replies),
                Err(error) => error,
            };
            match (
                error.code(),
                error.detail().and_then(|count| count.parse().ok()),
            ) {
                (Some("PROBES"), Some(count)) if count > self.probes => self.probes = count,
                (Some("FULL"), _) => {
                    let one_shard: u64 = self.spec.layers.iter().map(|layer| layer.capacity).sum();
                    return Err(Error::Full {
                        capacity: one_shard.saturating_mul(self.spec.shards as u64),
                    });
                }
                _ => return Err(client.link.explain(error)),
            }
        }
    }
}

impl Share {
    /// Puts the shard's `flags` at the places of their keys in the whole batch.
    fn scatter(&self, flags: &[u8], batch_flags: &mut [u8]) {
        for (&position, &flag) in self.positions.iter().zip(flags) {
            batch_flags[position] = flag;
        }
    }
}

/// A flag for each of `count` keys. A key that was not sent is seen.
fn gather(
    client: &Client,
    shares: &[(usize, Share)],
    replies: Vec<Reply>,
    count: usize,
) -> Result<Vec<u8>> {
    let mut batch_flags = vec![SEEN; count];
    for ((_, share), reply) in shares.iter().zip(replies) {
        let flags: Vec<u8> = client.parse(reply.result)?;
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

impl Keeper for Direct {
    fn stride(&self) -> usize {
        let call_keys = (CALL_LOOKUPS / self.most_layers()).clamp(1, CALL_KEYS);
        call_keys * self.spec.shards.min(64)
    }

    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>> {
        let mut first = vec![true; offer.keys.len()];
        bloomgate_core::KeySet::insert_flagged(&mut KeyIndex::default(), offer.keys, &mut first)?;
        let mut shares = self.share(offer.keys, &first);
        for (_, share) in &mut shares {
            if offer.purpose != Purpose::Offer {
                share.offered = 0;
            }
            if offer.purpose == Purpose::Recall {
                share.keys.clear();
            }
        }
        let gives_back = offer.purpose == Purpose::GiveBack;
        let operation = Operation {
            sequence: offer.sequence,
            gives_back,
            ..Operation::named("offer")
        };
        let replies = self.call(client, operation, &shares)?;
        let flags = gather(client, &shares, replies, offer.keys.len())?;
        Ok(verdicts(offer.keys, &flags))
    }

    fn look(&mut self, client: &mut Client, keys: &[Key], _times: &[i64]) -> Result<Look> {
        let shares = self.share(keys, &vec![true; keys.len()]);
        let replies = self.call(client, Operation::named("look"), &shares)?;
        let mut look = Look::default();
        let mut batch_flags = vec![CLAIMED; keys.len()];
        for ((_, share), reply) in shares.iter().zip(replies) {
            let (flags, claimants): (Vec<u8>, Vec<String>) = client.parse(reply.result)?;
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
        let span = span.map(|span| span.as_micros().div_ceil(1000) as u64);
        let shares = self.share(keys, &vec![true; keys.len()]);
        let replies = self.call(
            client,
            Operation {
                span,
                ..Operation::named("peek")
            },
            &shares,
        )?;
        let flags = gather(client, &shares, replies, keys.len())?;
        Ok(flags.into_iter().map(|flag| flag == NEW).collect())
    }

    fn stats(&mut self, client: &mut Client) -> Result<Stats> {
        let every: Vec<_> = (0..self.spec.shards)
            .map(|shard| (shard, Share::default()))
            .collect();
        let is_filter = self.spec.settings.kind == Kind::Bloom;
        let (mut stats, mut bits) = (
            Stats {
                capacity: self.spec.settings.capacity,
                ..Stats::default()
            },
            0,
        );
        for reply in self.call(client, Operation::named("stats"), &every)? {
            let (offered, kept, rotations, mut layers): (u64, u64, u64, Vec<(usize, u64, u64)>) =
                client.parse(reply.result)?;
            // A shard makes its filter at its first key, and its size is known before.
            if layers.is_empty() {
                layers = vec![(0, 0, 0); self.spec.settings.slices() as usize];
            }
            let layers = layers.iter().filter_map(|&(level, keys, measure)| {
                Some((self.spec.layers.get(level)?, level, keys, measure))
            });
            stats.offered += offered;
            stats.kept += kept;
            stats.rotations = stats.rotations.max(rotations);
            stats.growths = stats
                .growths
                .max(layers.clone().filter(|(_, level, ..)| *level > 0).count() as u64);
            for (layer, _, keys, measure) in layers.clone() {
                stats.keys += keys;
                stats.bytes += if is_filter { layer.bytes() } else { measure };
                bits += measure;
            }
            if is_filter {
                stats.error_rate +=
                    any_of(layers.map(|(layer, _, keys, _)| layer.error_rate(keys)))
                        / every.len() as f64;
            }
        }
        let fill_ratio = is_filter.then(|| bits as f64 / (8 * stats.bytes) as f64);
        Ok(Stats {
            dropped: stats.offered.saturating_sub(stats.kept),
            fill_ratio,
            ..stats
        })
    }
}
