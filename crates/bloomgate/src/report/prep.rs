//! What `prep` did.

use serde::Serialize;

use super::{Excerpt, LabelConflict, SimilarPair};
use crate::Matching;
use crate::engine::{InputSummary, Inputs};
use crate::levels::Methods;
use crate::spec::{Counts, Limit};

/// A dropped row and its match. Both numbers count through all files of their dataset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dropped {
    /// The row.
    pub row: u64,
    /// The line that it starts on, if the format has lines.
    pub line: Option<std::num::NonZeroU64>,
    /// The row that it matched.
    pub matched: u64,
    /// Whether that row is in the `against` dataset.
    pub against: bool,
    /// 1, unless the search was by similarity.
    pub similarity: f64,
}

/// What `prep` did. `rows` is `kept` + `dropped`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PrepReport {
    /// All rows.
    pub rows: u64,
    /// Rows kept, those with no key among them.
    pub kept: u64,
    /// Rows dropped, or marked.
    pub dropped: u64,
    /// Of those, the rows that are in the `against` dataset.
    pub dropped_against: u64,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// Texts with more than one label, if a label was named.
    pub label_conflicts: Option<u64>,
    /// The first few of those.
    pub label_conflict_examples: Vec<LabelConflict>,
    /// The first few dropped rows.
    pub examples: Vec<Excerpt>,
    /// The fields that were compared; empty for the whole row.
    pub fields: Vec<String>,
    /// The level that they were compared at.
    pub matching: Matching,
    /// How a search by similarity was made.
    #[serde(flatten)]
    pub methods: Methods,
    /// The first few rows that it dropped, with their matches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub similar_examples: Vec<SimilarPair>,
    /// Set if it dropped an extreme share of the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Whether hashes went to a temporary file.
    pub spilled: bool,
    /// Each dropped row, in order, if `list_dropped` asked for it.
    #[serde(skip)]
    pub dropped_rows: Vec<Dropped>,
    /// The files of the `against` dataset.
    pub against: Vec<InputSummary>,
    /// The files written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl PrepReport {
    /// The `reason` for the rows that were dropped as copies, or for being in the `against` dataset.
    pub fn reason(&self, against: bool) -> &'static str {
        let matching = if against {
            self.matching.across_splits()
        } else {
            self.matching
        };
        self.methods
            .levels()
            .pop()
            .unwrap_or(matching.into())
            .name()
    }

    /// Whether the dropped rows go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        let counts = Counts::Prep {
            rows: self.rows,
            dropped: self.dropped,
        };
        counts.exceeds(limit)
    }
}
