//! Finds a table's delimiter and its header, by reading its first rows in each possible way.

use std::cmp::Ordering;

use super::header::{expected_names, remark, usual_width};
use super::sample::{Attempt, DELIMITERS, Sample};
use super::{Dialect, unclosed_quote};
use crate::message::message;
use crate::read::text::{BOM, SAMPLE_BYTES, Syntax, TextLayout, count, is_utf8, not_utf8};
use crate::read::{Format, MAX_COLUMNS, Quoting, Reading, Source};
use crate::{Error, Hint, Message, Result};

/// Excel's first line `sep=;`, which names the delimiter.
struct SeparatorLine {
    delimiter: u8,
    /// The line's length with its line break.
    length: usize,
}

impl SeparatorLine {
    fn at_start_of(text: &[u8]) -> Option<Self> {
        let end = memchr::memchr2(b'\n', b'\r', text)?;
        let line = match &text[..end] {
            [b'"', quoted @ .., b'"'] => quoted,
            bare => bare,
        };
        let (&delimiter, key) = line.split_last()?;
        if !key.eq_ignore_ascii_case(b"sep=") {
            return None;
        }
        let break_length = if text[end..].starts_with(b"\r\n") {
            2
        } else {
            1
        };
        Some(Self {
            delimiter,
            length: end + break_length,
        })
    }
}

/// Fills in `source` and `layout` from `body`, the first bytes of a table. False if more must be
/// read.
pub(in crate::read::text) fn sniff(
    body: &[u8],
    complete: bool,
    reading: &Reading,
    source: &mut Source,
    layout: &mut TextLayout,
) -> Result<bool> {
    let options = reading.options;
    let separator_line = SeparatorLine::at_start_of(body);
    let start = separator_line.as_ref().map_or_default(|line| line.length);
    let stated = options
        .delimiter
        .or(separator_line.map(|line| line.delimiter));
    let sample = Sample {
        text: &body[start..],
        complete,
        fields: &expected_names(reading),
        no_header: options.no_header,
    };
    let best = match stated {
        Some(delimiter) => sample.read(Dialect::new(delimiter, options.quoting)),
        None => guess_delimiter(&sample, options.quoting, source)?,
    };
    // A header is judged by the rows below it, so one of those is worth waiting for.
    let is_sample_full = body.len() >= SAMPLE_BYTES - BOM.len();
    let lines_wanted = if options.no_header || is_sample_full {
        1
    } else {
        2
    };
    if !complete && best.table().len() < lines_wanted {
        return Ok(false);
    }
    if best.table().is_empty() {
        layout.syntax = Syntax::Table(best.dialect);
    } else {
        layout.preamble.extend_from_slice(&body[..start]);
        describe_table(&best, &sample, source, layout)?;
    }
    Ok(true)
}

/// The best reading of `sample`. The delimiter that the file's extension names is tried first.
fn guess_delimiter<'a>(
    sample: &Sample<'a>,
    quoting: Option<Quoting>,
    source: &Source,
) -> Result<Attempt<'a>> {
    let usual = if source.format == Format::Tsv {
        b'\t'
    } else {
        b','
    };
    let mut best = sample.read(Dialect::new(usual, quoting));
    let mut rival = None;
    for delimiter in DELIMITERS {
        if delimiter == usual || !sample.text.contains(&delimiter) {
            continue;
        }
        let other = sample.read(Dialect::new(delimiter, quoting));
        if !other.is_table(usual, sample.no_header) {
            continue;
        }
        let best_can_compete =
            best.is_table(usual, sample.no_header) || (best.has_fields && !other.has_fields);
        let order = if best_can_compete {
            other.merit().cmp(&best.merit())
        } else {
            Ordering::Greater
        };
        match order {
            Ordering::Greater => {
                best = other;
                rival = None;
            }
            Ordering::Equal => rival = Some(delimiter),
            Ordering::Less => {}
        }
    }
    if let Some(rival) = rival {
        let one = char::from(best.dialect.delimiter);
        let other = char::from(rival);
        let problem = message![
            format!("both {one:?} and {other:?} could be the separator; choose with "),
            Hint::Option("delimiter"),
        ];
        return Err(Error::data(&source.name, None, problem));
    }
    Ok(best)
}

/// Fills in `source` and `layout` from the `best` reading of `sample`, which has a line or more.
/// All that comes before the sample is already in the preamble.
fn describe_table(
    best: &Attempt,
    sample: &Sample,
    source: &mut Source,
    layout: &mut TextLayout,
) -> Result<()> {
    let top = &best.lines[best.top];
    let span = top.row.span;
    let after_top = &sample.text[span.end as usize..];
    // Python on Windows writes a CR before each CRLF, which is no line end of its own.
    let has_two_crs = after_top.starts_with(b"\r\r\n");
    let cr_ends_rows =
        after_top.starts_with(b"\r") && !after_top.starts_with(b"\r\n") && !has_two_crs;
    layout.newline = if cr_ends_rows { b'\r' } else { b'\n' };
    layout.syntax = Syntax::Table(Dialect {
        cr_ends_rows,
        width: Some(top.cells.len()),
        ..best.dialect
    });

    let titles = &sample.text[..span.start as usize];
    let lines_above = count(layout.newline, &layout.preamble) + count(layout.newline, titles);
    let line = lines_above as u64 + 1;
    let fail = |problem: Message| Err(Error::data(&source.name, Some(line), problem));
    if top.cells.len() > MAX_COLUMNS {
        return fail(format!("the table has more columns than the limit of {MAX_COLUMNS}").into());
    }
    if sample.no_header {
        let positions = 1..=usual_width(&best.lines);
        source.columns = positions.map(|position| position.to_string()).collect();
        return Ok(());
    }

    let mut first_row_start = span.next as usize;
    if has_two_crs {
        first_row_start += "\r\n".len();
    }
    layout.header_end = Some(layout.preamble.len() + span.end as usize);
    layout
        .preamble
        .extend_from_slice(&sample.text[..first_row_start]);
    if !is_utf8(&layout.preamble) {
        return fail(not_utf8());
    }
    if top.row.broken {
        return fail(unclosed_quote());
    }
    if best.has_row_names() {
        source.columns.push(String::new());
    }
    for cell in &top.cells {
        source.columns.push(cell.text().trim().to_string());
    }
    if let Some(note) = remark(&best.lines, best.top, line, sample.fields) {
        source.notes.push(note);
    }
    Ok(())
}
