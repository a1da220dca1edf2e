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

pub(super) const QUOTE: u8 = b'"';

/// What stands around a cell's bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Wrapping {
    Bare,
    Quoted,
    /// Quoted, with doubled quotes inside.
    Escaped,
}

/// A cell's bytes, without the quotes around them.
#[derive(Debug, Clone, Copy)]
pub(super) struct RawCell<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) wrapping: Wrapping,
}

impl<'a> RawCell<'a> {
    #[inline(always)]
    pub(super) fn bare(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            wrapping: Wrapping::Bare,
        }
    }

    /// Appends the bytes without the second quote of each pair.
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

    pub(super) fn word_count(self) -> usize {
        self.text().split_whitespace().count()
    }

    #[inline]
    pub(super) fn is_blank(self) -> bool {
        self.bytes.trim_ascii_start().is_empty()
    }
}

/// Where a row lies, and what was odd about it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RawRow {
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

/// Splits a text a row at a time.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    /// If false, more text may follow, and a row that it could change is not returned.
    complete: bool,
    delimiter: u8,
    padded: bool,
    /// The offset of each delimiter, line break and quote, and then the text's length.
    marks: Vec<u32>,
    /// The index of the next row's first mark.
    next_mark: usize,
    /// The offset of the next row.
    at: usize,
    quotes_enclose: bool,
    /// The cells of the row last returned.
    pub(super) cells: Vec<RawCell<'a>>,
}

/// What a quote at the start of a cell turns out to open.
enum Opened<'a> {
    Cell(RawCell<'a>),
    /// No quote closes the cell.
    Nothing,
    /// The text ended too early to tell.
    Unknown,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a [u8], dialect: Dialect, complete: bool) -> Self {
        let delimiter = dialect.delimiter;
        let quotes_enclose = dialect.quoting != Some(Quoting::None);
        // A byte that is not special in this dialect is replaced by the delimiter, which is.
        let cr = if dialect.cr_ends_rows {
            b'\r'
        } else {
            delimiter
        };
        let quote = if quotes_enclose { QUOTE } else { delimiter };
        Self {
            text,
            complete,
            delimiter,
            padded: dialect.padded,
            marks: marks::find(text, [delimiter, b'\n', cr, quote]),
            next_mark: 0,
            at: 0,
            quotes_enclose,
            cells: Vec::new(),
        }
    }

    /// The tokens of a text whose last row ends where the text does.
    pub(super) fn of_whole(text: &'a [u8], dialect: Dialect) -> Self {
        Self::new(text, dialect, true)
    }

    /// The tokens of a text that more may follow.
    pub(super) fn of_start(text: &'a [u8], dialect: Dialect) -> Self {
        Self::new(text, dialect, false)
    }

    /// Where the next row would start.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    pub(super) fn mark_count(&self) -> usize {
        self.marks.len()
    }

    /// Reads the next row, and puts its cells in [`cells`](Self::cells).
    #[inline(always)]
    pub(super) fn next_row(&mut self) -> Option<RawRow> {
        let text = self.text;
        let marks = &self.marks[..];
        let mut at = self.at;
        let mut mark = self.next_mark;
        if at >= text.len() {
            return None;
        }
        let mut row = RawRow::default();
        self.cells.clear();
        loop {
            let mut end = marks[mark] as usize;
            let mut quoted = None;
            if self.quotes_enclose && text.get(end) == Some(&QUOTE) {
                if end == at {
                    match self.quoted_cell(&mut mark, &mut row) {
                        Opened::Cell(cell) => quoted = Some(cell),
                        Opened::Nothing => row.broken = true,
                        Opened::Unknown => return None,
                    }
                }
                // Any other quote in the cell is plain text.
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
            let cell = quoted.unwrap_or(RawCell::bare(&text[at..content_end]));
            if self.cells.len() <= MAX_COLUMNS {
                self.cells.push(cell);
            } else if !cell.is_blank() {
                // Past the limit, only whether there is content matters.
                self.cells[MAX_COLUMNS] = cell;
            }
            at = end + 1;
            mark += 1;
            match text.get(end) {
                Some(&byte) if byte == self.delimiter => {
                    if self.padded {
                        let next = text.get(at);
                        let is_space = next == Some(&b' ');
                        row.tight |= !matches!(next, None | Some(b' ' | b'\r' | b'\n' | &QUOTE));
                        row.spaced |= is_space;
                        at += usize::from(is_space);
                    }
                    continue;
                }
                Some(b'\n') => {}
                // CRLF is one line break.
                Some(_) if text.get(at) == Some(&b'\n') => {
                    at += 1;
                    mark += 1;
                }
                // A lone CR ends the row.
                _ if at < text.len() => {}
                _ if self.complete => at = text.len(),
                _ => return None,
            }
            row.span = Span::new(self.at, content_end, at);
            self.at = at;
            self.next_mark = mark;
            return Some(row);
        }
    }

    /// Reads the cell that the quote at `mark` opens. If there is one, moves `mark` past it.
    #[inline(always)]
    fn quoted_cell(&self, mark: &mut usize, row: &mut RawRow) -> Opened<'a> {
        let text = self.text;
        let start = self.marks[*mark] as usize + 1;
        let mut inner_mark = *mark + 1;
        let mut wrapping = Wrapping::Quoted;
        let mut multiline = false;
        loop {
            let at = self.marks[inner_mark] as usize;
            inner_mark += 1;
            match text.get(at) {
                Some(&QUOTE) if text.get(at + 1) == Some(&QUOTE) => {
                    inner_mark += 1;
                    wrapping = Wrapping::Escaped;
                }
                Some(&QUOTE) => {
                    let after = self.marks[inner_mark] as usize;
                    let only_spaces = text[at + 1..after].iter().all(|byte| b" \r".contains(byte));
                    if !only_spaces || text.get(after) == Some(&QUOTE) {
                        return Opened::Nothing;
                    }
                    *mark = inner_mark;
                    row.multiline |= multiline;
                    let bytes = &text[start..at];
                    return Opened::Cell(RawCell { bytes, wrapping });
                }
                Some(&byte) => multiline |= byte != self.delimiter,
                None if self.complete => return Opened::Nothing,
                None => return Opened::Unknown,
            }
        }
    }
}
