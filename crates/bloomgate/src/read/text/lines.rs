//! One row a line.

use super::{Doubt, csv, is_utf8, not_utf8};
use crate::key::Value;
use crate::message::message;
use crate::read::Rows;
use crate::read::picker::{Picker, RowShape};
use crate::read::rows::Span;
use crate::{Hint, Message, Result};

/// A guess at the length of a line, to reserve room for a chunk's rows.
const SHORT_LINE_BYTES: usize = 32;

/// The lines of `text`. A CR before a line's end is part of the line break.
pub(super) fn split(text: &[u8], newline: u8) -> impl Iterator<Item = Span> {
    let mut start = 0;
    let breaks = memchr::memchr_iter(newline, text).chain([text.len()]);
    breaks.map_while(move |at| {
        if start >= text.len() {
            return None;
        }
        let has_cr = at > start && text[at - 1] == b'\r';
        let line = Span::new(start, at - usize::from(has_cr), text.len().min(at + 1));
        start = at + 1;
        Some(line)
    })
}

/// The offset after the last line break of `text`.
pub(super) fn last_end(text: &[u8], newline: u8) -> Option<usize> {
    memchr::memrchr(newline, text).map(|at| at + 1)
}

pub(super) fn parse<'a>(
    text: &'a [u8],
    newline: u8,
    doubt: Doubt,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let has_quotes = || memchr::memchr(b'"', text).is_some();
    match doubt {
        Doubt::Table(dialect) if newline == b'\r' || has_quotes() => {
            push_lines(text, csv::spans(text, dialect), None, rows)
        }
        // With no quotes, splitting at line breaks gives a table's rows, and is faster.
        Doubt::Table(_) => {
            let lines = split(text, newline).map(|line| without_last_crs(text, line));
            push_lines(text, lines, None, rows)
        }
        Doubt::OneColumn(dialect) if has_quotes() => {
            push_lines(text, split(text, newline), Some(dialect), rows)
        }
        _ => push_lines(text, split(text, newline), None, rows),
    }
}

/// Python on Windows ends a table's rows with two CRs before the LF.
#[inline]
fn without_last_crs(text: &[u8], mut line: Span) -> Span {
    while text[line.content()].ends_with(b"\r") {
        line.end -= 1;
    }
    line
}

/// Adds `lines` to `rows`. If they may be a table in the dialect `maybe_table`, none may leave a
/// quote open.
fn push_lines<'a>(
    text: &'a [u8],
    lines: impl Iterator<Item = Span>,
    maybe_table: Option<csv::Dialect>,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let picker = Picker::for_header(rows.reading.selectors, RowShape::Bare, &rows.chunk.source)?;
    picker.mark_found(&mut rows.found);
    let is_all_utf8 = is_utf8(text);
    rows.reserve(text.len() / SHORT_LINE_BYTES);
    for span in lines {
        let line = &text[span.content()];
        if Value::Text(line).is_blank() {
            rows.blank += 1;
        } else if !is_all_utf8 && !is_utf8(line) {
            rows.reject(span, not_utf8())?;
        } else if maybe_table.is_some_and(|dialect| csv::leaves_quote_open(line, dialect)) {
            return Err(rows.error_at(span.start, may_be_table()));
        } else {
            rows.push(&picker, &[Value::Text(line)]);
            rows.spans.push(span);
        }
    }
    Ok(())
}

#[cold]
fn may_be_table() -> Message {
    message![
        "this may be a table with a line break inside quotes; pass ",
        Hint::value("format", "csv"),
        " or ",
        Hint::value("format", "txt"),
    ]
}
