//! Matches that are found in any order, and needed in the order of their rows.

use std::ops::Range;
use std::sync::Mutex;

use super::{Match, RowId};
use crate::engine::{RowOrder, lock};
use crate::spec::Level;
use crate::{Result, Session};

/// The matches of one part's rows. Past its share of the memory, they go to a temporary file.
pub(crate) struct MatchOrder {
    part: usize,
    stored: Mutex<RowOrder>,
}

/// A match as it lies in the file, beside its row's number.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct StoredMatch {
    similarity: f64,
    matched_row: [u8; 6],
    matched_part: u8,
    level: u8,
}

impl MatchOrder {
    pub(crate) fn new(part: usize, rows: u64, memory_share: f64, session: &Session) -> Self {
        Self {
            part,
            stored: Mutex::new(RowOrder::new(rows, memory_share, session)),
        }
    }

    /// Any thread may add matches.
    pub(crate) fn add(&self, matches: impl IntoIterator<Item = Match>) -> Result<()> {
        let store = |found: Match| {
            let [matched_row @ .., _, _] = found.matched.number().to_le_bytes();
            let stored = StoredMatch {
                similarity: found.similarity,
                matched_row,
                matched_part: found.matched.part() as u8,
                level: found.level as u8,
            };
            (found.row.number(), bytemuck::cast(stored))
        };
        lock(&self.stored).add(matches.into_iter().map(store))
    }

    /// For each of `rows`, its closest match in each part that has one. Ask for rising ranges.
    pub(crate) fn take(&self, rows: Range<u64>) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        for &(row, bits) in lock(&self.stored).take(rows)? {
            let stored: StoredMatch = bytemuck::cast(bits);
            let mut matched_row = [0; 8];
            matched_row[..stored.matched_row.len()].copy_from_slice(&stored.matched_row);
            matches.push(Match {
                row: RowId::new(self.part, row),
                matched: RowId::new(stored.matched_part.into(), u64::from_le_bytes(matched_row)),
                level: Level::ALL[usize::from(stored.level)],
                similarity: stored.similarity,
                labels_differ: false,
            });
        }
        matches.sort_by_key(Match::order);
        matches.dedup_by(|later, closest| later.is_beside(closest));
        Ok(matches)
    }
}
