//! Where a table's text can be cut between two rows. A line break inside quotes is no such place.

use super::tokens::QUOTE;
use super::{Dialect, Tokens};
use crate::read::Quoting;
use crate::read::text::count;

/// How many places near a chunk's end are tried before the chunk is parsed from its start.
const LATE_STARTS: usize = 3;

/// The end of the last whole row of `text`, which starts with a row and is followed by more.
pub(in crate::read::text) fn last_row_end(text: &[u8], dialect: Dialect) -> Option<usize> {
    // A CR at the very end may be half of a CRLF.
    let mut limit = last_break(text.trim_suffix(b"\r"), dialect)?;
    if dialect.quoting == Some(Quoting::None) || memchr::memchr(QUOTE, &text[..limit]).is_none() {
        return Some(limit + 1);
    }
    // Parsing the whole chunk here would be serial work, so try from near its end first.
    for _ in 0..LATE_STARTS {
        let Some(start) = outside_quotes(&text[..=limit], dialect.delimiter) else {
            break;
        };
        let length = length_of_whole_rows(&text[start..], dialect);
        if length > 0 {
            return Some(start + length);
        }
        let Some(earlier) = last_break(&text[..start], dialect) else {
            break;
        };
        limit = earlier;
    }
    let length = length_of_whole_rows(text, dialect);
    (length > 0).then_some(length)
}

/// Whether `text`, which starts with a row, ends within a quoted cell.
pub(crate) fn ends_inside_quotes(text: &[u8], dialect: Dialect) -> bool {
    let last_row = &text[length_of_whole_rows(text, dialect)..];
    leaves_quote_open(last_row, dialect)
}

/// Whether a quote opens a cell of `line` and none closes it.
pub(in crate::read::text) fn leaves_quote_open(line: &[u8], dialect: Dialect) -> bool {
    if count(QUOTE, line).is_multiple_of(2) {
        return false;
    }
    Tokens::of_whole(line, dialect)
        .next_row()
        .is_some_and(|row| row.broken)
}

fn last_break(text: &[u8], dialect: Dialect) -> Option<usize> {
    if dialect.cr_ends_rows {
        memchr::memrchr2(b'\n', b'\r', text)
    } else {
        memchr::memrchr(b'\n', text)
    }
}

/// How much of `text` is rows that no further text could change.
fn length_of_whole_rows(text: &[u8], dialect: Dialect) -> usize {
    let mut tokens = Tokens::of_start(text, dialect);
    while tokens.next_row().is_some() {}
    tokens.position()
}

/// A late offset that is outside quotes whatever came before: just after a quote that follows an
/// ordinary character and ends a cell. Such a quote either closes its cell or is plain text.
fn outside_quotes(text: &[u8], delimiter: u8) -> Option<usize> {
    let ends_cell = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    let is_ordinary = |byte: u8| !ends_cell(byte) && byte != b' ' && byte != QUOTE;
    for quote in memchr::memrchr_iter(QUOTE, text) {
        let follows_ordinary = quote > 0 && is_ordinary(text[quote - 1]);
        if follows_ordinary && text.get(quote + 1).is_some_and(|&byte| ends_cell(byte)) {
            return Some(quote + 1);
        }
    }
    None
}
