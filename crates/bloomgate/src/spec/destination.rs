//! The keywords that say where a job writes its rows.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use crate::{Destination, keywords};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keywords {
    #[serde(deserialize_with = "keywords::path")]
    write: Option<PathBuf>,
    /// With no `write`, write beside the input.
    beside: bool,
}

/// Reads `write` and `beside`. With neither, nothing is written.
pub(super) fn from_keywords<'de, D: Deserializer<'de>>(all: D) -> Result<Destination, D::Error> {
    let given = Keywords::deserialize(all)?;
    Ok(match given.write {
        Some(path) => Destination::Path(path),
        None if given.beside => Destination::Beside,
        None => Destination::Nowhere,
    })
}

/// Reads `write` alone, for a job that never writes beside its input.
pub(super) fn from_path<'de, D: Deserializer<'de>>(value: D) -> Result<Destination, D::Error> {
    Ok(keywords::path(value)?.map_or_default(Destination::Path))
}
