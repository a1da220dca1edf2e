//! The groups of rows that agree in a band. Sorting finds them, one band at a time.

use std::ops::Range;

use foldhash::HashSet;

use crate::engine::{Spool, map_parallel};
use crate::{Key, Result, Session};

/// Every row's band keys, cut to 32 bits. A chance agreement only costs a look.
pub(super) struct BandKeys {
    spool: Spool,
    bands: usize,
    /// The rows of each block.
    blocks: Vec<Range<u32>>,
}

/// The keys of a chunk of rows, band after band. A blank row's are zero.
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
        bytemuck::cast_slice_mut::<_, u32>(&mut self.words)
            [self.rows.next_multiple_of(2) * band + row] = (key as u32).max(1);
    }
}

/// Lists that lie end to end.
#[derive(Default)]
pub(super) struct Lists {
    pub(super) items: Vec<u32>,
    ends: Vec<usize>,
}

impl Lists {
    fn push(&mut self, items: impl IntoIterator<Item = u32>) {
        self.items.extend(items);
        self.ends.push(self.items.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline(always)]
    pub(super) fn range(&self, list: usize) -> Range<usize> {
        list.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[list]
    }

    #[inline(always)]
    pub(super) fn get(&self, list: usize) -> &[u32] {
        &self.items[self.range(list)]
    }

    /// For each of the numbers below `count`, the lists that hold it.
    pub(super) fn inverted(&self, count: usize) -> Self {
        let mut ends = vec![0; count];
        self.items.iter().for_each(|&item| ends[item as usize] += 1);
        // Each holds its list's start for now, and has moved to the end once the list is filled.
        ends.iter_mut()
            .fold(0, |start, place| start + std::mem::replace(place, start));
        let mut items = vec![0; self.items.len()];
        for list in 0..self.len() {
            for &item in self.get(list) {
                items[ends[item as usize]] = list as u32;
                ends[item as usize] += 1;
            }
        }
        Self { items, ends }
    }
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
        let end = self
            .rows()
            .checked_add(block.rows as u32)
            .filter(|end| *end < u32::MAX);
        let end = end.ok_or_else(|| {
            crate::Error::options("one machine compares at most 4 billion rows; use Spark")
        })?;
        self.blocks.push(self.rows()..end);
        self.spool.push(block.words).map(drop)
    }

    /// The buckets of one band among the keys of one of several `sweeps`, each with a digest of its rows.
    fn of_band(&self, band: usize, (sweep, sweeps): (u64, u64)) -> Result<(Lists, Vec<u64>)> {
        let (mut entries, mut loaded) = (
            Vec::with_capacity(self.rows() as usize / sweeps as usize),
            Vec::new(),
        );
        for (block, rows) in self.blocks.iter().enumerate() {
            let words = rows.len().div_ceil(2);
            let keys: &[u32] = bytemuck::cast_slice(self.spool.read(
                block,
                band * words..(band + 1) * words,
                &mut loaded,
            )?);
            let keyed = keys
                .iter()
                .zip(rows.clone())
                .filter(|(key, _)| **key != 0 && (u64::from(**key) * sweeps) >> 32 == sweep);
            entries.extend(keyed.map(|(key, row)| u64::from(*key) << 32 | u64::from(row)));
        }
        keep_likely_repeats(&mut entries);
        entries.sort_unstable();
        let (mut buckets, mut digests) = (Lists::default(), Vec::new());
        for bucket in entries
            .chunk_by(|one, next| one >> 32 == next >> 32)
            .filter(|bucket| bucket.len() > 1)
        {
            buckets.push(bucket.iter().map(|entry| *entry as u32));
            digests.push(
                Key::of(bytemuck::cast_slice(buckets.get(buckets.len() - 1))).to_bits() as u64,
            );
        }
        Ok((buckets, digests))
    }

    /// The rows of each bucket that has several. Rows that are alike share many, and one of those is enough.
    pub(super) fn buckets(&self, session: &Session) -> Result<Lists> {
        let threads = session.thread_count();
        let sweeps = (64 * u64::from(self.rows()) * threads as u64)
            .div_ceil(session.memory_cap())
            .max(1);
        let tasks: Vec<_> = (0..self.bands)
            .flat_map(|band| (0..sweeps).map(move |sweep| (band, sweep)))
            .collect();
        let all = std::sync::Mutex::new((Lists::default(), HashSet::default()));
        map_parallel(tasks.len(), session, |task| {
            let (buckets, digests) = self.of_band(tasks[task].0, (tasks[task].1, sweeps))?;
            let (all, known) = &mut *crate::engine::lock(&all);
            let fresh = digests
                .iter()
                .enumerate()
                .filter(|(_, digest)| known.insert(**digest));
            fresh.for_each(|(bucket, _)| all.push(buckets.get(bucket).iter().copied()));
            Ok(())
        })?;
        Ok(std::mem::take(&mut crate::engine::lock(&all).0))
    }
}

/// Most keys occur once, and two bits a slot find nearly all of those faster than sorting would.
fn keep_likely_repeats(entries: &mut Vec<u64>) {
    let mut marks = vec![[0u64; 2]; entries.len().div_ceil(8).next_power_of_two()];
    let last = marks.len() - 1;
    let slot = |entry: u64| ((entry >> 38) as usize & last, 1u64 << ((entry >> 32) % 64));
    for (word, bit) in entries.iter().map(|entry| slot(*entry)) {
        let [once, twice] = &mut marks[word];
        *twice |= *once & bit;
        *once |= bit;
    }
    let mut kept = 0;
    for at in 0..entries.len() {
        let (word, bit) = slot(entries[at]);
        entries[kept] = entries[at];
        kept += usize::from(marks[word][1] & bit != 0);
    }
    entries.truncate(kept);
}
