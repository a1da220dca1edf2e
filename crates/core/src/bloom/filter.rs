use fearless_simd::{Level, dispatch};

use super::Shape;
use super::lines::{fetch, set, set_flagged, test, test_flagged, test_flagged_in};
use super::probe::{Line, PATTERNS, Probe, patterns_within};
use crate::memory::Lines;
use crate::{Error, Key};

/// A Bloom filter of fixed size. Past its capacity it errs more, and [`error_rate`] says how much.
///
/// ```
/// use bloomgate_core::{Key, bloom::BloomFilter};
///
/// let mut filter = BloomFilter::new(1_000_000, 0.01)?;
/// assert_eq!(filter.shape().bytes() / 10_000, 126); // 1.26 MB
/// assert!(filter.insert(Key::of("a headline")));
/// assert!(filter.contains(Key::of("a headline")));
/// # Ok::<(), bloomgate_core::Error>(())
/// ```
///
/// [`error_rate`]: Self::error_rate
#[derive(Clone)]
pub struct BloomFilter {
    lines: Lines<Line>,
    lines_per_key: u32,
    capacity: u64,
    level: Level,
}

impl BloomFilter {
    /// An empty filter that errs at most at `error_rate` until it holds `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        Self::with_shape(Shape::new(capacity, error_rate)?, capacity)
    }

    /// An empty filter of a known shape, meant for `capacity` keys.
    pub fn with_shape(shape: Shape, capacity: u64) -> Result<Self, Error> {
        if shape.lines == 0 || shape.lines_per_key == 0 {
            return Err(Error::ZeroCapacity);
        }
        Ok(Self {
            lines: Lines::zeroed(shape.lines)?,
            lines_per_key: shape.lines_per_key,
            capacity,
            level: Level::new(),
        })
    }

    /// Adds `key`, and says whether it was absent.
    #[inline(always)]
    pub fn insert(&mut self, key: Key) -> bool {
        // Only the line is handed to the vector code: the fewer instructions an insertion takes,
        // the more cache misses of consecutive ones overlap.
        let probe = Probe::new(key, 0, self.lines.len() as u64);
        let line = &mut self.lines[probe.line as usize];
        let absent = dispatch!(self.level, simd => probe.set(simd, line, true));
        if self.lines_per_key == 1 {
            absent
        } else {
            absent | self.insert_all_probes(key)
        }
    }

    #[inline(never)]
    fn insert_all_probes(&mut self, key: Key) -> bool {
        dispatch!(self.level, simd => set(simd, &mut self.lines, self.lines_per_key, key, true))
    }

    /// Starts to fetch the first memory that `key` will need.
    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        fetch(&self.lines, 1, key);
    }

    /// Whether `key` may have been added. "No" is always right.
    #[inline]
    pub fn contains(&self, key: Key) -> bool {
        dispatch!(self.level, simd => test(simd, &self.lines, self.lines_per_key, key))
    }

    /// Adds, in order, each key whose flag in `new` is set, and clears the flag if it was present.
    pub fn insert_flagged(&mut self, keys: &[Key], new: &mut [bool]) {
        let lines = &mut *self.lines;
        // The constant lets the compiler drop the probe loops for the usual error rates.
        dispatch!(self.level, simd => match self.lines_per_key {
            1 => set_flagged(simd, lines, 1, keys, new),
            2 => set_flagged(simd, lines, 2, keys, new),
            probes => set_flagged(simd, lines, probes, keys, new),
        });
    }

    /// Clears the flag in `new` of each key that may have been added.
    pub fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        let lines = &*self.lines;
        dispatch!(self.level, simd => match self.lines_per_key {
            1 => test_flagged(simd, lines, 1, keys, new),
            2 => test_flagged(simd, lines, 2, keys, new),
            probes => test_flagged(simd, lines, probes, keys, new),
        });
    }

    /// As [`unflag_present`](Self::unflag_present) for filters of one shape, such as the slices of
    /// a window.
    pub(super) fn unflag_present_in(filters: &[&Self], keys: &[Key], new: &mut [bool]) {
        match filters {
            [] => {}
            [only] => only.unflag_present(keys, new),
            [first, ..] => {
                let all: Vec<&[Line]> = filters.iter().map(|filter| &*filter.lines).collect();
                let shape = first.shape();
                dispatch!(first.level, simd => {
                    test_flagged_in(simd, &all, shape.lines, shape.lines_per_key, keys, new);
                });
            }
        }
    }

    /// Adds every key of `other`. On an error nothing changes.
    pub fn union(&mut self, other: &Self) -> Result<(), Error> {
        if self.shape() != other.shape() {
            return Err(Error::DifferentShapes);
        }
        let keys = self.estimated_union(other);
        // The estimate has a standard error of about 0.2√keys; a union that just fits must pass.
        if keys > self.capacity as f64 + libm::sqrt(self.capacity as f64) {
            return Err(Error::UnionOverCapacity {
                keys: keys as u64,
                capacity: self.capacity,
            });
        }
        for (ours, theirs) in self.words_mut().iter_mut().zip(other.words()) {
            *ours |= theirs;
        }
        Ok(())
    }

    /// The number of distinct keys in two filters of one shape, estimated from their bits.
    fn estimated_union(&self, other: &Self) -> f64 {
        let pairs = self.words().iter().zip(other.words());
        let ones: u64 = pairs
            .map(|(ours, theirs)| u64::from((ours | theirs).count_ones()))
            .sum();
        let shape = self.shape();
        shape.keys_at_fill(ones as f64 / shape.bits() as f64)
    }

    /// The filter's dimensions.
    pub fn shape(&self) -> Shape {
        Shape {
            lines: self.lines.len() as u64,
            lines_per_key: self.lines_per_key,
        }
    }

    /// The number of keys that the filter was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The share of bits that are set; about a half at capacity.
    pub fn fill_ratio(&self) -> f64 {
        let ones: u64 = dispatch!(self.level, _ => {
            self.words().iter().map(|word| u64::from(word.count_ones())).sum()
        });
        ones as f64 / self.shape().bits() as f64
    }

    /// The number of distinct keys added, estimated from the bits.
    pub fn estimated_count(&self) -> u64 {
        self.shape().keys_at_fill(self.fill_ratio()).round() as u64
    }

    /// The chance, given the bits now set, that a key that was never added is called present.
    pub fn error_rate(&self) -> f64 {
        let passing: u128 = dispatch!(self.level, _ => {
            self.lines.iter().map(|line| u128::from(patterns_within(line))).sum()
        });
        let one_line = passing as f64 / PATTERNS as f64 / self.lines.len() as f64;
        libm::pow(one_line, self.lines_per_key.into())
    }

    /// The bits: position p is bit `p % 64` of word `p / 64`.
    pub fn words(&self) -> &[u64] {
        self.lines.as_flattened()
    }

    /// The bits, for loading a stored filter.
    pub fn words_mut(&mut self) -> &mut [u64] {
        self.lines.as_flattened_mut()
    }
}
