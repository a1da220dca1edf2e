//! Whether the quotes in a tab-separated file enclose cells or are part of the text.
//!
//! In doubt they are text: that reading never merges two rows, and never makes two cells equal.

use memchr::memchr;

use super::{Dialect, Tokens, Wrapping};
use crate::read::Quoting;
use crate::read::text::{count, lines};

/// Whether each of several lines has just the tabs of one row.
pub(super) fn is_whole_rows(text: &[u8], width: usize) -> bool {
    let tabs: Vec<_> = lines::split(text, b'\n')
        .map(|line| count(b'\t', &text[line.content()]) as usize)
        .collect();
    width > 1 && tabs.len() > 1 && tabs.iter().all(|tabs| tabs + 1 == width)
}

#[derive(Default)]
struct Evidence {
    /// Cells that only make sense quoted: with a doubled quote, a tab or a line break.
    needed: usize,
    /// Rows that only make sense unquoted.
    against: usize,
    /// Quoted cells that read well either way, and of those, the ones without even a comma.
    optional: usize,
    pointless: usize,
    /// Quotes within a bare cell, which a program that quotes would not have left bare.
    stray: usize,
}

/// `None` until a cell of `text` starts with a quote.
pub(super) fn judge(text: &[u8], dialect: Dialect, complete: bool) -> Option<Quoting> {
    memchr(b'"', text)?;
    let mut widths =
        lines::split(text, b'\n').map(|line| count(b'\t', &text[line.content()]) as usize + 1);
    let width = dialect
        .width
        .or_else(|| widths.find(|width| *width > 1))
        .unwrap_or(1);
    let mut tokens = Tokens::new(text, dialect, complete);
    let mut seen = Evidence::default();
    let (mut rows, mut quoted_by_column) = (0, vec![0; width]);
    while let Some(row) = tokens.next_row() {
        let content = &text[row.span.content()];
        let merges_cells =
            tokens.cells.len() < width && count(b'\t', content) as usize + 1 == width;
        let escapes = tokens
            .cells
            .iter()
            .any(|cell| cell.wrapping == Wrapping::Escaped);
        if row.broken
            || (!escapes && (merges_cells || (row.multiline && is_whole_rows(content, width))))
        {
            seen.against += 1;
            continue;
        }
        rows += usize::from(tokens.cells.len() >= width);
        for (column, cell) in tokens.cells.iter().enumerate() {
            if cell.wrapping == Wrapping::Bare {
                seen.stray += usize::from(cell.bytes.contains(&b'"'));
                continue;
            }
            if cell.bytes.iter().any(|byte| b"\"\t\r\n".contains(byte)) {
                seen.needed += 1;
            } else {
                seen.optional += 1;
                seen.pointless +=
                    usize::from(!cell.bytes.is_empty() && !cell.bytes.contains(&b','));
            }
            if let Some(quoted) = quoted_by_column.get_mut(column) {
                *quoted += 1;
            }
        }
    }
    // An open quote with whole rows after it is not worth waiting for.
    let unread = &text[tokens.position()..];
    seen.against += usize::from(is_whole_rows(
        &unread[..memchr::memrchr(b'\n', unread).unwrap_or(0)],
        width,
    ));

    let always_quoted = rows > 1
        && quoted_by_column
            .iter()
            .any(|&quoted| quoted >= (rows - 1).max(2));
    let quoted = match seen {
        Evidence {
            needed: 0,
            against: 0,
            optional: 0,
            ..
        } => return None,
        Evidence {
            needed: 0,
            against: 0,
            ..
        } => {
            seen.stray == 0
                && (seen.pointless == 0 || always_quoted || seen.optional >= rows * width)
        }
        _ => seen.needed > 4 * seen.against,
    };
    Some(if quoted {
        Quoting::Double
    } else {
        Quoting::None
    })
}
