//! What a [`Limit`] applies to in a report of which only the JSON is left.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Level, Limit};

/// The counts of a report, or of one part of a report, under the keys of its JSON. Python and Spark
/// hold reports in that form, and so check a limit as the report's own `exceeds` does.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Counts {
    /// The report of `inspect`.
    Inspect {
        /// All rows.
        rows: u64,
        /// The duplicates at the level that was asked for.
        duplicates: u64,
        /// The near-duplicates, which count instead if they were asked for.
        duplicates_near: Option<u64>,
    },
    /// The report of `prep`.
    Prep {
        /// All rows.
        rows: u64,
        /// The dropped rows.
        dropped: u64,
    },
    /// One pair of splits in the report of `leakage`.
    Pair {
        /// The rows of the later split.
        target_rows: u64,
        /// The pair's other keys, among which is an overlap for each level and for `group`.
        #[serde(flatten)]
        others: Map<String, Value>,
    },
    /// One benchmark in the report of `contamination`.
    Benchmark {
        /// All items.
        items: u64,
        /// The items that are in the corpus.
        contaminated: u64,
    },
}

impl Counts {
    /// The rows that count against a limit.
    pub fn found(&self) -> u64 {
        match self {
            Self::Inspect {
                duplicates,
                duplicates_near,
                ..
            } => duplicates_near.unwrap_or(*duplicates),
            Self::Prep { dropped, .. } => *dropped,
            Self::Pair { others, .. } => largest_overlap(others),
            Self::Benchmark { contaminated, .. } => *contaminated,
        }
    }

    /// The rows of which a limit such as `1%` is a share.
    pub fn total(&self) -> u64 {
        match self {
            Self::Inspect { rows, .. } | Self::Prep { rows, .. } => *rows,
            Self::Pair { target_rows, .. } => *target_rows,
            Self::Benchmark { items, .. } => *items,
        }
    }

    /// Whether the rows that were found go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        limit.is_exceeded(self.found(), self.total())
    }
}

/// The most rows that leak at any one level, or by group.
fn largest_overlap(pair: &Map<String, Value>) -> u64 {
    let keys = Level::ALL.iter().map(|level| level.name()).chain(["group"]);
    keys.filter_map(|key| pair.get(key)?.get("rows")?.as_u64())
        .max()
        .unwrap_or(0)
}
