//! A chunk of text that holds whole rows.

use std::ops::Range;

use super::array::Separators;
use super::{Syntax, count, csv, json, lines};
use crate::Result;
use crate::read::Rows;

/// The text of consecutive whole rows.
pub(crate) struct TextChunk {
    /// The text, and then old bytes: a buffer keeps its length so that it can be filled again
    /// without being cleared.
    pub(super) buffer: Vec<u8>,
    /// The length of the text.
    pub(super) length: usize,
    /// The number, from 1, of the file's line on which the text starts.
    pub(in crate::read) first_line: u64,
    pub(crate) syntax: Syntax,
    pub(super) newline: u8,
}

impl TextChunk {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub(in crate::read) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    pub(in crate::read) fn into_buffer(self) -> Vec<u8> {
        self.buffer
    }

    /// Ends a JSON array that was cut short after an item.
    pub(super) fn close_array(&mut self) {
        self.buffer.truncate(self.length);
        self.buffer.push(b']');
        self.length += 1;
    }

    pub(in crate::read) fn line_breaks(&self, range: Range<usize>) -> u64 {
        count(self.newline, &self.buffer[range]) as u64
    }

    pub(in crate::read) fn parse<'a>(&'a self, rows: &mut Rows<'a>) -> Result<()> {
        let text = self.bytes();
        match self.syntax {
            Syntax::Table(dialect) => csv::parse(text, dialect, rows),
            Syntax::JsonLines => json::parse(text, lines::split(text, self.newline), rows),
            Syntax::Lines(doubt) => lines::parse(text, self.newline, doubt, rows),
            Syntax::JsonArray => {
                let separators = Separators::find(text);
                separators.check_ending(text, rows)?;
                json::parse(text, separators.items(text), rows)
            }
        }
    }
}
