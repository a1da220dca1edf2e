use std::path::PathBuf;

use serde::Deserialize;

use super::destination;
use crate::{Dataset, Destination, keywords};

/// A test set to look for.
#[derive(Debug, Clone, Default)]
pub struct Benchmark {
    /// What the report calls the benchmark.
    pub name: String,
    /// The benchmark's items.
    pub dataset: Dataset,
    /// Where to write the items that are not contaminated.
    pub write: Destination,
}

/// The options of `contamination`.
// Flatten nothing here. `Audit` flattens this type, and would then refuse all its keywords.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contamination {
    /// The documents' text; the whole row if empty.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// The test sets to look for: at least one.
    #[serde(skip)]
    pub benchmarks: Vec<Benchmark>,
    /// The items' text. If empty, `fields` where a benchmark has them, or else its likely text
    /// columns.
    #[serde(deserialize_with = "keywords::fields")]
    pub benchmark_fields: Vec<String>,
    /// An item is in a document if they share this many words in a row. A shorter item must be
    /// there whole.
    pub ngram: usize,
    /// Items with fewer words than this, or than `ngram` if that is less, are not checked. The
    /// keyword is `min_words`.
    #[serde(rename = "min_words")]
    pub least_words: usize,
    /// Write a line of JSON for each item in each document here.
    #[serde(deserialize_with = "keywords::path")]
    pub matches: Option<PathBuf>,
    /// Where the documents with no item in them go.
    #[serde(deserialize_with = "destination::from_path")]
    pub write: Destination,
    /// Also list each item in each document in the report.
    pub list_matches: bool,
}

impl Default for Contamination {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            benchmarks: Vec::new(),
            benchmark_fields: Vec::new(),
            ngram: 13,
            least_words: 5,
            matches: None,
            write: Destination::Nowhere,
            list_matches: false,
        }
    }
}
