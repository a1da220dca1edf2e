//! Which keys a job wants of each row, and what is done with each.

use bloomgate_core::KeySet;

use crate::engine::Entries;
use crate::error::quoted;
use crate::key::Matcher;
use crate::message::message;
use crate::plan::{Plan, Selection};
use crate::read::Rows;
use crate::spec::Keep;
use crate::{Error, GrowingFilter, Hint, Key, Matching};

/// The positions in [`Entries`] of a row's label and rank. Its keys come before them.
pub(super) const LABEL: usize = 2;
pub(super) const RANK: usize = 3;

/// One key of each row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KeyColumn {
    /// The position of the value among a part's selectors.
    pub(crate) selector: usize,
    pub(crate) matching: Matching,
    /// Match each row with the other rows of its part, unless that part is a reference.
    pub(crate) within: bool,
    /// Match each row with the rows of the parts before its own.
    pub(crate) across: bool,
    /// Say of each match across parts whether the two labels differ.
    pub(crate) compares_labels: bool,
    /// Count the keys that have several labels.
    pub(crate) finds_conflicts: bool,
}

impl KeyColumn {
    /// A key of the compared fields, with which nothing is done yet.
    pub(crate) fn of_fields(matching: Matching) -> Self {
        Self {
            selector: Selection::KEY,
            matching,
            within: false,
            across: false,
            compares_labels: false,
            finds_conflicts: false,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Rules {
    /// One or two. Rows that are equal in the first must be equal in the second.
    pub(crate) columns: Vec<KeyColumn>,
    /// Whether a match within a part must name the row that was matched, which takes memory.
    pub(crate) names_matches: bool,
}

/// The keys of a chunk.
pub(super) struct Signed {
    /// The rows that have a key, by their position in the chunk.
    pub(super) entries: Entries,
    pub(super) keyless: u64,
}

/// The position of a row whose value has no order.
pub(crate) struct Unranked(usize);

impl Unranked {
    pub(crate) fn error(&self, rows: &Rows, selection: &Selection) -> Error {
        let rank = selection.rank.expect("only a rank can be unranked");
        let value = quoted(&rows.values[rank][self.0].to_string());
        let problem =
            format!(" needs a number such as 1234.5 or a date such as 2024-01-31, not {value}");
        rows.error(self.0, message![Hint::Option("keep"), problem])
    }
}

/// Each row's precedence, of which the highest stays. Empty unless a field decides that.
pub(crate) fn ranks(rows: &Rows, selection: &Selection, keep: &Keep) -> Result<Vec<Key>, Unranked> {
    let Some(selector) = selection.rank else {
        return Ok(Vec::new());
    };
    let mut ranks = Vec::with_capacity(rows.len());
    for (row, value) in rows.values[selector].iter().enumerate() {
        ranks.push(Key::from_bits(keep.rank(*value).ok_or(Unranked(row))?));
    }
    Ok(ranks)
}

impl Rules {
    /// The position of the column in which all matching rows are equal.
    pub(super) fn widest(&self) -> usize {
        self.columns.len() - 1
    }

    /// With a `screen`, the rows whose widest key is surely not in it are left out.
    pub(super) fn sign(
        &self,
        plan: &Plan,
        part: usize,
        rows: &Rows,
        screen: Option<&GrowingFilter>,
        hasher: &mut Matcher,
    ) -> Result<Signed, Unranked> {
        let selection = &plan.parts[part].selection;
        let mut keys = [Vec::new(), Vec::new()];
        let keyless;
        if let Some(screen) = screen {
            let widest = keys_of(self.columns[self.widest()], rows, hasher);
            keyless = widest.iter().filter(|key| **key == Key::NONE).count();
            let passed = self.keys_that_pass(&widest, screen, rows, hasher);
            keys[self.widest()] = widest;
            keys[0] = passed;
        } else {
            for (keys, column) in keys.iter_mut().zip(&self.columns) {
                *keys = keys_of(*column, rows, hasher);
            }
            keyless = 0;
        }
        let mut labels = Vec::new();
        if let Some(label) = selection.label
            && self
                .columns
                .iter()
                .any(|column| column.compares_labels || column.finds_conflicts)
        {
            labels = rows.keys(label, Matching::Normalized, hasher);
        }
        let [first, second] = keys;
        let entries = Entries::keyed([first, second, labels, ranks(rows, selection, &plan.keep)?]);
        let keyless = if screen.is_some() {
            keyless
        } else {
            rows.len() - entries.len()
        };
        Ok(Signed {
            entries,
            keyless: keyless as u64,
        })
    }

    /// The first column's keys, with [`Key::NONE`] for each row that the screen rules out.
    fn keys_that_pass(
        &self,
        widest: &[Key],
        screen: &GrowingFilter,
        rows: &Rows,
        hasher: &mut Matcher,
    ) -> Vec<Key> {
        let mut is_absent = vec![true; widest.len()];
        screen.unflag_present(widest, &mut is_absent);
        let first = self.columns[0];
        let values = rows.values[first.selector].iter().zip(is_absent);
        values
            .map(|(value, is_absent)| {
                if is_absent {
                    Key::NONE
                } else {
                    hasher.row_key(*value, first.matching)
                }
            })
            .collect()
    }
}

/// Empty for a reference, if the column is of a value that only the subject has.
fn keys_of(column: KeyColumn, rows: &Rows, hasher: &mut Matcher) -> Vec<Key> {
    if column.selector >= rows.values.len() {
        return Vec::new();
    }
    rows.keys(column.selector, column.matching, hasher)
}
