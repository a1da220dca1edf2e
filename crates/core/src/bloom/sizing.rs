//! How large a filter must be. All of it uses `libm`, so every machine arrives at the same size.

use super::probe::{LANES, Probe};
use crate::memory::LINE_BYTES;
use crate::{Error, Key};

/// Below this, collisions of the 128-bit keys themselves would start to count.
const STRICTEST_RATE: f64 = 1e-24;
const MOST_LINES_PER_KEY: u32 = 16;
const MOST_LINES: u64 = 1 << 57;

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
        Self::for_share(capacity, error_rate, 0)
    }

    /// Fails unless a filter can deliver `error_rate`.
    pub fn check_rate(error_rate: f64) -> Result<(), Error> {
        let allowed = (STRICTEST_RATE..1.0).contains(&error_rate);
        allowed.then_some(()).ok_or(Error::ErrorRate(error_rate))
    }

    /// As [`new`](Self::new), for one layer's share of a rate that was already checked.
    /// It gives `percent` more memory for each line less that a key touches.
    pub(super) fn for_share(capacity: u64, error_rate: f64, percent: u32) -> Result<Self, Error> {
        if capacity == 0 {
            return Err(Error::ZeroCapacity);
        }
        // A line gives 8 bits of protection at best, so only its neighbours need trying.
        let about = (-libm::log2(error_rate) / LANES as f64) as u32;
        let shape = (about.saturating_sub(1).max(1)..=(about + 1).min(MOST_LINES_PER_KEY))
            .map(|lines_per_key| Self::smallest(capacity, error_rate, lines_per_key))
            .min_by_key(|shape| {
                u128::from(shape.lines) * u128::from(100 + percent * shape.lines_per_key)
            })
            .ok_or(Error::ErrorRate(error_rate))?;
        if shape.lines == MOST_LINES {
            return Err(Error::OutOfMemory {
                bytes: shape.bytes().into(),
            });
        }
        // The formula gives the mean over all filters. One filter's luck with its line loads moves
        // its rate by about 0.45/√lines, and the rate falls with the fifth power of the size, so
        // this margin covers four standard deviations. It is 0.3% at a million keys.
        let margin = libm::ceil(0.4 * libm::sqrt(shape.lines as f64)) as u64;
        Ok(Self {
            lines: shape.lines + margin,
            ..shape
        })
    }

    fn smallest(capacity: u64, error_rate: f64, lines_per_key: u32) -> Self {
        // No allowed rate needs a line for each key.
        let (mut too_few, mut enough) = (0, capacity.saturating_add(16).min(MOST_LINES));
        while enough - too_few > 1 {
            let lines = u64::midpoint(too_few, enough);
            if (Self {
                lines,
                lines_per_key,
            })
            .error_rate(capacity)
                <= error_rate
            {
                enough = lines;
            } else {
                too_few = lines;
            }
        }
        Self {
            lines: enough,
            lines_per_key,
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
        let per_hit = libm::log1p(-1.0 / (64.0 * self.lines as f64));
        libm::log1p(-fill_ratio) / per_hit / f64::from(self.lines_per_key)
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
