//! The rule of `prep`, applied alike to a whole dataset and to one partition of its keys.

use bloomgate_core::{KeyIndex, KeySet, reserve_large};

use crate::engine::Entries;
use crate::jobs::conflicts::{ConflictFinder, Conflicts};
use crate::{Key, Result};

/// The columns of the entries.
pub(super) const KEY: usize = 0;
/// A key that is equal whenever `KEY` is, if one is needed: the normalised key that reference rows
/// are matched on, or the whole row without its label.
pub(super) const WIDER: usize = 1;
pub(super) const LABEL: usize = 2;
pub(super) const RANK: usize = 3;

/// The column that holds the widest key, and so the one to partition by.
pub(super) fn widest(entries: &Entries) -> usize {
    if entries.columns[WIDER].is_empty() {
        KEY
    } else {
        WIDER
    }
}

/// Why a row is dropped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// It equals this kept row. The number is 0 if nobody asked for evidence.
    Copy(u64),
    /// It equals this row of the reference.
    Leak(u64),
}

impl From<Cause> for u128 {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Copy(row) => row.into(),
            Cause::Leak(row) => 1 << 64 | Self::from(row),
        }
    }
}

impl From<u128> for Cause {
    fn from(bits: u128) -> Self {
        if bits >> 64 == 0 {
            Self::Copy(bits as u64)
        } else {
            Self::Leak(bits as u64)
        }
    }
}

#[derive(Default)]
pub(super) struct Judge {
    /// Whether to remember which row holds each key.
    names_winners: bool,
    /// Whether labels are compared among rows with the same `WIDER` key.
    labels_by_wider: bool,
    seen: KeyIndex,
    winners: Vec<u64>,
    ranks: Vec<Key>,
    reference: KeyIndex,
    reference_rows: Vec<u64>,
    labels: ConflictFinder,
}

impl Judge {
    pub(super) fn new(names_winners: bool, labels_by_wider: bool) -> Self {
        Self {
            names_winners,
            labels_by_wider,
            ..Self::default()
        }
    }

    pub(super) fn add_reference(&mut self, entries: &Entries) -> Result<()> {
        let add =
            |at: usize, _, new: bool| self.reference_rows.extend(new.then(|| entries.rows[at]));
        Ok(self.reference.add_each(&entries.columns[KEY], add)?)
    }

    /// Unless the first copy wins, all entries must pass here before any is judged.
    /// With no ranks, the last copy wins.
    pub(super) fn rank(&mut self, entries: &Entries) -> Result<()> {
        Ok(self.seen.add_each(&entries.columns[KEY], |at, id, new| {
            let (row, rank) = (entries.rows[at], entries.columns[RANK].get(at).copied());
            if new {
                self.winners.push(row);
                self.ranks.extend(rank);
            } else if rank.is_none_or(|rank| rank > self.ranks[id]) {
                self.winners[id] = row;
                rank.into_iter().for_each(|rank| self.ranks[id] = rank);
            }
        })?)
    }

    /// The rows to drop, in order.
    pub(super) fn judge(&mut self, entries: &Entries) -> Result<Vec<(u64, Cause)>> {
        let (rows, wider) = (&entries.rows, &entries.columns[widest(entries)]);
        let texts = if self.labels_by_wider {
            wider
        } else {
            &entries.columns[KEY]
        };
        self.labels.observe(rows, texts, &entries.columns[LABEL])?;

        reserve_large(
            &mut self.winners,
            if self.names_winners { rows.len() } else { 0 },
        );
        let mut dropped = Vec::with_capacity(rows.len() / 2);
        self.seen.add_each(&entries.columns[KEY], |at, id, new| {
            match (new, self.names_winners) {
                (true, true) => self.winners.push(rows[at]),
                (true, false) => {}
                (false, true) if self.winners[id] == rows[at] => {}
                (false, _) => dropped.push((
                    rows[at],
                    Cause::Copy(self.winners.get(id).copied().unwrap_or(0)),
                )),
            }
        })?;
        if !self.reference_rows.is_empty() {
            // The kept copy of a leaked row is dropped too, so the leak is the cause for all of them.
            let copies = std::mem::take(&mut dropped);
            self.reference.find_each(wider, |at, id| {
                dropped.push((rows[at], Cause::Leak(self.reference_rows[id])))
            });
            dropped.extend(copies);
            dropped.sort_by_key(|(row, _)| *row);
            dropped.dedup_by_key(|(row, _)| *row);
        }
        Ok(dropped)
    }

    pub(super) fn bytes(&self) -> u64 {
        let rows = size_of_val(&self.winners[..]) + size_of_val(&self.reference_rows[..]);
        self.seen.bytes() + self.reference.bytes() + self.labels.bytes() + rows as u64
    }

    pub(super) fn into_conflicts(self) -> Conflicts {
        self.labels.found
    }
}
