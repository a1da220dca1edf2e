//! Findings about rows, taken in any order and given back in the order of the rows.

use std::ops::Range;

use super::partitions::MOST_PARTS;
use super::{Entries, Partitions};
use crate::{Key, Result, Session};

const FEWEST_ROWS_PER_PART: u64 = 1 << 16;
/// The column of [`Entries`] that carries the findings, as if they were keys.
const FINDINGS: usize = 0;

/// A sort that may spill: each partition holds a range of rows, and is sorted when it is reached.
pub(crate) struct RowOrder {
    partitions: Partitions,
    rows_per_part: u64,
    /// The first partition that has not been loaded.
    next_part: usize,
    /// Rows with their findings, sorted, from the partitions before `next_part`.
    loaded: Vec<(u64, u128)>,
    /// How many of `loaded` have been handed out or passed over.
    taken: usize,
}

impl RowOrder {
    /// Room for findings on a dataset of `rows` rows, in up to `share` of the session's memory.
    pub(crate) fn new(rows: u64, share: f64, session: &Session) -> Self {
        let rows_per_part = (rows / MOST_PARTS).max(FEWEST_ROWS_PER_PART);
        let part_count = rows / rows_per_part + 1;
        Self {
            partitions: Partitions::new(part_count as usize, share, session),
            rows_per_part,
            next_part: 0,
            loaded: Vec::new(),
            taken: 0,
        }
    }

    /// Adds pairs of a row's number and a finding on that row.
    pub(crate) fn add(&mut self, findings: impl IntoIterator<Item = (u64, u128)>) -> Result<()> {
        let (rows, keys) = findings
            .into_iter()
            .map(|(row, finding)| (row, Key::from_bits(finding)))
            .unzip();
        let mut entries = Entries {
            rows,
            ..Entries::default()
        };
        entries.columns[FINDINGS] = keys;
        let part_of = |entry: usize| (entries.rows[entry] / self.rows_per_part) as usize;
        self.partitions.add_by(&entries, part_of)
    }

    /// The findings on `rows`. Ranges must be asked for in rising order.
    pub(crate) fn take(&mut self, rows: Range<u64>) -> Result<&[(u64, u128)]> {
        while self.next_part as u64 * self.rows_per_part < rows.end {
            self.forget_before(rows.start);
            self.load_next_part()?;
        }
        let start = self.count_before(rows.start);
        let end = self.count_before(rows.end);
        self.taken = end;
        Ok(&self.loaded[start..end])
    }

    /// Frees the findings that have been handed out, and any others on rows before `first_row`.
    fn forget_before(&mut self, first_row: u64) {
        self.loaded.drain(..self.taken);
        self.taken = 0;
        self.loaded.retain(|(row, _)| *row >= first_row);
    }

    fn load_next_part(&mut self) -> Result<()> {
        self.partitions.read(self.next_part, |entries| {
            let rows = entries.rows.iter().copied();
            let findings = entries.columns[FINDINGS].iter().map(|key| key.to_bits());
            self.loaded.extend(rows.zip(findings));
            Ok(())
        })?;
        self.loaded.sort_unstable();
        self.next_part += 1;
        Ok(())
    }

    /// How many of the loaded findings are on rows before `limit`.
    fn count_before(&self, limit: u64) -> usize {
        self.loaded.partition_point(|(row, _)| *row < limit)
    }
}
