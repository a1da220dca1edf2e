use std::path::PathBuf;

use serde::Deserialize;

use super::{Cosine, Keep, Near, destination};
use crate::{Dataset, Destination, Matching, keywords};

/// The options of `prep`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prep {
    /// What to compare; the whole row if empty.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// How alike rows must be. The keyword is `normalize`.
    #[serde(rename = "normalize", deserialize_with = "keywords::matching_or_exact")]
    pub matching: Matching,
    /// Drop near-duplicates, which include the normalised ones.
    #[serde(flatten, deserialize_with = "Near::from_keywords")]
    pub near: Option<Near>,
    /// Or drop by the embeddings of each dataset; see [`Dataset::with_vectors`].
    #[serde(flatten, deserialize_with = "Cosine::from_keywords")]
    pub cosine: Option<Cosine>,
    /// Which copy stays.
    #[serde(deserialize_with = "keywords::parsed_or_default")]
    pub keep: Keep,
    /// Also drop the rows that are in this dataset, compared normalised (or as addresses).
    #[serde(skip)]
    pub against: Option<Dataset>,
    /// Count the texts that have more than one value in this field.
    pub label: Option<String>,
    /// Where the kept rows go.
    #[serde(flatten, deserialize_with = "destination::from_keywords")]
    pub write: Destination,
    /// Write every row, with a column `is_duplicate`.
    pub mark: bool,
    /// Write a line of JSON for each dropped row here.
    #[serde(deserialize_with = "keywords::path")]
    pub dropped: Option<PathBuf>,
    /// Also list the dropped rows in the report.
    pub list_dropped: bool,
}

impl Prep {
    /// The fields that the options name beside `fields`. A caller with a data frame need not hand
    /// over any other column.
    pub fn other_fields(&self) -> Vec<String> {
        let named = [self.label.as_deref(), self.keep.field()];
        named.into_iter().flatten().map(String::from).collect()
    }
}
