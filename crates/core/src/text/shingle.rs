//! A text as a set of 64-bit shingle hashes, and how alike two such sets are.

use serde::{Deserialize, Serialize};

use super::Words;
use crate::key::{Key, Matching, Value};
use crate::mix::{GOLDEN_RATIO, mix};

/// The base of the rolling hash.
const BASE: u64 = GOLDEN_RATIO;
/// The length of a shingle whose name gives only the unit.
const USUAL_LENGTH: u8 = 5;
const LONGEST: u8 = 64;
/// A byte that is not UTF-8 counts as this code plus its value: a surrogate, which no text has.
const FIRST_STRAY_BYTE_CODE: u64 = 0xDC00;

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
        let (unit, length) = match text.split_once(':') {
            Some((unit, length)) => (unit, length.parse().map_err(|_| crate::Error::Shingle)?),
            None => (text, USUAL_LENGTH),
        };
        if !(1..=LONGEST).contains(&length) {
            return Err(crate::Error::Shingle);
        }
        match unit.to_lowercase().trim_end_matches('s') {
            "word" => Ok(Self::Word(length)),
            "char" => Ok(Self::Char(length)),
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

/// A rolling hash of each `length` units in a row. Only the high bits of a hash are well mixed.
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
    /// The words of the last value, with one space between them.
    joined: Vec<u8>,
    /// A hash of each word or character of the last value.
    units: Vec<u64>,
    shingles: Vec<u64>,
}

impl Shingler {
    /// The shingles in order, with repeats. Only a blank value has none.
    pub fn shingles(&mut self, value: Value, shingle: Shingle) -> &[u64] {
        let (Shingle::Word(length) | Shingle::Char(length)) = shingle;
        match shingle {
            Shingle::Word(_) => self.words.hashes(value, &mut self.units),
            Shingle::Char(_) => {
                self.words.join(value, &mut self.joined);
                hash_characters(&self.joined, &mut self.units);
            }
        }
        let grams = grams(&self.units, length.max(1).into());
        self.shingles.clear();
        self.shingles.extend(grams.map(mix));
        if self.shingles.is_empty() && !value.is_blank() {
            // A text too short for one shingle can only equal another text or not, and both halves
            // of a key decide that.
            let key = if self.units.is_empty() {
                self.words.matcher.key(value, Matching::Normalized)
            } else {
                Key::of(bytemuck::cast_slice(&self.units))
            };
            self.shingles.extend([key.low(), key.high()]);
        }
        &self.shingles
    }

    /// The different shingles, sorted.
    pub fn set(&mut self, value: Value, shingle: Shingle) -> &[u64] {
        self.shingles(value, shingle);
        self.shingles.sort_unstable();
        self.shingles.dedup();
        &self.shingles
    }
}

/// Puts a hash of each character of `text` in `hashes`, and of each byte that is not UTF-8.
fn hash_characters(text: &[u8], hashes: &mut Vec<u64>) {
    let hash_character = |character: char| mix(character.into());
    let hash_stray_byte = |&byte: &u8| mix(FIRST_STRAY_BYTE_CODE + u64::from(byte));
    hashes.clear();
    if let Ok(valid) = simdutf8::basic::from_utf8(text) {
        hashes.extend(valid.chars().map(hash_character));
        return;
    }
    for piece in text.utf8_chunks() {
        hashes.extend(piece.valid().chars().map(hash_character));
        hashes.extend(piece.invalid().iter().map(hash_stray_byte));
    }
}

/// The Jaccard similarity of two sorted sets that are not empty.
pub fn similarity(one: &[u64], other: &[u64]) -> f64 {
    let mut at = 0;
    let mut other_at = 0;
    let mut shared = 0;
    // A merge without branches, since no predictor can guess which set is ahead.
    while let (Some(shingle), Some(other_shingle)) = (one.get(at), other.get(other_at)) {
        shared += usize::from(shingle == other_shingle);
        at += usize::from(shingle <= other_shingle);
        other_at += usize::from(shingle >= other_shingle);
    }
    shared as f64 / (one.len() + other.len() - shared) as f64
}
