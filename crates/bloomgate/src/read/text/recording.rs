//! The chunks of a stream, saved as a pass reads them, so that a later pass gets the very same
//! rows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Syntax, TextChunk};
use crate::Result;
use crate::error::InFile;
use crate::read::{Body, Chunk, Reader, Reading, Source, Step};

/// The text of a stream in a temporary file, and how it was cut into chunks.
#[derive(Debug)]
pub(crate) struct Recording {
    source: Arc<Source>,
    file: Mutex<File>,
    chunks: Vec<SavedChunk>,
    bytes: u64,
}

/// A chunk whose text is in the file.
#[derive(Debug)]
struct SavedChunk {
    offset: u64,
    length: usize,
    first_line: u64,
    syntax: Syntax,
    newline: u8,
}

/// What an error of the temporary file is said to be about.
fn saving(source: &Source) -> String {
    format!(
        "saving {} in {}",
        source.name,
        std::env::temp_dir().display()
    )
}

impl Recording {
    pub(crate) fn new(source: &Arc<Source>) -> Result<Self> {
        let file = tempfile::tempfile().in_file(saving(source))?;
        Ok(Self {
            source: source.clone(),
            file: Mutex::new(file),
            chunks: Vec::new(),
            bytes: 0,
        })
    }

    /// Saves the next chunk. Every chunk of the stream must be added, in order.
    pub(crate) fn add(&mut self, chunk: &TextChunk) -> Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.write_all(chunk.bytes())
            .in_file(saving(&self.source))?;
        self.chunks.push(SavedChunk {
            offset: self.bytes,
            length: chunk.length,
            first_line: chunk.first_line,
            syntax: chunk.syntax,
            newline: chunk.newline,
        });
        self.bytes += chunk.length as u64;
        Ok(())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Reads a saved chunk back into `buffer`.
    fn load(&self, saved: &SavedChunk, mut buffer: Vec<u8>) -> io::Result<TextChunk> {
        buffer.resize(saved.length, 0);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(saved.offset))?;
        file.read_exact(&mut buffer)?;
        Ok(TextChunk {
            buffer,
            length: saved.length,
            first_line: saved.first_line,
            syntax: saved.syntax,
            newline: saved.newline,
        })
    }

    pub(in crate::read) fn reader(self: &Arc<Self>) -> Box<dyn Reader> {
        Box::new(Playback {
            recording: self.clone(),
            next_chunk: 0,
        })
    }
}

struct Playback {
    recording: Arc<Recording>,
    next_chunk: usize,
}

impl Reader for Playback {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let recording = &*self.recording;
        let number = self.next_chunk;
        self.next_chunk += 1;
        let text = recording
            .load(&recording.chunks[number], std::mem::take(spare))
            .in_file(saving(&recording.source))?;
        reading.session.progress.advance(text.length as u64);
        Ok(Step::of(Chunk {
            source: recording.source.clone(),
            body: Body::Text(text),
            starts_input: number == 0,
            ends_input: self.next_chunk == recording.chunks.len(),
        }))
    }
}
