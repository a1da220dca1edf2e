//! How a table writes its cells and rows.

use super::quoting;
use crate::read::Quoting;

/// What separates a table's cells and rows, and what a quote means in it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// Whether a space follows each delimiter. The space is no part of the cell.
    pub(crate) padded: bool,
    /// Tab-separated files come both ways, so their quoting is unknown until a cell starts with a
    /// quote.
    pub(crate) quoting: Option<Quoting>,
    /// Whether the quoting is worked out from the text, and so may be wrong.
    pub(super) is_quoting_guessed: bool,
    /// Whether a lone CR ends a row. In a file whose lines end in LF, a CR is part of a cell.
    pub(super) cr_ends_rows: bool,
    /// The number of cells in the header, once that is known.
    pub(super) width: Option<usize>,
}

impl Dialect {
    /// `stated_quoting` is what the user said, if anything.
    pub(super) fn new(delimiter: u8, stated_quoting: Option<Quoting>) -> Self {
        let quoting = match stated_quoting {
            None if delimiter != b'\t' => Some(Quoting::Double),
            stated => stated,
        };
        Self {
            delimiter,
            padded: false,
            quoting,
            is_quoting_guessed: quoting.is_none(),
            cr_ends_rows: true,
            width: None,
        }
    }

    /// Whether rows of the two dialects can stand in one file.
    pub(crate) fn agrees_with(self, other: Self) -> bool {
        let same_quoting =
            self.quoting.is_none() || other.quoting.is_none() || self.quoting == other.quoting;
        self.delimiter == other.delimiter && self.padded == other.padded && same_quoting
    }

    /// Appends a delimiter and `cell`, which must need no quotes.
    pub(crate) fn append_cell(self, cell: &[u8], out: &mut Vec<u8>) {
        out.push(self.delimiter);
        if self.padded {
            out.push(b' ');
        }
        out.extend_from_slice(cell);
    }

    /// Appends a row of `cells` cells, with empty ones added or removed at its end until it has
    /// `width`.
    pub(crate) fn append_row(self, row: &[u8], cells: usize, width: usize, out: &mut Vec<u8>) {
        let surplus = cells.saturating_sub(width);
        let surplus_delimiters = memchr::memrchr_iter(self.delimiter, row).take(surplus);
        let end = surplus_delimiters.last().unwrap_or(row.len());
        out.extend_from_slice(&row[..end]);
        for _ in cells..width {
            self.append_cell(b"", out);
        }
    }

    /// Decides the quoting if it is still unknown and `text` shows it.
    pub(in crate::read::text) fn settle_quoting(&mut self, text: &[u8], complete: bool) {
        if self.quoting.is_none() {
            self.quoting = quoting::judge(text, *self, complete);
        }
    }
}
