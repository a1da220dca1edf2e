//! The chunks of a stream, saved as a pass reads them, so that a later pass gets the very same rows.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Syntax, TextChunk};
use crate::Result;
use crate::error::InFile;
use crate::read::{Body, Chunk, Reader, Reading, Source, Step};

#[derive(Debug)]
pub(crate) struct Recording {
    source: Arc<Source>,
    file: Mutex<File>,
    parts: Vec<Part>,
    bytes: u64,
}

/// A chunk without its text.
#[derive(Debug)]
struct Part {
    offset: u64,
    length: usize,
    first_line: u64,
    syntax: Syntax,
    newline: u8,
}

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
            parts: Vec::new(),
            bytes: 0,
        })
    }

    /// Takes every chunk of the stream, in order.
    pub(crate) fn add(&mut self, chunk: &TextChunk) -> Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.write_all(chunk.bytes())
            .in_file(saving(&self.source))?;
        self.parts.push(Part {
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

    pub(in crate::read) fn reader(self: &Arc<Self>) -> Box<dyn Reader> {
        Box::new(Playback {
            recording: self.clone(),
            next_part: 0,
        })
    }
}

struct Playback {
    recording: Arc<Recording>,
    next_part: usize,
}

impl Reader for Playback {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let Recording {
            source,
            file,
            parts,
            ..
        } = &*self.recording;
        let Part {
            offset,
            length,
            first_line,
            syntax,
            newline,
        } = parts[self.next_part];
        let mut buffer = std::mem::take(spare);
        buffer.resize(length, 0);
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset)).in_file(saving(source))?;
        file.read_exact(&mut buffer).in_file(saving(source))?;
        reading.session.progress.advance(length as u64);

        let starts_input = self.next_part == 0;
        self.next_part += 1;
        let ends_input = self.next_part == parts.len();
        let body = Body::Text(TextChunk {
            buffer,
            length,
            first_line,
            syntax,
            newline,
        });
        let chunk = Chunk {
            source: source.clone(),
            body,
            starts_input,
            ends_input,
        };
        Ok(if ends_input {
            Step::Last(chunk)
        } else {
            Step::More(chunk)
        })
    }
}
