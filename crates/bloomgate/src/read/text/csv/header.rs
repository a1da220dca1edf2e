//! Which of a table's first rows is its header. Title lines may stand above it.

use std::collections::HashSet;

use super::{RawCell, RawRow};
use crate::error::quoted;
use crate::key::fold_name;
use crate::read::Reading;
use crate::read::header::is_position;

/// A header is looked for among this many rows.
const MOST_TITLE_ROWS: usize = 20;
/// A longer cell is not taken for a name.
const LONGEST_NAME_BYTES: usize = 80;
/// A header that has a cell of more words may be data, which the user is told.
const MOST_WORDS_IN_USUAL_NAME: usize = 2;

/// A row of the sample that is not blank.
pub(super) struct Line<'a> {
    pub(super) row: RawRow,
    pub(super) cells: Vec<RawCell<'a>>,
    pub(super) blank_above: bool,
}

impl<'a> Line<'a> {
    pub(super) fn first_cell(&self) -> RawCell<'a> {
        self.cells[0]
    }

    /// The number of cells up to the last that holds something.
    pub(super) fn filled(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.is_blank());
        last.map_or_default(|last| last + 1)
    }

    /// Whether there are `fields`, which are folded, and the line names them all.
    pub(super) fn has_all(&self, fields: &[String]) -> bool {
        let has = |field: &String| {
            self.cells
                .iter()
                .any(|cell| fold_name(&cell.text()) == *field)
        };
        !fields.is_empty() && fields.iter().all(has)
    }

    pub(super) fn could_be_header(&self) -> bool {
        could_be_names(&self.cells[..self.filled()])
    }

    fn is_comment(&self) -> bool {
        self.first_cell().bytes.starts_with(b"# ")
    }

    /// Whether the line is one word in lower case, as a name is and a title is not.
    fn is_plain_word(&self) -> bool {
        let is_title_like = |letter: char| letter.is_uppercase() || letter == ' ';
        self.filled() == 1 && !self.first_cell().text().contains(is_title_like)
    }

    /// Whether both lines have the same text in some column.
    fn shares_a_cell(&self, other: &Line) -> bool {
        let mut pairs = self.cells.iter().zip(&other.cells);
        pairs.any(|(own, other)| !own.is_blank() && own.bytes == other.bytes)
    }
}

/// Whether `cells` are short, different from each other, and not numbers. The first may be pandas'
/// unnamed index.
pub(super) fn could_be_names(cells: &[RawCell]) -> bool {
    let named = match cells {
        [index, rest @ ..] if index.is_blank() => rest,
        all => all,
    };
    let mut names = HashSet::new();
    for cell in named {
        let name = cell.text();
        let is_name = name.len() <= LONGEST_NAME_BYTES && name.contains(char::is_alphabetic);
        if !is_name || !names.insert(name) {
            return false;
        }
    }
    true
}

/// The value that occurs most, and of several such, the largest.
fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    let runs = values.chunk_by(|one, next| one == next);
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    longest.first().copied().unwrap_or(0)
}

/// The number of cells that most lines have.
pub(super) fn usual_width(lines: &[Line]) -> usize {
    commonest(lines.iter().map(|line| line.cells.len()))
}

/// The folded names among the fields that the user gave.
pub(super) fn expected_names(reading: &Reading) -> Vec<String> {
    let names = reading.expected.iter().filter(|field| !is_position(field));
    names.map(|name| fold_name(name)).collect()
}

/// The index of the header among `lines`. The header is the first line, unless that is plainly a
/// title: a few cells above a wider table with a header.
pub(super) fn find_header(lines: &[Line], fields: &[String]) -> usize {
    const FIRST: usize = 0;
    let top = &lines[..lines.len().min(MOST_TITLE_ROWS)];
    if top.first().is_some_and(|first| first.has_all(fields)) {
        return FIRST;
    }
    let width = usual_width(lines);
    let filled = commonest(lines.iter().map(Line::filled));
    let spans_table = |line: &Line| line.cells.len() == width || line.filled() == filled;
    let first_with_fields = top
        .iter()
        .position(|line| spans_table(line) && line.has_all(fields));
    let first_full = top
        .iter()
        .position(|line| spans_table(line) && line.filled() >= filled && !line.is_comment());
    // Further down in the table, the fields' names may just be data.
    if let Some(named) = first_with_fields
        && first_full.is_none_or(|full| named <= full + 1 || top[named].blank_above)
    {
        return named;
    }
    match first_full {
        Some(full) if is_header_below_titles(&top[full], &top[..full], filled) => full,
        _ => FIRST,
    }
}

/// Whether `line` is plainly a header and the lines `above` it titles, in a table whose rows fill
/// `filled` cells.
fn is_header_below_titles(line: &Line, above: &[Line], filled: usize) -> bool {
    if !line.could_be_header() {
        return false;
    }
    if line.blank_above || above.iter().all(Line::is_comment) {
        return true;
    }
    // `text` above cells with commas in them is a header of one column.
    if above.first().is_some_and(Line::is_plain_word) {
        return false;
    }
    above
        .iter()
        .all(|title| title.filled() == 1 || 2 * title.filled() <= filled)
}

/// What the user should know about the choice of `lines[header]`, which is on line `number`.
pub(super) fn remark(
    lines: &[Line],
    header: usize,
    number: u64,
    fields: &[String],
) -> Option<String> {
    let (first, below) = lines.split_first()?;
    if header > 0 {
        let title = quoted(&first.first_cell().text());
        return Some(format!(
            "the header is on line {number}; what is above it ({title}) is taken as a title"
        ));
    }
    let may_be_data = !first.could_be_header()
        || first
            .cells
            .iter()
            .any(|cell| cell.word_count() > MOST_WORDS_IN_USUAL_NAME)
        || below.iter().any(|line| first.shares_a_cell(line));
    if !may_be_data || first.has_all(fields) {
        return None;
    }
    Some("the first row was taken as the header; if it is data, pass --no-header".into())
}

/// One of a sheet's first rows that hold something.
#[cfg(feature = "tables")]
pub(in crate::read) struct SheetLine {
    /// The row's number, from 1.
    pub(in crate::read) number: u64,
    /// The text in each column.
    pub(in crate::read) cells: Vec<Vec<u8>>,
}

/// Which of a sheet's first rows is the header. `None` if the sheet is empty.
#[cfg(feature = "tables")]
pub(in crate::read) fn header_of_sheet(
    rows: &[SheetLine],
    reading: &Reading,
    notes: &mut Vec<String>,
) -> Option<usize> {
    let mut lines = Vec::new();
    let mut next_number = rows.first()?.number;
    for row in rows {
        lines.push(Line {
            row: RawRow::default(),
            cells: row.cells.iter().map(|text| RawCell::bare(text)).collect(),
            blank_above: row.number > next_number,
        });
        next_number = row.number + 1;
    }
    let fields = expected_names(reading);
    let header = find_header(&lines, &fields);
    if let Some(note) = remark(&lines, header, rows[header].number, &fields) {
        notes.push(note);
    }
    Some(header)
}
