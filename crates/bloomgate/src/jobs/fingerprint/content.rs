//! The fingerprint of a dataset's rows, and the four ways in which rows are compared.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::key::{Encoder, Matcher, Value, View};
use crate::{Key, Matching};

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
        self.keys = keys
            .iter()
            .fold(self.keys, |sum, key| sum.wrapping_add(key.to_bits()));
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
    let counts =
        |cell: &Value| is_filled(cell) && !(matching == Matching::Normalized && cell.is_blank());
    let sum = cells.filter(counts).fold(0u128, |sum, cell| {
        sum.wrapping_add(matcher.key(cell, matching).to_bits())
    });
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
        let mut add = |name: &[u8], cell: Value| {
            if !cell.is_blank() {
                sums.add(
                    &String::from_utf8_lossy(name),
                    matcher.key(cell, Matching::Normalized).to_bits(),
                );
            }
        };
        rows.iter().for_each(|row| match row.view() {
            View::Object(members) => members.for_each(|(name, cell)| add(name, cell)),
            _ => add(b"", *row),
        });
        sums
    }

    fn add(&mut self, name: &str, key: u128) {
        match self.0.get_mut(name) {
            Some(sum) => *sum = sum.wrapping_add(key),
            None => self.0.extend([(name.into(), key)]),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|(name, sum)| self.add(&name, sum));
    }

    pub(super) fn digest(&self) -> u128 {
        self.0.values().fold(0, |all, sum| {
            all.wrapping_add(Key::of(sum.to_le_bytes()).to_bits())
        })
    }
}
