//! The keywords of [`ReadOptions`](super::ReadOptions) that are more than a plain value.

use serde::{Deserialize, Deserializer};

use super::{Format, parse_delimiter};
use crate::keywords;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FormatKeywords {
    #[serde(deserialize_with = "keywords::parsed")]
    format: Option<Format>,
    /// Each file is one row, whatever `format` says.
    files: bool,
}

/// Reads `format` and `files`.
pub(super) fn format<'de, D: Deserializer<'de>>(all: D) -> Result<Option<Format>, D::Error> {
    let given = FormatKeywords::deserialize(all)?;
    if given.files {
        return Ok(Some(Format::Files));
    }
    Ok(given.format)
}

/// Reads `delimiter`.
pub(super) fn delimiter<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u8>, D::Error> {
    keywords::parsed_by(value, parse_delimiter)
}
