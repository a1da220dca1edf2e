//! CSV and TSV.

mod boundary;
mod dialect;
mod doubt;
mod header;
mod quoting;
mod sample;
mod sniff;
mod tokens;

pub(crate) use boundary::ends_inside_quotes;
pub(super) use boundary::{last_row_end, leaves_quote_open};
pub(crate) use dialect::Dialect;
pub(crate) use doubt::Heading;
pub(super) use doubt::suspect;
#[cfg(feature = "tables")]
pub(in crate::read) use header::{SheetLine, header_of_sheet};
pub(super) use sniff::sniff;
use tokens::{RawCell, RawRow, Tokens, Wrapping};

use super::{is_utf8, not_utf8};
use crate::key::Value;
use crate::message::message;
use crate::read::picker::{Picker, RowShape};
use crate::read::rows::{RaggedRow, Span};
use crate::read::{Quoting, Rows};
use crate::{Hint, Message, Result};

/// Where each row of `text` lies.
pub(super) fn spans(text: &[u8], dialect: Dialect) -> impl Iterator<Item = Span> {
    let mut tokens = Tokens::of_whole(text, dialect);
    std::iter::from_fn(move || Some(tokens.next_row()?.span))
}

/// Whether `cells` fit a header of `width` columns, of which the first `named` must be there.
/// Spreadsheets add and drop empty cells at the end of a row.
#[inline]
fn fits(cells: &[RawCell], named: usize, width: usize) -> bool {
    cells.len() == width
        || (cells.len() >= named && cells.iter().skip(width).all(|cell| cell.is_blank()))
}

/// Whether a row is nothing, or bare separators.
#[inline]
fn is_blank(cells: &[RawCell]) -> bool {
    // `""` alone is how pandas writes one missing value.
    cells.iter().all(|cell| cell.is_blank())
        && !matches!(cells, [only] if only.wrapping != Wrapping::Bare)
}

pub(super) fn parse<'a>(text: &'a [u8], dialect: Dialect, rows: &mut Rows<'a>) -> Result<()> {
    let source = &*rows.chunk.source;
    let picker = Picker::for_header(rows.reading.selectors, RowShape::Flat, source)?;
    picker.mark_found(&mut rows.found);
    let width = source.columns.len();
    let last_named = source.columns.iter().rposition(|name| !name.is_empty());
    let named = last_named.map_or(width, |last| last + 1);
    let needed = picker.needed_columns();
    let is_all_utf8 = is_utf8(text);

    let mut tokens = Tokens::of_whole(text, dialect);
    let mut values = vec![Value::Null; width];
    let mut unescaped = Vec::new();
    rows.reserve(tokens.mark_count() / width.max(1));
    while let Some(row) = tokens.next_row() {
        let cells = &tokens.cells;
        let content = &text[row.span.content()];
        if is_blank(cells) {
            rows.blank += 1;
        } else if !is_all_utf8 && !is_utf8(content) {
            rows.reject(row.span, not_utf8())?;
        } else if row.broken {
            rows.reject(row.span, unclosed_quote())?;
        } else if !fits(cells, named, width) {
            rows.reject(row.span, wrong_width(cells.len(), width, dialect))?;
        } else if row.multiline
            && dialect.is_quoting_guessed
            && quoting::is_whole_rows(content, width)
        {
            rows.reject(row.span, one_row_or_several(cells.len(), width, dialect))?;
        } else {
            for &column in &needed {
                values[column] = match cells.get(column) {
                    None | Some(RawCell { bytes: [], .. }) => Value::Null,
                    Some(cell) if cell.wrapping == Wrapping::Escaped => {
                        unescaped.clear();
                        cell.unescape_into(&mut unescaped);
                        Value::Text(rows.arena.alloc_slice_copy(&unescaped))
                    }
                    Some(cell) => Value::Text(cell.bytes),
                };
            }
            if cells.len() != width {
                rows.ragged.push(RaggedRow {
                    position: rows.len(),
                    cell_count: cells.len(),
                });
            }
            rows.push(&picker, &values);
            rows.spans.push(row.span);
        }
    }
    Ok(())
}

#[cold]
fn unclosed_quote() -> Message {
    message![
        "a quote opens a cell and none closes it; if quotes are plain text in this file, pass ",
        Hint::value("quoting", "none"),
    ]
}

#[cold]
fn one_row_or_several(cells: usize, width: usize, dialect: Dialect) -> Message {
    if cells != width {
        return wrong_width(cells, width, dialect);
    }
    message![
        "these lines are either one row with a quoted line break or several rows; pass ",
        Hint::value("quoting", "double"),
        " or ",
        Hint::value("quoting", "none"),
    ]
}

#[cold]
fn wrong_width(cells: usize, width: usize, dialect: Dialect) -> Message {
    let delimiter = char::from(dialect.delimiter);
    let plural = if cells == 1 { "" } else { "s" };
    let cause = format!(
        "this row has {cells} cell{plural} between {delimiter:?} where the table has {width}; "
    );
    if dialect.quoting == Some(Quoting::None) {
        let hint = Hint::value("quoting", "double");
        message![cause, "if cells are quoted in this file, pass ", hint]
    } else {
        let hint = Hint::Option("delimiter");
        message![
            cause,
            "check its quotes, or pass ",
            hint,
            " if the separator is wrong"
        ]
    }
}
