//! Words that are written once and read back from anywhere. Past a budget they go to a temporary file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use super::lock;
use super::partitions::temporary_folder;
use crate::Result;
use crate::error::InFile;

enum Block {
    Held(Vec<u64>),
    /// From this byte of the file.
    Stored(u64),
}

pub(crate) struct Spool {
    blocks: Vec<Block>,
    budget: u64,
    file: Mutex<Option<File>>,
    stored_bytes: u64,
}

impl Spool {
    pub(crate) fn new(budget: u64) -> Self {
        Self {
            blocks: Vec::new(),
            budget,
            file: Mutex::new(None),
            stored_bytes: 0,
        }
    }

    /// Adds a block, and returns its number.
    pub(crate) fn push(&mut self, words: Vec<u64>) -> Result<usize> {
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        if let Some(left) = self.budget.checked_sub(bytes.len() as u64) {
            self.budget = left;
            self.blocks.push(Block::Held(words));
        } else {
            let mut file = lock(&self.file);
            let file = match &mut *file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile().in_file(temporary_folder())?),
            };
            file.seek(SeekFrom::End(0))
                .and_then(|_| file.write_all(bytes))
                .in_file(temporary_folder())?;
            self.blocks.push(Block::Stored(self.stored_bytes));
            self.stored_bytes += bytes.len() as u64;
        }
        Ok(self.blocks.len() - 1)
    }

    /// Some words of a block. `loaded` takes them if they are on disk.
    pub(crate) fn read<'a>(
        &'a self,
        block: usize,
        words: std::ops::Range<usize>,
        loaded: &'a mut Vec<u64>,
    ) -> Result<&'a [u64]> {
        match &self.blocks[block] {
            Block::Held(held) => Ok(&held[words]),
            Block::Stored(offset) => {
                let mut file = lock(&self.file);
                let file = file
                    .as_mut()
                    .expect("a file for the blocks that were stored");
                loaded.resize(words.len(), 0);
                let read = file.seek(SeekFrom::Start(offset + 8 * words.start as u64));
                read.and_then(|_| file.read_exact(bytemuck::cast_slice_mut(loaded)))
                    .or_else(|error| Err(error).in_file(temporary_folder()))?;
                Ok(loaded)
            }
        }
    }

    pub(crate) fn spilled(&self) -> bool {
        self.stored_bytes > 0
    }
}
