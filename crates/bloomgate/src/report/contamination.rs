//! What `contamination` found.

use serde::Serialize;

use super::Excerpt;
use crate::engine::Inputs;
use crate::spec::{Counts, Limit};

/// What `contamination` found.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ContaminationReport {
    /// In the order given.
    pub benchmarks: Vec<BenchmarkReport>,
    /// The corpus's documents.
    pub rows: u64,
    /// Those with any item in them.
    pub contaminated_rows: u64,
    /// The words in a row that make a match.
    pub ngram: usize,
    /// The documents' fields; empty for the whole row.
    pub fields: Vec<String>,
    /// Each item in each document, if `list_matches` asked for it.
    #[serde(skip)]
    pub occurrences: Vec<Occurrence>,
    /// The files written.
    pub written: Vec<String>,
    /// What was read of the corpus.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl ContaminationReport {
    /// Whether the contaminated items of any benchmark go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        self.benchmarks.iter().any(|benchmark| {
            let counts = Counts::Benchmark {
                items: benchmark.items,
                contaminated: benchmark.contaminated,
            };
            counts.exceeds(limit)
        })
    }
}

/// What was found of one benchmark.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BenchmarkReport {
    /// Its name.
    pub name: String,
    /// Its rows.
    pub items: u64,
    /// Those that are in the corpus.
    pub contaminated: u64,
    /// Those with too few words to mean anything. They are unchecked, not clean.
    pub too_short: u64,
    /// `contaminated` as a share of the items, from 0 to 1.
    pub share: f64,
    /// Its fields that were looked for; empty for the whole row.
    pub fields: Vec<String>,
    /// Each contaminated item.
    pub matches: Vec<ContaminatedItem>,
}

/// An item that is in the corpus.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ContaminatedItem {
    /// The item.
    #[serde(flatten)]
    pub item: Excerpt,
    /// The share of its words that lie in an n-gram of any document.
    pub coverage: f64,
    /// The documents that it is in.
    pub documents: u64,
    /// The first of those.
    pub first_document: Excerpt,
    /// The word there, from 0, at which the match starts.
    pub word: usize,
}

/// An item in a document.
#[derive(Debug, Clone, PartialEq)]
pub struct Occurrence {
    /// The document's number in the corpus.
    pub row: u64,
    /// The benchmark's position.
    pub benchmark: usize,
    /// The item's number in it.
    pub item: u64,
    /// The share of the item's words that this document covers.
    pub coverage: f64,
    /// Which of them.
    pub covered: Vec<bool>,
    /// The word of the document at which the match starts.
    pub word: usize,
}
