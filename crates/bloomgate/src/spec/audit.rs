use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::{Benchmark, Contamination, Cosine, Near};
use crate::{Dataset, keywords};

/// The options of `audit`. Once they are deserialized, call [`Audit::set_benchmarks`].
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// What to compare. If empty, the likely text columns are proposed and used.
    #[serde(deserialize_with = "keywords::fields")]
    pub fields: Vec<String>,
    /// The field of the class. With no `label` and no `fields`, the likely field is proposed and
    /// used.
    pub label: Option<String>,
    /// Near-duplicates are always counted. With `near`, they are also removed and count against a
    /// limit.
    #[serde(flatten, deserialize_with = "Near::from_keywords")]
    pub near: Option<Near>,
    /// Also search by the embeddings of each split.
    #[serde(flatten, deserialize_with = "Cosine::from_keywords")]
    pub cosine: Option<Cosine>,
    /// The benchmarks to look for in the first split, and how.
    #[serde(flatten, deserialize_with = "contamination_keywords")]
    pub contamination: Option<Contamination>,
    /// A model's prediction for each row of the test split, in order.
    #[serde(skip)]
    pub predictions: Option<Dataset>,
    /// The field of the predictions, if its name is not a usual one.
    pub prediction_field: Option<String>,
    /// A new folder for the clean splits, the evidence and a manifest. Writing needs `fields`.
    #[serde(deserialize_with = "keywords::path")]
    pub write: Option<PathBuf>,
    /// Fill the report's galleries with up to about this many pairs, for a page.
    pub pairs: usize,
    /// Where the caller will put the page, which must not be an input. The keyword is `html`.
    #[serde(rename = "html", deserialize_with = "keywords::path")]
    pub page: Option<PathBuf>,
}

impl Audit {
    /// Sets the benchmarks to look for. With none, the audit leaves contamination out.
    pub fn set_benchmarks(&mut self, benchmarks: Vec<Benchmark>) {
        if benchmarks.is_empty() {
            self.contamination = None;
        } else {
            self.contamination.get_or_insert_default().benchmarks = benchmarks;
        }
    }
}

/// Reads the keywords of `contamination` that the audit has no use of its own for. A flattened
/// `Option` would take a wrong value for an absent one.
fn contamination_keywords<'de, D: Deserializer<'de>>(
    all: D,
) -> Result<Option<Contamination>, D::Error> {
    Contamination::deserialize(all).map(Some)
}
