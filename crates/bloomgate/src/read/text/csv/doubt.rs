//! A stream of unknown format is read as lines, which assumes least. Its start shows whether it may be a table.

use super::sniff::{Attempt, DELIMITERS, Line, could_be_names, words};
use super::{Cell, Dialect, Tokens};
use crate::key::fold_name;
use crate::read::text::Doubt;

/// What is probably the header of a table that is read as lines.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    /// The names, folded.
    pub(crate) names: Vec<String>,
    /// Where the header ends in the text. Title lines may stand above it.
    pub(crate) end: u32,
    /// Whether it has a name above a column of numbers, which data has not.
    pub(crate) is_certain: bool,
}

fn dialect(delimiter: u8, newline: u8) -> Dialect {
    Dialect {
        cr_ends_rows: newline == b'\r',
        ..Dialect::new(delimiter, None)
    }
}

/// Judges the first whole lines of a stream, and `first_line`, the first of them that is not blank.
pub(in crate::read::text) fn doubt(
    text: &[u8],
    first_line: &[u8],
    newline: u8,
) -> (Doubt, Option<Heading>) {
    let read_with = |delimiter| Attempt::new(text, dialect(delimiter, newline), false, &[], false);
    let mut table: Option<Attempt> = None;
    for delimiter in DELIMITERS {
        if !text.contains(&delimiter) {
            continue;
        }
        let attempt = read_with(delimiter);
        if attempt.fits_every_row() && attempt.width() > table.as_ref().map_or(1, Attempt::width) {
            table = Some(attempt);
        }
    }
    if let Some(table) = table {
        return (
            Doubt::Table(dialect(table.dialect.delimiter, newline)),
            heading(&table.lines[table.top..], true),
        );
    }
    match widest_header(first_line, newline) {
        Some((width, delimiter)) => {
            let heading = heading(&read_with(delimiter).lines, false)
                .filter(|heading| width > 1 || heading.is_certain);
            let doubt = if width > 1 {
                Doubt::Table
            } else {
                Doubt::OneColumn
            };
            (doubt(dialect(delimiter, newline)), heading)
        }
        None if has_cell_of_several_lines(&read_with(b',').lines) => {
            (Doubt::OneColumn(dialect(b',', newline)), None)
        }
        None => (Doubt::None, None),
    }
}

/// The most short names that a delimiter cuts `line` into, and that delimiter.
fn widest_header(line: &[u8], newline: u8) -> Option<(usize, u8)> {
    let mut widest = None;
    for delimiter in DELIMITERS {
        let mut tokens = Tokens::new(line, dialect(delimiter, newline), true);
        let is_header = tokens.next_row().is_some()
            && could_be_names(&tokens.cells)
            && tokens.cells.iter().all(|cell| words(cell) <= 3);
        if is_header && widest.is_none_or(|(width, _)| tokens.cells.len() > width) {
            widest = Some((tokens.cells.len(), delimiter));
        }
    }
    widest
}

fn has_cell_of_several_lines(lines: &[Line]) -> bool {
    lines.iter().any(|line| line.row.multiline) && !lines.iter().any(|line| line.row.broken)
}

/// Names, of which several may be years or dates, as in `country,2020,2021`.
fn could_be_header(line: &Line) -> bool {
    let is_period = |cell: &&Cell| {
        matches!(
            cell.bytes,
            [b'1', b'9', _, _] | [b'2', b'0', _, _] | [_, _, _, _, b'-', ..]
        )
    };
    let cells = &line.cells[..line.filled()];
    let names: Vec<Cell> = cells
        .iter()
        .filter(|cell| !is_period(cell))
        .copied()
        .collect();
    line.could_be_header()
        || (!names.is_empty() && cells.len() >= names.len() + 2 && could_be_names(&names))
}

/// `is_regular` says that each row of `table` has as many cells as the first.
fn heading(table: &[Line], is_regular: bool) -> Option<Heading> {
    let [header, rows @ ..] = table else {
        return None;
    };
    if !could_be_header(header) {
        return None;
    }
    let has_letter = |cell: &Cell| cell.text().contains(char::is_alphabetic);
    let names_numbers = |column: usize| {
        let mut cells = rows
            .iter()
            .filter_map(|row| row.cells.get(column))
            .peekable();
        has_letter(&header.cells[column]) && cells.peek().is_some() && !cells.any(has_letter)
    };
    let is_certain = (0..header.filled()).any(names_numbers);
    // Prose has a space after its commas too, but seldom the same number of them in each line.
    let is_spaced =
        header.row.spaced || header.cells.iter().any(|cell| cell.bytes.starts_with(b" "));
    if is_spaced && !is_certain && (!is_regular || rows.is_empty()) {
        return None;
    }
    let names = header
        .cells
        .iter()
        .map(|cell| fold_name(&cell.text()))
        .collect();
    Some(Heading {
        names,
        end: header.row.span.next,
        is_certain,
    })
}
