//! Adds the shards' figures up to the figures of the whole gate.

use bloomgate_core::bloom::any_of;
use redis::Value;

use crate::Result;
use crate::gate::redis::link::Link;
use crate::gate::redis::spec::Spec;
use crate::gate::{Kind, Stats};

#[derive(Clone, Default)]
struct LayerFigures {
    level: usize,
    keys: u64,
    /// The bits that are set in a filter, or the bytes of a set.
    measure: u64,
}

pub(super) struct ShardFigures {
    offered: u64,
    kept: u64,
    rotations: u64,
    layers: Vec<LayerFigures>,
}

impl ShardFigures {
    /// Reads the result of the script's `stats`.
    pub(super) fn parse(link: &Link, spec: &Spec, result: Value) -> Result<Self> {
        let (offered, kept, rotations, listed): (_, _, _, Vec<_>) = link.parse(result)?;
        let mut layers = Vec::new();
        if listed.is_empty() {
            // A shard makes its filter at its first key, and the filter's size is known before.
            layers = vec![LayerFigures::default(); spec.settings.slices() as usize];
        }
        for (level, keys, measure) in listed {
            if level < spec.layers.len() {
                layers.push(LayerFigures {
                    level,
                    keys,
                    measure,
                });
            }
        }
        Ok(Self {
            offered,
            kept,
            rotations,
            layers,
        })
    }

    fn growths(&self) -> u64 {
        self.layers.iter().filter(|layer| layer.level > 0).count() as u64
    }

    /// The chance that some layer of this shard's filter calls a new key seen.
    fn error_rate(&self, spec: &Spec) -> f64 {
        let rate = |layer: &LayerFigures| spec.layers[layer.level].error_rate(layer.keys);
        any_of(self.layers.iter().map(rate))
    }
}

pub(super) fn add_up(spec: &Spec, shards: &[ShardFigures]) -> Stats {
    let is_filter = spec.settings.kind == Kind::Bloom;
    let mut stats = Stats {
        capacity: spec.settings.capacity,
        ..Stats::default()
    };
    let mut set_bits = 0;
    for shard in shards {
        stats.offered += shard.offered;
        stats.kept += shard.kept;
        stats.rotations = stats.rotations.max(shard.rotations);
        stats.growths = stats.growths.max(shard.growths());
        for layer in &shard.layers {
            stats.keys += layer.keys;
            if is_filter {
                stats.bytes += spec.layers[layer.level].bytes();
                set_bits += layer.measure;
            } else {
                stats.bytes += layer.measure;
            }
        }
        if is_filter {
            stats.error_rate += shard.error_rate(spec) / shards.len() as f64;
        }
    }
    stats.dropped = stats.offered.saturating_sub(stats.kept);
    if is_filter {
        let bits = u64::from(u8::BITS) * stats.bytes;
        stats.fill_ratio = Some(set_bits as f64 / bits as f64);
    }
    stats
}
