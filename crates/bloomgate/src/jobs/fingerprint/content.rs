//! The fingerprint of a dataset's rows, and the four ways in which rows are compared.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::key::{Encoder, Matcher, Value, View, fold_name};
use crate::read::is_pandas_index;
use crate::{Key, Matching};

/// The position among the ways of the one that a digest is made in.
pub(super) const STRICTEST: usize = 0;

/// From strictest to loosest. Rows that are equal in any way are equal in the last.
pub(super) const WAYS: [Way; 4] = [
    Way {
        normalized: false,
        renamed: false,
    },
    Way {
        normalized: true,
        renamed: false,
    },
    Way {
        normalized: false,
        renamed: true,
    },
    Way {
        normalized: true,
        renamed: true,
    },
];

#[derive(Debug, Clone, Copy)]
pub(super) struct Way {
    pub(super) normalized: bool,
    /// A row is the bag of its cells, whatever their columns are called.
    pub(super) renamed: bool,
}

/// A sum, so order does not count and copies do. With XOR, two copies would cancel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum {
    pub(super) rows: u64,
    pub(super) keys: u128,
}

impl Sum {
    pub(super) fn add(&mut self, keys: &[Key]) {
        self.rows += keys.len() as u64;
        for key in keys {
            self.keys = self.keys.wrapping_add(key.to_bits());
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.keys = self.keys.wrapping_add(other.keys);
    }

    pub(super) fn digest(self) -> blake3::Hash {
        blake3::Hasher::new()
            .update(&self.rows.to_le_bytes())
            .update(&self.keys.to_le_bytes())
            .finalize()
    }
}

/// CSV has no empty string apart from null, so here no format does.
fn is_filled(cell: &Value) -> bool {
    !matches!(cell, Value::Null | Value::Text([]))
}

impl Way {
    pub(super) fn key(self, row: Value, matcher: &mut Matcher, encoder: &mut Encoder) -> Key {
        let matching = if self.normalized {
            Matching::Normalized
        } else {
            Matching::Exact
        };
        match row.view() {
            _ if row.is_blank() => Key::NONE,
            View::Object(members) if self.renamed => {
                bag(members.map(|(_, cell)| cell), matching, matcher)
            }
            View::Object(members) if !members.clone().all(|(_, cell)| is_filled(&cell)) => {
                encoder.clear();
                let object = encoder.open_object();
                for (name, cell) in members.filter(|(_, cell)| is_filled(cell)) {
                    encoder.name(name);
                    encoder.value(cell);
                }
                encoder.close(object);
                matcher.key(encoder.finish(), matching)
            }
            _ if self.renamed => bag([row].into_iter(), matching, matcher),
            _ => matcher.key(row, matching),
        }
    }
}

fn bag<'a>(
    cells: impl Iterator<Item = Value<'a>>,
    matching: Matching,
    matcher: &mut Matcher,
) -> Key {
    let mut sum = 0u128;
    for cell in cells {
        if is_filled(&cell) && !(matching == Matching::Normalized && cell.is_blank()) {
            sum = sum.wrapping_add(matcher.key(cell, matching).to_bits());
        }
    }
    // Hashed again, or cells could move between rows and leave the dataset's sum the same.
    Key::of(sum.to_le_bytes())
}

/// The sum of each column's normalised cells. Bags of cells cannot tell a renamed column from values
/// that have moved between columns; these sums can.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ColumnSums(HashMap<String, u128>);

impl ColumnSums {
    pub(super) fn of(rows: &[Value], matcher: &mut Matcher) -> Self {
        let mut sums = Self::default();
        for row in rows {
            if let View::Object(members) = row.view() {
                for (name, cell) in members {
                    sums.add_cell(name, cell, matcher);
                }
            } else {
                sums.add_cell(b"", *row, matcher);
            }
        }
        sums
    }

    fn add_cell(&mut self, name: &[u8], cell: Value, matcher: &mut Matcher) {
        if !cell.is_blank() {
            self.add(
                &String::from_utf8_lossy(name),
                matcher.key(cell, Matching::Normalized).to_bits(),
            );
        }
    }

    /// Makes no copy of a name that is known.
    fn add(&mut self, name: &str, key: u128) {
        if let Some(sum) = self.0.get_mut(name) {
            *sum = sum.wrapping_add(key);
        } else {
            self.0.insert(name.into(), key);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (name, sum) in other.0 {
            self.add(&name, sum);
        }
    }

    pub(super) fn digest(&self) -> u128 {
        let keys = self
            .0
            .values()
            .map(|sum| Key::of(sum.to_le_bytes()).to_bits());
        keys.fold(0, u128::wrapping_add)
    }
}

/// A hash of column names, in any order and letter case.
pub(super) fn schema(columns: &[String]) -> u128 {
    let names = columns.iter().filter(|name| !is_pandas_index(name));
    names
        .map(|name| Key::of(fold_name(name)).to_bits())
        .fold(0, u128::wrapping_add)
}
