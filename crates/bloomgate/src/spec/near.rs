use serde::de::{Error as _, Unexpected};
use serde::{Deserialize, Deserializer};

use crate::keywords::Scalar;
use crate::{Error, Result, Shingle};

/// Near-duplicates: texts whose shingle sets have at least this Jaccard similarity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Near {
    /// From 0.1 to 1; 0.8 by default.
    pub threshold: f64,
    /// By default word 5-grams for documents and character 5-grams for short texts.
    pub shingle: Option<Shingle>,
}

impl Default for Near {
    fn default() -> Self {
        Self {
            threshold: 0.8,
            shingle: None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keywords {
    #[serde(deserialize_with = "threshold")]
    near: Option<f64>,
    shingle: Option<Shingle>,
}

/// Reads `near`: a threshold, `True` for the usual threshold, or `False` for no search.
fn threshold<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    match Option::<Scalar>::deserialize(value)? {
        None | Some(Scalar::Switch(false)) => Ok(None),
        Some(Scalar::Switch(true)) => Ok(Some(Near::default().threshold)),
        Some(Scalar::Integer(threshold)) => Ok(Some(threshold as f64)),
        Some(Scalar::Float(threshold)) => Ok(Some(threshold)),
        Some(Scalar::Text(text)) => Err(D::Error::invalid_type(
            Unexpected::Str(&text),
            &"a switch or a threshold",
        )),
    }
}

impl Near {
    /// The number of rows from which a shingle is chosen.
    pub const SAMPLE_ROWS: usize = 1000;

    /// Reads the search from the keywords `near` and `shingle`, among `all`.
    pub fn from_keywords<'de, D: Deserializer<'de>>(all: D) -> Result<Option<Self>, D::Error> {
        let Keywords { near, shingle } = Keywords::deserialize(all)?;
        match near {
            Some(threshold) => Ok(Some(Self { threshold, shingle })),
            None if shingle.is_some() => Err(D::Error::custom("shingle needs near")),
            None => Ok(None),
        }
    }

    /// Fails unless the threshold can be searched for.
    pub fn check(&self) -> Result<()> {
        if !(0.1..=1.0).contains(&self.threshold) {
            return Err(Error::options(format!(
                "a near threshold is from 0.1 to 1, not {}",
                self.threshold
            )));
        }
        Ok(())
    }
}
