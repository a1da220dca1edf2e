//! How large a filter must be. All of it uses `libm`, so every machine arrives at the same size.

use super::probe::{LANES, Probe};
use crate::memory::LINE_BYTES;
use crate::{Error, Key};

/// The lowest error rate. Below it, collisions of the 128-bit keys themselves would start to count.
const STRICTEST_RATE: f64 = 1e-24;
const MOST_LINES_PER_KEY: u32 = 16;
/// A size that no machine can provide; the search for a size ends there.
const MOST_LINES: u64 = 1 << 57;

/// The least number from 1 to `most` for which `holds` is true, or else `most`. Once `holds` is
/// true for a number, it must be true for every larger one.
pub(super) fn least_that(holds: impl Fn(u64) -> bool, most: u64) -> u64 {
    let mut too_low = 0;
    let mut high_enough = most;
    while high_enough - too_low > 1 {
        let middle = u64::midpoint(too_low, high_enough);
        if holds(middle) {
            high_enough = middle;
        } else {
            too_low = middle;
        }
    }
    high_enough
}

/// The dimensions of a filter. Filters of one shape put a key's bits in the same places.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// The number of 512-bit lines.
    pub lines: u64,
    /// How many lines a key sets eight bits in.
    pub lines_per_key: u32,
}

impl Shape {
    /// The smallest shape that errs at most at `error_rate` when it holds `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        Self::check_rate(error_rate)?;
        Self::cheapest(capacity, error_rate, 0)
    }

    /// Fails unless a filter can deliver `error_rate`.
    pub fn check_rate(error_rate: f64) -> Result<(), Error> {
        let allowed = (STRICTEST_RATE..1.0).contains(&error_rate);
        allowed.ok_or(Error::ErrorRate(error_rate))
    }

    /// As [`new`](Self::new), for a rate that needs no check, such as a layer's share of a checked
    /// rate. Each line less that a key touches is worth `percent_for_a_line` more memory.
    pub(super) fn cheapest(
        capacity: u64,
        error_rate: f64,
        percent_for_a_line: u32,
    ) -> Result<Self, Error> {
        if capacity == 0 {
            return Err(Error::ZeroCapacity);
        }
        // A line gives 8 bits of protection at best, so only counts near this one need trying.
        let likely = (-libm::log2(error_rate) / LANES as f64) as u32;
        let fewest = likely.saturating_sub(1).max(1);
        let most = (likely + 1).min(MOST_LINES_PER_KEY);
        let cost = |shape: &Self| {
            u128::from(shape.lines) * u128::from(100 + percent_for_a_line * shape.lines_per_key)
        };
        let shape = (fewest..=most)
            .map(|lines_per_key| Self::smallest(capacity, error_rate, lines_per_key))
            .min_by_key(cost)
            .ok_or(Error::ErrorRate(error_rate))?;
        if shape.lines == MOST_LINES {
            return Err(Error::OutOfMemory {
                bytes: shape.bytes().into(),
            });
        }
        Ok(shape.with_margin())
    }

    /// The shape with the fewest lines whose expected rate is at most `error_rate`.
    fn smallest(capacity: u64, error_rate: f64, lines_per_key: u32) -> Self {
        let shape = |lines| Self {
            lines,
            lines_per_key,
        };
        let is_enough = |lines| shape(lines).error_rate(capacity) <= error_rate;
        // No allowed rate needs a line for each key, once there are more than a few.
        let most = capacity.saturating_add(16).min(MOST_LINES);
        shape(least_that(is_enough, most))
    }

    /// Adds lines for bad luck, since the formula gives the mean over all filters.
    ///
    /// One filter's line loads move its rate by about 0.45/√lines, and the rate falls with the
    /// fifth power of the size, so this margin covers four standard deviations. It is 0.3% at a
    /// million keys.
    fn with_margin(self) -> Self {
        let margin = libm::ceil(0.4 * libm::sqrt(self.lines as f64)) as u64;
        Self {
            lines: self.lines + margin,
            ..self
        }
    }

    /// The expected false-positive rate with `keys` distinct keys inside.
    ///
    /// A line that was hit x times passes a probe with chance (1 − qˣ)⁸, where q = 63/64. Its load
    /// is binomial, with n = keys × lines per key and p = 1/lines, so E\[qʲˣ\] = (1 − p(1 − qʲ))ⁿ,
    /// and expanding the eighth power turns the sum over all loads into nine terms.
    pub fn error_rate(self, keys: u64) -> f64 {
        const SIGNED_BINOMIALS: [f64; LANES + 1] = [1., -8., 28., -56., 70., -56., 28., -8., 1.];
        let hits = keys as f64 * f64::from(self.lines_per_key);
        let powers_of_q = std::iter::successors(Some(1.0), |power| Some(power * 63.0 / 64.0));
        let expected =
            |power: f64| libm::exp(hits * libm::log1p((power - 1.0) / self.lines as f64));
        let one_line: f64 = SIGNED_BINOMIALS
            .iter()
            .zip(powers_of_q)
            .map(|(factor, power)| factor * expected(power))
            .sum();
        libm::pow(one_line.clamp(0.0, 1.0), self.lines_per_key.into())
    }

    /// The number of distinct keys that would be expected to set this share of the bits.
    pub fn keys_at_fill(self, fill_ratio: f64) -> f64 {
        // A hit sets a given bit with chance 1/(64 × lines).
        let log_clear_after_one_hit = libm::log1p(-1.0 / (64.0 * self.lines as f64));
        let hits = libm::log1p(-fill_ratio) / log_clear_after_one_hit;
        hits / f64::from(self.lines_per_key)
    }

    /// The size in bytes.
    pub fn bytes(self) -> u64 {
        self.lines.saturating_mul(LINE_BYTES as u64)
    }

    /// The size in bits.
    pub fn bits(self) -> u128 {
        u128::from(self.bytes()) * 8
    }

    /// The bits that a key sets: the textbook's number of hash functions.
    pub fn hashes(self) -> u32 {
        self.lines_per_key * LANES as u32
    }

    /// The positions of the bits that `key` sets.
    pub fn positions(self, key: Key) -> impl Iterator<Item = u64> {
        (0..self.lines_per_key).flat_map(move |nth| Probe::new(key, nth, self.lines).positions())
    }
}
