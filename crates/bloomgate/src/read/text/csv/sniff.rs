//! Finds a table's delimiter and its header, by reading its first rows in each possible way.

use std::collections::HashSet;

use super::{Cell, Dialect, Row, Tokens, Wrapping, fits, is_blank};
use crate::key::fold_name;
use crate::read::text::{NOT_UTF8, SAMPLE_BYTES, Syntax, TextLayout, count, is_utf8};
use crate::read::{Format, MAX_COLUMNS, Reading, Source};
use crate::{Error, Result};

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 200;
/// A header is looked for among this many rows.
const MOST_TITLE_ROWS: usize = 20;

/// A row of the sample that is not blank.
pub(super) struct Line<'a> {
    pub(super) row: Row,
    pub(super) cells: Vec<Cell<'a>>,
    blank_above: bool,
}

impl Line<'_> {
    /// The cells up to the last that holds something.
    pub(super) fn filled(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_blank())
            .map_or(0, |last| last + 1)
    }

    fn has_all(&self, fields: &[String]) -> bool {
        !fields.is_empty()
            && fields.iter().all(|field| {
                self.cells
                    .iter()
                    .any(|cell| fold_name(&cell.text()) == *field)
            })
    }

    fn is_comment(&self) -> bool {
        self.cells[0].bytes.starts_with(b"# ")
    }

    pub(super) fn could_be_header(&self) -> bool {
        could_be_names(&self.cells[..self.filled()])
    }
}

/// Short, different from each other, and not numbers. The first may be pandas' unnamed index.
pub(super) fn could_be_names(cells: &[Cell]) -> bool {
    let mut names = HashSet::new();
    cells
        .iter()
        .skip(usize::from(
            cells.first().is_some_and(|first| first.is_blank()),
        ))
        .all(|cell| {
            let name = cell.text();
            name.len() <= 80 && name.contains(char::is_alphabetic) && names.insert(name)
        })
}

/// The value that occurs most, and of several such, the largest.
fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values
        .chunk_by(|a, b| a == b)
        .max_by_key(|run| run.len())
        .map_or(0, |run| run[0])
}

/// The sample as one dialect reads it.
pub(super) struct Attempt<'a> {
    pub(super) dialect: Dialect,
    pub(super) lines: Vec<Line<'a>>,
    /// Which line is the header, or the first row if there is none.
    pub(super) top: usize,
    has_fields: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        text: &'a [u8],
        mut dialect: Dialect,
        complete: bool,
        fields: &[String],
        no_header: bool,
    ) -> Self {
        dialect.settle_quoting(text, complete);
        let read = |dialect| {
            let (mut tokens, mut lines, mut blank_above) =
                (Tokens::new(text, dialect, complete), Vec::new(), false);
            while let Some(row) = tokens.next_row().filter(|_| lines.len() < SAMPLE_ROWS) {
                let blank = is_blank(&tokens.cells);
                lines.extend((!blank).then(|| Line {
                    row,
                    cells: tokens.cells.clone(),
                    blank_above,
                }));
                blank_above = blank;
            }
            let top = if no_header {
                0
            } else {
                find_header(&lines, fields)
            };
            let has_fields = lines.get(top).is_some_and(|line| line.has_all(fields));
            Self {
                dialect,
                lines,
                top,
                has_fields,
            }
        };
        let padded = read(Dialect {
            padded: dialect.delimiter != b' ',
            ..dialect
        });
        // Two rows decide, since a pipe may not have brought more yet.
        let table = &padded.lines[padded.top..];
        let is_padded = |line: &Line| line.filled() > 1 && line.row.spaced;
        let all_padded = table.first().is_some_and(is_padded)
            && table.iter().take(2).all(|line| !line.row.tight);
        if all_padded { padded } else { read(dialect) }
    }

    pub(super) fn width(&self) -> usize {
        self.lines.get(self.top).map_or(0, |line| line.cells.len())
    }

    /// R leaves the column of row numbers out of the header.
    fn has_row_names(&self) -> bool {
        let is_numbered = |line: &Line| {
            line.cells.len() == self.width() + 1 && line.cells[0].text().parse::<u64>().is_ok()
        };
        let [header, rows @ ..] = &self.lines[self.top..] else {
            return false;
        };
        let all_quoted = |line: &Line| line.cells[0].wrapping == Wrapping::Quoted;
        rows.len() > 1
            && header.could_be_header()
            && rows.iter().all(|row| is_numbered(row) && all_quoted(row))
    }

    /// The tenths of the rows that fit the header, rounded down.
    fn fit(&self) -> usize {
        let table = &self.lines[self.top..];
        if self.has_row_names() {
            return 10;
        }
        let named = table.first().map_or(0, Line::filled);
        let fitting = table
            .iter()
            .filter(|line| !line.row.broken && fits(&line.cells, named, self.width()));
        10 * fitting.count() / table.len().max(1)
    }

    pub(super) fn fits_every_row(&self) -> bool {
        self.fit() == 10
    }

    /// Whether it is a table of several columns. A guess must fit nearly all of the rows.
    fn is_table(&self, usual: u8, no_header: bool) -> bool {
        let guess = self.dialect.delimiter != usual && !self.has_fields;
        let titled =
            self.top > 0 || no_header || !self.lines.first().is_some_and(Line::could_be_header);
        // `Action|Drama` below `Genres` is a value, not a header below a title.
        let is_list = self.top > 0 && self.width() == 2 && !self.lines[self.top].blank_above;
        self.width() > 1 && !(guess && (is_list || self.fit() < if titled { 9 } else { 5 }))
    }

    fn merit(&self) -> impl Ord + use<> {
        (
            self.has_fields,
            self.fit(),
            std::cmp::Reverse(self.top),
            self.dialect.delimiter != b'|',
        )
    }
}

