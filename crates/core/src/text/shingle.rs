//! A text as a set of 64-bit shingle hashes, and how alike two such sets are.

use serde::{Deserialize, Serialize};

use super::Words;
use crate::key::{Matching, Value, mix};

const BASE: u64 = 0x9E37_79B9_7F4A_7C15;

/// What texts are cut into: so many words or characters in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Shingle {
    /// Words, for documents.
    Word(u8),
    /// Characters of the words joined by one space, for short texts.
    Char(u8),
}

impl std::str::FromStr for Shingle {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (unit, length) = text.split_once(':').unwrap_or((text, "5"));
        match (unit.to_lowercase().trim_end_matches('s'), length.parse()) {
            ("word", Ok(length @ 1..=64)) => Ok(Self::Word(length)),
            ("char", Ok(length @ 1..=64)) => Ok(Self::Char(length)),
            _ => Err(crate::Error::Shingle),
        }
    }
}

impl std::fmt::Display for Shingle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Word(length) => write!(f, "word:{length}"),
            Self::Char(length) => write!(f, "char:{length}"),
        }
    }
}

impl From<Shingle> for String {
    fn from(shingle: Shingle) -> Self {
        shingle.to_string()
    }
}

impl TryFrom<String> for Shingle {
    type Error = crate::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A rolling hash of each `length` units in a row. Only its high bits are well mixed.
#[inline(always)]
pub fn grams(units: &[u64], length: usize) -> impl Iterator<Item = u64> {
    let (head, rest) = units.split_at(units.len().min(length - 1));
    let mut sum = head
        .iter()
        .fold(0u64, |sum, unit| sum.wrapping_add(*unit).wrapping_mul(BASE));
    let oldest_factor = BASE.wrapping_pow(length as u32);
    rest.iter().zip(units).map(move |(newest, oldest)| {
        let gram = sum.wrapping_add(*newest);
        sum = gram
            .wrapping_mul(BASE)
            .wrapping_sub(oldest.wrapping_mul(oldest_factor));
        gram
    })
}

/// Cuts texts into shingles, and keeps its buffers between calls.
#[derive(Default)]
pub struct Shingler {
    words: Words,
    joined: Vec<u8>,
    units: Vec<u64>,
    shingles: Vec<u64>,
}

impl Shingler {
    /// The shingles in order, with repeats. Only a blank value has none.
    pub fn shingles(&mut self, value: Value, shingle: Shingle) -> &[u64] {
        let Self {
            words,
            joined,
            units,
            shingles,
        } = self;
        let (Shingle::Word(length) | Shingle::Char(length)) = shingle;
        if let Shingle::Word(_) = shingle {
            words.hashes(value, units);
        } else {
            words.join(value, joined);
            units.clear();
            let valid = simdutf8::basic::from_utf8(joined).unwrap_or_default();
            units.extend(valid.chars().map(|sign| mix(sign.into())));
            for piece in joined[valid.len()..].utf8_chunks() {
                units.extend(piece.valid().chars().map(|sign| mix(sign.into())));
                units.extend(
                    piece
                        .invalid()
                        .iter()
                        .map(|byte| mix(0xDC00 + u64::from(*byte))),
                );
            }
        }
        shingles.clear();
        shingles.extend(grams(units, length.max(1).into()).map(mix));
        if shingles.is_empty() && !value.is_blank() {
            // It can only equal another text or not, and both halves of a key decide that.
            let key = match units[..] {
                [] => words.matcher.key(value, Matching::Normalized),
                _ => crate::Key::of(bytemuck::cast_slice(units)),
            };
            shingles.extend([key.low(), key.high()]);
        }
        shingles
    }

    /// The different shingles, sorted.
    pub fn set(&mut self, value: Value, shingle: Shingle) -> &[u64] {
        self.shingles(value, shingle);
        self.shingles.sort_unstable();
        self.shingles.dedup();
        &self.shingles
    }
}

/// The Jaccard similarity of two sorted sets that are not empty.
pub fn similarity(one: &[u64], other: &[u64]) -> f64 {
    let (mut left, mut right, mut shared) = (0, 0, 0);
    while let (Some(a), Some(b)) = (one.get(left), other.get(right)) {
        shared += usize::from(a == b);
        left += usize::from(a <= b);
        right += usize::from(a >= b);
    }
    shared as f64 / (one.len() + other.len() - shared) as f64
}

/// A set's size, and a map in which each of its shingles has flipped a bit.
///
/// What two sets share cancels out, boilerplate too, so the bits in which their maps differ are at
/// most the shingles in which they do. Unlike a signature, that rules out no true match.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    /// The number of shingles.
    pub size: usize,
    /// [`Outline::words`] of them.
    pub parity: &'a [u64],
}

impl Outline<'_> {
    /// The length of the map of a set of `size`: two to four bits a shingle.
    #[inline(always)]
    pub fn words(size: usize) -> usize {
        size.div_ceil(32).next_power_of_two()
    }

    /// Appends the map of `set`.
    pub fn draw(set: &[u64], maps: &mut Vec<u64>) {
        let (start, words) = (maps.len(), Self::words(set.len()));
        maps.resize(start + words, 0);
        set.iter().for_each(|shingle| {
            maps[start + ((shingle >> 6) as usize & (words - 1))] ^= 1 << (shingle % 64)
        });
    }

    /// False only if the sets' similarity is below the threshold t. `slack` is (1 − t) / (1 + t), the
    /// share of all their shingles that they may differ in.
    #[inline(always)]
    pub fn may_match(self, other: Self, slack: f64) -> bool {
        let (small, large) = if self.size <= other.size {
            (self, other)
        } else {
            (other, self)
        };
        let differing: u32 = if small.parity.len() == large.parity.len() {
            small
                .parity
                .iter()
                .zip(large.parity)
                .map(|(one, other)| (one ^ other).count_ones())
                .sum()
        } else {
            let folded = |at| {
                large.parity[at..]
                    .iter()
                    .step_by(small.parity.len())
                    .fold(small.parity[at], |sum, word| sum ^ word)
            };
            (0..small.parity.len())
                .map(|at| folded(at).count_ones())
                .sum()
        };
        (differing as usize).max(large.size - small.size) as f64
            <= (small.size + large.size) as f64 * slack + 1e-6
    }

    /// See [`may_match`](Self::may_match).
    pub fn slack(threshold: f64) -> f64 {
        (1.0 - threshold) / (1.0 + threshold)
    }
}
