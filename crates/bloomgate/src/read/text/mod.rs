//! Text formats: tables, JSON and lines.

mod array;
mod chunk;
pub(crate) mod csv;
mod detect;
mod json;
mod lines;
mod marks;
mod pending;
mod reader;
mod recording;

use encoding_rs::Encoding;

pub(crate) use chunk::TextChunk;
#[cfg(feature = "tables")]
pub(super) use json::{parser, too_deep};
pub(super) use reader::open;
pub(crate) use recording::Recording;

use crate::message::message;
use crate::{Hint, Message};

/// How much of a file is looked at to learn its layout.
const SAMPLE_BYTES: usize = 128 << 10;

/// The byte-order mark that may start a file.
const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// What is needed to write rows back as they came.
#[derive(Debug, Clone)]
pub(crate) struct TextLayout {
    pub(crate) syntax: Syntax,
    /// All that comes before the first row: a byte-order mark, title lines and the header.
    pub(crate) preamble: Vec<u8>,
    /// Where the header's last cell ends in the preamble, if there is a header.
    pub(crate) header_end: Option<usize>,
    /// For lines that may be a table, the likely header, which is a row like any other.
    pub(crate) heading: Option<csv::Heading>,
    /// The byte that ends a line: LF, or CR in a file that has no LF.
    pub(crate) newline: u8,
    /// The file's encoding, if not UTF-8.
    pub(crate) encoding: Option<&'static Encoding>,
}

/// How a text is divided into rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Table(csv::Dialect),
    JsonLines,
    JsonArray,
    Lines(Doubt),
}

/// What else a text that is read as lines may be. A stream of unknown format is read as lines too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    None,
    /// The first lines could be a table, so a quoted line break does not end a row.
    Table(csv::Dialect),
    /// The text could be a table of one column, so a quote that is left open is an error.
    OneColumn(csv::Dialect),
}

impl Syntax {
    /// The dialect that decides where rows end, if one does.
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
            _ => lines::last_end(text, newline),
        }
    }
}

/// How often `byte` occurs in `text`.
fn count(byte: u8, text: &[u8]) -> usize {
    memchr::memchr_iter(byte, text).count()
}

fn is_utf8(text: &[u8]) -> bool {
    simdutf8::basic::from_utf8(text).is_ok()
}

#[cold]
fn not_utf8() -> Message {
    message![
        "this is not valid text; if the file is not UTF-8, name its encoding with ",
        Hint::Option("encoding"),
        ", such as latin1",
    ]
}
