//! Equal texts with different labels.

use bloomgate_core::{KeyIndex, KeySet};

use crate::levels::{EXAMPLES, RowId, keep_smallest};
use crate::{Key, Result};

/// The first row with a text, and the first row that gives the text another label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Conflict {
    pub(crate) other: RowId,
    pub(crate) first: RowId,
}

/// The conflicts among some rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Conflicts {
    /// Texts with more than one label.
    pub(crate) texts: u64,
    /// The earliest few.
    pub(crate) examples: Vec<Conflict>,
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
    /// For each text: its first label, or `Key::NONE` once the text is counted as a conflict.
    labels: Vec<Key>,
    first_rows: Vec<RowId>,
    pub(super) found: Conflicts,
}

impl ConflictFinder {
    /// A row with no label conflicts with nothing. `rows` are the bits of [`RowId`]s.
    pub(super) fn observe(&mut self, rows: &[u64], texts: &[Key], labels: &[Key]) -> Result<()> {
        let is_labelled = |&at: &usize| labels[at] != Key::NONE && texts[at] != Key::NONE;
        let labelled: Vec<usize> = (0..labels.len()).filter(is_labelled).collect();
        let texts: Vec<Key> = labelled.iter().map(|&at| texts[at]).collect();
        self.texts.add_each(&texts, |at, id, is_new| {
            let row = RowId(rows[labelled[at]]);
            let label = labels[labelled[at]];
            if is_new {
                self.labels.push(label);
                self.first_rows.push(row);
            } else if self.labels[id] != label && self.labels[id] != Key::NONE {
                self.labels[id] = Key::NONE;
                self.found.texts += 1;
                if self.found.examples.len() < EXAMPLES {
                    self.found.examples.push(Conflict {
                        other: row,
                        first: self.first_rows[id],
                    });
                }
            }
        })?;
        Ok(())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.texts.bytes()
            + (size_of_val(&self.labels[..]) + size_of_val(&self.first_rows[..])) as u64
    }
}
