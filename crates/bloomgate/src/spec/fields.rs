use serde::Deserialize;

use crate::keywords;

/// The names of fields, read as every job reads `fields`: one name, one position from 1, or a list
/// of names and positions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct FieldNames(#[serde(deserialize_with = "keywords::fields")] pub Vec<String>);
