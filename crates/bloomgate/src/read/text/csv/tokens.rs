//! Splits a table into rows and cells.
//!
//! A quote opens a cell only at the cell's start, so `27" monitor` is plain text. If no quote then
//! closes it at the end of a cell, the row is broken and ends with its own line, so one stray quote
//! never swallows the rows below it.

use std::borrow::Cow;

use super::Dialect;
use crate::read::rows::Span;
use crate::read::text::marks;
use crate::read::{MAX_COLUMNS, Quoting};

const QUOTE: u8 = b'"';

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Wrapping {
    Bare,
    Quoted,
    /// Quoted, with doubled quotes inside.
    Escaped,
}

/// A cell's bytes, without the quotes around them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) wrapping: Wrapping,
}

impl<'a> Cell<'a> {
    pub(super) fn unescape_into(self, out: &mut Vec<u8>) {
        let mut from = 0;
        for second in memchr::memchr_iter(QUOTE, self.bytes).skip(1).step_by(2) {
            out.extend_from_slice(&self.bytes[from..second]);
            from = second + 1;
        }
        out.extend_from_slice(&self.bytes[from..]);
    }

    pub(super) fn text(self) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.bytes);
        if self.wrapping == Wrapping::Escaped {
            text.replace("\"\"", "\"").into()
        } else {
            text
        }
    }

    #[inline]
    pub(super) fn is_blank(self) -> bool {
        self.bytes.trim_ascii_start().is_empty()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) span: Span,
    /// A quote opened a cell and none closed it.
    pub(super) broken: bool,
    /// A delimiter had unquoted text right after it.
    pub(super) tight: bool,
    /// A delimiter had a space after it.
    pub(super) spaced: bool,
    /// A quoted cell holds a line break.
    pub(super) multiline: bool,
}

pub(super) struct Tokens<'a> {
    text: &'a [u8],
    /// If false, more text may follow, and a row that it could change is not returned.
    complete: bool,
    delimiter: u8,
    padded: bool,
    marks: Vec<u32>,
    next_mark: usize,
    at: usize,
    quoting: bool,
    /// The cells of the row last returned.
    pub(super) cells: Vec<Cell<'a>>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a [u8], dialect: Dialect, complete: bool) -> Self {
        let Dialect {
            delimiter, padded, ..
        } = dialect;
        let quoting = dialect.quoting != Some(Quoting::None);
        // What is not special here is replaced by the delimiter, which is.
        let optional = |byte, special| if special { byte } else { delimiter };
        let marks = marks::find(
            text,
            [
                delimiter,
                b'\n',
                optional(b'\r', dialect.cr_ends_rows),
                optional(QUOTE, quoting),
            ],
        );
        Self {
            text,
            complete,
            delimiter,
            padded,
            marks,
            next_mark: 0,
            at: 0,
            quoting,
            cells: Vec::new(),
        }
    }

    /// Where the next row would start.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    pub(super) fn mark_count(&self) -> usize {
        self.marks.len()
    }

    #[inline(always)]
    pub(super) fn next_row(&mut self) -> Option<Row> {
        let (text, marks) = (self.text, &self.marks[..]);
        let (mut at, mut mark) = (self.at, self.next_mark);
        if at >= text.len() {
            return None;
        }
        let mut row = Row::default();
        self.cells.clear();
        loop {
            let mut end = marks[mark] as usize;
            let mut quoted = None;
            if self.quoting && text.get(end) == Some(&QUOTE) {
                if end == at {
                    quoted = self.quoted_cell(&mut mark, &mut row)?;
                }
                while text.get(marks[mark] as usize) == Some(&QUOTE) {
                    mark += 1;
                }
                end = marks[mark] as usize;
            }
            // Python on Windows ends rows with two CRs before the LF.
            let mut content_end = end;
            while content_end > at
                && text[content_end - 1] == b'\r'
                && text.get(end) != Some(&self.delimiter)
            {
                content_end -= 1;
            }
            let cell = quoted.unwrap_or(Cell {
                bytes: &text[at..content_end],
                wrapping: Wrapping::Bare,
            });
            if self.cells.len() <= MAX_COLUMNS {
                self.cells.push(cell);
            } else if !cell.is_blank() {
                // Past the limit, only whether there is content matters.
                self.cells[MAX_COLUMNS] = cell;
            }
            (at, mark) = (end + 1, mark + 1);
            match text.get(end) {
                Some(&byte) if byte == self.delimiter => {
                    if self.padded {
                        row.tight |=
                            !matches!(text.get(at), None | Some(b' ' | b'\r' | b'\n' | &QUOTE));
                        row.spaced |= text.get(at) == Some(&b' ');
                        at += usize::from(text.get(at) == Some(&b' '));
                    }
                    continue;
                }
                Some(b'\n') => {}
                Some(_) if text.get(at) == Some(&b'\n') => (at, mark) = (at + 1, mark + 1),
                _ if at < text.len() => {}
                _ if self.complete => at = text.len(),
                _ => return None,
            }
            row.span = Span::new(self.at, content_end, at);
            (self.at, self.next_mark) = (at, mark);
            return Some(row);
        }
    }

    /// Reads the cell that the quote at `mark` opens, and moves `mark` past it. The inner `None`
    /// is a broken cell; the outer one means that the text ended too early to tell.
    #[inline(always)]
    fn quoted_cell(&self, mark: &mut usize, row: &mut Row) -> Option<Option<Cell<'a>>> {
        let (text, start) = (self.text, self.marks[*mark] as usize + 1);
        let (mut inner, mut wrapping, mut multiline) = (*mark + 1, Wrapping::Quoted, false);
        loop {
            let at = self.marks[inner] as usize;
            inner += 1;
            match text.get(at) {
                Some(&QUOTE) if text.get(at + 1) == Some(&QUOTE) => {
                    (inner, wrapping) = (inner + 1, Wrapping::Escaped)
                }
                Some(&QUOTE) => {
                    let after = self.marks[inner] as usize;
                    let only_spaces = text[at + 1..after].iter().all(|byte| b" \r".contains(byte));
                    if !only_spaces || text.get(after) == Some(&QUOTE) {
                        break;
                    }
                    *mark = inner;
                    row.multiline |= multiline;
                    return Some(Some(Cell {
                        bytes: &text[start..at],
                        wrapping,
                    }));
                }
                Some(&byte) => multiline |= byte != self.delimiter,
                None if self.complete => break,
                None => return None,
            }
        }
        row.broken = true;
        Some(None)
    }
}

