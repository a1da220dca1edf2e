use std::path::PathBuf;

/// The options of `fingerprint`.
#[derive(Debug, Clone, Default)]
pub struct Fingerprint {
    /// Also fingerprint the rows. Comparing and saving do so anyway, for formats that are read.
    pub rows: bool,
    /// What to compare; the whole row if empty.
    pub fields: Vec<String>,
    /// Write the fingerprint of the one dataset here.
    pub save: Option<PathBuf>,
}
