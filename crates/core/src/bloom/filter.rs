use fearless_simd::{Level, Simd, dispatch};

use super::Shape;
use super::probe::{Line, Probe};
use crate::memory::{Lines, prefetch};
use crate::{Error, Key};

/// How many keys ahead a batch asks for memory.
const AHEAD: usize = 32;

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
        let lines = Lines::zeroed(shape.lines)?;
        Ok(Self {
            lines,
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

    /// As [`unflag_present`](Self::unflag_present) for filters of one shape, such as the slices of a
    /// window. A key's line and bits are the same in all of them, so they are worked out once.
    pub(super) fn unflag_present_in(filters: &[&Self], keys: &[Key], new: &mut [bool]) {
        let [first, _, ..] = filters else {
            return filters
                .iter()
                .for_each(|only| only.unflag_present(keys, new));
        };
        let (all, count): (Vec<&[Line]>, _) = (
            filters.iter().map(|filter| &*filter.lines).collect(),
            first.lines.len() as u64,
        );
        let ahead = (2 * AHEAD).div_ceil(all.len()).max(2);
        dispatch!(first.level, simd => for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
            let (probe, later) = (Probe::new(key, 0, count), Probe::new(keys[(at + ahead).min(keys.len() - 1)], 0, count));
            let mut passed = false;
            for lines in &all {
                prefetch(lines, later.line as usize);
                passed |= probe.test(simd, &lines[probe.line as usize]);
            }
            if first.lines_per_key > 1 && passed {
                passed = false;
                for lines in &all {
                    passed = passed || test(simd, lines, first.lines_per_key, key);
                }
            }
            *new &= !passed;
        });
    }

    /// Adds every key of `other`. On an error nothing changes.
    pub fn union(&mut self, other: &Self) -> Result<(), Error> {
        if self.shape() != other.shape() {
            return Err(Error::DifferentShapes);
        }
        let ones = self
            .words()
            .iter()
            .zip(other.words())
            .map(|(a, b)| u64::from((a | b).count_ones()));
        let keys = self
            .shape()
            .keys_at_fill(ones.sum::<u64>() as f64 / self.shape().bits() as f64);
        // The estimate has a standard error of about 0.2√keys; a union that just fits must pass.
        if keys > self.capacity as f64 + libm::sqrt(self.capacity as f64) {
            return Err(Error::UnionOverCapacity {
                keys: keys as u64,
                capacity: self.capacity,
            });
        }
        self.words_mut()
            .iter_mut()
            .zip(other.words())
            .for_each(|(word, other)| *word |= other);
        Ok(())
    }

    /// The filter's dimensions.
    pub fn shape(&self) -> Shape {
        Shape {
            lines: self.lines.len() as u64,
            lines_per_key: self.lines_per_key,
        }
    }

    /// The number of keys that it was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The share of bits that are set; about a half at capacity.
    pub fn fill_ratio(&self) -> f64 {
        let ones: u64 = dispatch!(self.level, _ => self.words().iter().map(|word| u64::from(word.count_ones())).sum());
        ones as f64 / self.shape().bits() as f64
    }

    /// The number of distinct keys added, estimated from the bits.
    pub fn estimated_count(&self) -> u64 {
        self.shape().keys_at_fill(self.fill_ratio()).round() as u64
    }

    /// The chance, given the bits now set, that a key that was never added is called present.
    pub fn error_rate(&self) -> f64 {
        let ways = |line: &Line| {
            line.iter()
                .map(|lane| u64::from(lane.count_ones()))
                .product::<u64>()
        };
        let passing: u128 =
            dispatch!(self.level, _ => self.lines.iter().map(|line| u128::from(ways(line))).sum());
        let one_line = passing as f64 / (1u64 << 48) as f64 / self.lines.len() as f64;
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

#[inline(always)]
fn fetch(lines: &[Line], probes: u32, key: Key) {
    for nth in 0..probes {
        prefetch(
            lines,
            Probe::new(key, nth, lines.len() as u64).line as usize,
        );
    }
}

/// Nearly every absent key fails one of two probes. Up to there, a branch would cost more than it saves.
const EAGER_PROBES: u32 = 2;

#[inline(always)]
fn test<S: Simd>(simd: S, lines: &[Line], probes: u32, key: Key) -> bool {
    let mut present = true;
    for nth in 0..probes {
        if nth >= EAGER_PROBES && !present {
            break;
        }
        let probe = Probe::new(key, nth, lines.len() as u64);
        present &= probe.test(simd, &lines[probe.line as usize]);
    }
    present
}

#[inline(always)]
fn set<S: Simd>(simd: S, lines: &mut [Line], probes: u32, key: Key, wanted: bool) -> bool {
    let mut changed = false;
    for nth in 0..probes {
        let probe = Probe::new(key, nth, lines.len() as u64);
        changed |= probe.set(simd, &mut lines[probe.line as usize], wanted);
    }
    changed
}

#[inline(always)]
fn test_flagged<S: Simd>(simd: S, lines: &[Line], probes: u32, keys: &[Key], new: &mut [bool]) {
    let eager = probes.min(EAGER_PROBES);
    keys.iter()
        .take(AHEAD)
        .for_each(|&key| fetch(lines, eager, key));
    for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
        if let Some(&later) = keys.get(at + AHEAD) {
            fetch(lines, eager, later);
        }
        *new &= !test(simd, lines, probes, key);
    }
}

#[inline(always)]
fn set_flagged<S: Simd>(simd: S, lines: &mut [Line], probes: u32, keys: &[Key], new: &mut [bool]) {
    keys.iter()
        .take(AHEAD)
        .for_each(|&key| fetch(lines, probes, key));
    for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
        if let Some(&later) = keys.get(at + AHEAD) {
            fetch(lines, probes, later);
        }
        *new = set(simd, lines, probes, key, *new);
    }
}
