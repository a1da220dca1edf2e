//! Equal texts with different labels.

use bloomgate_core::{KeyIndex, KeySet};
use serde::Serialize;

use super::{EXAMPLES, Excerpt, keep_smallest};
use crate::{Key, Result};

/// Two rows with the same text and different labels.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LabelConflict {
    /// The first row with that text.
    pub first: Excerpt,
    /// The first that disagrees with it.
    pub other: Excerpt,
}

/// The conflicts among some rows.
#[derive(Debug, Default)]
pub(super) struct Conflicts {
    /// Texts with more than one label.
    pub(super) texts: u64,
    /// A row that disagrees, and the row that it disagrees with.
    pub(super) examples: Vec<(u64, u64)>,
}

impl Conflicts {
    pub(super) fn add(&mut self, other: Self) {
        self.texts += other.texts;
        self.examples.extend(other.examples);
        keep_smallest(&mut self.examples, EXAMPLES);
    }
}

#[derive(Default)]
pub(super) struct ConflictFinder {
    texts: KeyIndex,
    /// For each text: its first label, or `Key::NONE` once it is counted as a conflict.
    labels: Vec<Key>,
    rows: Vec<u64>,
    pub(super) found: Conflicts,
}

impl ConflictFinder {
    /// A row with no label conflicts with nothing.
    pub(super) fn observe(&mut self, rows: &[u64], texts: &[Key], labels: &[Key]) -> Result<()> {
        let labelled: Vec<_> = (0..labels.len())
            .filter(|&at| labels[at] != Key::NONE && texts[at] != Key::NONE)
            .collect();
        let texts: Vec<_> = labelled.iter().map(|&at| texts[at]).collect();
        self.texts.add_each(&texts, |at, id, new| {
            let (row, label) = (rows[labelled[at]], labels[labelled[at]]);
            if new {
                self.labels.push(label);
                self.rows.push(row);
            } else if self.labels[id] != label && self.labels[id] != Key::NONE {
                self.labels[id] = Key::NONE;
                self.found.texts += 1;
                if self.found.examples.len() < EXAMPLES {
                    self.found.examples.push((row, self.rows[id]));
                }
            }
        })?;
        Ok(())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.texts.bytes() + (size_of_val(&self.labels[..]) + size_of_val(&self.rows[..])) as u64
    }
}
