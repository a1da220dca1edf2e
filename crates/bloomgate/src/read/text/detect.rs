//! What the start of a text says about its format.

use memchr::{memchr, memrchr};

use super::array::Separators;
use super::{Doubt, SAMPLE_BYTES, Syntax, TextLayout, csv, json, lines};
use crate::key::fold_name;
use crate::read::{Assumed, BARE_COLUMN, Format, Reading, Source};
use crate::{Error, Result};

const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Describes the input that starts with `sample`, or gives `None` if more must be read first.
pub(super) fn source(
    mut source: Source,
    named: Option<Format>,
    sample: &[u8],
    complete: bool,
    reading: &Reading,
) -> Result<Option<Source>> {
    let body = sample.strip_prefix(BOM).unwrap_or(sample);
    if let [0, b' '..=b'~', 0, ..] | [b' '..=b'~', 0, _, 0, ..] = body {
        return Err(Error::data(
            &source.name,
            Some(1),
            "this looks like UTF-16; pass --encoding utf-16le or utf-16be",
        ));
    }
    if let Some(binary) = Format::of_start(body) {
        return Err(Error::data(
            &source.name,
            None,
            format!("this is not text but {binary}; pass --format {binary}"),
        ));
    }
    let named = match named {
        Some(Format::Csv | Format::Tsv) if reading.assumed == Some(Assumed::Lines) => None,
        other => other,
    };
    let newline = newline(body, complete);
    let whole_lines = if complete {
        body.len()
    } else {
        memrchr(newline, body).map_or(0, |at| at + 1)
    };
    let filled = || {
        let lines = lines::split(&body[..whole_lines], newline).map(|line| &body[line.content()]);
        lines.filter(|line| !line.trim_ascii().is_empty())
    };
    let array = array_items(body, named, complete, reading);
    let first_line = filled().next();
    if first_line.is_none() && !complete && (array.is_none() || sample.len() < SAMPLE_BYTES) {
        return Ok(None);
    }
    let first_line = first_line.unwrap_or_default();
    source.format = match named {
        _ if array.is_some() => Format::Json,
        Some(Format::Json) if is_one_object(filled(), complete) => {
            return Err(Error::data(
                &source.name,
                Some(1),
                "this is one JSON object; rows must be an array (in pandas, orient=\"records\") or one value a line",
            ));
        }
        Some(Format::Json) => Format::Jsonl,
        Some(Format::Txt) if reading.options.format.is_none() && is_table(first_line, reading) => {
            Format::Tsv
        }
        Some(format) => format,
        None if reading.assumed == Some(Assumed::Lines) => Format::Txt,
        None if json::is_object(first_line) => Format::Jsonl,
        None if reading.assumed == Some(Assumed::Records) => Format::Csv,
        None if !reading.expected.is_empty() || has_table_options(reading) => Format::Csv,
        // The reading that assumes least.
        None => Format::Txt,
    };
    let preamble = sample[..sample.len() - array.unwrap_or(body).len()].to_vec();
    let mut layout = TextLayout {
        syntax: Syntax::JsonLines,
        preamble,
        header_end: None,
        heading: None,
        newline,
        encoding: None,
    };
    match (source.format, array) {
        (_, Some(items)) => {
            source.columns = json::keys(
                Separators::find(items)
                    .items(items)
                    .map(|item| &items[item.content()]),
            );
            if source.columns.is_empty() && !complete {
                return Ok(None);
            }
            layout.syntax = Syntax::JsonArray;
        }
        (Format::Jsonl, _) => source.columns = json::keys(filled()),
        (Format::Txt, _) => {
            let mut doubt = Doubt::None;
            if named.is_none() {
                (doubt, layout.heading) = csv::doubt(&body[..whole_lines], first_line, newline);
            }
            layout.syntax = Syntax::Lines(doubt);
            source.columns = vec![BARE_COLUMN.into()];
        }
        _ if csv::sniff(body, complete, reading, &mut source, &mut layout)? => {}
        _ => return Ok(None),
    }
    source.text = Some(layout);
    Ok(Some(source))
}

/// A lone CR ends lines only where there is no LF: in a log it is part of the line.
fn newline(text: &[u8], complete: bool) -> u8 {
    let is_lone = |at| complete || at + 1 < text.len();
    if memchr(b'\n', text).is_none() && memchr(b'\r', text).is_some_and(is_lone) {
        b'\r'
    } else {
        b'\n'
    }
}

/// The text after the opening bracket, if the whole file is one JSON array.
fn array_items<'a>(
    text: &'a [u8],
    named: Option<Format>,
    complete: bool,
    reading: &Reading,
) -> Option<&'a [u8]> {
    let items = text.trim_ascii_start().strip_prefix(b"[")?;
    let of_objects = items.trim_ascii_start().starts_with(b"{");
    // Or is it the first of many lines, each an array?
    let is_all = || {
        Separators::find(items)
            .after_close(items)
            .is_none_or(|rest| rest.trim_ascii().is_empty() && complete)
    };
    let is_array = match (reading.options.format, named) {
        (Some(stated), _) => stated == Format::Json,
        (_, Some(Format::Json)) => is_all() || of_objects,
        (_, Some(Format::Jsonl) | None) => of_objects && is_all(),
        _ => false,
    };
    is_array.then_some(items)
}

/// A document, such as `{"data": [...]}`, as opposed to rows.
fn is_one_object<'a>(mut lines: impl Iterator<Item = &'a [u8]>, complete: bool) -> bool {
    let first = lines.next().unwrap_or_default().trim_ascii();
    let nests = || first.starts_with(b"{") && first[1..].iter().any(|byte| b"{[".contains(byte));
    first == b"{" || (complete && lines.next().is_none() && nests())
}

fn has_table_options(reading: &Reading) -> bool {
    reading.options.delimiter.is_some()
        || reading.options.quoting.is_some()
        || reading.options.no_header
}

/// Spreadsheets save tables as `.txt`. It is one if the user asks for more than its lines.
fn is_table(first_line: &[u8], reading: &Reading) -> bool {
    let cells: Vec<_> = String::from_utf8_lossy(first_line)
        .split('\t')
        .map(|cell| fold_name(cell.trim_matches('"')))
        .collect();
    let is_column = |field: &String| match &*fold_name(field) {
        "1" => cells.len() > 1,
        BARE_COLUMN => cells.len() > 1 && cells.iter().any(|cell| cell == BARE_COLUMN),
        _ => true,
    };
    reading.options.delimiter.is_some() || reading.expected.iter().any(is_column)
}
