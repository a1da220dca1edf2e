//! What is fingerprinted: a dataset, or the saved fingerprint that stands in for one.

use std::path::{Path, PathBuf};

use super::saved::{Print, is_saved};
use crate::read::Listing;
use crate::{Dataset, ReadOptions, Result};

/// A dataset, or the saved fingerprint that stands in for one.
#[derive(Debug, Clone)]
pub struct Subject {
    pub(super) name: String,
    pub(super) form: Form,
}

#[derive(Debug, Clone)]
pub(super) enum Form {
    Data(Dataset),
    Saved {
        print: Box<Print>,
        /// The folder that it was found in. The fingerprints of one folder are not compared with each other.
        shelf: Option<PathBuf>,
    },
}

impl Subject {
    /// A dataset that is at hand.
    pub fn new(name: impl Into<String>, dataset: Dataset) -> Self {
        Self {
            name: name.into(),
            form: Form::Data(dataset),
        }
    }

    pub(super) fn saved(name: impl Into<String>, print: Print, shelf: Option<&Path>) -> Self {
        Self {
            name: name.into(),
            form: Form::Saved {
                print: Box::new(print),
                shelf: shelf.map(PathBuf::from),
            },
        }
    }

    /// What `path` holds: a saved fingerprint, a folder of nothing but those, or a dataset.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Vec<Self>> {
        let name = path.display().to_string();
        if is_saved(path) {
            return Ok(vec![Self::saved(name, Print::load(path)?, None)]);
        }
        let dataset = Dataset::open_with([path], options.clone());
        let mut subjects = Vec::new();
        if dataset.is_err() && path.is_dir() {
            for file in Listing::of_files(path)?.taken {
                if is_saved(&file) {
                    subjects.push(Self::saved(
                        file.display().to_string(),
                        Print::load(&file)?,
                        Some(path),
                    ));
                }
            }
        }
        if subjects.is_empty() {
            subjects.push(Self::new(name, dataset?));
        }
        Ok(subjects)
    }

    pub(super) fn dataset(&self) -> Option<&Dataset> {
        match &self.form {
            Form::Data(dataset) => Some(dataset),
            Form::Saved { .. } => None,
        }
    }

    pub(super) fn shelf(&self) -> Option<&Path> {
        match &self.form {
            Form::Data(_) => None,
            Form::Saved { shelf, .. } => shelf.as_deref(),
        }
    }
}
