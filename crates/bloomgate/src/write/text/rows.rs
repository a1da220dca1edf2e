//! The bytes of a chunk's kept or marked rows.

use std::iter::Peekable;
use std::ops::Range;

use super::{ONLY_TEXT, layout_of, terminate, to_encoding};
use crate::Result;
use crate::read::Rows;
use crate::read::text::Syntax;
use crate::write::{MARK_COLUMN, Style, mark_text};

/// The rows flagged in `keep`: in the input's own form and encoding, or as items of a JSON array.
pub(in crate::write) fn encode(
    rows: &Rows,
    keep: &[bool],
    style: Style,
    as_array: bool,
) -> Result<Vec<u8>> {
    let chunk = rows.chunk.text().expect(ONLY_TEXT);
    let text = chunk.bytes();
    if as_array || chunk.syntax == Syntax::JsonArray {
        return reframe_json(rows, text, keep, style, as_array);
    }
    let mut copier = Copier {
        text,
        position: 0,
        bad_rows: rows.bad.iter().map(|bad| bad.span.whole()).peekable(),
    };
    let mut out = Vec::with_capacity(text.len() + "\r\n".len());
    for (position, (span, &is_kept)) in rows.spans.iter().zip(keep).enumerate() {
        if style.mark {
            copier.leave_out(span.content(), &mut out);
            let row = &text[span.content()];
            put_marked(rows, position, row, chunk.syntax, is_kept, &mut out)?;
        } else if !is_kept {
            copier.leave_out(span.whole(), &mut out);
        }
    }
    copier.copy_up_to(text.len(), &mut out);
    if style.terminate {
        terminate(&mut out, layout_of(&rows.chunk.source));
    }
    to_encoding(out, &rows.chunk.source)
}

/// One row as a line of its own, in the input's encoding.
pub(in crate::write) fn encode_row(rows: &Rows, position: usize) -> Result<Vec<u8>> {
    let chunk = rows.chunk.text().expect(ONLY_TEXT);
    let span = rows.spans[position];
    let mut out = Vec::new();
    if chunk.syntax == Syntax::JsonArray {
        put_json_line(&chunk.bytes()[span.content()], &mut out);
        return Ok(out);
    }
    out.extend_from_slice(&chunk.bytes()[span.whole()]);
    terminate(&mut out, layout_of(&rows.chunk.source));
    to_encoding(out, &rows.chunk.source)
}

/// Copies a chunk's text in long stretches, without its malformed rows.
struct Copier<'a, BadRows: Iterator> {
    text: &'a [u8],
    /// The first byte that has been neither copied nor left out.
    position: usize,
    /// Where the malformed rows after `position` lie.
    bad_rows: Peekable<BadRows>,
}

impl<BadRows: Iterator<Item = Range<usize>>> Copier<'_, BadRows> {
    #[inline]
    fn copy_up_to(&mut self, end: usize, out: &mut Vec<u8>) {
        while let Some(bad) = self.bad_rows.next_if(|bad| bad.start < end) {
            out.extend_from_slice(&self.text[self.position..bad.start]);
            self.position = bad.end;
        }
        out.extend_from_slice(&self.text[self.position..end]);
        self.position = end;
    }

    /// Copies what comes before `gap`, and moves past it.
    #[inline]
    fn leave_out(&mut self, gap: Range<usize>, out: &mut Vec<u8>) {
        self.copy_up_to(gap.start, out);
        self.position = gap.end;
    }
}

/// JSON rows with commas between them, or each on a line of its own.
fn reframe_json(
    rows: &Rows,
    text: &[u8],
    keep: &[bool],
    style: Style,
    as_array: bool,
) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    let mut marked = Vec::new();
    for (position, (span, &is_kept)) in rows.spans.iter().zip(keep).enumerate() {
        let mut row = &text[span.content()];
        if style.mark {
            marked.clear();
            put_marked(rows, position, row, Syntax::JsonArray, is_kept, &mut marked)?;
            row = &marked;
        } else if !is_kept {
            continue;
        }
        if as_array {
            if !out.is_empty() {
                out.extend_from_slice(b",\n");
            }
            let before_row = &text[..span.start as usize];
            let indent = before_row.iter().rev().take_while(|byte| **byte == b' ');
            out.extend(indent);
            out.extend_from_slice(row);
        } else {
            put_json_line(row, &mut out);
        }
    }
    Ok(out)
}

/// Writes a JSON row as one line. No JSON string holds a line break, so lines can be joined.
fn put_json_line(row: &[u8], out: &mut Vec<u8>) {
    for line in row.split(|byte| *byte == b'\n') {
        out.extend_from_slice(line.trim_ascii());
    }
    out.push(b'\n');
}

/// Writes `row`, the text of the row at `position`, with the mark as its last cell or member.
fn put_marked(
    rows: &Rows,
    position: usize,
    row: &[u8],
    syntax: Syntax,
    is_kept: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    match syntax {
        Syntax::Table(dialect) => {
            let width = rows.chunk.source.columns.len();
            let cell_count = ragged_cell_count(rows, position).unwrap_or(width);
            dialect.append_row(row, cell_count, width, out);
            dialect.append_cell(mark_text(is_kept), out);
        }
        Syntax::Lines(_) => {
            let problem = "a line of text has no room for a mark; write a .csv or .jsonl file";
            return Err(rows.error(position, problem));
        }
        Syntax::JsonLines | Syntax::JsonArray => {
            let Some(unclosed) = row.trim_ascii_end().strip_suffix(b"}") else {
                return Err(rows.error(position, "only a JSON object has room for a mark"));
            };
            let (members, closing) = row.split_at(unclosed.trim_ascii_end().len());
            out.extend_from_slice(members);
            if !members.ends_with(b"{") {
                out.extend_from_slice(b", ");
            }
            out.push(b'"');
            out.extend_from_slice(MARK_COLUMN.as_bytes());
            out.extend_from_slice(b"\": ");
            out.extend_from_slice(mark_text(is_kept));
            out.extend_from_slice(closing);
        }
    }
    Ok(())
}

/// How many cells the row at `position` has, if that is not the header's number.
fn ragged_cell_count(rows: &Rows, position: usize) -> Option<usize> {
    let ragged = &rows.ragged;
    let found = ragged.binary_search_by_key(&position, |row| row.position);
    Some(ragged[found.ok()?].cell_count)
}
