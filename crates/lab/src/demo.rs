//! A filter small enough to print, and a real mistake that the filter makes.

use std::collections::BTreeMap;

use bloomgate::{BloomFilter, Key, Result, Shape};
use serde::Serialize;

use crate::Comparison;

/// A filter of one line.
const SHAPE: Shape = Shape {
    lines: 1,
    lines_per_key: 1,
};
/// The keys whose insertions are shown. The last is a repeat.
const HEADLINES: [&str; 4] = [
    "Markets rally",
    "Probe reaches Jupiter",
    "Late goal wins the cup",
    "Markets rally",
];
/// The keys that follow: enough to set most of the bits, so that a mistake is soon found.
const MORE_KEYS: u64 = 60;

/// A key, its bits, and the filter's answer.
#[derive(Debug, Clone, Serialize)]
pub struct Insertion {
    /// The key's text.
    pub key: String,
    /// The bits that the key sets.
    pub positions: Vec<u64>,
    /// Whether the filter called the key new.
    pub new: bool,
}

impl Insertion {
    fn of(key: String, new: bool) -> Self {
        Self {
            positions: SHAPE.positions(Key::of(&key)).collect(),
            key,
            new,
        }
    }
}

/// What the tour shows.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Demo {
    /// The filter's size.
    pub bits: u64,
    /// The first keys, the last of them a repeat.
    pub insertions: Vec<Insertion>,
    /// How many keys the filter holds in the end.
    pub keys: u64,
    /// The positions that are set then.
    pub set: Vec<u64>,
    /// A key that the filter was never given, and calls seen.
    pub false_positive: Insertion,
    /// For each bit of the false positive, the key that set it.
    pub set_by: Vec<String>,
    /// The new keys that were tried to find the false positive.
    pub tries: u64,
    /// The experiment.
    pub comparison: Comparison,
}

impl Demo {
    /// Fills a filter of one line, and looks for a mistake.
    pub fn ending_with(comparison: Comparison) -> Result<Self> {
        let mut filter = BloomFilter::with_shape(SHAPE, MORE_KEYS)?;
        let headlines = HEADLINES.map(String::from);
        let stories = (1..=MORE_KEYS).map(|number| format!("Story {number}"));
        let mut insertions = Vec::new();
        for key in headlines.into_iter().chain(stories) {
            let new = filter.insert(Key::of(&key));
            insertions.push(Insertion::of(key, new));
        }
        let setters = first_setters(&insertions);
        insertions.truncate(HEADLINES.len());

        let fresh_story = |number: u64| format!("Fresh story {number}");
        let mut tries = 1;
        while !filter.contains(Key::of(fresh_story(tries))) {
            tries += 1;
        }
        let false_positive = Insertion::of(fresh_story(tries), false);
        let set_by = false_positive
            .positions
            .iter()
            .map(|position| setters[position].clone())
            .collect();

        let distinct_headlines = HEADLINES.len() as u64 - 1;
        Ok(Self {
            bits: SHAPE.bits() as u64,
            insertions,
            keys: distinct_headlines + MORE_KEYS,
            set: setters.into_keys().collect(),
            false_positive,
            set_by,
            tries,
            comparison,
        })
    }
}

/// For each bit that is set, the first key that set it.
fn first_setters(insertions: &[Insertion]) -> BTreeMap<u64, String> {
    let mut setters = BTreeMap::new();
    for Insertion { key, positions, .. } in insertions {
        for &position in positions {
            setters.entry(position).or_insert_with(|| key.clone());
        }
    }
    setters
}
