//! The groups of rows that agree in a band. Sorting finds them, one band at a time.

use std::ops::Range;
use std::sync::Mutex;

use foldhash::HashSet;

use super::lists::Lists;
use crate::engine::{Spool, lock, map_parallel};
use crate::{Error, Key, Result, Session};

/// The memory that finding a band's buckets takes for each row, with room to spare.
const BYTES_PER_ROW: u64 = 64;

/// Every row's band keys, cut to 32 bits. A chance agreement only costs a look.
pub(super) struct BandKeys {
    spool: Spool,
    bands: usize,
    /// The rows of each block.
    blocks: Vec<Range<u32>>,
}

/// The keys of a chunk of rows, band after band. A blank row's keys are zero.
pub(super) struct BandBlock {
    words: Vec<u64>,
    rows: usize,
}

impl BandBlock {
    pub(super) fn new(rows: usize, bands: usize) -> Self {
        Self {
            words: vec![0; rows.div_ceil(2) * bands],
            rows,
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, row: usize, band: usize, key: u64) {
        let keys: &mut [u32] = bytemuck::cast_slice_mut(&mut self.words);
        keys[self.rows.next_multiple_of(2) * band + row] = (key as u32).max(1);
    }
}

/// A share of one band's keys. Where memory is short, a band is swept several times.
struct Sweep {
    band: usize,
    number: u64,
    count: u64,
}

/// Buckets, and a digest of each bucket's rows.
#[derive(Default)]
struct Buckets {
    rows: Lists,
    digests: Vec<u64>,
}

/// The buckets of all bands. Rows that are alike share many buckets, and one of those is enough.
#[derive(Default)]
struct DistinctBuckets {
    rows: Lists,
    known: HashSet<u64>,
}

impl BandKeys {
    pub(super) fn new(bands: usize, budget: u64) -> Self {
        Self {
            spool: Spool::new(budget),
            bands,
            blocks: Vec::new(),
        }
    }

    pub(super) fn rows(&self) -> u32 {
        self.blocks.last().map_or(0, |rows| rows.end)
    }

    pub(super) fn spilled(&self) -> bool {
        self.spool.spilled()
    }

    pub(super) fn add(&mut self, block: BandBlock) -> Result<()> {
        let start = self.rows();
        let end = start.saturating_add(block.rows as u32);
        if end == u32::MAX {
            return Err(Error::options(
                "one machine compares at most 4 billion rows; use Spark",
            ));
        }
        self.blocks.push(start..end);
        self.spool.push(block.words)?;
        Ok(())
    }

    /// The sweep's rows, each as its key in the high half of a word and its number in the low half.
    fn entries(&self, sweep: &Sweep) -> Result<Vec<u64>> {
        let mut entries = Vec::with_capacity(self.rows() as usize / sweep.count as usize);
        let mut loaded = Vec::new();
        for (block, rows) in self.blocks.iter().enumerate() {
            let words = rows.len().div_ceil(2);
            let band = self.spool.read(
                block,
                sweep.band * words..(sweep.band + 1) * words,
                &mut loaded,
            )?;
            let keys: &[u32] = bytemuck::cast_slice(band);
            for (&key, row) in keys.iter().zip(rows.clone()) {
                if key != 0 && (u64::from(key) * sweep.count) >> 32 == sweep.number {
                    entries.push(u64::from(key) << 32 | u64::from(row));
                }
            }
        }
        Ok(entries)
    }

    fn buckets_of(&self, sweep: &Sweep) -> Result<Buckets> {
        let mut entries = self.entries(sweep)?;
        keep_likely_repeats(&mut entries);
        entries.sort_unstable();
        let mut buckets = Buckets::default();
        for bucket in entries.chunk_by(|one, next| one >> 32 == next >> 32) {
            if bucket.len() > 1 {
                buckets.rows.push(bucket.iter().map(|entry| *entry as u32));
                let rows = buckets.rows.get(buckets.rows.len() - 1);
                buckets
                    .digests
                    .push(Key::of(bytemuck::cast_slice(rows)).to_bits() as u64);
            }
        }
        Ok(buckets)
    }

    /// The rows of each bucket that has several.
    pub(super) fn buckets(&self, session: &Session) -> Result<Lists> {
        let bytes = BYTES_PER_ROW * u64::from(self.rows()) * session.thread_count() as u64;
        let count = bytes.div_ceil(session.memory_cap()).max(1);
        let mut sweeps = Vec::new();
        for band in 0..self.bands {
            sweeps.extend((0..count).map(|number| Sweep {
                band,
                number,
                count,
            }));
        }
        let all = Mutex::new(DistinctBuckets::default());
        map_parallel(sweeps.len(), session, |task| {
            let buckets = self.buckets_of(&sweeps[task])?;
            let mut all = lock(&all);
            for (bucket, digest) in buckets.digests.iter().enumerate() {
                if all.known.insert(*digest) {
                    all.rows.push(buckets.rows.get(bucket).iter().copied());
                }
            }
            Ok(())
        })?;
        Ok(std::mem::take(&mut lock(&all).rows))
    }
}

/// For 64 slots: whether each was met once, and whether twice.
#[derive(Clone, Copy, Default)]
struct Marks {
    once: u64,
    twice: u64,
}

/// Most keys occur once, and two bits a slot find nearly all of those faster than sorting would.
fn keep_likely_repeats(entries: &mut Vec<u64>) {
    let mut marks = vec![Marks::default(); entries.len().div_ceil(8).next_power_of_two()];
    let last = marks.len() - 1;
    let word_of = |entry: u64| (entry >> 38) as usize & last;
    let bit_of = |entry: u64| 1u64 << ((entry >> 32) % 64);
    for &entry in entries.iter() {
        let marks = &mut marks[word_of(entry)];
        marks.twice |= marks.once & bit_of(entry);
        marks.once |= bit_of(entry);
    }
    // Without a branch, since no predictor can guess which entries stay.
    let mut kept = 0;
    for at in 0..entries.len() {
        let entry = entries[at];
        entries[kept] = entry;
        kept += usize::from(marks[word_of(entry)].twice & bit_of(entry) != 0);
    }
    entries.truncate(kept);
}
