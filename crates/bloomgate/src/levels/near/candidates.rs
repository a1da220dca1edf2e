//! The rows that share a band with another row, and their shingles.

use std::ops::Range;

use bloomgate_core::text::{Outline, Shingle, Shingler};

use super::lists::Lists;
use crate::engine::{Decision, Ledger, Scan, Spool};
use crate::key::Value;
use crate::plan::{Part, Selection};
use crate::read::Rows;
use crate::{Error, Result, Session};

/// Where a candidate's shingles and its parity map lie.
#[derive(Clone, Copy)]
struct SetPlace {
    block: u32,
    start: u32,
    size: u32,
    parity: usize,
}

/// The shingle sets of the candidates in one chunk, end to end.
#[derive(Default)]
struct ChunkSets {
    shingles: Vec<u64>,
    sizes: Vec<u32>,
    parities: Vec<u64>,
}

impl ChunkSets {
    fn of<'a>(values: impl Iterator<Item = Value<'a>>, shingle: Shingle) -> Self {
        let mut shingler = Shingler::default();
        let mut sets = Self::default();
        for value in values {
            let set = shingler.set(value, shingle);
            sets.shingles.extend_from_slice(set);
            sets.sizes.push(set.len() as u32);
            Outline::draw(set, &mut sets.parities);
        }
        sets.shingles.shrink_to_fit();
        sets
    }
}

/// The rows that share a bucket with another row, numbered in order.
pub(super) struct Candidates {
    /// Each candidate's row.
    pub(super) rows: Vec<u64>,
    /// Each row's number among the candidates.
    pub(super) numbers: Vec<u32>,
    /// The candidates of each bucket.
    pub(super) members: Lists,
    /// The buckets of each candidate.
    pub(super) buckets: Lists,
    stored: Vec<SetPlace>,
    shingles: Spool,
    parities: Vec<u64>,
}

impl Candidates {
    /// `members` has the rows of each bucket, out of `row_count`. Past `budget` bytes, shingles go to disk.
    pub(super) fn new(mut members: Lists, row_count: u32, budget: u64) -> Self {
        const IS_CANDIDATE: u32 = 1;
        let mut numbers = vec![0; row_count as usize];
        for &row in &members.items {
            numbers[row as usize] = IS_CANDIDATE;
        }
        let mut rows = Vec::new();
        for (row, number) in numbers.iter_mut().enumerate() {
            if *number == IS_CANDIDATE {
                *number = rows.len() as u32;
                rows.push(row as u64);
            }
        }
        for member in &mut members.items {
            *member = numbers[*member as usize];
        }
        Self {
            buckets: members.inverted(rows.len()),
            stored: Vec::with_capacity(rows.len()),
            rows,
            numbers,
            members,
            shingles: Spool::new(budget),
            parities: Vec::new(),
        }
    }

    /// Takes the shingles of the candidates in a part whose first row has the number `first`.
    pub(super) fn load(
        &mut self,
        part: &Part,
        ledger: &Ledger,
        first: u64,
        shingle: Shingle,
        session: &Session,
    ) -> Result<()> {
        let all = &self.rows;
        let among = |rows: Range<u64>| within(all, first + rows.start..first + rows.end);
        let take = |rows: &Rows, _: &mut _| {
            let position = |row: &u64| (row - first - rows.place.in_dataset) as usize;
            // A row is missing only if the file has changed, which the scan reports.
            let values = among(rows.numbers())
                .iter()
                .filter_map(|row| rows.values[Selection::KEY].get(position(row)));
            ChunkSets::of(values.copied(), shingle)
        };
        let keep = |_: &Rows, sets: ChunkSets| {
            let block = self.shingles.push(sets.shingles)? as u32;
            let mut start = 0;
            let mut parity = self.parities.len();
            for size in sets.sizes {
                self.stored.push(SetPlace {
                    block,
                    start,
                    size,
                    parity,
                });
                start += size;
                parity += Outline::words(size as usize);
            }
            self.parities.extend(sets.parities);
            Ok(Decision::Next)
        };
        Scan::new(
            &part.dataset,
            part.selection.key_only(),
            session,
            "reading the candidates",
        )
        .revisiting(ledger, &|_, rows| !among(rows).is_empty())
        .run(take, keep)?;
        if self.stored.len() != within(all, 0..first + ledger.rows).len() {
            return Err(Error::data(
                &part.dataset.name(),
                None,
                "the file changed while it was being read",
            ));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn outline(&self, candidate: u32) -> Outline<'_> {
        let stored = self.stored[candidate as usize];
        let size = stored.size as usize;
        Outline {
            size,
            parity: &self.parities[stored.parity..][..Outline::words(size)],
        }
    }

    /// The candidate's shingles. `loaded` takes them if they are on disk.
    pub(super) fn set<'a>(&'a self, candidate: u32, loaded: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        let stored = self.stored[candidate as usize];
        let start = stored.start as usize;
        self.shingles.read(
            stored.block as usize,
            start..start + stored.size as usize,
            loaded,
        )
    }

    pub(super) fn spilled(&self) -> bool {
        self.shingles.spilled()
    }
}

/// The numbers of a sorted list that lie in `range`.
pub(super) fn within(sorted: &[u64], range: Range<u64>) -> &[u64] {
    let before = |limit| sorted.partition_point(|row| *row < limit);
    &sorted[before(range.start)..before(range.end)]
}
