//! A JSON array of rows, cut at the commas between its items.

use super::marks;
use crate::read::rows::Span;

/// Where the items of an array end.
pub(super) struct Separators {
    commas: Vec<usize>,
    /// The bracket that closes the array.
    close: Option<usize>,
}

impl Separators {
    /// `text` starts with an item. The items themselves are checked when they are parsed.
    pub(super) fn find(text: &[u8]) -> Self {
        let (mut commas, mut depth, mut in_string, mut escaped) =
            (Vec::new(), 0usize, false, usize::MAX);
        for at in marks::find(text, *b"\"\\[]{},")
            .into_iter()
            .map(|at| at as usize)
        {
            match (text.get(at), in_string) {
                _ if at == escaped => {}
                (Some(b'"'), _) => in_string = !in_string,
                (Some(b'\\'), true) => escaped = at + 1,
                (Some(b'[' | b'{'), false) => depth += 1,
                (Some(b']'), false) if depth == 0 => {
                    return Self {
                        commas,
                        close: Some(at),
                    };
                }
                (Some(b']' | b'}'), false) => depth = depth.saturating_sub(1),
                (Some(b','), false) if depth == 0 => commas.push(at),
                _ => {}
            }
        }
        Self {
            commas,
            close: None,
        }
    }

    /// The end of the last whole item, comma included.
    pub(super) fn last_item_end(&self) -> Option<usize> {
        self.commas.last().map(|comma| comma + 1)
    }

    pub(super) fn after_close<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        Some(&text[self.close? + 1..])
    }

    /// What is wrong with `text` as the end of the file, and where.
    pub(super) fn bad_ending(&self, text: &[u8]) -> Option<(usize, &'static str)> {
        match self.close {
            None => Some((
                self.last_item_end().unwrap_or(0),
                "the JSON array is never closed; the file may be cut short",
            )),
            Some(close) if text[close + 1..].trim_ascii().is_empty() => None,
            Some(close) => Some((
                close,
                "there is more after the JSON array; for one value a line, pass --format jsonl",
            )),
        }
    }

    /// The items, without the white space around them.
    pub(super) fn items(self, text: &[u8]) -> impl Iterator<Item = Span> {
        let mut from = 0;
        self.commas
            .into_iter()
            .chain(self.close)
            .filter_map(move |to| {
                let item = text[std::mem::replace(&mut from, to + 1)..to].trim_ascii_start();
                let start = to - item.len();
                (!item.is_empty())
                    .then(|| Span::new(start, start + item.trim_ascii_end().len(), to + 1))
            })
    }
}
