//! What a gate in Redis is. Every shard holds a copy, and `docs/formats.md` specifies it.

use bloomgate_core::bloom::WordLayer;
use serde::{Deserialize, Serialize};

use super::Layout;
use super::client::{RECEIPT_LIFE, random_id};
use crate::gate::{Capacity, GateOptions, Kind, OnFull, Settings};
use crate::{Error, Result};

pub(super) const FORMAT: u32 = 1;
/// The fewest shards on a Cluster, and those that are searched for the remains of a gate.
pub(super) const SPREAD: usize = 16;
/// A filter starts in keys of at most this size, since Redis stops while it makes one.
const FIRST_LAYER_BYTES: u64 = 32 << 20;
const MOST_LAYER_BYTES: u64 = 128 << 20;
const MOST_LAYERS: usize = 64;
const MOST_SHARDS: usize = 4096;
/// The largest whole number in Lua.
const UNBOUNDED: u64 = 1 << 53;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spec {
    pub(super) format: u32,
    /// Tells this gate from an earlier one of the same name.
    pub(super) id: String,
    pub(super) layout: Layout,
    pub(super) settings: Settings,
    pub(super) shards: usize,
    /// In the direct layout, the layers that one slice of one shard may grow. A set has no words.
    pub(super) layers: Vec<WordLayer>,
}

impl Spec {
    /// `nodes` is the number of masters in a Cluster, or 0.
    pub(super) fn new(options: &GateOptions, layout: Layout, nodes: usize) -> Result<Self> {
        let settings = options.settings()?;
        let mut spec = Self {
            format: FORMAT,
            id: random_id(),
            layout,
            settings,
            shards: 1,
            layers: Vec::new(),
        };
        if layout == Layout::Log {
            return Ok(spec);
        }
        if spec.settings.event_time {
            return Err(Error::options(
                "the direct layout runs on the server's clock; event time needs the log layout",
            ));
        }
        if spec.settings.kind == Kind::Bloom {
            spec.shards = (spec.first_layer(1)?.bytes().div_ceil(FIRST_LAYER_BYTES) as usize)
                .min(MOST_SHARDS);
        }
        match spec.settings.on_full {
            OnFull::Grow if nodes > 0 => spec.shards = spec.shards.max(SPREAD).max(4 * nodes),
            // It refuses a batch whole, which only one script can do.
            OnFull::Error => spec.shards = 1,
            _ => {}
        }
        spec.settings.capacity = spec.capacity_for(options)?.or(spec.settings.capacity);
        let first = spec.first_layer(spec.shards)?;
        if first.bytes() > MOST_LAYER_BYTES {
            let (bytes, most) = (
                first.bytes().saturating_mul(spec.shards as u64),
                MOST_LAYER_BYTES * spec.shards as u64,
            );
            return Err(Error::options(format!(
                "this filter needs {bytes} bytes, and may have {most} in Redis"
            )));
        }
        let grows = spec.settings.kind == Kind::Bloom && spec.settings.on_full == OnFull::Grow;
        let later = first.followers(spec.settings.slice_rate(), MOST_LAYER_BYTES);
        spec.layers = [first]
            .into_iter()
            .chain(later.take(if grows { MOST_LAYERS - 1 } else { 0 }))
            .collect();
        Ok(spec)
    }

    fn first_layer(&self, shards: usize) -> Result<WordLayer> {
        // Keys fall unevenly on shards, and none should fill before the gate has its capacity.
        let share = self.settings.slice_capacity().div_ceil(shards as u64);
        let capacity = share.saturating_add(if shards > 1 { 5 * share.isqrt() } else { 0 });
        Ok(match (self.settings.kind, self.settings.on_full) {
            (Kind::Bloom, _) => WordLayer::first(capacity, self.settings.slice_rate())?,
            (Kind::Exact, OnFull::Grow) => WordLayer {
                capacity: UNBOUNDED,
                words: 0,
                probes: 0,
            },
            (Kind::Exact, _) => WordLayer {
                capacity: capacity.min(UNBOUNDED),
                words: 0,
                probes: 0,
            },
        })
    }

    /// The keys that fit, if `options` give a direct filter's size in bytes.
    pub(super) fn capacity_for(&self, options: &GateOptions) -> Result<Option<u64>> {
        let (Some(Capacity::Bytes(bytes)), Layout::Direct, Kind::Bloom) =
            (options.capacity, self.layout, self.settings.kind)
        else {
            return Ok(None);
        };
        let (mut trial, copies) = (self.clone(), self.shards as u64 * self.settings.slices());
        let (mut fits, mut too_many) = (0, bytes.saturating_mul(64));
        while too_many - fits > 1 {
            let capacity = u64::midpoint(fits, too_many);
            trial.settings.capacity = Some(capacity);
            match trial.first_layer(self.shards) {
                Ok(layer) if layer.bytes().saturating_mul(copies) <= bytes => fits = capacity,
                _ => too_many = capacity,
            }
        }
        if fits == 0 {
            Err(bloomgate_core::Error::ZeroCapacity.into())
        } else {
            Ok(Some(fits))
        }
    }

    /// Whether a stored one can be used.
    pub(super) fn is_sound(&self) -> bool {
        let has_layers = self.layers.is_empty() == (self.layout == Layout::Log);
        let is_small = self.layers.iter().all(|layer| layer.probes <= 64)
            && (1..=1 << 16).contains(&self.shards);
        has_layers && is_small && self.settings.check().is_ok()
    }

    /// `rules` in the scripts.
    pub(super) fn rules(&self) -> String {
        let Settings {
            on_full,
            refresh,
            window,
            event_time,
            ..
        } = self.settings;
        let mut rules = serde_json::json!({
            "id": self.id,
            "on_full": on_full,
            "refresh": refresh,
            "slices": self.settings.slices(),
            "receipt_life": RECEIPT_LIFE,
        });
        if let Some(window) = window.filter(|_| !event_time) {
            (rules["window"], rules["resolution"]) =
                (window.length.into(), window.resolution.into());
        }
        rules.to_string()
    }
}
