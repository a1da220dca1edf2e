//! What a gate in Redis is. Every shard holds a copy, and `docs/formats.md` specifies it.

use bloomgate_core::bloom::WordLayer;
use serde::{Deserialize, Serialize};

use super::Layout;
use super::client::{RECEIPT_LIFE, random_id};
use crate::gate::{Capacity, GateOptions, Kind, OnFull, Settings};
use crate::{Error, Result};

pub(super) const FORMAT: u32 = 1;
/// The fewest shards on a Cluster. As many shards are searched for the remains of a gate.
pub(super) const SPREAD: usize = 16;
const SHARDS_FOR_EACH_MASTER: usize = 4;
/// The most shards that a filter is split into for its size.
const MOST_SHARDS: usize = 4096;
/// The most shards and probes that a stored spec may have without counting as damaged.
pub(super) const MOST_STORED_SHARDS: usize = 1 << 16;
const MOST_STORED_PROBES: u32 = 64;
/// A filter starts in keys of at most this size, since Redis stops while it makes a key.
const FIRST_LAYER_BYTES: u64 = 32 << 20;
const MOST_LAYER_BYTES: u64 = 128 << 20;
const MOST_LAYERS: usize = 64;
/// The room that a shard has beyond its even share of the keys, in standard deviations. Keys fall
/// unevenly on shards, and no shard should fill before the gate has its capacity.
const SPARE_DEVIATIONS: u64 = 5;
/// A number of keys for each byte that no filter reaches.
const TOO_MANY_KEYS_A_BYTE: u64 = 64;
/// The largest whole number in Lua.
const UNBOUNDED: u64 = 1 << 53;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spec {
    pub(super) format: u32,
    /// A random name that tells this gate from an earlier gate of the same name.
    pub(super) id: String,
    pub(super) layout: Layout,
    pub(super) settings: Settings,
    pub(super) shards: usize,
    /// In the direct layout, the layers that one slice of one shard may grow. A set has no words.
    pub(super) layers: Vec<WordLayer>,
}

impl Spec {
    /// The spec of a new gate. `masters` is the number of masters in a Cluster, or 0.
    pub(super) fn new(options: &GateOptions, layout: Layout, masters: usize) -> Result<Self> {
        let mut spec = Self {
            format: FORMAT,
            id: random_id(),
            layout,
            settings: options.settings()?,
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
        spec.shards = spec.direct_shards(masters)?;
        if let Some(capacity) = spec.capacity_for(options)? {
            spec.settings.capacity = Some(capacity);
        }
        spec.layers = spec.direct_layers()?;
        Ok(spec)
    }

    fn direct_shards(&self, masters: usize) -> Result<usize> {
        let mut for_size = 1;
        if self.settings.kind == Kind::Bloom {
            let bytes = self.first_layer(1)?.bytes();
            for_size = (bytes.div_ceil(FIRST_LAYER_BYTES) as usize).min(MOST_SHARDS);
        }
        Ok(match self.settings.on_full {
            OnFull::Grow if masters > 0 => {
                for_size.max(SPREAD).max(SHARDS_FOR_EACH_MASTER * masters)
            }
            // Such a gate refuses a batch whole, which only a single script can do.
            OnFull::Error => 1,
            _ => for_size,
        })
    }

    fn direct_layers(&self) -> Result<Vec<WordLayer>> {
        let first = self.first_layer(self.shards)?;
        if first.bytes() > MOST_LAYER_BYTES {
            let bytes = first.bytes().saturating_mul(self.shards as u64);
            let most = MOST_LAYER_BYTES * self.shards as u64;
            return Err(Error::options(format!(
                "this filter needs {bytes} bytes, and may have {most} in Redis"
            )));
        }
        let mut layers = vec![first];
        if self.settings.kind == Kind::Bloom && self.settings.on_full == OnFull::Grow {
            let later = first.followers(self.settings.slice_rate(), MOST_LAYER_BYTES);
            layers.extend(later.take(MOST_LAYERS - 1));
        }
        Ok(layers)
    }

    /// The first layer of one slice of one shard, if the gate had that many `shards`.
    fn first_layer(&self, shards: usize) -> Result<WordLayer> {
        let mut capacity = self.settings.slice_capacity().div_ceil(shards as u64);
        if shards > 1 {
            capacity = capacity.saturating_add(SPARE_DEVIATIONS * capacity.isqrt());
        }
        if self.settings.kind == Kind::Bloom {
            return Ok(WordLayer::first(capacity, self.settings.slice_rate())?);
        }
        if self.settings.on_full == OnFull::Grow {
            capacity = UNBOUNDED;
        }
        Ok(WordLayer {
            capacity: capacity.min(UNBOUNDED),
            words: 0,
            probes: 0,
        })
    }

    /// The keys that fit, if `options` give a direct filter's size in bytes.
    pub(super) fn capacity_for(&self, options: &GateOptions) -> Result<Option<u64>> {
        let Some(Capacity::Bytes(bytes)) = options.capacity else {
            return Ok(None);
        };
        if self.layout != Layout::Direct || self.settings.kind != Kind::Bloom {
            return Ok(None);
        }
        let layer_count = self.shards as u64 * self.settings.slices();
        let mut trial = self.clone();
        let mut fits = 0;
        let mut too_many = bytes.saturating_mul(TOO_MANY_KEYS_A_BYTE);
        while too_many - fits > 1 {
            let capacity = u64::midpoint(fits, too_many);
            trial.settings.capacity = Some(capacity);
            match trial.first_layer(self.shards) {
                Ok(layer) if layer.bytes().saturating_mul(layer_count) <= bytes => fits = capacity,
                _ => too_many = capacity,
            }
        }
        if fits == 0 {
            return Err(bloomgate_core::Error::ZeroCapacity.into());
        }
        Ok(Some(fits))
    }

    /// How `options` and `layout` contradict this spec, if they do.
    pub(super) fn contradiction(
        &self,
        options: &GateOptions,
        layout: Option<Layout>,
    ) -> Result<Option<String>> {
        let mut options = options.clone();
        if let Some(capacity) = self.capacity_for(&options)? {
            options.capacity = Some(Capacity::Keys(capacity));
        }
        if let Some(contradiction) = options.contradiction(&self.settings)? {
            return Ok(Some(contradiction));
        }
        match layout {
            Some(asked) if asked != self.layout => Ok(Some(format!(
                "its layout is {}, not {}",
                self.layout.name(),
                asked.name()
            ))),
            _ => Ok(None),
        }
    }

    /// Whether a spec that was read from Redis can be used.
    pub(super) fn is_sound(&self) -> bool {
        let layers_suit_layout = self.layers.is_empty() == (self.layout == Layout::Log);
        let has_few_probes = |layer: &WordLayer| layer.probes <= MOST_STORED_PROBES;
        layers_suit_layout
            && self.layers.iter().all(has_few_probes)
            && (1..=MOST_STORED_SHARDS).contains(&self.shards)
            && self.settings.check().is_ok()
    }

    /// The JSON that the scripts know as `rules`.
    pub(super) fn rules(&self) -> String {
        let settings = &self.settings;
        let mut rules = serde_json::json!({
            "id": self.id,
            "on_full": settings.on_full,
            "refresh": settings.refresh,
            "slices": settings.slices(),
            "receipt_life": RECEIPT_LIFE,
        });
        // The server knows nothing of a window on event time.
        if let Some(window) = settings.window
            && !settings.event_time
        {
            rules["window"] = window.length.into();
            rules["resolution"] = window.resolution.into();
        }
        rules.to_string()
    }
}
