//! Rows' keys, split so that equal keys meet in one small partition.
//!
//! Each partition is then worked on alone, in a table that fits the cache. Pages past the memory
//! budget go to a temporary file that has no name, so nothing is left behind however the job ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use super::{lock, map_parallel};
use crate::error::InFile;
use crate::{Key, Result, Session};

/// Row numbers, and beside them up to four columns of keys. A column that is not used is empty.
#[derive(Debug, Default)]
pub(crate) struct Entries {
    pub(crate) rows: Vec<u64>,
    pub(crate) columns: [Vec<Key>; 4],
}

impl Entries {
    /// The rows that have a key in the first column, numbered by their position.
    pub(crate) fn keyed<const N: usize>(columns: [Vec<Key>; N]) -> Self {
        let mut entries = Self {
            rows: (0..columns[0].len() as u64).collect(),
            ..Self::default()
        };
        entries
            .columns
            .iter_mut()
            .zip(columns)
            .for_each(|(place, column)| *place = column);
        if entries.columns[0].contains(&Key::NONE) {
            let keyed: Vec<_> = entries.columns[0]
                .iter()
                .map(|key| *key != Key::NONE)
                .collect();
            retain(&mut entries.rows, &keyed);
            entries
                .columns
                .iter_mut()
                .for_each(|column| retain(column, &keyed));
        }
        entries
    }

    /// Renumbers the rows from `first`.
    pub(crate) fn starting_at(mut self, first: u64) -> Self {
        self.rows.iter_mut().for_each(|row| *row += first);
        self
    }

    /// From a flag for each entry to a flag for each of `rows` rows; those with no entry get true.
    pub(crate) fn spread(&self, flags: Vec<bool>, rows: usize) -> Vec<bool> {
        if flags.len() == rows {
            return flags;
        }
        let mut all = vec![true; rows];
        self.rows
            .iter()
            .zip(flags)
            .for_each(|(&row, flag)| all[row as usize] = flag);
        all
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }
}

/// Keeps the items whose flag is set.
pub(crate) fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}

/// Entries one after another: the row, and two words for each column in use.
enum Page {
    Held(Vec<u64>),
    Stored { offset: u64, words: usize },
}

#[derive(Default)]
struct Part {
    full: Vec<Page>,
    open: Vec<u64>,
}

pub(crate) struct Partitions {
    parts: Vec<Part>,
    columns_used: Vec<usize>,
    page_words: usize,
    /// Bytes of full pages that may still be kept in memory.
    budget: u64,
    file: Mutex<Option<File>>,
    stored_bytes: u64,
}

pub(super) fn temporary_folder() -> String {
    format!(
        "the temporary folder {} (set TMPDIR to use another)",
        std::env::temp_dir().display()
    )
}

impl Partitions {
    /// For the keys of `input_bytes` of data. Up to `share` of the session's memory is used.
    pub(crate) fn for_keys(input_bytes: Option<u64>, share: f64, session: &Session) -> Self {
        // At worst every 8 bytes are a new key, and each worker's table gets its part of the cap.
        let tables = input_bytes
            .unwrap_or(0)
            .saturating_mul(8 * session.thread_count() as u64);
        let small = input_bytes.is_some_and(|bytes| bytes < 1 << 20);
        Self::new(
            (tables / session.memory_cap().max(1)).clamp(if small { 8 } else { 256 }, 4096)
                as usize,
            share,
            session,
        )
    }

    fn new(count: usize, share: f64, session: &Session) -> Self {
        // Past half a gigabyte, the system's file cache does as well and gives the memory back.
        let budget = ((session.memory_cap() as f64 * share) as u64).min(512 << 20);
        Self {
            parts: (0..count).map(|_| Part::default()).collect(),
            columns_used: Vec::new(),
            page_words: (budget as usize / 4 / count / 8).clamp(256, 8192),
            budget: budget / 4 * 3,
            file: Mutex::new(None),
            stored_bytes: 0,
        }
    }

    /// An empty set of partitions that splits keys as this one does.
    pub(crate) fn alike(&self, share: f64, session: &Session) -> Self {
        Self::new(self.parts.len(), share, session)
    }

    /// Whether any page went to disk.
    pub(crate) fn spilled(&self) -> bool {
        self.stored_bytes > 0
    }

    /// Files each entry under its key in `column`. A partition keeps its entries in order.
    pub(crate) fn add(&mut self, entries: &Entries, column: usize) -> Result<()> {
        let (keys, count) = (&entries.columns[column], self.parts.len() as u64);
        self.add_by(entries, |at| keys[at].shard(count) as usize)
    }

    fn add_by(&mut self, entries: &Entries, part_of: impl Fn(usize) -> usize) -> Result<()> {
        if self.columns_used.is_empty() {
            self.columns_used = (0..entries.columns.len())
                .filter(|&at| !entries.columns[at].is_empty())
                .collect();
        }
        let columns: Vec<&[Key]> = self
            .columns_used
            .iter()
            .map(|&at| &entries.columns[at][..])
            .collect();
        for (at, &row) in entries.rows.iter().enumerate() {
            let part = part_of(at);
            if self.parts[part].open.len() + 1 + 2 * columns.len() > self.page_words {
                self.close_page(part)?;
            }
            let page = &mut self.parts[part].open;
            page.push(row);
            for column in &columns {
                page.extend_from_slice(&bytemuck::cast::<Key, [u64; 2]>(column[at]));
            }
        }
        Ok(())
    }

