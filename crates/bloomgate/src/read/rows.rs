use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;

use super::select::{Pick, Plan};
use super::{Body, Chunk, MAX_REPEATED_BYTES, Reading};
use crate::key::{Encoder, Key, Matcher, Matching, Value};
use crate::message::message;
use crate::{Error, Message, Result};

/// A parsed chunk: for each selector of the job, its value in every row.
pub(crate) struct Rows<'a> {
    pub(crate) chunk: &'a Chunk,
    pub(crate) values: Vec<Vec<Value<'a>>>,
    /// In a text format, where each row lies in the chunk.
    pub(crate) spans: Vec<Span>,
    /// In a table, the rows with empty cells too many or too few at the end, and their cell counts.
    pub(crate) ragged: Vec<(usize, usize)>,
    pub(crate) bad: Vec<BadRow>,
    pub(crate) blank: u64,
    /// Whether each selected field exists in some row.
    pub(crate) found: Vec<bool>,
    /// Known once the chunks before this one have been counted.
    pub(crate) place: Place,
    pub(crate) reading: &'a Reading<'a>,
    pub(super) arena: &'a Bump,
    pub(super) encoder: Encoder,
    /// The last offset whose line was asked for, and the line breaks before it.
    counted: Cell<(usize, u64)>,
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

pub(crate) struct BadRow {
    pub(crate) span: Span,
    pub(crate) problem: String,
}

impl Chunk {
    /// Fails if the chunk would grow too much with the names of its columns in every row, where a whole row's
    /// key and a row of JSON have them.
    pub(crate) fn check_repeated_names(&self) -> Result<()> {
        /// Each cell takes a byte or more, so names this short cannot multiply a chunk beyond the limit.
        const SHORT_NAME: usize = 100;
        let columns = &self.source.columns;
        let names: usize = columns.iter().map(String::len).sum();
        if names <= SHORT_NAME * columns.len() || self.source.format.is_json() {
            return Ok(());
        }
        let rows = match &self.body {
            Body::Text(text) => text.line_breaks(0..text.bytes().len()) as usize,
            #[cfg(feature = "tables")]
            Body::Table(table) => table.row_count(),
            Body::File(_) | Body::Values(_) => 0,
        };
        if names.saturating_mul(rows) <= MAX_REPEATED_BYTES {
            return Ok(());
        }
        let limit = MAX_REPEATED_BYTES >> 20;
        let problem = format!(
            "its column names take {names} bytes, which repeated in each row pass the limit of {limit} MiB for a \
             batch; shorten them, or pass --no-header if the first row is data"
        );
        Err(Error::data(&self.source.name, None, problem))
    }
}

impl<'a> Rows<'a> {
    pub(super) fn new(chunk: &'a Chunk, reading: &'a Reading, arena: &'a Bump) -> Self {
        Self {
            chunk,
            values: vec![Vec::new(); reading.selectors.len()],
            spans: Vec::new(),
            ragged: Vec::new(),
            bad: Vec::new(),
            blank: 0,
            found: vec![
                false;
                reading
                    .selectors
                    .iter()
                    .map(|selector| selector.fields.len())
                    .sum()
            ],
            place: Place::default(),
            reading,
            arena,
            encoder: Encoder::default(),
            counted: Cell::default(),
        }
    }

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

    /// Cheap when asked in rising order.
    pub(crate) fn line_at(&self, offset: u32) -> Option<u64> {
        let (text, offset) = (self.chunk.text()?, offset as usize);
        let (from, breaks) = Some(self.counted.get())
            .filter(|(from, _)| *from <= offset)
            .unwrap_or_default();
        self.counted
            .set((offset, breaks + text.line_breaks(from..offset)));
        Some(text.first_line + self.counted.get().1)
    }

    /// An error about one of the rows.
    pub(crate) fn error(&self, row: usize, problem: impl Into<Message>) -> Error {
        match self.line(row) {
            Some(line) => Error::data(&self.chunk.source.name, Some(line), problem),
            None => Error::data(
                &self.chunk.source.name,
                None,
                message![
                    format!("row {}: ", self.place.in_input + row as u64),
                    problem
                ],
            ),
        }
    }

    pub(super) fn reserve(&mut self, rows: usize) {
        self.values
            .iter_mut()
            .for_each(|values| values.reserve(rows));
        self.spans.reserve(rows);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, plan: &Plan, cells: &[Value<'a>]) {
        for (values, pick) in self.values.iter_mut().zip(&plan.picks) {
            match pick {
                // Field by field, as the cell was just stored: one wide load of it would stall.
                Pick::Cell { column, .. } if let Value::Text(text) = cells[*column] => {
                    values.push(Value::Text(text))
                }
                _ => values.push(pick.get(cells, &mut self.found, &mut self.encoder, self.arena)),
            }
        }
    }

    /// Sets a malformed row aside, or fails if the user did not ask for that.
    #[cold]
    pub(super) fn reject(&mut self, span: Span, problem: impl ToString) -> Result<()> {
        let problem = problem.to_string();
        if self.reading.options.skip_bad_rows {
            self.bad.push(BadRow { span, problem });
            return Ok(());
        }
        let problem = format!("{problem} (--skip-bad-rows sets such rows aside)");
        Err(Error::data(
            &self.chunk.source.name,
            self.line_at(span.start),
            problem,
        ))
    }
}
