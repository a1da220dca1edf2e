//! Text rows, copied: the output is the input less its dropped and malformed rows.

mod rows;
mod writer;

use encoding_rs::{UTF_16BE, UTF_16LE};

pub(super) use rows::{encode, encode_row};
pub(super) use writer::Writer;

use crate::key::fold_name;
use crate::read::Source;
use crate::read::text::{Syntax, TextLayout};
use crate::{Error, Format, Result};

const ONLY_TEXT: &str = "rows are copied only from text formats";

fn layout_of(source: &Source) -> &TextLayout {
    source.text.as_ref().expect(ONLY_TEXT)
}

/// Whether rows of `other` read the same under the header of `first`.
pub(super) fn can_follow(first: &Source, other: &Source) -> bool {
    let Some(first_layout) = &first.text else {
        return false;
    };
    let Some(other_layout) = &other.text else {
        return false;
    };
    if is_empty_table(other) {
        return true;
    }
    if first_layout.encoding != other_layout.encoding
        || first_layout.newline != other_layout.newline
    {
        return false;
    }
    match (first_layout.syntax, other_layout.syntax) {
        (Syntax::Table(first_dialect), Syntax::Table(other_dialect)) => {
            first_dialect.agrees_with(other_dialect) && folded_names(first).eq(folded_names(other))
        }
        (Syntax::Lines(_), Syntax::Lines(_)) => true,
        _ => first.format.is_json() && other.format.is_json(),
    }
}

fn folded_names(source: &Source) -> impl Iterator<Item = String> {
    source.columns.iter().map(|name| fold_name(name))
}

/// Whether `source` is a table that has nothing but blank lines.
fn is_empty_table(source: &Source) -> bool {
    source.columns.is_empty() && matches!(source.format, Format::Csv | Format::Tsv)
}

/// Ends the last line of `text`, if it is open, in the way that the file's other lines end.
fn terminate(text: &mut Vec<u8>, layout: &TextLayout) {
    if matches!(text.last(), None | Some(b'\r' | b'\n')) {
        return;
    }
    let uses_crlf = layout.preamble.ends_with(b"\r\n")
        || memchr::memrchr(b'\n', text).is_some_and(|newline| text[..newline].ends_with(b"\r"));
    if uses_crlf {
        text.push(b'\r');
    }
    text.push(layout.newline);
}

/// Turns UTF-8 back into the encoding of `source`.
fn to_encoding(utf8: Vec<u8>, source: &Source) -> Result<Vec<u8>> {
    let Some(encoding) = layout_of(source).encoding else {
        return Ok(utf8);
    };
    let text = String::from_utf8_lossy(&utf8);
    // `encoding_rs` reads UTF-16, but does not write it.
    if encoding == UTF_16LE {
        return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    }
    if encoding == UTF_16BE {
        return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    let (bytes, _, lost_characters) = encoding.encode(&text);
    if lost_characters {
        let problem = format!(
            "some of its characters cannot be written back as {}; convert it to UTF-8",
            encoding.name()
        );
        return Err(Error::data(&source.name, None, problem));
    }
    Ok(bytes.into_owned())
}