/// The first row, unless that is plainly a title: a few cells above a wider table with a header.
fn find_header(lines: &[Line], fields: &[String]) -> usize {
    let width = commonest(lines.iter().map(|line| line.cells.len()));
    let filled = commonest(lines.iter().map(Line::filled));
    let top = &lines[..lines.len().min(MOST_TITLE_ROWS)];
    let spans_table = |line: &Line| line.cells.len() == width || line.filled() == filled;
    if top.first().is_some_and(|first| first.has_all(fields)) {
        return 0;
    }
    let named = top
        .iter()
        .position(|line| spans_table(line) && line.has_all(fields));
    let wide = top
        .iter()
        .position(|line| spans_table(line) && line.filled() >= filled && !line.is_comment());
    let Some(header) = named
        .filter(|&at| wide.is_none_or(|wide| at <= wide + 1 || top[at].blank_above))
        .or(wide)
    else {
        return 0;
    };
    let (titles, line) = (&top[..header], &top[header]);
    let is_word = |line: &Line| {
        line.cells[0]
            .text()
            .chars()
            .all(|letter| !letter.is_uppercase() && letter != ' ')
    };
    let plainly = match titles {
        _ if named == Some(header) => true,
        _ if !line.could_be_header() => false,
        _ if line.blank_above || titles.iter().all(Line::is_comment) => true,
        // `text` above cells with commas in them is a header of one column.
        [first, ..] if first.filled() == 1 && is_word(first) => false,
        _ => titles
            .iter()
            .all(|title| title.filled() == 1 || 2 * title.filled() <= filled),
    };
    if plainly { header } else { 0 }
}

fn expected_names(reading: &Reading) -> Vec<String> {
    reading
        .expected
        .iter()
        .filter(|field| field.parse::<usize>().is_err())
        .map(|field| fold_name(field))
        .collect()
}

/// Excel's `sep=;` line: the delimiter and the line's length.
fn separator_line(text: &[u8]) -> Option<(u8, usize)> {
    let end = memchr::memchr2(b'\n', b'\r', text)?;
    let line = text[..end]
        .strip_prefix(b"\"")
        .and_then(|line| line.strip_suffix(b"\""))
        .unwrap_or(&text[..end]);
    let [key @ .., delimiter] = line else {
        return None;
    };
    let length = end
        + if text[end..].starts_with(b"\r\n") {
            2
        } else {
            1
        };
    key.eq_ignore_ascii_case(b"sep=")
        .then_some((*delimiter, length))
}

