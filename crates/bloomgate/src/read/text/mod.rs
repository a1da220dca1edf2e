//! Text formats: cutting a stream into chunks of whole rows.

mod array;
pub(crate) mod csv;
mod detect;
mod json;
mod lines;
mod marks;
mod recording;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;

#[cfg(feature = "tables")]
pub(super) use json::{parser, too_deep};

pub(crate) use recording::Recording;

use super::stream::TextStream;
use super::{Body, Chunk, Format, Input, MAX_ROW_BYTES, Reader, Reading, Rows, Source, Step};
use crate::error::InFile;
use crate::{Error, Result};

/// How much of a file is looked at to learn its layout.
const SAMPLE_BYTES: usize = 128 << 10;

const NOT_UTF8: &str = "this is not valid text; if the file is not UTF-8, name its encoding with --encoding, such as latin1";

/// What is needed to write rows back as they came.
#[derive(Debug, Clone)]
pub(crate) struct TextLayout {
    pub(crate) syntax: Syntax,
    /// All that comes before the first row: a byte-order mark, title lines and the header.
    pub(crate) preamble: Vec<u8>,
    /// Where the header's last cell ends in the preamble, if there is a header.
    pub(crate) header_end: Option<usize>,
    /// For lines that may be a table, its likely header, which is a row like any other.
    pub(crate) heading: Option<csv::Heading>,
    /// The byte that ends a line: LF, or CR in a file that has only those.
    pub(crate) newline: u8,
    pub(crate) encoding: Option<&'static Encoding>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Table(csv::Dialect),
    JsonLines,
    JsonArray,
    Lines(Doubt),
}

/// Lines are also how a stream of unknown format is read, and that may be a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    None,
    /// Its first lines could be a table, so a quoted line break does not end a row.
    Table(csv::Dialect),
    /// It could be a table of one column, so a quote that is left open is an error.
    OneColumn(csv::Dialect),
}

impl Syntax {
    fn dialect(&mut self) -> Option<&mut csv::Dialect> {
        match self {
            Self::Table(dialect) | Self::Lines(Doubt::Table(dialect)) => Some(dialect),
            _ => None,
        }
    }

    /// Where the last whole row of `text` ends, if more may follow.
    fn last_row_end(self, text: &[u8], newline: u8) -> Option<usize> {
        match self {
            Self::Table(dialect) | Self::Lines(Doubt::Table(dialect)) => {
                csv::last_row_end(text, dialect)
            }
            Self::JsonArray => array::Separators::find(text).last_item_end(),
            _ => memchr::memrchr(newline, text).map(|at| at + 1),
        }
    }
}

pub(crate) struct TextChunk {
    /// Longer than the text, so that it can be filled again without being cleared.
    buffer: Vec<u8>,
    length: usize,
    pub(super) first_line: u64,
    pub(crate) syntax: Syntax,
    newline: u8,
}

impl TextChunk {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub(super) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    pub(super) fn into_buffer(self) -> Vec<u8> {
        self.buffer
    }

    /// Ends a JSON array that was cut short after an item.
    fn close_array(&mut self) {
        self.buffer.truncate(self.length);
        self.buffer.push(b']');
        self.length += 1;
    }

    pub(super) fn line_breaks(&self, range: Range<usize>) -> u64 {
        count(self.newline, &self.buffer[range])
    }

    pub(super) fn parse<'a>(&'a self, rows: &mut Rows<'a>) -> Result<()> {
        match self.syntax {
            Syntax::Table(dialect) => csv::parse(self.bytes(), dialect, rows),
            Syntax::JsonLines => {
                json::parse(self.bytes(), lines::split(self.bytes(), self.newline), rows)
            }
            Syntax::Lines(doubt) => lines::parse(self.bytes(), self.newline, doubt, rows),
            Syntax::JsonArray => {
                let separators = array::Separators::find(self.bytes());
                match separators
                    .bad_ending(self.bytes())
                    .filter(|(at, _)| rows.chunk.ends_input || *at < self.length)
                {
                    Some((at, problem)) => Err(Error::data(
                        &rows.chunk.source.name,
                        rows.line_at(at as u32),
                        problem,
                    )),
                    None => json::parse(self.bytes(), separators.items(self.bytes()), rows),
                }
            }
        }
    }
}

fn count(byte: u8, text: &[u8]) -> u64 {
    memchr::memchr_iter(byte, text).count() as u64
}

fn is_utf8(text: &[u8]) -> bool {
    simdutf8::basic::from_utf8(text).is_ok()
}

/// Text that has been read and not yet handed over.
struct Pending {
    stream: TextStream,
    buffer: Vec<u8>,
    length: usize,
    ending: Ending,
}

/// What comes after the text that has been read.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    More,
    /// The end of the input.
    Nothing,
    /// Reading stopped before the writer did, so the text may end within a row.
    CutShort,
}

