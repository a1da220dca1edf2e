//! One row a line.

use super::{Doubt, NOT_UTF8, csv, is_utf8};
use crate::key::Value;
use crate::read::Rows;
use crate::read::rows::Span;
use crate::read::select::{Plan, RowKind};
use crate::{Error, Result};

pub(super) fn split(text: &[u8], newline: u8) -> impl Iterator<Item = Span> {
    let mut start = 0;
    let breaks = memchr::memchr_iter(newline, text).chain([text.len()]);
    breaks.map_while(move |at| {
        let end = at - usize::from(at > start && text[at - 1] == b'\r');
        let line = (start < text.len()).then(|| Span::new(start, end, text.len().min(at + 1)));
        start = at + 1;
        line
    })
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
            take(text, csv::spans(text, dialect), None, rows)
        }
        // The same rows, faster.
        Doubt::Table(_) => take(
            text,
            split(text, newline).map(|line| without_last_crs(text, line)),
            None,
            rows,
        ),
        Doubt::OneColumn(dialect) if has_quotes() => {
            take(text, split(text, newline), Some(dialect), rows)
        }
        _ => take(text, split(text, newline), None, rows),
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

fn take<'a>(
    text: &'a [u8],
    lines: impl Iterator<Item = Span>,
    maybe_table: Option<csv::Dialect>,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let source = &rows.chunk.source;
    let plan = Plan::for_header(rows.reading.selectors, RowKind::Bare, source)?;
    plan.mark_found(&mut rows.found);
    let valid = is_utf8(text);
    rows.reserve(text.len() / 32);
    for span in lines {
        let line = &text[span.content()];
        if Value::Text(line).is_blank() {
            rows.blank += 1;
        } else if !valid && !is_utf8(line) {
            rows.reject(span, NOT_UTF8)?;
        } else if maybe_table.is_some_and(|dialect| csv::leaves_quote_open(line, dialect)) {
            let problem = "this may be a table with a line break inside quotes; pass --format csv or --format txt";
            return Err(Error::data(&source.name, rows.line_at(span.start), problem));
        } else {
            rows.push(&plan, &[Value::Text(line)]);
            rows.spans.push(span);
        }
    }
    Ok(())
}
