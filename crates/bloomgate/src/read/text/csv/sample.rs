//! The first rows of a table, as one dialect reads them.

use std::cmp::Reverse;

use super::header::{Line, find_header};
use super::{Dialect, Tokens, Wrapping, fits, is_blank};

/// The delimiters that are tried when the user names none.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 200;

/// How many tenths of the rows fit a table's header when all do.
const PERFECT_FIT: usize = 10;
/// The fit that a guessed delimiter needs if the first row is a likely header.
const FIT_WITH_HEADER: usize = 5;
/// The fit that a guessed delimiter needs otherwise.
const FIT_WITHOUT_HEADER: usize = 9;

/// The start of a table, and what the user has said about its header.
pub(super) struct Sample<'a> {
    pub(super) text: &'a [u8],
    /// Whether the text is all of the table.
    pub(super) complete: bool,
    /// Folded names that the header should have.
    pub(super) fields: &'a [String],
    pub(super) no_header: bool,
}

impl<'a> Sample<'a> {
    /// Reads the sample in `dialect`, finding out its quoting and whether it pads its cells.
    pub(super) fn read(&self, mut dialect: Dialect) -> Attempt<'a> {
        dialect.settle_quoting(self.text, self.complete);
        let padded = self.read_exactly(Dialect {
            padded: dialect.delimiter != b' ',
            ..dialect
        });
        if padded.is_padded() {
            padded
        } else {
            self.read_exactly(dialect)
        }
    }

    fn read_exactly(&self, dialect: Dialect) -> Attempt<'a> {
        let mut tokens = Tokens::new(self.text, dialect, self.complete);
        let mut lines = Vec::new();
        let mut blank_above = false;
        while lines.len() < SAMPLE_ROWS
            && let Some(row) = tokens.next_row()
        {
            let blank = is_blank(&tokens.cells);
            if !blank {
                lines.push(Line {
                    row,
                    cells: tokens.cells.clone(),
                    blank_above,
                });
            }
            blank_above = blank;
        }
        let top = if self.no_header {
            0
        } else {
            find_header(&lines, self.fields)
        };
        Attempt {
            dialect,
            has_fields: lines.get(top).is_some_and(|line| line.has_all(self.fields)),
            lines,
            top,
        }
    }
}

/// The sample as one dialect reads it.
pub(super) struct Attempt<'a> {
    pub(super) dialect: Dialect,
    pub(super) lines: Vec<Line<'a>>,
    /// Which line is the header, or the first row if there is no header.
    pub(super) top: usize,
    /// Whether the header has all the fields that the user named.
    pub(super) has_fields: bool,
}

/// How good an attempt is. An earlier field counts for more than all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Merit {
    has_fields: bool,
    fit: usize,
    title_lines: Reverse<usize>,
    /// Bars often separate the items of a list within a cell.
    is_not_bar: bool,
    /// Tabs rarely occur in text, so a column of them is no accident.
    is_tab: bool,
}

impl<'a> Attempt<'a> {
    /// The lines from the header on.
    pub(super) fn table(&self) -> &[Line<'a>] {
        &self.lines[self.top..]
    }

    pub(super) fn width(&self) -> usize {
        self.table().first().map_or_default(|top| top.cells.len())
    }

    /// Whether a space follows each delimiter. Two rows decide, since a pipe may not have brought
    /// more yet.
    fn is_padded(&self) -> bool {
        let Some(top) = self.table().first() else {
            return false;
        };
        let has_tight_delimiter = self.table().iter().take(2).any(|line| line.row.tight);
        top.filled() > 1 && top.row.spaced && !has_tight_delimiter
    }

    /// Whether each row starts with a quoted number that has no name in the header, as R writes.
    pub(super) fn has_row_names(&self) -> bool {
        let [header, rows @ ..] = self.table() else {
            return false;
        };
        let is_numbered = |row: &Line| {
            let first = row.first_cell();
            row.cells.len() == self.width() + 1
                && first.wrapping == Wrapping::Quoted
                && first.text().parse::<u64>().is_ok()
        };
        rows.len() > 1 && header.could_be_header() && rows.iter().all(is_numbered)
    }

    /// The tenths of the rows that fit the header, rounded down.
    fn fit(&self) -> usize {
        if self.has_row_names() {
            return PERFECT_FIT;
        }
        let table = self.table();
        let named = table.first().map_or_default(Line::filled);
        let fitting = table
            .iter()
            .filter(|line| !line.row.broken && fits(&line.cells, named, self.width()));
        PERFECT_FIT * fitting.count() / table.len().max(1)
    }

    pub(super) fn fits_every_row(&self) -> bool {
        self.fit() == PERFECT_FIT
    }

    /// Whether the attempt gives a table of several columns. A delimiter that is not the `usual`
    /// one, and does not yield the user's fields, is a guess and must fit most of the rows.
    pub(super) fn is_table(&self, usual: u8, no_header: bool) -> bool {
        if self.width() < 2 {
            return false;
        }
        if self.dialect.delimiter == usual || self.has_fields {
            return true;
        }
        let top = &self.lines[self.top];
        let has_title = self.top > 0;
        // `Action|Drama` below `Genres` is a value, not a header below a title.
        if has_title && self.width() == 2 && !top.blank_above {
            return false;
        }
        if !has_title && !no_header && top.could_be_header() {
            self.fit() >= FIT_WITH_HEADER
        } else {
            self.fit() >= FIT_WITHOUT_HEADER
        }
    }

    pub(super) fn merit(&self) -> Merit {
        Merit {
            has_fields: self.has_fields,
            fit: self.fit(),
            title_lines: Reverse(self.top),
            is_not_bar: self.dialect.delimiter != b'|',
            is_tab: self.dialect.delimiter == b'\t',
        }
    }
}
