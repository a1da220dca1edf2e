//! Rows whose embeddings point the same way.

mod load;
mod screen;
mod search;

use load::Matrix;
use serde::Serialize;

use super::{Part, Search};
use crate::read::Vectors;
use crate::spec::Cosine;
use crate::{Error, Result, Session};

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

impl Cosine {
    pub(in crate::jobs) fn read<'a>(
        &self,
        mut parts: Vec<Part<'a>>,
        session: &Session,
    ) -> Result<Search<'a>> {
        if !(self.threshold > 0.0 && self.threshold <= 1.0) {
            return Err(Error::options(format!(
                "a cosine threshold is above 0 and at most 1, not {}",
                self.threshold
            )));
        }
        let (mut matrix, mut ledgers, mut no_key) = (Matrix::default(), Vec::new(), Vec::new());
        for (dataset, shown) in &mut parts {
            if let Some(Vectors::Column(column)) =
                dataset.vectors.as_ref().filter(|_| shown.fields.is_empty())
            {
                shown.except.push(column.clone());
            }
            let first = matrix.lengths.len();
            ledgers.push(matrix.append(dataset, shown, session)?);
            no_key.push(
                matrix.lengths[first..]
                    .iter()
                    .filter(|length| **length == 0.0)
                    .count() as u64,
            );
        }
        let space = Box::new(search::Embeddings::new(matrix, *self, session)?);
        Ok(Search {
            space,
            parts,
            ledgers,
            no_key,
            threshold: self.threshold,
            spilled: false,
        })
    }
}
