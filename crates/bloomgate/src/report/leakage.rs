//! What `leakage` found.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Excerpt, SimilarPair};
use crate::Matching;
use crate::engine::Inputs;
use crate::levels::Methods;
use crate::spec::{Level, Limit};

/// What `leakage` found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LeakageReport {
    /// Each later split against each earlier one.
    pub pairs: Vec<Pair>,
    /// The splits, in the order given.
    pub splits: Vec<Split>,
    /// The fields that were compared.
    pub fields: Vec<String>,
    /// The level behind the figures called `normalized`: that, or `url`.
    pub matching: Matching,
    /// Texts with more than one label in all splits together, if a label was named.
    pub label_conflicts: Option<Levels>,
    /// How searches by similarity were made.
    #[serde(flatten)]
    pub methods: Methods,
    /// Each leaked row, if `list_matches` asked for it.
    #[serde(skip)]
    pub leaked_rows: Vec<LeakedRow>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl LeakageReport {
    /// Whether the leaked rows of any pair go over `limit`, at any level or by group.
    pub fn exceeds(&self, limit: Limit) -> bool {
        self.pairs.iter().any(|pair| {
            let by_level = pair.overlaps().into_iter().map(|(_, overlap)| overlap);
            by_level
                .chain(pair.group)
                .any(|overlap| limit.is_exceeded(overlap.rows, pair.target_rows))
        })
    }
}

/// One split.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Split {
    /// Its name.
    pub name: String,
    /// Its rows.
    pub rows: u64,
    /// Rows whose fields are all blank. They match nothing.
    pub no_key: u64,
}

/// What a later split shares with an earlier one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pair {
    /// The earlier split.
    pub source: String,
    /// The later split.
    pub target: String,
    /// The rows of the later split.
    pub target_rows: u64,
    /// Its rows that are in the source, byte for byte.
    pub exact: Overlap,
    /// Its rows that are in the source once normalised, the exact ones among them.
    pub normalized: Overlap,
    /// Its rows that have a near-duplicate in the source, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near: Option<Overlap>,
    /// Likewise by their embeddings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic: Option<Overlap>,
    /// Likewise at any other level of similarity, under that level's name.
    #[serde(flatten)]
    pub(crate) other_levels: BTreeMap<Level, Overlap>,
    /// The first few matches by similarity.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub similar_examples: Vec<SimilarPair>,
    /// Its rows whose group is also in the source, if a group was named.
    pub group: Option<Overlap>,
    /// Leaked rows whose label differs from their match's, if a label was named or guessed.
    pub label_conflicts: Option<u64>,
    /// The first few leaked rows.
    pub examples: Vec<Leak>,
    /// The first few shared groups.
    pub group_examples: Vec<Leak>,
}

impl Pair {
    /// The overlap at each level that was searched, from the closest. Addresses count as normalised.
    pub fn overlaps(&self) -> Vec<(Level, Overlap)> {
        let mut overlaps = vec![
            (Level::Exact, self.exact),
            (Level::Normalized, self.normalized),
        ];
        for (level, overlap) in [(Level::Near, self.near), (Level::Semantic, self.semantic)] {
            if let Some(overlap) = overlap {
                overlaps.push((level, overlap));
            }
        }
        overlaps.extend(self.other_levels.clone());
        overlaps.sort_by_key(|(level, _)| *level);
        overlaps
    }
}

/// How much of a split is in another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Overlap {
    /// The rows.
    pub rows: u64,
    /// The different keys among them.
    pub distinct: u64,
    /// `rows` as a share of the split, from 0 to 1.
    pub share: f64,
}

/// A count at both levels.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Levels {
    /// Byte for byte.
    pub exact: u64,
    /// Once normalised.
    pub normalized: u64,
}

/// A leaked row and its match.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Leak {
    /// The row of the later split.
    pub target: Excerpt,
    /// The row of the earlier split.
    pub source: Excerpt,
    /// The closest level at which they match.
    pub reason: Matching,
}

/// A leaked row and its closest match in one source. Splits are counted from 0, and so are their rows.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct LeakedRow {
    pub target: usize,
    pub row: u64,
    pub source: usize,
    pub source_row: u64,
    pub reason: &'static str,
    pub similarity: f64,
}
