//! A stream of unknown format is read as lines, which assumes least. The stream's start shows
//! whether it may be a table.

use super::header::{Line, could_be_names};
use super::sample::{Attempt, DELIMITERS, Sample};
use super::{Dialect, RawCell, Tokens};
use crate::key::fold_name;
use crate::read::text::Doubt;

/// A line with a cell of more words is not taken for a header.
const MOST_WORDS_IN_NAME: usize = 3;

/// What is probably the header of a table that is read as lines.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    /// The names, folded.
    pub(crate) names: Vec<String>,
    /// Where the header ends in the text. Title lines may stand above it.
    pub(crate) end: u32,
    /// Whether the line has a name above a column of numbers, as no row of data has.
    pub(crate) is_certain: bool,
}

/// The table that a stream's lines may be.
pub(in crate::read::text) struct Suspicion {
    pub(in crate::read::text) doubt: Doubt,
    pub(in crate::read::text) heading: Option<Heading>,
}

/// A way to cut a line into short names.
struct Names {
    count: usize,
    dialect: Dialect,
}

/// Judges `text`, the first whole lines of a stream. `first_line` is the first that is not blank.
pub(in crate::read::text) fn suspect(text: &[u8], first_line: &[u8], newline: u8) -> Suspicion {
    let sample = Sample {
        text,
        complete: false,
        fields: &[],
        no_header: false,
    };
    if let Some(regular) = widest_regular_table(&sample, newline) {
        return Suspicion {
            doubt: Doubt::Table(dialect(regular.dialect.delimiter, newline)),
            heading: heading(regular.table(), RowWidths::Equal),
        };
    }
    if let Some(names) = most_names(first_line, newline) {
        let heading = heading(&sample.read(names.dialect).lines, RowWidths::Unequal);
        if names.count > 1 {
            let doubt = Doubt::Table(names.dialect);
            return Suspicion { doubt, heading };
        }
        return Suspicion {
            doubt: Doubt::OneColumn(names.dialect),
            heading: heading.filter(|heading| heading.is_certain),
        };
    }
    let commas = dialect(b',', newline);
    let doubt = if has_cell_of_several_lines(&sample.read(commas).lines) {
        Doubt::OneColumn(commas)
    } else {
        Doubt::None
    };
    Suspicion {
        doubt,
        heading: None,
    }
}

fn dialect(delimiter: u8, newline: u8) -> Dialect {
    Dialect {
        cr_ends_rows: newline == b'\r',
        ..Dialect::new(delimiter, None)
    }
}

/// The widest reading, of two columns or more, in which every row fits the first.
fn widest_regular_table<'a>(sample: &Sample<'a>, newline: u8) -> Option<Attempt<'a>> {
    let mut widest: Option<Attempt> = None;
    for delimiter in DELIMITERS {
        if !sample.text.contains(&delimiter) {
            continue;
        }
        let attempt = sample.read(dialect(delimiter, newline));
        let width_to_beat = widest.as_ref().map_or(1, Attempt::width);
        if attempt.fits_every_row() && attempt.width() > width_to_beat {
            widest = Some(attempt);
        }
    }
    widest
}

/// The most short names that a delimiter cuts `line` into.
fn most_names(line: &[u8], newline: u8) -> Option<Names> {
    let mut most: Option<Names> = None;
    for delimiter in DELIMITERS {
        let dialect = dialect(delimiter, newline);
        let mut tokens = Tokens::of_whole(line, dialect);
        let is_header = tokens.next_row().is_some()
            && could_be_names(&tokens.cells)
            && tokens
                .cells
                .iter()
                .all(|cell| cell.word_count() <= MOST_WORDS_IN_NAME);
        let count = tokens.cells.len();
        if is_header && most.as_ref().is_none_or(|most| count > most.count) {
            most = Some(Names { count, dialect });
        }
    }
    most
}

fn has_cell_of_several_lines(lines: &[Line]) -> bool {
    lines.iter().any(|line| line.row.multiline) && !lines.iter().any(|line| line.row.broken)
}

/// Whether `line` has names and several years or dates, as in
/// `country,2020,2021`.
fn has_names_and_periods(line: &Line) -> bool {
    let mut names = Vec::new();
    let mut periods = 0;
    for cell in &line.cells[..line.filled()] {
        match cell.bytes {
            [b'1', b'9', _, _] | [b'2', b'0', _, _] | [_, _, _, _, b'-', ..] => periods += 1,
            _ => names.push(*cell),
        }
    }
    !names.is_empty() && periods > 1 && could_be_names(&names)
}

/// Whether each row of a table has as many cells as the first.
#[derive(PartialEq)]
enum RowWidths {
    Equal,
    Unequal,
}

/// The first line of `table`, if that line is likely to be a header.
fn heading(table: &[Line], widths: RowWidths) -> Option<Heading> {
    let (header, rows) = table.split_first()?;
    if !header.could_be_header() && !has_names_and_periods(header) {
        return None;
    }
    let is_certain = (0..header.filled()).any(|column| names_numbers(header, rows, column));
    // Prose has a space after its commas too, but seldom the same number of them in each line.
    let is_spaced =
        header.row.spaced || header.cells.iter().any(|cell| cell.bytes.starts_with(b" "));
    let may_be_prose = is_spaced && (widths == RowWidths::Unequal || rows.is_empty());
    if may_be_prose && !is_certain {
        return None;
    }
    let names = header.cells.iter().map(|cell| fold_name(&cell.text()));
    Some(Heading {
        names: names.collect(),
        end: header.row.span.next,
        is_certain,
    })
}

/// Whether `column` has a letter in the header, and none in its cells below.
fn names_numbers(header: &Line, rows: &[Line], column: usize) -> bool {
    let has_letter = |cell: &RawCell| cell.text().contains(char::is_alphabetic);
    let mut cells = rows
        .iter()
        .filter_map(|row| row.cells.get(column))
        .peekable();
    has_letter(&header.cells[column]) && cells.peek().is_some() && !cells.any(has_letter)
}
