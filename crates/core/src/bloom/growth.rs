use super::sizing::least_that;
use super::{BloomFilter, Shape, any_of};
use crate::{Error, Key, KeySet, count_flags};

/// The first layer's share of the error rate. Most filters never need a second.
const FIRST_SHARE: f64 = 0.9;
/// Each later layer takes this share of what is left, so the rates sum to less than the whole.
const LATER_SHARE: f64 = 0.25;
/// The least capacity of a later layer, so that a tiny first layer is not followed by a dozen more.
const SMALLEST_LATER_LAYER: u64 = 1024;
/// The memory, in percent, that a layer gives to touch one line less for each key. A gate may ask
/// many layers and slices about a key, so fewer lines are worth some memory.
const PERCENT_FOR_A_LINE: u32 = 5;
/// More keys than a byte holds at any useful error rate; the search for a capacity ends there.
const MOST_KEYS_PER_BYTE: u64 = 64;
/// The keys of a batch that go into the open layer together, if the layer has room for all.
const STRIDE: usize = 1024;

/// A Bloom filter that keeps its error rate at any size by adding larger, stricter layers.
#[derive(Clone)]
pub struct GrowingFilter {
    /// The capacity of the first layer.
    capacity: u64,
    promised_rate: f64,
    /// The layers that take no more keys, oldest first.
    full: Vec<BloomFilter>,
    /// The layer that takes new keys.
    open: BloomFilter,
    /// Keys that the open layer still takes.
    room: u64,
}

impl GrowingFilter {
    /// An empty filter that errs at most at `error_rate`, and first grows past `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        let shape = Self::first_shape(capacity, error_rate)?;
        let open = BloomFilter::with_shape(shape, capacity)?;
        Ok(Self {
            capacity,
            promised_rate: error_rate,
            full: Vec::new(),
            open,
            room: capacity,
        })
    }

    /// A stored filter, from its layers, oldest first, and its count of keys. `None` if there is no
    /// layer.
    pub fn from_layers(mut layers: Vec<BloomFilter>, count: u64, error_rate: f64) -> Option<Self> {
        let capacity = layers.first()?.capacity();
        let total_capacity: u64 = layers.iter().map(BloomFilter::capacity).sum();
        let open = layers.pop()?;
        Some(Self {
            capacity,
            promised_rate: error_rate,
            full: layers,
            open,
            room: total_capacity.saturating_sub(count),
        })
    }

    /// The shape of the first layer of a filter with these settings.
    pub fn first_shape(capacity: u64, error_rate: f64) -> Result<Shape, Error> {
        Shape::check_rate(error_rate)?;
        layer_shape(capacity, layer_rate(0, error_rate))
    }

    /// The largest capacity whose first layer fits in `bytes`.
    pub fn capacity_within(bytes: u64, error_rate: f64) -> Result<u64, Error> {
        Shape::check_rate(error_rate)?;
        let is_too_large = |capacity| match Self::first_shape(capacity, error_rate) {
            Ok(shape) => shape.bytes() > bytes,
            Err(_) => true,
        };
        let too_many = least_that(is_too_large, bytes.saturating_mul(MOST_KEYS_PER_BYTE));
        if too_many <= 1 {
            return Err(Error::ZeroCapacity);
        }
        Ok(too_many - 1)
    }

    fn first_layer(&self) -> &BloomFilter {
        self.full.first().unwrap_or(&self.open)
    }

    /// The layers, oldest first.
    pub fn layers(&self) -> impl Iterator<Item = &BloomFilter> {
        self.full.iter().chain([&self.open])
    }

    #[inline(always)]
    fn insert_into_open(&mut self, key: Key) -> bool {
        let new = self.open.insert(key);
        self.room -= u64::from(new);
        new
    }

    #[inline(never)]
    fn insert_among_layers(&mut self, key: Key) -> Result<bool, Error> {
        if self.full.iter().any(|layer| layer.contains(key)) {
            return Ok(false);
        }
        if self.room == 0 {
            // Only a key that is really new makes a full filter grow.
            if self.open.contains(key) {
                return Ok(false);
            }
            self.grow()?;
        }
        Ok(self.insert_into_open(key))
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Error> {
        let capacity = later_capacity(self.open.capacity());
        let error_rate = layer_rate(self.full.len() + 1, self.promised_rate);
        let layer = BloomFilter::with_shape(layer_shape(capacity, error_rate)?, capacity)?;
        self.full.push(std::mem::replace(&mut self.open, layer));
        self.room = capacity;
        Ok(())
    }
}