/// The end of the last whole row of `text`, which starts with a row and is followed by more.
pub(in crate::read::text) fn last_row_end(text: &[u8], dialect: Dialect) -> Option<usize> {
    let last_break = |text: &[u8]| {
        memchr::memrchr2(
            b'\n',
            if dialect.cr_ends_rows { b'\r' } else { b'\n' },
            text,
        )
    };
    let mut limit = last_break(text.strip_suffix(b"\r").unwrap_or(text))?;
    if dialect.quoting == Some(Quoting::None) || memchr::memchr(QUOTE, &text[..limit]).is_none() {
        return Some(limit + 1);
    }
    // Parsing the whole chunk here would be serial work, so try from near its end first.
    for _ in 0..3 {
        let Some(start) = outside_quotes(&text[..=limit], dialect.delimiter) else {
            break;
        };
        if let Some(end) = end_of_rows(&text[start..], dialect) {
            return Some(start + end);
        }
        let Some(earlier) = last_break(&text[..start]) else {
            break;
        };
        limit = earlier;
    }
    end_of_rows(text, dialect)
}

fn end_of_rows(text: &[u8], dialect: Dialect) -> Option<usize> {
    let mut tokens = Tokens::new(text, dialect, false);
    while tokens.next_row().is_some() {}
    Some(tokens.position()).filter(|&end| end > 0)
}

/// A late offset that is outside quotes whatever came before: just after a quote that follows an
/// ordinary character and ends a cell. Such a quote either closes its cell or is plain text.
fn outside_quotes(text: &[u8], delimiter: u8) -> Option<usize> {
    let ends_cell = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    memchr::memrchr_iter(QUOTE, text)
        .map(|quote| quote + 1)
        .find(|&after| {
            let ordinary = |byte: u8| !ends_cell(byte) && byte != b' ' && byte != QUOTE;
            after >= 2
                && ordinary(text[after - 2])
                && text.get(after).is_some_and(|&byte| ends_cell(byte))
        })
}
