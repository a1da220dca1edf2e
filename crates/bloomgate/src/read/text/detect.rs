//! What the start of a text says about its format.

use memchr::{memchr, memchr2};

use super::{SAMPLE_BYTES, Syntax, TextLayout, csv, json, lines};
use crate::read::{Format, Reading, Source};
use crate::{Error, Result};

const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Describes the input that starts with `sample`, or gives `None` if more must be read first.
pub(super) fn source(
    name: &str,
    format: Option<Format>,
    sample: &[u8],
    complete: bool,
    reading: &Reading,
) -> Result<Option<Source>> {
    let body = sample.strip_prefix(BOM).unwrap_or(sample);
    if let [0, b' '..=b'~', 0, ..] | [b' '..=b'~', 0, _, 0, ..] = body {
        return Err(Error::data(name, Some(1), "this looks like UTF-16; pass --encoding utf-16le or utf-16be"));
    }
    let Some(newline) = newline(body, complete) else { return Ok(None) };
    let whole_lines = if complete { body.len() } else { memchr::memrchr(newline, body).map_or(0, |at| at + 1) };
    let filled = || {
        let lines = lines::split(&body[..whole_lines], newline).map(|line| &body[line.content()]);
        lines.filter(|line| !line.trim_ascii().is_empty())
    };
    let first_line = filled().next();
    if first_line.is_none() && !complete && sample.len() < SAMPLE_BYTES {
        return Ok(None);
    }
    let guessed = format.is_none();
    let format = format.unwrap_or_else(|| guess(first_line.unwrap_or_default(), reading));
    let mut layout = TextLayout {
        syntax: Syntax::JsonLines,
        preamble: sample[..sample.len() - body.len()].to_vec(),
        header_end: None,
        newline,
        encoding: None,
    };
    let mut source = Source { index: 0, name: name.into(), format, columns: Vec::new(), notes: Vec::new(), text: None };
    match format {
        Format::Jsonl => source.columns = json::keys(filled()),
        Format::Txt => {
            let maybe_table = first_line.filter(|_| guessed).and_then(csv::dialect_of_header);
            layout.syntax = Syntax::Lines { maybe_table };
            source.columns = vec![lines::COLUMN.into()];
        }
        _ if csv::sniff(body, complete, reading, &mut source, &mut layout)? => {}
        _ => return Ok(None),
    }
    source.text = Some(layout);
    Ok(Some(source))
}

/// A lone CR ends lines only where there is no LF: in a log it is part of the line.
fn newline(text: &[u8], complete: bool) -> Option<u8> {
    let first = memchr2(b'\n', b'\r', text);
    match first {
        _ if memchr(b'\n', text).is_some() => Some(b'\n'),
        Some(at) if complete || at + 1 < text.len() => Some(b'\r'),
        _ => complete.then_some(b'\n'),
    }
}

/// For standard input and unknown extensions. Lines are the reading that assumes least.
fn guess(first_line: &[u8], reading: &Reading) -> Format {
    let options = reading.options;
    let names_fields = reading.selectors.iter().any(|selector| !selector.fields.is_empty());
    if json::is_object(first_line) {
        Format::Jsonl
    } else if names_fields || options.delimiter.is_some() || options.quoting.is_some() || options.no_header {
        Format::Csv
    } else {
        Format::Txt
    }
}
