//! Rows whose embeddings point the same way.

mod load;
mod matrix;
#[cfg(feature = "npy")]
mod npy;
mod regions;
mod screen;
mod search;

use matrix::Matrix;
use serde::Serialize;

use super::search::{Space, SpaceBuilder};
use super::{Filing, Signer};
use crate::engine::Ledger;
use crate::key::Matcher;
use crate::plan::Plan;
use crate::read::Rows;
use crate::spec::Cosine;
use crate::{Result, Session};

/// How embeddings were searched.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SemanticMethod {
    /// The least cosine of a match.
    pub cosine: f64,
    /// The length of the vectors.
    pub dimensions: usize,
    /// 1 for an exact search.
    pub partitions: usize,
    /// In a partitioned search, the sampled rows that an exact search finds a match for.
    pub sampled: u64,
    /// The share of those that were found; 1 for an exact search, and unknown if there were none.
    pub recall: Option<f64>,
}

pub(super) struct Builder(pub(super) Cosine);

/// The shared pass only counts the rows. Vectors come from a file, or from a column that is read as floats.
impl Signer for Builder {
    fn sign<'a>(&'a self, _: usize, _: &Rows, _: &mut Matcher) -> Filing<'a> {
        Box::new(|_| Ok(()))
    }
}

impl SpaceBuilder for Builder {
    fn build(
        self: Box<Self>,
        plan: &Plan,
        ledgers: &[Ledger],
        session: &Session,
    ) -> Result<Box<dyn Space>> {
        let mut matrix = Matrix::default();
        for (part, ledger) in plan.parts.iter().zip(ledgers) {
            matrix.append(&part.dataset, ledger.rows, session)?;
        }
        Ok(Box::new(search::Embeddings::new(matrix, self.0, session)?))
    }
}
