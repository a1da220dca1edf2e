//! Reads ahead in a text until a header or a whole row is in hand.

use std::io;

use super::SAMPLE_BYTES;
use crate::error::InFile;
use crate::read::stream::TextStream;
use crate::read::{MAX_ROW_BYTES, MIB};
use crate::{Error, Result};

/// The buffer grows in steps, so that a small file does not pay for clearing a large buffer.
const FIRST_BUFFER_BYTES: usize = 16 << 10;
const BUFFER_GROWTH: usize = 4;

/// Text that has been read and not yet handed over.
pub(super) struct Pending {
    stream: TextStream,
    /// The input's name, for errors.
    name: String,
    /// Whether to make do with what a pipe has brought when the pipe pauses.
    live: bool,
    buffer: Vec<u8>,
    /// How much of the buffer is text.
    length: usize,
    ending: Ending,
}

/// What comes after the text that has been read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    More,
    /// The end of the input.
    Nothing,
    /// Reading stopped before the writer did, so the text may end within a row.
    CutShort,
}

impl Pending {
    /// `buffer` is memory to reuse.
    pub(super) fn new(stream: TextStream, name: &str, live: bool, buffer: Vec<u8>) -> Self {
        Self {
            stream,
            name: name.into(),
            live,
            buffer,
            length: 0,
            ending: Ending::More,
        }
    }

    /// Forgets the first `length` bytes.
    pub(super) fn skip(&mut self, length: usize) {
        self.buffer.copy_within(length..self.length, 0);
        self.length -= length;
    }

    /// Hands over the buffer with the first `length` bytes, and keeps the rest in `spare`.
    pub(super) fn take(&mut self, length: usize, mut spare: Vec<u8>) -> Vec<u8> {
        let rest = &self.buffer[length..self.length];
        spare.resize(spare.len().max(rest.len()), 0);
        spare[..rest.len()].copy_from_slice(rest);
        self.length = rest.len();
        std::mem::replace(&mut self.buffer, spare)
    }

    /// Reads `wanted` bytes and then ever more, until `attempt` finds what it needs or the row
    /// limit is passed.
    ///
    /// `attempt` gets the text so far and what follows it. `line` is the line on which the text
    /// starts.
    pub(super) fn read_until<T>(
        &mut self,
        mut wanted: usize,
        line: u64,
        mut attempt: impl FnMut(&[u8], Ending) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut too_few = 0;
        loop {
            self.fill(wanted, too_few).in_file(&self.name)?;
            let window = self.length.min(wanted);
            let ending = if window == self.length {
                self.ending
            } else {
                Ending::More
            };
            if let Some(found) = attempt(&self.buffer[..window], ending)? {
                return Ok(found);
            }
            if window > MAX_ROW_BYTES {
                let limit = MAX_ROW_BYTES / MIB;
                let problem = format!(
                    "this row is longer than the limit of {limit} MiB; is a quote left open?"
                );
                return Err(Error::data(&self.name, Some(line), problem));
            }
            too_few = window;
            // A long row is not searched again at every pause of the pipe, but once it has grown
            // by an eighth.
            if window > SAMPLE_BYTES {
                too_few += window / 8;
            }
            if window == wanted {
                wanted = (2 * wanted).min(MAX_ROW_BYTES + "\r\n".len());
            }
        }
    }

    /// Reads until `wanted` bytes are held. A live reading stops early when a pipe has paused, once
    /// more than `too_few` bytes are held.
    fn fill(&mut self, wanted: usize, too_few: usize) -> io::Result<()> {
        while self.ending == Ending::More && self.length < wanted {
            if self.live && self.length > too_few && self.stream.is_idle() {
                break;
            }
            self.read_once(wanted)?;
        }
        Ok(())
    }

    fn read_once(&mut self, wanted: usize) -> io::Result<()> {
        let grown = (BUFFER_GROWTH * self.length).max(FIRST_BUFFER_BYTES);
        let room = wanted.min(self.buffer.len().max(grown));
        if self.buffer.len() < room {
            self.buffer.resize(room, 0);
        }
        match self.stream.bytes.read(&mut self.buffer[self.length..room]) {
            Ok(0) if self.stream.is_cut_short() => self.ending = Ending::CutShort,
            Ok(0) => self.ending = Ending::Nothing,
            Ok(count) => self.length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                if !self.stream.is_cut_short() {
                    return Err(io::Error::new(
                        error.kind(),
                        "the compressed file is cut short",
                    ));
                }
                self.ending = Ending::CutShort;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
