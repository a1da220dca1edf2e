//! Rows whose embeddings point the same way.

mod load;
mod screen;
mod search;

use std::path::PathBuf;
use std::sync::Arc;

use load::Matrix;
use serde::Serialize;

use super::{Part, Search};
use crate::{Error, Result, Session};

/// Where a dataset's embeddings are; see [`Dataset::with_vectors`](crate::Dataset::with_vectors).
#[derive(Debug, Clone)]
pub enum Vectors {
    /// In this field, as a list of numbers.
    Column(String),
    /// In a NumPy file of f16, f32 or f64, with a row for each row.
    Npy(PathBuf),
    /// In memory, row after row, and the length of each.
    Memory(Arc<[f32]>, usize),
}

impl Vectors {
    pub(in crate::jobs) fn column(&self) -> Option<&str> {
        if let Self::Column(column) = self { Some(column) } else { None }
    }

    pub(crate) fn file(&self) -> Option<&std::path::Path> {
        if let Self::Npy(path) = self { Some(path) } else { None }
    }

    /// A name that ends in `.npy` is a file, and any other a field.
    pub fn named(name: &str) -> Self {
        if name.to_lowercase().ends_with(".npy") { Self::Npy(name.into()) } else { Self::Column(name.into()) }
    }
}

/// Semantic duplicates: rows whose embeddings have at least this cosine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cosine {
    /// Above 0, and at most 1.
    pub threshold: f64,
    /// Compare a row only with those in the partitions nearest to it, and measure what that misses.
    pub partitioned: bool,
}

impl Default for Cosine {
    fn default() -> Self {
        Self { threshold: 0.9, partitioned: false }
    }
}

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
    pub(in crate::jobs) fn read<'a>(&self, mut parts: Vec<Part<'a>>, session: &Session) -> Result<Search<'a>> {
        if !(self.threshold > 0.0 && self.threshold <= 1.0) {
            return Err(Error::options(format!("a cosine threshold is above 0 and at most 1, not {}", self.threshold)));
        }
        let (mut matrix, mut ledgers, mut no_key) = (Matrix::default(), Vec::new(), Vec::new());
        for (dataset, shown) in &mut parts {
            if let Some(Vectors::Column(column)) = dataset.vectors.as_ref().filter(|_| shown.fields.is_empty()) {
                shown.except.push(column.clone());
            }
            let first = matrix.lengths.len();
            ledgers.push(matrix.append(dataset, shown, session)?);
            no_key.push(matrix.lengths[first..].iter().filter(|length| **length == 0.0).count() as u64);
        }
        let space = Box::new(search::Embeddings::new(matrix, *self, session)?);
        Ok(Search { space, parts, ledgers, no_key, threshold: self.threshold, spilled: false })
    }
}
