use std::path::PathBuf;

use super::{Cosine, Keep, Near};
use crate::{Dataset, Destination, Matching};

/// The options of `prep`.
#[derive(Debug, Clone, Default)]
pub struct Prep {
    /// What to compare; the whole row if empty.
    pub fields: Vec<String>,
    /// How alike rows must be.
    pub matching: Matching,
    /// Drop near-duplicates, which include the normalised ones.
    pub near: Option<Near>,
    /// Or drop by the embeddings of each dataset; see [`Dataset::with_vectors`].
    pub cosine: Option<Cosine>,
    /// Which copy stays.
    pub keep: Keep,
    /// Also drop the rows that are in this dataset, compared normalised (or as addresses).
    pub against: Option<Dataset>,
    /// Count the texts that have more than one value in this field.
    pub label: Option<String>,
    /// Where the kept rows go.
    pub write: Destination,
    /// Write every row, with a column `is_duplicate`.
    pub mark: bool,
    /// Write a line of JSON for each dropped row here.
    pub dropped: Option<PathBuf>,
    /// Also list the dropped rows in the report.
    pub list_dropped: bool,
}
