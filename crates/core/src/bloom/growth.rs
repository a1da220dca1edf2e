use super::{BloomFilter, Shape, any_of};
use crate::{Error, Key, KeySet};

/// The first layer's share of the error rate. Most filters never need a second.
const FIRST_SHARE: f64 = 0.9;
/// Each later layer takes this share of what is left, so the rates sum to less than the whole.
const LATER_SHARE: f64 = 0.25;
/// A tiny first layer is not followed by a dozen more tiny ones.
const SMALLEST_LATER_LAYER: u64 = 1024;

/// A Bloom filter that keeps its error rate at any size by adding larger, stricter layers.
#[derive(Clone)]
pub struct GrowingFilter {
    capacity: u64,
    promised_rate: f64,
    full: Vec<BloomFilter>,
    open: BloomFilter,
    /// Keys that the open layer still takes.
    room: u64,
}

impl GrowingFilter {
    /// An empty filter that errs at most at `error_rate`, and first grows past `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        let open = BloomFilter::with_shape(Self::first_shape(capacity, error_rate)?, capacity)?;
        Ok(Self {
            capacity,
            promised_rate: error_rate,
            full: Vec::new(),
            open,
            room: capacity,
        })
    }

    /// A stored filter: its layers, oldest first, and its count of keys. `None` if there is no layer.
    pub fn from_layers(mut layers: Vec<BloomFilter>, count: u64, error_rate: f64) -> Option<Self> {
        let (capacity, room) = (
            layers.first()?.capacity(),
            layers
                .iter()
                .map(BloomFilter::capacity)
                .sum::<u64>()
                .saturating_sub(count),
        );
        Some(Self {
            capacity,
            promised_rate: error_rate,
            open: layers.pop()?,
            full: layers,
            room,
        })
    }

    /// The shape of such a filter until it grows.
    pub fn first_shape(capacity: u64, error_rate: f64) -> Result<Shape, Error> {
        Shape::check_rate(error_rate)?;
        layer_shape(capacity, layer_rate(0, error_rate))
    }

    /// The largest capacity whose first layer fits in `bytes`.
    pub fn capacity_within(bytes: u64, error_rate: f64) -> Result<u64, Error> {
        Shape::check_rate(error_rate)?;
        let (mut fits, mut too_many) = (0, bytes.saturating_mul(64));
        while too_many - fits > 1 {
            let capacity = u64::midpoint(fits, too_many);
            match Self::first_shape(capacity, error_rate) {
                Ok(shape) if shape.bytes() <= bytes => fits = capacity,
                _ => too_many = capacity,
            }
        }
        if fits == 0 {
            Err(Error::ZeroCapacity)
        } else {
            Ok(fits)
        }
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
        // Only a key that is really new makes a full filter grow.
        if self.full.iter().any(|layer| layer.contains(key))
            || (self.room == 0 && self.open.contains(key))
        {
            return Ok(false);
        }
        if self.room == 0 {
            self.grow()?;
        }
        Ok(self.insert_into_open(key))
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Error> {
        let capacity = later_capacity(self.open.capacity());
        let shape = layer_shape(
            capacity,
            layer_rate(self.full.len() + 1, self.promised_rate),
        )?;
        let layer = BloomFilter::with_shape(shape, capacity)?;
        self.full.push(std::mem::replace(&mut self.open, layer));
        self.room = capacity;
        Ok(())
    }
}

/// The `nth` layer's part of a filter's error rate, counted from 0.
pub(super) fn layer_rate(nth: usize, error_rate: f64) -> f64 {
    match nth {
        0 => error_rate * FIRST_SHARE,
        _ => {
            error_rate
                * ((1.0 - FIRST_SHARE) * libm::pow(1.0 - LATER_SHARE, (nth - 1) as f64))
                * LATER_SHARE
        }
    }
}

pub(super) fn later_capacity(last: u64) -> u64 {
    last.saturating_mul(2).max(SMALLEST_LATER_LAYER)
}

/// A layer counts only the keys that it called new, but the ones that it wrongly called seen are
/// in its bits just the same. While it fills, those are fewer than half its final rate.
pub(super) fn with_uncounted(capacity: u64, error_rate: f64) -> u64 {
    capacity.saturating_add((capacity as f64 * error_rate / (2.0 - error_rate)) as u64)
}

fn layer_shape(capacity: u64, error_rate: f64) -> Result<Shape, Error> {
    // A gate may ask many layers and slices about each key, so fewer lines are worth some memory.
    Shape::for_share(with_uncounted(capacity, error_rate), error_rate, 5)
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
        const STRIDE: usize = 1024;
        for (keys, new) in keys.chunks(STRIDE).zip(new.chunks_mut(STRIDE)) {
            if keys.len() as u64 <= self.room {
                self.full
                    .iter()
                    .for_each(|layer| layer.unflag_present(keys, new));
                self.open.insert_flagged(keys, new);
                self.room -= crate::count_flags(new);
            } else {
                for (&key, new) in keys.iter().zip(new) {
                    *new = *new && self.insert(key)?;
                }
            }
        }
        Ok(())
    }

    fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        self.layers()
            .for_each(|layer| layer.unflag_present(keys, new));
    }

    fn unflag_present_in(sets: &[&Self], keys: &[Key], new: &mut [bool]) {
        let shape = sets.first().map(|set| set.first_layer().shape());
        let (alike, others): (Vec<_>, Vec<_>) = sets
            .iter()
            .flat_map(|set| set.layers())
            .partition(|layer| Some(layer.shape()) == shape);
        BloomFilter::unflag_present_in(&alike, keys, new);
        others
            .iter()
            .for_each(|layer| layer.unflag_present(keys, new));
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
        self.room = self
            .capacity
            .saturating_sub(self.open.estimated_count().max(1));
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
        let set = self
            .layers()
            .map(|layer| layer.fill_ratio() * layer.shape().bytes() as f64);
        Some(set.sum::<f64>() / self.bytes() as f64)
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
