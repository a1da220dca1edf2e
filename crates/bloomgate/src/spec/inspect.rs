use serde::Deserialize;

use super::{Near, Size};
use crate::{Matching, keywords};

/// The options of `inspect`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Inspect {
    /// What to compare; the whole row if empty.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// The level for `distinct`, `duplicates` and `top`. The keyword is `normalize`.
    #[serde(rename = "normalize", deserialize_with = "keywords::matching_or_exact")]
    pub matching: Matching,
    /// Also count the near-duplicates, at this threshold and others around it.
    #[serde(flatten, deserialize_with = "Near::from_keywords")]
    pub near: Option<Near>,
    /// How many of the most repeated values to show.
    pub top: usize,
    /// The rows of the sizing table.
    #[serde(flatten)]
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
