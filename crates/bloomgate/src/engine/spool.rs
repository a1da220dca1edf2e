//! Words that are written once and read back from anywhere.

use std::ops::Range;

use super::spill::SpillFile;
use crate::Result;

/// Blocks of words. Past a budget, the blocks go to a temporary file.
pub(crate) struct Spool {
    blocks: Vec<Block>,
    /// How many more bytes may be kept in memory.
    budget: u64,
    file: SpillFile,
}

enum Block {
    Held(Vec<u64>),
    Spilled { start: u64 },
}

impl Spool {
    /// A spool that keeps up to `budget` bytes in memory.
    pub(crate) fn new(budget: u64) -> Self {
        Self {
            blocks: Vec::new(),
            budget,
            file: SpillFile::default(),
        }
    }

    /// Adds a block, and returns its number.
    pub(crate) fn push(&mut self, words: Vec<u64>) -> Result<usize> {
        let bytes = size_of_val(words.as_slice()) as u64;
        if bytes <= self.budget {
            self.budget -= bytes;
            self.blocks.push(Block::Held(words));
        } else {
            let start = self.file.append(&words)?;
            self.blocks.push(Block::Spilled { start });
        }
        Ok(self.blocks.len() - 1)
    }

    /// Some words of a block. Words that are on disk are read into `loaded`.
    pub(crate) fn read<'a>(
        &'a self,
        block: usize,
        words: Range<usize>,
        loaded: &'a mut Vec<u64>,
    ) -> Result<&'a [u64]> {
        match &self.blocks[block] {
            Block::Held(held) => Ok(&held[words]),
            Block::Spilled { start } => {
                loaded.resize(words.len(), 0);
                self.file.read(start + words.start as u64, loaded)?;
                Ok(loaded)
            }
        }
    }

    /// Whether any block went to disk.
    pub(crate) fn spilled(&self) -> bool {
        !self.file.is_empty()
    }
}