impl Pending {
    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    /// Reads until it holds `wanted` bytes. If `live`, it stops early when a pipe has paused, once
    /// it holds more than the `stale` bytes that are known not to be enough.
    fn fill(&mut self, wanted: usize, live: bool, stale: usize) -> io::Result<()> {
        while self.ending == Ending::More
            && self.length < wanted
            && !(live && self.length > stale && self.stream.is_idle())
        {
            // In steps, so that a small file does not pay for clearing a large buffer.
            let room = wanted.min(self.buffer.len().max(4 * self.length).max(16 << 10));
            if self.buffer.len() < room {
                self.buffer.resize(room, 0);
            }
            match self.stream.bytes.read(&mut self.buffer[self.length..room]) {
                Ok(0) if self.stream.is_cut_short() => self.ending = Ending::CutShort,
                Ok(0) => self.ending = Ending::Nothing,
                Ok(count) => self.length += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error)
                    if error.kind() == io::ErrorKind::UnexpectedEof
                        && self.stream.is_cut_short() =>
                {
                    self.ending = Ending::CutShort;
                }
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(io::Error::new(
                        error.kind(),
                        "the compressed file is cut short",
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Hands over the buffer with the first `length` bytes, and keeps the rest in `spare`.
    fn take(&mut self, length: usize, mut spare: Vec<u8>) -> Vec<u8> {
        let rest = &self.buffer[length..self.length];
        spare.resize(spare.len().max(rest.len()), 0);
        spare[..rest.len()].copy_from_slice(rest);
        self.length = rest.len();
        std::mem::replace(&mut self.buffer, spare)
    }

    /// Reads ever more until `attempt` finds what it needs, or the row limit is passed.
    ///
    /// `attempt` gets the text so far and what follows it.
    fn until<T>(
        &mut self,
        mut wanted: usize,
        live: bool,
        (name, line): (&str, u64),
        mut attempt: impl FnMut(&[u8], Ending) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut stale = 0;
        loop {
            self.fill(wanted, live, stale).in_file(name)?;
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
                let limit = MAX_ROW_BYTES >> 20;
                let problem = format!(
                    "this row is longer than the limit of {limit} MiB; is a quote left open?"
                );
                return Err(Error::data(name, Some(line), problem));
            }
            // A long row is not searched again at every pause of the pipe.
            stale = if window > SAMPLE_BYTES {
                window + window / 8
            } else {
                window
            };
            if window == wanted {
                wanted = (2 * wanted).min(MAX_ROW_BYTES + 2);
            }
        }
    }
}

struct TextReader {
    pending: Pending,
    source: Arc<Source>,
    syntax: Syntax,
    newline: u8,
    line: u64,
    started: bool,
}

pub(super) fn open(
    input: &Input,
    index: usize,
    format: Option<Format>,
    reading: &Reading,
    spare: &mut Vec<u8>,
) -> Result<Box<dyn Reader>> {
    let stream = TextStream::open(input, reading)?;
    let encoding = stream.encoding;
    let mut pending = Pending {
        stream,
        buffer: std::mem::take(spare),
        length: 0,
        ending: Ending::More,
    };
    let mut source = pending.until(
        SAMPLE_BYTES,
        reading.live,
        (&input.name, 1),
        |sample, ending| {
            let sample = if ending == Ending::CutShort {
                without_half_line(sample)
            } else {
                sample
            };
            detect::source(
                Source::new(input, index, Format::Txt),
                format,
                sample,
                ending != Ending::More,
                reading,
            )
        },
    )?;
    let layout = source.text.as_mut().expect("a text format");
    layout.encoding = encoding;
    let (syntax, newline, skipped) = (layout.syntax, layout.newline, layout.preamble.len());
    let line = 1 + count(newline, &pending.text()[..skipped]);
    pending.buffer.copy_within(skipped..pending.length, 0);
    pending.length -= skipped;
    Ok(Box::new(TextReader {
        pending,
        source: Arc::new(source),
        syntax,
        newline,
        line,
        started: false,
    }))
}

/// A JSON array may be all one line, and its rows end at its commas.
fn without_half_line(text: &[u8]) -> &[u8] {
    match memchr::memrchr2(b'\n', b'\r', text) {
        Some(last_break) => &text[..=last_break],
        None if text.starts_with(b"[{") => text,
        None => &[],
    }
}

impl Reader for TextReader {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let (syntax, newline, source) = (&mut self.syntax, self.newline, self.source.clone());
        let size = reading.session.chunk_size();
        let (length, ending) = self.pending.until(
            size,
            reading.live,
            (&source.name, self.line),
            |text, ending| {
                if let Some(dialect) = syntax.dialect() {
                    dialect.settle_quoting(text, ending == Ending::Nothing);
                }
                let cut = match ending {
                    Ending::More => syntax.last_row_end(text, newline),
                    Ending::Nothing => Some(text.len()),
                    Ending::CutShort => Some(syntax.last_row_end(text, newline).unwrap_or(0)),
                };
                Ok(cut.map(|cut| (cut, ending)))
            },
        )?;
        let ends_input = ending != Ending::More;
        let buffer = self.pending.take(length, std::mem::take(spare));
        let mut text = TextChunk {
            buffer,
            length,
            first_line: self.line,
            syntax: self.syntax,
            newline,
        };
        if ending == Ending::CutShort && self.syntax == Syntax::JsonArray {
            text.close_array();
        }
        self.line += text.line_breaks(0..length);
        let starts_input = !std::mem::replace(&mut self.started, true);
        let chunk = Chunk {
            source,
            body: Body::Text(text),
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
