//! What `audit` found.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ContaminationReport, Excerpt, LabelConflict, Pair, Predictions, SimilarPair, Split};
use crate::engine::Inputs;
use crate::levels::Methods;
use crate::spec::{Level, Limit};

/// What `audit` found: a section for each check.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AuditReport {
    /// The splits, with their rows that have no key.
    pub splits: Vec<Split>,
    /// The fields that were compared.
    pub fields: Vec<String>,
    /// The field that was taken as the label.
    pub label: Option<String>,
    /// Within each split.
    pub duplicates: Vec<Duplicates>,
    /// Each later split against each earlier one.
    #[serde(rename = "leakage", serialize_with = "under_pairs")]
    pub pairs: Vec<Pair>,
    /// In all splits together, if there is a label.
    pub label_conflicts: Option<LabelConflicts>,
    /// In the first split, if benchmarks were given.
    pub contamination: Option<ContaminationReport>,
    /// How much the leak flatters a model, if its predictions were given.
    pub predictions: Option<Predictions>,
    /// Of each split.
    pub fingerprints: Vec<DatasetPrint>,
    /// The clean splits, if they were written.
    pub written: Vec<CleanSplit>,
    /// Whether near-duplicates are removed and count against a limit.
    pub removes_near: bool,
    /// How the searches by similarity were made.
    #[serde(flatten)]
    pub methods: Methods,
    /// The matches between each two splits, and then those within each.
    #[serde(skip)]
    pub galleries: Vec<Gallery>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

/// As in the report of `leakage`.
fn under_pairs<S: serde::Serializer>(pairs: &[Pair], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map([("pairs", pairs)])
}

impl AuditReport {
    /// Whether any count goes over `limit`: exact duplicates, normalised leaks and contamination, and
    /// near and semantic matches if they were asked for.
    pub fn exceeds(&self, limit: Limit) -> bool {
        // Near matches are always searched for, and count only on request.
        let counts = |level: Level| level != Level::Near || self.removes_near;
        for duplicates in &self.duplicates {
            for (level, rows) in duplicates.counts() {
                if level != Level::Normalized
                    && counts(level)
                    && limit.is_exceeded(rows, duplicates.rows)
                {
                    return true;
                }
            }
        }
        for pair in &self.pairs {
            for (level, overlap) in pair.overlaps() {
                if counts(level) && limit.is_exceeded(overlap.rows, pair.target_rows) {
                    return true;
                }
            }
        }
        self.contamination
            .as_ref()
            .is_some_and(|report| report.exceeds(limit))
    }
}

/// The rows of a split that repeat an earlier one. Each of the first three levels includes the one before.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Duplicates {
    /// The split.
    pub split: String,
    /// All its rows.
    pub rows: u64,
    /// Byte for byte.
    pub exact: u64,
    /// Once normalised.
    pub normalized: u64,
    /// By their shingles.
    pub near: u64,
    /// By their embeddings, if there are any.
    pub semantic: Option<u64>,
    /// At any other level of similarity, under that level's name.
    #[serde(flatten)]
    pub(crate) other_levels: BTreeMap<Level, u64>,
    /// How many clusters there are of each size. A cluster is a kept row and its near-duplicates.
    pub cluster_sizes: BTreeMap<u64, u64>,
    /// The largest.
    pub clusters: Vec<Cluster>,
}

impl Duplicates {
    /// The rows that repeat at each level that was searched, from the closest.
    pub fn counts(&self) -> Vec<(Level, u64)> {
        let mut counts = vec![
            (Level::Exact, self.exact),
            (Level::Normalized, self.normalized),
            (Level::Near, self.near),
        ];
        if let Some(rows) = self.semantic {
            counts.push((Level::Semantic, rows));
        }
        counts.extend(self.other_levels.clone());
        counts
    }
}

/// A row and its near-duplicates.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cluster {
    /// The rows, the first among them.
    pub size: u64,
    /// The first.
    #[serde(flatten)]
    pub first: Excerpt,
}

/// Texts with more than one label.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LabelConflicts {
    /// Byte for byte.
    pub exact: u64,
    /// Once normalised.
    pub normalized: u64,
    /// A few.
    pub examples: Vec<LabelConflict>,
}

/// The matches of one split's rows in another split, or in itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Gallery {
    /// The position of the split that has the matches.
    pub source: usize,
    /// And of the one whose rows they match.
    pub target: usize,
    /// The rows that have a match at any level.
    pub total: u64,
    /// How many have each similarity, in whole percent rounded down.
    pub similarities: BTreeMap<u8, u64>,
    /// Some of them, from the least alike.
    pub pairs: Vec<SimilarPair>,
}

impl Gallery {
    /// The bytes after which a pair's texts are cut.
    pub const LONGEST_TEXT: usize = 20_000;
}

/// A split that was written.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CleanSplit {
    /// Its name.
    pub split: String,
    /// Its file or folder.
    pub path: String,
    /// A line of JSON for each row that was removed.
    pub evidence: String,
    /// Rows kept.
    pub kept: u64,
    /// Rows removed as duplicates within it.
    pub duplicates: u64,
    /// Rows removed because a later split has them.
    pub leaks: u64,
}

/// One dataset's digests, in hexadecimal.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DatasetPrint {
    /// Its path.
    pub name: String,
    /// BLAKE3 of its bytes. Data in memory has none.
    pub digest: Option<String>,
    /// Its number of rows, if they were read.
    pub rows: Option<u64>,
    /// The same for the same rows in any order, column order, sharding and format.
    pub rows_digest: Option<String>,
    /// Whether it is a saved fingerprint.
    pub saved: bool,
}