/// The `nth` layer's part of a filter's error rate, counted from 0.
pub(super) fn layer_rate(nth: usize, error_rate: f64) -> f64 {
    if nth == 0 {
        return error_rate * FIRST_SHARE;
    }
    let share_left = (1.0 - FIRST_SHARE) * libm::pow(1.0 - LATER_SHARE, (nth - 1) as f64);
    error_rate * share_left * LATER_SHARE
}

/// The capacity of the layer that follows a layer of capacity `last`.
pub(super) fn later_capacity(last: u64) -> u64 {
    last.saturating_mul(2).max(SMALLEST_LATER_LAYER)
}

/// The keys that are in the bits of a layer once it has counted `capacity`.
///
/// A layer counts only the keys that it called new, but the keys that it wrongly called seen are in
/// its bits just the same. While the layer fills, their share is less than half its final rate.
pub(super) fn with_uncounted(capacity: u64, error_rate: f64) -> u64 {
    let uncounted = capacity as f64 * error_rate / (2.0 - error_rate);
    capacity.saturating_add(uncounted as u64)
}

fn layer_shape(capacity: u64, error_rate: f64) -> Result<Shape, Error> {
    let keys = with_uncounted(capacity, error_rate);
    Shape::cheapest(keys, error_rate, PERCENT_FOR_A_LINE)
}

impl KeySet for GrowingFilter {
    #[inline(always)]
    fn insert(&mut self, key: Key) -> Result<bool, Error> {
        if self.room == 0 || !self.full.is_empty() {
            return self.insert_among_layers(key);
        }
        Ok(self.insert_into_open(key))
    }

    #[inline(always)]
    fn prefetch(&self, key: Key) {
        self.open.prefetch(key);
    }

    fn contains(&self, key: Key) -> bool {
        self.layers().any(|layer| layer.contains(key))
    }

    fn insert_flagged(&mut self, keys: &[Key], new: &mut [bool]) -> Result<(), Error> {
        for (keys, new) in keys.chunks(STRIDE).zip(new.chunks_mut(STRIDE)) {
            if keys.len() as u64 <= self.room {
                for layer in &self.full {
                    layer.unflag_present(keys, new);
                }
                self.open.insert_flagged(keys, new);
                self.room -= count_flags(new);
            } else {
                for (&key, new) in keys.iter().zip(new) {
                    *new = *new && self.insert(key)?;
                }
            }
        }
        Ok(())
    }

    fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        for layer in self.layers() {
            layer.unflag_present(keys, new);
        }
    }

    fn unflag_present_in(sets: &[&Self], keys: &[Key], new: &mut [bool]) {
        let Some(first) = sets.first() else {
            return;
        };
        let usual_shape = first.first_layer().shape();
        let (alike, others): (Vec<_>, Vec<_>) = sets
            .iter()
            .flat_map(|set| set.layers())
            .partition(|layer| layer.shape() == usual_shape);
        BloomFilter::unflag_present_in(&alike, keys, new);
        for layer in others {
            layer.unflag_present(keys, new);
        }
    }

    /// Layers do not line up once a filter has grown, so the union must fit the first.
    fn union(&mut self, other: &Self) -> Result<(), Error> {
        if !self.full.is_empty() || !other.full.is_empty() {
            return Err(Error::UnionOverCapacity {
                keys: self.count() + other.count(),
                capacity: self.capacity,
            });
        }
        self.open.union(&other.open)?;
        let count = self.open.estimated_count().max(1);
        self.room = self.capacity.saturating_sub(count);
        Ok(())
    }

    #[inline]
    fn count(&self) -> u64 {
        self.layers().map(BloomFilter::capacity).sum::<u64>() - self.room
    }

    fn bytes(&self) -> u64 {
        self.layers().map(|layer| layer.shape().bytes()).sum()
    }

    fn error_rate(&self) -> f64 {
        any_of(self.layers().map(BloomFilter::error_rate))
    }

    fn fill_ratio(&self) -> Option<f64> {
        let filled_bytes: f64 = self
            .layers()
            .map(|layer| layer.fill_ratio() * layer.shape().bytes() as f64)
            .sum();
        Some(filled_bytes / self.bytes() as f64)
    }

    fn growths(&self) -> u64 {
        self.full.len() as u64
    }

    fn fresh(&self) -> Result<Self, Error> {
        let open = BloomFilter::with_shape(self.first_layer().shape(), self.capacity)?;
        Ok(Self {
            full: Vec::new(),
            open,
            room: self.capacity,
            ..*self
        })
    }
}
