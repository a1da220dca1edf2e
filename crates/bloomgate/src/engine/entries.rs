//! Rows' numbers with their keys, as they go into and come out of partitions.

use crate::Key;

const MOST_COLUMNS: usize = 4;

/// Row numbers, and beside them up to four columns of keys. A column that is not used is empty.
#[derive(Debug, Default)]
pub(crate) struct Entries {
    pub(crate) rows: Vec<u64>,
    pub(crate) columns: [Vec<Key>; MOST_COLUMNS],
}

impl Entries {
    /// The rows that have a key in the first column, numbered by their position.
    pub(crate) fn keyed<const N: usize>(columns: [Vec<Key>; N]) -> Self {
        let mut entries = Self::default();
        for (slot, column) in entries.columns.iter_mut().zip(columns) {
            *slot = column;
        }
        let [first_column, ..] = &entries.columns;
        entries.rows = (0..first_column.len() as u64).collect();
        if first_column.contains(&Key::NONE) {
            let has_key: Vec<_> = first_column.iter().map(|key| *key != Key::NONE).collect();
            retain(&mut entries.rows, &has_key);
            for column in &mut entries.columns {
                retain(column, &has_key);
            }
        }
        entries
    }

    /// Renumbers the rows from `first`.
    pub(crate) fn starting_at(mut self, first: u64) -> Self {
        for row in &mut self.rows {
            *row += first;
        }
        self
    }

    /// From a flag for each entry to a flag for each row. A row that has no entry gets `true`.
    pub(crate) fn spread(&self, flags: Vec<bool>, row_count: usize) -> Vec<bool> {
        if flags.len() == row_count {
            return flags;
        }
        let mut row_flags = vec![true; row_count];
        for (&row, flag) in self.rows.iter().zip(flags) {
            row_flags[row as usize] = flag;
        }
        row_flags
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }
}

/// Keeps the items whose flag is set.
pub(crate) fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut flags = keep.iter();
    items.retain(|_| flags.next() == Some(&true));
}
