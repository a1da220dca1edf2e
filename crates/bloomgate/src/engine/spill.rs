//! The temporary file that takes what does not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use super::lock;
use crate::{Error, Result};

/// A file of words, made on the first write. The file has no name, so nothing is left behind
/// however the job ends.
#[derive(Default)]
pub(super) struct SpillFile {
    file: Option<Mutex<File>>,
    word_count: u64,
}

impl SpillFile {
    pub(super) fn is_empty(&self) -> bool {
        self.word_count == 0
    }

    /// Adds `words` at the end, and returns the position of the first, counted in words.
    pub(super) fn append(&mut self, words: &[u64]) -> Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(Mutex::new(tempfile::tempfile().map_err(failed)?)),
        };
        let start = self.word_count;
        let mut file = lock(file);
        seek_to_word(&mut file, start)?;
        file.write_all(bytemuck::cast_slice(words))
            .map_err(failed)?;
        self.word_count += words.len() as u64;
        Ok(start)
    }

    /// Fills `words` from the position `start` on.
    pub(super) fn read(&self, start: u64, words: &mut [u64]) -> Result<()> {
        let file = self.file.as_ref().expect("a file for what was appended");
        let mut file = lock(file);
        seek_to_word(&mut file, start)?;
        file.read_exact(bytemuck::cast_slice_mut(words))
            .map_err(failed)
    }
}

fn seek_to_word(file: &mut File, position: u64) -> Result<()> {
    let offset = position * size_of::<u64>() as u64;
    file.seek(SeekFrom::Start(offset)).map_err(failed)?;
    Ok(())
}

fn failed(source: io::Error) -> Error {
    let name = format!(
        "the temporary folder {} (set TMPDIR to use another)",
        std::env::temp_dir().display()
    );
    Error::Io { name, source }
}
