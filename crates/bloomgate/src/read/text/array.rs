//! A JSON array of rows, cut at the commas between its items.

use super::marks;
use crate::message::message;
use crate::read::Rows;
use crate::read::rows::Span;
use crate::{Hint, Result};

/// Where the items of an array end.
pub(super) struct Separators {
    commas: Vec<usize>,
    /// The bracket that closes the array.
    close: Option<usize>,
}

impl Separators {
    /// Finds the separators in `text`, which starts with an item. The items themselves are checked
    /// when they are parsed.
    pub(super) fn find(text: &[u8]) -> Self {
        let mut commas = Vec::new();
        let mut close = None;
        let mut depth = 0usize;
        let mut in_string = false;
        // The offset of the byte after the last backslash. No offset is this large.
        let mut escaped = usize::MAX;
        for at in marks::find(text, *b"\"\\[]{},") {
            let at = at as usize;
            if at == escaped {
                continue;
            }
            match text.get(at) {
                Some(b'"') => in_string = !in_string,
                Some(b'\\') if in_string => escaped = at + 1,
                _ if in_string => {}
                Some(b'[' | b'{') => depth += 1,
                Some(b']') if depth == 0 => {
                    close = Some(at);
                    break;
                }
                Some(b']' | b'}') => depth = depth.saturating_sub(1),
                Some(b',') if depth == 0 => commas.push(at),
                _ => {}
            }
        }
        Self { commas, close }
    }

    /// The end of the last whole item, comma included.
    pub(super) fn last_item_end(&self) -> Option<usize> {
        self.commas.last().map(|comma| comma + 1)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.close.is_some()
    }

    /// Whether the array is closed, and more than white space follows it in `text`.
    pub(super) fn is_followed(&self, text: &[u8]) -> bool {
        self.close
            .is_some_and(|close| !text[close + 1..].trim_ascii().is_empty())
    }

    /// Fails unless `text`, the chunk of `rows`, ends as it should: at the array's end, or after a
    /// comma if another chunk follows.
    pub(super) fn check_ending(&self, text: &[u8], rows: &Rows) -> Result<()> {
        if let Some(close) = self.close {
            if self.is_followed(text) {
                let problem = message![
                    "there is more after the JSON array; for one value a line, pass ",
                    Hint::value("format", "jsonl"),
                ];
                return Err(rows.error_at(close as u32, problem));
            }
            return Ok(());
        }
        let end = self.last_item_end().unwrap_or(0);
        if rows.chunk.ends_input || end < text.len() {
            let problem = "the JSON array is never closed; the file may be cut short";
            return Err(rows.error_at(end as u32, problem.into()));
        }
        Ok(())
    }

    /// The items, without the white space around them.
    pub(super) fn items(self, text: &[u8]) -> impl Iterator<Item = Span> {
        let mut next = 0;
        let separators = self.commas.into_iter().chain(self.close);
        separators.filter_map(move |separator| {
            let item = text[next..separator].trim_ascii_start();
            next = separator + 1;
            if item.is_empty() {
                return None;
            }
            let start = separator - item.len();
            let end = start + item.trim_ascii_end().len();
            Some(Span::new(start, end, next))
        })
    }
}
