//! What `inspect` found.

use serde::Serialize;

use super::{Excerpt, SimilarPair};
use crate::Matching;
use crate::engine::Inputs;
use crate::levels::Methods;
use crate::spec::{Counts, Limit};

/// What `inspect` found. `rows` is `distinct` + `duplicates` + `no_key`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct InspectReport {
    /// All rows.
    pub rows: u64,
    /// Different keys.
    pub distinct: u64,
    /// Rows that repeat an earlier row.
    pub duplicates: u64,
    /// The same, with normalised matching.
    pub duplicates_normalized: u64,
    /// Rows that `prep` would drop as near-duplicates, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates_near: Option<u64>,
    /// The same at several thresholds, from the highest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<NearLevel>,
    /// How they were looked for.
    #[serde(flatten)]
    pub methods: Methods,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// The mean number of characters in a key's text.
    pub average_length: f64,
    /// The fields that were compared; empty for the whole row.
    pub fields: Vec<String>,
    /// The level that they were compared at.
    pub matching: Matching,
    /// The most repeated values.
    pub top: Vec<Repeated>,
    /// Filters that would hold the distinct keys.
    pub sizing: Vec<Sizing>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl InspectReport {
    /// Whether the duplicates go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        let counts = Counts::Inspect {
            rows: self.rows,
            duplicates: self.duplicates,
            duplicates_near: self.duplicates_near,
        };
        counts.exceeds(limit)
    }
}

/// What one threshold would drop.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NearLevel {
    /// The threshold.
    pub threshold: f64,
    /// The rows.
    pub dropped: u64,
    /// The least alike of them.
    pub borderline: Vec<SimilarPair>,
}

/// A value that occurs more than once.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Repeated {
    /// How often.
    pub count: u64,
    /// Its first row.
    #[serde(flatten)]
    pub first: Excerpt,
}

/// A row of the sizing table.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Sizing {
    /// The share of new keys that may be called seen.
    pub error_rate: f64,
    /// The capacity over the number of keys.
    pub headroom: f64,
    /// The keys that it holds at that rate.
    pub capacity: u64,
    /// The bits of a plain filter.
    pub bits: u64,
    /// The bits that one key sets.
    pub hashes: u32,
    /// The size of a plain filter.
    pub bytes: u64,
    /// The size of a gate, which keeps a tenth of the error rate for growing.
    pub gate_bytes: u64,
}
