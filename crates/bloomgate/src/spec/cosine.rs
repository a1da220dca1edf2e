use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// Semantic duplicates: rows whose embeddings have at least this cosine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cosine {
    /// Above 0, and at most 1.
    pub threshold: f64,
    /// Compare a row only with the rows in its nearest partitions, and measure what that misses.
    pub partitioned: bool,
}

impl Default for Cosine {
    fn default() -> Self {
        Self {
            threshold: 0.9,
            partitioned: false,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keywords {
    /// Whether the datasets come with embeddings, which turns the search on.
    semantic: bool,
    cosine: Option<f64>,
    partitioned: bool,
}

impl Cosine {
    /// Reads the search from the keywords `semantic`, `cosine` and `partitioned`, among `all`.
    pub fn from_keywords<'de, D: Deserializer<'de>>(all: D) -> Result<Option<Self>, D::Error> {
        let given = Keywords::deserialize(all)?;
        if given.semantic {
            return Ok(Some(Self {
                threshold: given.cosine.unwrap_or(Self::default().threshold),
                partitioned: given.partitioned,
            }));
        }
        if given.cosine.is_some() || given.partitioned {
            return Err(D::Error::custom(
                "cosine and partitioned need vectors or embed",
            ));
        }
        Ok(None)
    }
}
