use std::path::PathBuf;

use super::{Contamination, Cosine, Near};
use crate::Dataset;

/// The options of `audit`.
#[derive(Debug, Clone, Default)]
pub struct Audit {
    /// What to compare. If empty, the likely text columns are proposed and used.
    pub fields: Vec<String>,
    /// The class. If neither it nor `fields` is given, the likely one is proposed and used.
    pub label: Option<String>,
    /// Near-duplicates are always counted. With this, they are also removed and count against a limit.
    pub near: Option<Near>,
    /// Also search by the embeddings of each split.
    pub cosine: Option<Cosine>,
    /// Look for its benchmarks in the first split.
    pub contamination: Option<Contamination>,
    /// A model's prediction for each row of the test split, in order.
    pub predictions: Option<Dataset>,
    /// Their field, if its name is not a usual one.
    pub prediction_field: Option<String>,
    /// A new folder for the clean splits, the evidence and a manifest. It needs `fields`.
    pub write: Option<PathBuf>,
    /// Fill the report's galleries with up to about this many pairs, for a page.
    pub pairs: usize,
    /// Where the caller will put that page. It must not be an input.
    pub page: Option<PathBuf>,
}
