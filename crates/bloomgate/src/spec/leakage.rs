use std::path::PathBuf;

use super::{Cosine, Near};
use crate::Matching;

/// The options of `leakage`.
#[derive(Debug, Clone, Default)]
pub struct Leakage {
    /// What to compare. If empty, the columns that all splits share, less the id-like ones.
    pub fields: Vec<String>,
    /// Exact and normalised matches are always counted; `Url` takes the place of the second.
    pub matching: Matching,
    /// Also count near-duplicates.
    pub near: Option<Near>,
    /// Also count by the embeddings of each split; see [`Dataset::with_vectors`].
    pub cosine: Option<Cosine>,
    /// Count matches whose values in this field differ.
    pub label: Option<String>,
    /// Count rows whose value in this field, such as a patient, is in both splits.
    pub group: Option<String>,
    /// Write a line of JSON for each leaked row here.
    pub matches: Option<PathBuf>,
    /// Also list them in the report.
    pub list_matches: bool,
}
