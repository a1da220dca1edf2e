use super::{Near, Size};
use crate::Matching;

/// The options of `inspect`.
#[derive(Debug, Clone)]
pub struct Inspect {
    /// What to compare; the whole row if empty.
    pub fields: Vec<String>,
    /// The level for `distinct`, `duplicates` and `top`.
    pub matching: Matching,
    /// Also count the near-duplicates, at this threshold and others around it.
    pub near: Option<Near>,
    /// How many of the most repeated values to show.
    pub top: usize,
    /// The rows of the sizing table.
    pub size: Size,
}

impl Default for Inspect {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            matching: Matching::Exact,
            near: None,
            top: 10,
            size: Size::default(),
        }
    }
}
