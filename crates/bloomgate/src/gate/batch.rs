use super::Sketch;
use crate::{Error, Key, Result};

/// Items in the form that a gate compares. Any thread can make a batch, without the gate.
pub enum Batch<'a> {
    /// The keys of the items, for a gate with no [`sketcher`](super::Gate::sketcher).
    Keys(&'a [Key]),
    /// The sketches that the gate's [`sketcher`](super::Gate::sketcher) made of the items.
    Sketches(Vec<Sketch>),
}

impl<'a> Batch<'a> {
    /// The number of items.
    pub fn len(&self) -> usize {
        match self {
            Self::Keys(keys) => keys.len(),
            Self::Sketches(sketches) => sketches.len(),
        }
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The keys, for a gate that compares keys.
    pub(crate) fn into_keys(self) -> Result<&'a [Key]> {
        match self {
            Self::Keys(keys) => Ok(keys),
            Self::Sketches(_) => Err(Error::options("only a near gate compares sketches")),
        }
    }

    /// The sketches, for a near gate.
    pub(super) fn into_sketches(self) -> Result<Vec<Sketch>> {
        match self {
            Self::Keys(_) => Err(needs_texts()),
            Self::Sketches(sketches) => Ok(sketches),
        }
    }
}

/// The error of a near gate that is given keys.
pub(super) fn needs_texts() -> Error {
    Error::options("a near gate compares texts, so it cannot be asked about their keys")
}