    #[cold]
    fn close_page(&mut self, part: usize) -> Result<()> {
        let Part { full, open } = &mut self.parts[part];
        let bytes: &[u8] = bytemuck::cast_slice(open);
        if let Some(left) = self.budget.checked_sub(bytes.len() as u64) {
            self.budget = left;
            full.push(Page::Held(std::mem::replace(
                open,
                Vec::with_capacity(self.page_words),
            )));
            return Ok(());
        }
        let mut file = lock(&self.file);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().in_file(temporary_folder())?),
        };
        file.write_all(bytes)
            .or_else(|error| Err(error).in_file(temporary_folder()))?;
        full.push(Page::Stored {
            offset: self.stored_bytes,
            words: open.len(),
        });
        self.stored_bytes += bytes.len() as u64;
        open.clear();
        Ok(())
    }

    /// Calls `visit` on the entries of one partition, in order, a page at a time.
    pub(crate) fn read(
        &self,
        part: usize,
        mut visit: impl FnMut(&Entries) -> Result<()>,
    ) -> Result<()> {
        let (mut entries, mut loaded) = (Entries::default(), Vec::new());
        let stride = 1 + 2 * self.columns_used.len();
        let mut visit_page = |words: &[u64]| {
            entries.rows.clear();
            entries.rows.extend(words.iter().step_by(stride));
            for (&column, at) in self.columns_used.iter().zip((1..).step_by(2)) {
                let keys = words
                    .chunks_exact(stride)
                    .map(|entry| bytemuck::cast::<_, Key>([entry[at], entry[at + 1]]));
                entries.columns[column].clear();
                entries.columns[column].extend(keys);
            }
            visit(&entries)
        };
        for page in &self.parts[part].full {
            match *page {
                Page::Held(ref words) => visit_page(words)?,
                Page::Stored { offset, words } => {
                    loaded.resize(words, 0);
                    self.load(offset, &mut loaded)
                        .or_else(|error| Err(error).in_file(temporary_folder()))?;
                    visit_page(&loaded)?;
                }
            }
        }
        visit_page(&self.parts[part].open)
    }

    fn load(&self, offset: u64, words: &mut [u64]) -> std::io::Result<()> {
        let mut file = lock(&self.file);
        let file = file
            .as_mut()
            .expect("a file for the pages that were stored");
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytemuck::cast_slice_mut(words))
    }

    /// Runs `task` on each partition's number, in parallel.
    pub(crate) fn map<T: Send>(
        &self,
        session: &Session,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        session.progress.begin("comparing", None);
        map_parallel(self.parts.len(), session, task)
    }
}

/// Findings about rows, taken in any order and given back in the order of the rows.
pub(crate) struct RowOrder {
    partitions: Partitions,
    rows_per_part: u64,
    /// The findings of the partitions before `next_part`, sorted, of which `taken` are handed out.
    loaded: Vec<(u64, u128)>,
    taken: usize,
    next_part: usize,
}

impl RowOrder {
    pub(crate) fn new(rows: u64, share: f64, session: &Session) -> Self {
        let rows_per_part = (rows / 4096).max(1 << 16);
        let partitions = Partitions::new((rows / rows_per_part + 1) as usize, share, session);
        Self {
            partitions,
            rows_per_part,
            loaded: Vec::new(),
            taken: 0,
            next_part: 0,
        }
    }

    pub(crate) fn add(&mut self, findings: impl IntoIterator<Item = (u64, u128)>) -> Result<()> {
        let mut entries = Entries::default();
        (entries.rows, entries.columns[0]) = findings
            .into_iter()
            .map(|(row, finding)| (row, Key::from_bits(finding)))
            .unzip();
        self.partitions.add_by(&entries, |at| {
            (entries.rows[at] / self.rows_per_part) as usize
        })
    }

    /// The findings on `rows`. Ranges must be asked for in rising order.
    pub(crate) fn take(&mut self, rows: Range<u64>) -> Result<&[(u64, u128)]> {
        while self.next_part as u64 * self.rows_per_part < rows.end {
            self.loaded.drain(..std::mem::take(&mut self.taken));
            self.loaded.retain(|(row, _)| *row >= rows.start);
            self.partitions.read(self.next_part, |entries| {
                self.loaded.extend(
                    entries
                        .rows
                        .iter()
                        .zip(&entries.columns[0])
                        .map(|(&row, key)| (row, key.to_bits())),
                );
                Ok(())
            })?;
            self.loaded.sort_unstable();
            self.next_part += 1;
        }
        let before = |limit| self.loaded.partition_point(|(row, _)| *row < limit);
        self.taken = before(rows.end);
        Ok(&self.loaded[before(rows.start)..self.taken])
    }
}
