//! Rows that wait for another worker's claims, in a run that writes as it reads.

use super::run_gate::{HeldKey, Verdicts};

/// Past this many bytes of held rows, reading waits until some are settled.
const MOST_BYTES: usize = 32 << 20;

/// A row whose key another worker has claimed. The row is written only if that claim lapses.
pub(super) struct HeldRow {
    pub(super) key: HeldKey,
    /// The row as the output would have it.
    pub(super) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct HeldRows {
    rows: Vec<HeldRow>,
    bytes: usize,
}

impl HeldRows {
    pub(super) fn count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    pub(super) fn add(&mut self, row: HeldRow) {
        self.bytes += size_of::<HeldRow>() + row.bytes.len();
        self.rows.push(row);
    }

    pub(super) fn keys(&self) -> Vec<HeldKey> {
        self.rows.iter().map(|row| row.key).collect()
    }

    /// Applies the verdicts on [`keys`](Self::keys). The rows that are still claimed stay, and the
    /// bytes of the rows that were won are returned.
    pub(super) fn settle(&mut self, verdicts: Verdicts) -> Vec<u8> {
        let mut won = Vec::new();
        let mut still_claimed = verdicts.claimed.into_iter().peekable();
        let rows = std::mem::take(self).rows;
        for (position, row) in rows.into_iter().enumerate() {
            if verdicts.new[position] {
                won.extend(row.bytes);
            } else if still_claimed.next_if_eq(&position).is_some() {
                self.add(row);
            }
        }
        won
    }

    /// The bytes of all rows.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.rows.into_iter().flat_map(|row| row.bytes).collect()
    }
}
