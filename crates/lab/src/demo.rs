//! A filter small enough to print, and a real mistake of it.

use bloomgate::{BloomFilter, Key, Result, Shape};
use serde::Serialize;

use crate::Comparison;

const HEADLINES: [&str; 4] = [
    "Markets rally",
    "Probe reaches Jupiter",
    "Late goal wins the cup",
    "Markets rally",
];
/// Enough to set most of the bits, so that a mistake is soon found.
const MORE_KEYS: u64 = 60;

/// A key, its bits, and the filter's answer.
#[derive(Debug, Clone, Serialize)]
#[allow(missing_docs)]
pub struct Insertion {
    pub key: String,
    pub positions: Vec<u64>,
    pub new: bool,
}

/// What the tour shows.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Demo {
    /// The filter's size.
    pub bits: u64,
    /// The first keys, the last of them a repeat.
    pub insertions: Vec<Insertion>,
    /// How many keys it holds in the end.
    pub keys: u64,
    /// The positions that are set then.
    pub set: Vec<u64>,
    /// A key that it was never given, and calls seen.
    pub false_positive: Insertion,
    /// For each of that key's bits, the key that set it.
    pub set_by: Vec<String>,
    /// The new keys that were tried to find it.
    pub tries: u64,
    /// The experiment.
    pub comparison: Comparison,
}

impl Demo {
    /// Fills a filter of one line, and looks for a mistake.
    pub fn ending_with(comparison: Comparison) -> Result<Self> {
        let shape = Shape {
            lines: 1,
            lines_per_key: 1,
        };
        let mut filter = BloomFilter::with_shape(shape, MORE_KEYS)?;
        let mut setters = std::collections::BTreeMap::new();
        let described = |key: String, new| Insertion {
            positions: shape.positions(Key::of(&key)).collect(),
            key,
            new,
        };
        let keys = HEADLINES
            .map(String::from)
            .into_iter()
            .chain((1..=MORE_KEYS).map(|number| format!("Story {number}")));
        let mut insertions: Vec<_> = keys
            .map(|key| (filter.insert(Key::of(&key)), key))
            .map(|(new, key)| described(key, new))
            .collect();
        for Insertion { key, positions, .. } in insertions.iter().rev() {
            setters.extend(positions.iter().map(|position| (*position, key.clone())));
        }
        insertions.truncate(HEADLINES.len());
        let mut fresh = (1..).map(|tries| (tries, format!("Fresh story {tries}")));
        let (tries, mistaken) = fresh
            .find(|(_, key)| filter.contains(Key::of(key)))
            .expect("the search has no end");
        let false_positive = described(mistaken, false);
        Ok(Self {
            bits: shape.bits() as u64,
            insertions,
            keys: HEADLINES.len() as u64 - 1 + MORE_KEYS,
            set_by: false_positive
                .positions
                .iter()
                .map(|position| setters[position].clone())
                .collect(),
            set: setters.into_keys().collect(),
            false_positive,
            tries,
            comparison,
        })
    }
}
