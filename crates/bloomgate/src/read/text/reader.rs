//! Cuts a stream of text into chunks of whole rows.

use std::sync::Arc;

use super::array::Separators;
use super::pending::{Ending, Pending};
use super::{SAMPLE_BYTES, Syntax, TextChunk, count, detect};
use crate::Result;
use crate::read::stream::TextStream;
use crate::read::{Body, Chunk, Format, Input, Reader, Reading, Source, Step};

struct TextReader {
    pending: Pending,
    source: Arc<Source>,
    /// The source's syntax, with what later rows have shown about its quotes.
    syntax: Syntax,
    newline: u8,
    /// The line on which the next chunk starts.
    line: u64,
    starts_input: bool,
}

/// Where a chunk ends in the pending text.
struct Cut {
    length: usize,
    ending: Ending,
}

/// Reads the start of `input` to learn its layout. `format` is what its name or the user says.
pub(in crate::read) fn open(
    input: &Input,
    index: usize,
    format: Option<Format>,
    reading: &Reading,
    spare: &mut Vec<u8>,
) -> Result<Box<dyn Reader>> {
    const FIRST_LINE: u64 = 1;
    let stream = TextStream::open(input, reading)?;
    let encoding = stream.encoding;
    let mut pending = Pending::new(stream, &input.name, reading.live, std::mem::take(spare));
    let mut source = pending.read_until(SAMPLE_BYTES, FIRST_LINE, |mut sample, ending| {
        if ending == Ending::CutShort {
            sample = without_half_line(sample);
        }
        let blank = Source::new(input, index, Format::Txt);
        let complete = ending != Ending::More;
        detect::source(blank, format, sample, complete, reading)
    })?;
    let layout = source.text.as_mut().expect("a text format");
    layout.encoding = encoding;
    pending.skip(layout.preamble.len());
    Ok(Box::new(TextReader {
        pending,
        syntax: layout.syntax,
        newline: layout.newline,
        line: FIRST_LINE + count(layout.newline, &layout.preamble) as u64,
        starts_input: true,
        source: Arc::new(source),
    }))
}

/// `text` up to its last line break.
fn without_half_line(text: &[u8]) -> &[u8] {
    match memchr::memrchr2(b'\n', b'\r', text) {
        Some(last_break) => &text[..=last_break],
        // A JSON array may be all one line, and its rows end at its commas.
        None if text.starts_with(b"[{") => text,
        None => &[],
    }
}

/// The end of the last whole row of `text`. `None` if more must be read to finish a row.
fn cut(text: &[u8], mut ending: Ending, syntax: Syntax, newline: u8) -> Option<Cut> {
    // An array's closing bracket shows that its writer has finished.
    if ending == Ending::CutShort
        && syntax == Syntax::JsonArray
        && Separators::find(text).is_closed()
    {
        ending = Ending::Nothing;
    }
    let length = match ending {
        Ending::More => syntax.last_row_end(text, newline)?,
        Ending::Nothing => text.len(),
        Ending::CutShort => syntax.last_row_end(text, newline).unwrap_or(0),
    };
    Some(Cut { length, ending })
}

impl Reader for TextReader {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let wanted = reading.session.chunk_size();
        let Cut { length, ending } =
            self.pending.read_until(wanted, self.line, |text, ending| {
                if let Some(dialect) = self.syntax.dialect() {
                    dialect.settle_quoting(text, ending == Ending::Nothing);
                }
                Ok(cut(text, ending, self.syntax, self.newline))
            })?;
        let mut text = TextChunk {
            buffer: self.pending.take(length, std::mem::take(spare)),
            length,
            first_line: self.line,
            syntax: self.syntax,
            newline: self.newline,
        };
        if ending == Ending::CutShort && self.syntax == Syntax::JsonArray {
            text.close_array();
        }
        self.line += text.line_breaks(0..length);
        Ok(Step::of(Chunk {
            source: self.source.clone(),
            body: Body::Text(text),
            starts_input: std::mem::take(&mut self.starts_input),
            ends_input: ending != Ending::More,
        }))
    }
}
