//! Whether the quotes in a tab-separated file enclose cells or are part of the text.
//!
//! In doubt they are text: that reading never merges two rows, and never makes two cells equal.

use memchr::{memchr, memrchr};

use super::tokens::QUOTE;
use super::{Dialect, RawCell, RawRow, Tokens, Wrapping};
use crate::read::Quoting;
use crate::read::text::{count, lines};

/// One row that only makes sense unquoted outweighs this many cells that only make sense quoted.
const WEIGHT_AGAINST: usize = 4;

/// The number of cells in `text` if quotes are plain text.
fn unquoted_width(text: &[u8]) -> usize {
    count(b'\t', text) + 1
}

fn line_widths(text: &[u8]) -> impl Iterator<Item = usize> {
    lines::split(text, b'\n').map(|line| unquoted_width(&text[line.content()]))
}

/// Whether `text` is several lines, each with just the tabs of one row.
pub(super) fn is_whole_rows(text: &[u8], width: usize) -> bool {
    let widths: Vec<_> = line_widths(text).collect();
    width > 1 && widths.len() > 1 && widths.iter().all(|&line_width| line_width == width)
}

/// The quoting that `text` shows. `None` until one of its cells starts with a quote.
pub(super) fn judge(text: &[u8], dialect: Dialect, complete: bool) -> Option<Quoting> {
    memchr(QUOTE, text)?;
    let width = dialect
        .width
        .or_else(|| line_widths(text).find(|width| *width > 1))
        .unwrap_or(1);
    let mut evidence = Evidence {
        width,
        quoted_by_column: vec![0; width],
        ..Evidence::default()
    };
    let mut tokens = Tokens::new(text, dialect, complete);
    while let Some(row) = tokens.next_row() {
        evidence.add_row(row, &text[row.span.content()], &tokens.cells);
    }
    // An open quote with whole rows after it is not worth waiting for.
    let unread = &text[tokens.position()..];
    let unread_lines = &unread[..memrchr(b'\n', unread).unwrap_or(0)];
    if is_whole_rows(unread_lines, width) {
        evidence.against += 1;
    }
    evidence.verdict()
}

/// What a text shows when its quotes are taken to enclose cells.
#[derive(Default)]
struct Evidence {
    /// The number of columns.
    width: usize,
    /// Cells that only make sense quoted: with a doubled quote, a tab or a line break.
    needed: usize,
    /// Rows that only make sense unquoted.
    against: usize,
    /// Quoted cells that read well either way.
    optional: usize,
    /// Optional cells that hold something, but not even a comma.
    pointless: usize,
    /// Bare cells with a quote within, which a program that quotes would not have left bare.
    stray: usize,
    /// Rows that have a cell for every column.
    full_rows: usize,
    /// For each column, how many of its cells are quoted.
    quoted_by_column: Vec<usize>,
}

impl Evidence {
    fn add_row(&mut self, row: RawRow, content: &[u8], cells: &[RawCell]) {
        if self.only_reads_unquoted(row, content, cells) {
            self.against += 1;
            return;
        }
        if cells.len() >= self.width {
            self.full_rows += 1;
        }
        for (column, cell) in cells.iter().enumerate() {
            self.add_cell(column, *cell);
        }
    }

    fn only_reads_unquoted(&self, row: RawRow, content: &[u8], cells: &[RawCell]) -> bool {
        if row.broken {
            return true;
        }
        if cells.iter().any(|cell| cell.wrapping == Wrapping::Escaped) {
            return false;
        }
        let merges_cells = cells.len() < self.width && unquoted_width(content) == self.width;
        let merges_rows = row.multiline && is_whole_rows(content, self.width);
        merges_cells || merges_rows
    }

    fn add_cell(&mut self, column: usize, cell: RawCell) {
        if cell.wrapping == Wrapping::Bare {
            if cell.bytes.contains(&QUOTE) {
                self.stray += 1;
            }
            return;
        }
        if cell.bytes.iter().any(|byte| b"\"\t\r\n".contains(byte)) {
            self.needed += 1;
        } else {
            self.optional += 1;
            if !cell.bytes.is_empty() && !cell.bytes.contains(&b',') {
                self.pointless += 1;
            }
        }
        if let Some(quoted) = self.quoted_by_column.get_mut(column) {
            *quoted += 1;
        }
    }

    fn verdict(&self) -> Option<Quoting> {
        let encloses_cells = if self.needed > 0 || self.against > 0 {
            self.needed > WEIGHT_AGAINST * self.against
        } else if self.optional > 0 {
            self.stray == 0 && self.follows_a_rule()
        } else {
            return None;
        };
        Some(if encloses_cells {
            Quoting::Double
        } else {
            Quoting::None
        })
    }

    /// Whether the optional quotes stand where a program would put them: around cells with commas,
    /// around all cells of a column, or around every cell.
    fn follows_a_rule(&self) -> bool {
        let quotes_every_cell = self.optional >= self.full_rows * self.width;
        self.pointless == 0 || self.quotes_a_whole_column() || quotes_every_cell
    }

    /// Whether a column is quoted at least twice, and in every row but perhaps the header.
    fn quotes_a_whole_column(&self) -> bool {
        if self.full_rows < 2 {
            return false;
        }
        let enough = (self.full_rows - 1).max(2);
        self.quoted_by_column.iter().any(|&quoted| quoted >= enough)
    }
}
