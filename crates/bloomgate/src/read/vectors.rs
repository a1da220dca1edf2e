//! Where a dataset's embeddings are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    pub(crate) fn column(&self) -> Option<&str> {
        match self {
            Self::Column(column) => Some(column),
            _ => None,
        }
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        match self {
            Self::Npy(path) => Some(path),
            _ => None,
        }
    }

    /// A name that ends in `.npy` is a file, and any other a field.
    pub fn named(name: &str) -> Self {
        if name.to_lowercase().ends_with(".npy") {
            Self::Npy(name.into())
        } else {
            Self::Column(name.into())
        }
    }
}
