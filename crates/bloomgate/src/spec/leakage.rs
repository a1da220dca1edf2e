use std::path::PathBuf;

use serde::Deserialize;

use super::{Cosine, Near};
use crate::{Matching, keywords};

/// The options of `leakage`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Leakage {
    /// What to compare. If empty, the columns that all splits share, less the id-like ones.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// Exact and normalised matches are always counted; `Url` takes the place of the second. The
    /// keyword is `normalize`.
    #[serde(rename = "normalize", deserialize_with = "keywords::matching_or_exact")]
    pub matching: Matching,
    /// Also count near-duplicates.
    #[serde(flatten, deserialize_with = "Near::from_keywords")]
    pub near: Option<Near>,
    /// Also count by the embeddings of each split; see [`crate::Dataset::with_vectors`].
    #[serde(flatten, deserialize_with = "Cosine::from_keywords")]
    pub cosine: Option<Cosine>,
    /// Count matches whose values in this field differ.
    pub label: Option<String>,
    /// Count rows whose value in this field, such as a patient, is in both splits.
    pub group: Option<String>,
    /// Write a line of JSON for each leaked row here.
    #[serde(deserialize_with = "keywords::path")]
    pub matches: Option<PathBuf>,
    /// Also list the leaked rows in the report.
    pub list_matches: bool,
}

impl Leakage {
    /// The fields that the options name beside `fields`. A caller with a data frame need not hand
    /// over any other column.
    pub fn other_fields(&self) -> Vec<String> {
        let named = [&self.label, &self.group];
        named.into_iter().flatten().cloned().collect()
    }
}
