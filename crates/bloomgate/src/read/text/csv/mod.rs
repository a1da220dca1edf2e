//! CSV and TSV.

mod doubt;
mod quoting;
mod sniff;
mod tokens;

pub(crate) use doubt::Heading;
pub(super) use doubt::doubt;
#[cfg(feature = "tables")]
pub(in crate::read) use sniff::header_of_sheet;
pub(super) use sniff::sniff;
pub(super) use tokens::last_row_end;
use tokens::{Cell, Row, Tokens, Wrapping};

use super::{NOT_UTF8, is_utf8};
use crate::Result;
use crate::key::Value;
use crate::read::rows::Span;
use crate::read::select::{Plan, RowKind};
use crate::read::{Quoting, Rows};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// A space follows each delimiter, and is no part of the cell.
    pub(crate) padded: bool,
    /// Tab-separated files come both ways, so theirs is unknown until a cell starts with a quote.
    pub(crate) quoting: Option<Quoting>,
    /// Whether the quoting is ours to work out, and so may be wrong.
    guessed: bool,
    /// A lone CR ends a row. In a file whose lines end in LF, it is part of a cell.
    cr_ends_rows: bool,
    /// The cells of the header, once it is known.
    width: Option<usize>,
}

impl Dialect {
    fn new(delimiter: u8, quoting: Option<Quoting>) -> Self {
        let guessed = quoting.is_none() && delimiter == b'\t';
        Self {
            delimiter,
            padded: false,
            quoting: quoting.or((!guessed).then_some(Quoting::Double)),
            guessed,
            cr_ends_rows: true,
            width: None,
        }
    }

    /// Whether rows of the two can stand in one file.
    pub(crate) fn agrees_with(self, other: Self) -> bool {
        let same_quoting = self.quoting.zip(other.quoting).is_none_or(|(a, b)| a == b);
        (self.delimiter, self.padded) == (other.delimiter, other.padded) && same_quoting
    }

    /// Appends a delimiter and `cell`, which must need no quotes.
    pub(crate) fn append_cell(self, cell: &[u8], out: &mut Vec<u8>) {
        out.extend(
            [self.delimiter]
                .into_iter()
                .chain(self.padded.then_some(b' ')),
        );
        out.extend_from_slice(cell);
    }

    /// Appends a row with empty cells added or removed at its end until it has `width`.
    pub(crate) fn append_row(self, row: &[u8], cells: usize, width: usize, out: &mut Vec<u8>) {
        let surplus = memchr::memrchr_iter(self.delimiter, row).take(cells.saturating_sub(width));
        out.extend_from_slice(&row[..surplus.last().unwrap_or(row.len())]);
        (cells..width).for_each(|_| self.append_cell(b"", out));
    }

    pub(super) fn settle_quoting(&mut self, text: &[u8], complete: bool) {
        if self.quoting.is_none() {
            self.quoting = quoting::judge(text, *self, complete);
        }
    }
}

pub(super) fn spans(text: &[u8], dialect: Dialect) -> impl Iterator<Item = Span> {
    let mut tokens = Tokens::new(text, dialect, true);
    std::iter::from_fn(move || Some(tokens.next_row()?.span))
}

/// `text` starts with a row.
pub(crate) fn ends_inside_quotes(text: &[u8], dialect: Dialect) -> bool {
    let mut tokens = Tokens::new(text, dialect, false);
    while tokens.next_row().is_some() {}
    leaves_quote_open(&text[tokens.position()..], dialect)
}

pub(super) fn leaves_quote_open(line: &[u8], dialect: Dialect) -> bool {
    super::count(b'"', line) % 2 == 1
        && Tokens::new(line, dialect, true)
            .next_row()
            .is_some_and(|row| row.broken)
}

/// Whether `cells` fit a header of `width` columns, of which the first `named` must be there.
/// Spreadsheets add and drop empty cells at the end of a row.
#[inline]
fn fits(cells: &[Cell], named: usize, width: usize) -> bool {
    cells.len() == width
        || (cells.len() >= named && cells.iter().skip(width).all(|cell| cell.is_blank()))
}

/// A row of nothing, or of bare separators. `""` alone is how pandas writes one missing value.
#[inline]
fn is_blank(cells: &[Cell]) -> bool {
    cells.iter().all(|cell| cell.is_blank())
        && (cells.len() > 1 || cells[0].wrapping == Wrapping::Bare)
}

pub(super) fn parse<'a>(text: &'a [u8], dialect: Dialect, rows: &mut Rows<'a>) -> Result<()> {
    let source = &*rows.chunk.source;
    let plan = Plan::for_header(rows.reading.selectors, RowKind::Flat, source)?;
    plan.mark_found(&mut rows.found);
    let width = source.columns.len();
    let named = source
        .columns
        .iter()
        .rposition(|name| !name.is_empty())
        .map_or(width, |last| last + 1);
    let needed: Vec<_> = (0..width).filter(|&column| plan.needed[column]).collect();
    let valid = is_utf8(text);

    let mut tokens = Tokens::new(text, dialect, true);
    let (mut values, mut unescaped) = (vec![Value::Null; width], Vec::new());
    rows.reserve(tokens.mark_count() / width.max(1));
    while let Some(row) = tokens.next_row() {
        let (cells, content) = (&tokens.cells, &text[row.span.content()]);
        if is_blank(cells) {
            rows.blank += 1;
        } else if !valid && !is_utf8(content) {
            rows.reject(row.span, NOT_UTF8)?;
        } else if row.broken
            || !fits(cells, named, width)
            || (row.multiline && dialect.guessed && quoting::is_whole_rows(content, width))
        {
            rows.reject(row.span, describe(row, cells.len(), width, dialect))?;
        } else {
            for &column in &needed {
                values[column] = match cells.get(column) {
                    None | Some(Cell { bytes: [], .. }) => Value::Null,
                    Some(cell) if cell.wrapping == Wrapping::Escaped => {
                        unescaped.clear();
                        cell.unescape_into(&mut unescaped);
                        Value::Text(rows.arena.alloc_slice_copy(&unescaped))
                    }
                    Some(cell) => Value::Text(cell.bytes),
                };
            }
            if cells.len() != width {
                rows.ragged.push((rows.len(), cells.len()));
            }
            rows.push(&plan, &values);
            rows.spans.push(row.span);
        }
    }
    Ok(())
}

#[cold]
fn describe(row: Row, cells: usize, width: usize, dialect: Dialect) -> String {
    if row.broken {
        return "a quote opens a cell and none closes it; if quotes are plain text in this file, pass --quoting none"
            .into();
    }
    if cells == width {
        return "these lines are either one row with a quoted line break or several rows; pass --quoting double or --quoting none".into();
    }
    let cure = match dialect.quoting {
        Some(Quoting::None) => "if cells are quoted in this file, pass --quoting double",
        _ => "check its quotes, or pass --delimiter if the separator is wrong",
    };
    let (delimiter, plural) = (
        char::from(dialect.delimiter),
        if cells == 1 { "" } else { "s" },
    );
    format!(
        "this row has {cells} cell{plural} between {delimiter:?} where the table has {width}; {cure}"
    )
}
