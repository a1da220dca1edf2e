use std::path::PathBuf;

use crate::{Dataset, Destination};

/// A test set to look for.
#[derive(Debug, Clone, Default)]
pub struct Benchmark {
    /// What the report calls it.
    pub name: String,
    /// Its items.
    pub dataset: Dataset,
    /// Where to write it without its contaminated items.
    pub write: Destination,
}

/// The options of `contamination`.
#[derive(Debug, Clone)]
pub struct Contamination {
    /// The documents' text; the whole row if empty.
    pub fields: Vec<String>,
    /// At least one.
    pub benchmarks: Vec<Benchmark>,
    /// The items' text. If empty, `fields` where a benchmark has those, or else its likely text columns.
    pub benchmark_fields: Vec<String>,
    /// An item is in a document if they share this many words in a row. A shorter one must be there whole.
    pub ngram: usize,
    /// Items with fewer words than this, or than `ngram` if that is less, are not checked.
    pub least_words: usize,
    /// Write a line of JSON for each item in each document here.
    pub matches: Option<PathBuf>,
    /// Where the documents with no item in them go.
    pub write: Destination,
    /// Also list each item in each document in the report.
    pub list_matches: bool,
}

impl Default for Contamination {
    fn default() -> Self {
        let (fields, benchmarks, benchmark_fields, write) = Default::default();
        Self {
            fields,
            benchmarks,
            benchmark_fields,
            ngram: 13,
            least_words: 5,
            matches: None,
            write,
            list_matches: false,
        }
    }
}