/// Fills in `source` and `layout` from the first bytes of a table. False if more must be read.
pub(in crate::read::text) fn sniff(
    body: &[u8],
    complete: bool,
    reading: &Reading,
    source: &mut Source,
    layout: &mut TextLayout,
) -> Result<bool> {
    let (options, usual) = (
        reading.options,
        if source.format == Format::Tsv {
            b'\t'
        } else {
            b','
        },
    );
    let (stated, start) =
        separator_line(body).map_or((None, 0), |(delimiter, length)| (Some(delimiter), length));
    let (stated, text) = (options.delimiter.or(stated), &body[start..]);
    let fields = expected_names(reading);
    let attempt = |delimiter| {
        Attempt::new(
            text,
            Dialect::new(delimiter, options.quoting),
            complete,
            &fields,
            options.no_header,
        )
    };

    let first = attempt(stated.unwrap_or(usual));
    let others = DELIMITERS
        .into_iter()
        .filter(|&other| stated.is_none() && other != usual && text.contains(&other));
    let best = choose(first, others.map(attempt), options.no_header, &source.name)?;
    let enough =
        options.no_header || best.lines.len() > best.top + 1 || body.len() >= SAMPLE_BYTES - 3;
    if !complete && (best.lines.is_empty() || !enough) {
        return Ok(false);
    }
    layout.syntax = Syntax::Table(best.dialect);
    let Some(top) = best.lines.get(best.top) else {
        return Ok(true);
    };
    // A CR before CRLF is no line end of its own.
    let ending = &text[top.row.span.end as usize..];
    let cr_ends_rows =
        ending.starts_with(b"\r") && !ending.starts_with(b"\r\n") && !ending.starts_with(b"\r\r\n");
    layout.newline = if cr_ends_rows { b'\r' } else { b'\n' };
    layout.syntax = Syntax::Table(Dialect {
        cr_ends_rows,
        width: Some(top.cells.len()),
        ..best.dialect
    });
    let line = 1 + count(layout.newline, &body[..start + top.row.span.start as usize]);
    let fail = |problem: String| Err(Error::data(&source.name, Some(line), problem));
    if top.cells.len() > MAX_COLUMNS {
        return fail(format!(
            "the table has more columns than the limit of {MAX_COLUMNS}"
        ));
    }
    if options.no_header {
        let width = commonest(best.lines.iter().map(|line| line.cells.len()));
        source.columns = (1..=width).map(|position| position.to_string()).collect();
        layout.preamble.extend_from_slice(&body[..start]);
        return Ok(true);
    }
    let preamble = &body
        [..start + top.row.span.next as usize + if ending.starts_with(b"\r\r\n") { 2 } else { 0 }];
    if !is_utf8(preamble) {
        return fail(NOT_UTF8.into());
    }
    if top.row.broken {
        return fail(super::describe(top.row, 0, 0, best.dialect));
    }
    source
        .columns
        .extend(best.has_row_names().then(String::new));
    source
        .columns
        .extend(top.cells.iter().map(|cell| cell.text().trim().to_string()));
    layout.header_end = Some(layout.preamble.len() + start + top.row.span.end as usize);
    layout.preamble.extend_from_slice(preamble);
    source
        .notes
        .extend(remark(&best.lines, best.top, line, &fields));
    Ok(true)
}

/// What the user should know about the choice of `lines[header]`, which is on line `number`.
fn remark(lines: &[Line], header: usize, number: u64, fields: &[String]) -> Option<String> {
    let top = &lines[header];
    if header > 0 {
        let title = crate::error::quoted(&lines[0].cells[0].text());
        return Some(format!(
            "the header is on line {number}; what is above it ({title}) is taken as a title"
        ));
    }
    let is_data = !top.could_be_header()
        || top.cells.iter().any(|cell| words(cell) > 2)
        || lines[1..].iter().any(|line| shares_a_name(top, line));
    (is_data && !top.has_all(fields))
        .then(|| "the first row was taken as the header; if it is data, pass --no-header".into())
}

pub(super) fn words(cell: &Cell) -> usize {
    cell.text().split_whitespace().count()
}

/// Which of a sheet's first rows, each with its number from 1, is the header.
#[cfg(feature = "tables")]
pub(in crate::read) fn header_of_sheet(
    rows: &[(u64, Vec<Vec<u8>>)],
    reading: &Reading,
    notes: &mut Vec<String>,
) -> Option<usize> {
    let line = |at: usize| Line {
        row: Row::default(),
        cells: rows[at]
            .1
            .iter()
            .map(|bytes| Cell {
                bytes,
                wrapping: Wrapping::Bare,
            })
            .collect(),
        blank_above: at > 0 && rows[at - 1].0 + 1 < rows[at].0,
    };
    let lines: Vec<_> = (0..rows.len()).map(line).collect();
    let fields = expected_names(reading);
    let header = find_header(&lines, &fields);
    notes.extend(remark(&lines, header, rows.get(header)?.0, &fields));
    Some(header)
}

fn shares_a_name(header: &Line, line: &Line) -> bool {
    header
        .cells
        .iter()
        .zip(&line.cells)
        .any(|(name, cell)| !name.is_blank() && name.bytes == cell.bytes)
}

/// The best reading. `first` is that of the delimiter which the user or the extension names.
fn choose<'a>(
    first: Attempt<'a>,
    others: impl Iterator<Item = Attempt<'a>>,
    no_header: bool,
    name: &str,
) -> Result<Attempt<'a>> {
    let usual = first.dialect.delimiter;
    let mut best = first;
    let mut rival = None;
    for other in others.filter(|other| other.is_table(usual, no_header)) {
        let order = match best.is_table(usual, no_header) || (best.has_fields && !other.has_fields)
        {
            true => other.merit().cmp(&best.merit()),
            false => std::cmp::Ordering::Greater,
        };
        // Tabs rarely occur in text, so a column of them is no accident.
        let order =
            order.then((other.dialect.delimiter == b'\t').cmp(&(best.dialect.delimiter == b'\t')));
        match order {
            std::cmp::Ordering::Greater => (best, rival) = (other, None),
            std::cmp::Ordering::Equal => rival = Some(other.dialect.delimiter),
            std::cmp::Ordering::Less => {}
        }
    }
    if let Some(rival) = rival {
        let (one, other) = (char::from(best.dialect.delimiter), char::from(rival));
        return Err(Error::data(
            name,
            None,
            format!("both {one:?} and {other:?} could be the separator; choose with --delimiter"),
        ));
    }
    Ok(best)
}
