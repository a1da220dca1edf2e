//! Rows' keys, split so that equal keys meet in one small partition.
//!
//! Each partition is then worked on alone, in a table that fits the cache. Pages past the memory
//! budget go to a temporary file.

use super::spill::SpillFile;
use super::{Entries, map_parallel};
use crate::{Key, Result, Session};

/// An entry is one word for its row, and then this many for its key in each column in use.
const WORDS_PER_KEY: usize = 2;

/// At worst, the tables of an input's keys take this many bytes for each byte of the input.
const TABLE_BYTES_PER_INPUT_BYTE: u64 = 8;
const SMALL_INPUT_BYTES: u64 = 1 << 20;
const FEWEST_PARTS_OF_SMALL_INPUT: u64 = 8;
const FEWEST_PARTS: u64 = 256;
pub(super) const MOST_PARTS: u64 = 4096;

/// Past half a gigabyte, the system's file cache does as well and gives the memory back.
const MOST_HELD_BYTES: u64 = 512 << 20;
const FEWEST_PAGE_WORDS: usize = 256;
const MOST_PAGE_WORDS: usize = 8192;

pub(crate) struct Partitions {
    parts: Vec<Part>,
    /// Which of the columns of [`Entries`] are stored.
    columns_used: Vec<usize>,
    page_words: usize,
    /// How many more bytes of full pages may be kept in memory.
    budget: u64,
    file: SpillFile,
}

#[derive(Default)]
struct Part {
    full_pages: Vec<Page>,
    open_page: Vec<u64>,
}

/// Entries one after another, as words.
enum Page {
    Held(Vec<u64>),
    Spilled { start: u64, word_count: usize },
}

impl Partitions {
    /// Partitions for the keys of `input_bytes` of data, in up to `share` of the session's memory.
    pub(crate) fn for_keys(input_bytes: Option<u64>, share: f64, session: &Session) -> Self {
        // Each worker holds the table of one partition, and those tables together must fit the cap.
        let table_bytes = input_bytes
            .unwrap_or(0)
            .saturating_mul(TABLE_BYTES_PER_INPUT_BYTE * session.thread_count() as u64);
        let needed = table_bytes / session.memory_cap().max(1);
        let fewest = match input_bytes {
            Some(bytes) if bytes < SMALL_INPUT_BYTES => FEWEST_PARTS_OF_SMALL_INPUT,
            _ => FEWEST_PARTS,
        };
        Self::new(needed.clamp(fewest, MOST_PARTS) as usize, share, session)
    }

    pub(super) fn new(part_count: usize, share: f64, session: &Session) -> Self {
        let allowed = (session.memory_cap() as f64 * share) as u64;
        // One quarter of the memory is for the open pages, and three are for full pages.
        let quarter = allowed.min(MOST_HELD_BYTES) / 4;
        let page_words = quarter as usize / part_count / size_of::<u64>();
        Self {
            parts: Vec::from_fn(part_count, |_| Part::default()),
            columns_used: Vec::new(),
            page_words: page_words.clamp(FEWEST_PAGE_WORDS, MOST_PAGE_WORDS),
            budget: 3 * quarter,
            file: SpillFile::default(),
        }
    }

    /// An empty set of partitions that splits keys as this one does.
    pub(crate) fn alike(&self, share: f64, session: &Session) -> Self {
        Self::new(self.parts.len(), share, session)
    }

    /// Whether any page went to disk.
    pub(crate) fn spilled(&self) -> bool {
        !self.file.is_empty()
    }

    /// Files each entry under its key in `column`. A partition keeps its entries in order.
    pub(crate) fn add(&mut self, entries: &Entries, column: usize) -> Result<()> {
        let keys = &entries.columns[column];
        let part_count = self.parts.len() as u64;
        self.add_by(entries, |entry| keys[entry].shard(part_count) as usize)
    }

    /// Files each entry in the partition that `part_of` gives for the entry's position.
    pub(super) fn add_by(
        &mut self,
        entries: &Entries,
        part_of: impl Fn(usize) -> usize,
    ) -> Result<()> {
        if self.columns_used.is_empty() {
            self.columns_used = (0..entries.columns.len())
                .filter(|&column| !entries.columns[column].is_empty())
                .collect();
        }
        let columns: Vec<&[Key]> = self
            .columns_used
            .iter()
            .map(|&column| entries.columns[column].as_slice())
            .collect();
        let entry_words = self.entry_words();
        for (entry, &row) in entries.rows.iter().enumerate() {
            let part = part_of(entry);
            if self.parts[part].open_page.len() + entry_words > self.page_words {
                self.close_page(part)?;
            }
            let page = &mut self.parts[part].open_page;
            page.push(row);
            for column in &columns {
                let key_words: [u64; WORDS_PER_KEY] = bytemuck::cast(column[entry]);
                page.extend_from_slice(&key_words);
            }
        }
        Ok(())
    }

    fn entry_words(&self) -> usize {
        1 + WORDS_PER_KEY * self.columns_used.len()
    }

    #[cold]
    fn close_page(&mut self, part: usize) -> Result<()> {
        let part = &mut self.parts[part];
        let bytes = size_of_val(part.open_page.as_slice()) as u64;
        if bytes <= self.budget {
            self.budget -= bytes;
            let empty = Vec::with_capacity(self.page_words);
            let words = std::mem::replace(&mut part.open_page, empty);
            part.full_pages.push(Page::Held(words));
        } else {
            part.full_pages.push(Page::Spilled {
                start: self.file.append(&part.open_page)?,
                word_count: part.open_page.len(),
            });
            part.open_page.clear();
        }
        Ok(())
    }

    /// Calls `visit` on the entries of one partition, in order, a page at a time.
    pub(crate) fn read(
        &self,
        part: usize,
        mut visit: impl FnMut(&Entries) -> Result<()>,
    ) -> Result<()> {
        let part = &self.parts[part];
        let mut entries = Entries::default();
        let mut loaded = Vec::new();
        for page in &part.full_pages {
            let words = match page {
                Page::Held(words) => words,
                Page::Spilled { start, word_count } => {
                    loaded.resize(*word_count, 0);
                    self.file.read(*start, &mut loaded)?;
                    &loaded
                }
            };
            self.decode_page(words, &mut entries);
            visit(&entries)?;
        }
        self.decode_page(&part.open_page, &mut entries);
        visit(&entries)
    }

    /// Replaces `entries` with the entries of a page.
    fn decode_page(&self, words: &[u64], entries: &mut Entries) {
        let entry_words = self.entry_words();
        entries.rows.clear();
        entries.rows.extend(words.iter().step_by(entry_words));
        for (position, &column) in self.columns_used.iter().enumerate() {
            let key_start = 1 + WORDS_PER_KEY * position;
            let keys = words
                .chunks_exact(entry_words)
                .map(|entry| bytemuck::cast::<_, Key>([entry[key_start], entry[key_start + 1]]));
            entries.columns[column].clear();
            entries.columns[column].extend(keys);
        }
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
