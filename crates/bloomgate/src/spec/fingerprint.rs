use std::path::PathBuf;

use serde::Deserialize;

use crate::keywords;

/// The options of `fingerprint`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fingerprint {
    /// Also fingerprint the rows. Comparing and saving do so anyway, for formats that are read.
    pub rows: bool,
    /// What to compare; the whole row if empty.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// Write the fingerprint of the one dataset here.
    #[serde(deserialize_with = "keywords::path")]
    pub save: Option<PathBuf>,
}
