//! A chunk after parsing.

use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;

use super::picker::{Pick, Picker};
use super::{Chunk, Reading};
use crate::key::{Encoder, Key, Matcher, Matching, Value};
use crate::message::message;
use crate::{Error, Hint, Message, Result};

/// A parsed chunk: for each selector of the job, its value in every row.
pub(crate) struct Rows<'a> {
    pub(crate) chunk: &'a Chunk,
    pub(crate) values: Vec<Vec<Value<'a>>>,
    /// In a text format, where each row lies in the chunk.
    pub(crate) spans: Vec<Span>,
    pub(crate) ragged: Vec<RaggedRow>,
    pub(crate) bad: Vec<RejectedRow>,
    /// How many rows held nothing and were left out.
    pub(crate) blank: u64,
    /// Whether each selected field exists in some row.
    pub(crate) found: Vec<bool>,
    /// The chunk's place, which is known once the chunks before it have been counted.
    pub(crate) place: Place,
    pub(crate) reading: &'a Reading<'a>,
    pub(super) arena: &'a Bump,
    pub(super) encoder: Encoder,
    /// The count that answered the last question about a line, from which the next can go on.
    last_count: Cell<BreakCount>,
}

/// How many line breaks a chunk has before an offset.
#[derive(Clone, Copy, Default)]
struct BreakCount {
    offset: usize,
    breaks: u64,
}

/// The number of a chunk's first row.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) in_dataset: u64,
    pub(crate) in_input: u64,
}

/// A row's bytes: its content is `start..end`, and its line break `end..next`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) next: u32,
}

impl Span {
    #[inline]
    pub(super) fn new(start: usize, end: usize, next: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
            next: next as u32,
        }
    }

    #[inline]
    pub(crate) fn content(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub(crate) fn whole(self) -> Range<usize> {
        self.start as usize..self.next as usize
    }
}

/// A table's row with empty cells too many or too few at its end.
pub(crate) struct RaggedRow {
    /// The row's position in its chunk.
    pub(crate) position: usize,
    pub(crate) cell_count: usize,
}

/// A malformed row that was set aside.
pub(crate) struct RejectedRow {
    pub(crate) span: Span,
    pub(crate) problem: String,
}

impl<'a> Rows<'a> {
    pub(super) fn new(chunk: &'a Chunk, reading: &'a Reading, arena: &'a Bump) -> Self {
        let selectors = reading.selectors;
        let field_count = selectors.iter().map(|selector| selector.fields.len()).sum();
        Self {
            chunk,
            values: vec![Vec::new(); selectors.len()],
            spans: Vec::new(),
            ragged: Vec::new(),
            bad: Vec::new(),
            blank: 0,
            found: vec![false; field_count],
            place: Place::default(),
            reading,
            arena,
            encoder: Encoder::default(),
            last_count: Cell::default(),
        }
    }

    /// The number of rows. Every selector has a value in each, so the first can tell.
    pub(crate) fn len(&self) -> usize {
        self.values[0].len()
    }

    /// The rows' numbers in the whole dataset.
    pub(crate) fn numbers(&self) -> Range<u64> {
        self.place.in_dataset..self.place.in_dataset + self.len() as u64
    }

    /// The key of each row's value for one selector; [`Key::NONE`] where that is blank.
    pub(crate) fn keys(
        &self,
        selector: usize,
        matching: Matching,
        matcher: &mut Matcher,
    ) -> Vec<Key> {
        self.values[selector]
            .iter()
            .map(|value| matcher.row_key(*value, matching))
            .collect()
    }

    /// The line on which a row starts, if the format has lines.
    pub(crate) fn line(&self, row: usize) -> Option<u64> {
        self.line_at(self.spans.get(row)?.start)
    }

    /// The line of an offset in the chunk. Asking in rising order is cheap.
    pub(crate) fn line_at(&self, offset: u32) -> Option<u64> {
        let text = self.chunk.text()?;
        let offset = offset as usize;
        let mut known = self.last_count.get();
        if known.offset > offset {
            known = BreakCount::default();
        }
        let breaks = known.breaks + text.line_breaks(known.offset..offset);
        self.last_count.set(BreakCount { offset, breaks });
        Some(text.first_line + breaks)
    }

    /// An error about one of the rows.
    pub(crate) fn error(&self, row: usize, problem: impl Into<Message>) -> Error {
        let file = &self.chunk.source.name;
        if let Some(line) = self.line(row) {
            return Error::data(file, Some(line), problem);
        }
        let number = self.place.in_input + row as u64;
        Error::data(file, None, message![format!("row {number}: "), problem])
    }

    /// An error about the text at an offset in the chunk.
    pub(super) fn error_at(&self, offset: u32, problem: Message) -> Error {
        Error::data(&self.chunk.source.name, self.line_at(offset), problem)
    }

    /// The values of a pass that has one selector.
    pub(super) fn only_values(&mut self) -> &mut Vec<Value<'a>> {
        &mut self.values[0]
    }

    pub(super) fn reserve(&mut self, rows: usize) {
        for values in &mut self.values {
            values.reserve(rows);
        }
        self.spans.reserve(rows);
    }

    /// Adds the row that has these cells.
    #[inline(always)]
    pub(super) fn push(&mut self, picker: &Picker, cells: &[Value<'a>]) {
        for (values, pick) in self.values.iter_mut().zip(&picker.picks) {
            match pick {
                // The cell was just stored, so one wide load of it would stall. It is copied field
                // by field.
                Pick::Cell { column, .. } if let Value::Text(text) = cells[*column] => {
                    values.push(Value::Text(text))
                }
                _ => values.push(pick.get(cells, &mut self.found, &mut self.encoder, self.arena)),
            }
        }
    }

    /// Sets a malformed row aside, or fails if the user did not ask for that.
    #[cold]
    pub(super) fn reject(&mut self, span: Span, problem: Message) -> Result<()> {
        if self.reading.options.skip_bad_rows {
            let problem = problem.to_string();
            self.bad.push(RejectedRow { span, problem });
            return Ok(());
        }
        let problem = message![
            problem,
            " (",
            Hint::Switch("skip_bad_rows"),
            " sets such rows aside)"
        ];
        Err(self.error_at(span.start, problem))
    }
}
