//! What a pass learnt about its inputs.

use std::ops::Range;
use std::sync::Arc;

use super::{BadRow, InputSummary, Inputs, Locator};
use crate::read::{Place, Rows, Selector, Source};
use crate::{Dataset, Error, Result};

const BAD_ROWS_SHOWN: usize = 5;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) rows: u64,
    pub(crate) inputs: Inputs,
    /// Whether the pass reached the end.
    pub(crate) complete: bool,
    /// Whether each selected field exists in some input.
    pub(crate) found: Vec<bool>,
    /// Whether each selected field exists in the input that is being read.
    pub(super) found_in_input: Vec<bool>,
    pub(super) chunks: Vec<KnownChunk>,
    /// The first input that has columns, which the columns of later inputs are checked against.
    pub(super) first_source: Option<Arc<Source>>,
}

/// The place and length of a chunk, by which a later pass can skip the chunk unparsed.
#[derive(Debug, Clone, Copy)]
pub(super) struct KnownChunk {
    pub(super) place: Place,
    row_count: u64,
}

impl KnownChunk {
    pub(super) fn row_numbers(self) -> Range<u64> {
        self.place.in_dataset..self.place.in_dataset + self.row_count
    }
}

impl Ledger {
    pub(super) fn new(dataset: &Dataset) -> Self {
        let mut ledger = Self::default();
        ledger.inputs.notes = dataset.notes.clone();
        ledger
    }

    /// Counts the next chunk and gives it its place.
    pub(super) fn enter(&mut self, rows: &mut Rows, selectors: &[Selector]) -> Result<()> {
        let source = &rows.chunk.source;
        if self.inputs.files.len() == source.index {
            self.start_input(rows)?;
        }
        let input = &mut self.inputs.files[source.index];
        rows.place = Place {
            in_dataset: self.rows,
            in_input: input.rows,
        };
        self.rows += rows.len() as u64;
        input.rows += rows.len() as u64;
        let input_has_rows = input.rows > 0;

        self.inputs.blank_rows += rows.blank;
        self.count_bad_rows(rows);
        for (field, &found) in rows.found.iter().enumerate() {
            self.found_in_input[field] |= found;
            self.found[field] |= found;
        }
        if rows.chunk.ends_input && input_has_rows {
            self.check_fields_found(source, selectors)?;
        }
        Ok(())
    }

    /// Opens the account of the input whose first chunk is `rows`.
    fn start_input(&mut self, rows: &Rows) -> Result<()> {
        let source = &rows.chunk.source;
        let first = match &self.first_source {
            Some(first) if !first.columns.is_empty() => first.clone(),
            _ => source.clone(),
        };
        source.check_positions(&first, rows.reading.expected)?;
        self.first_source = Some(first);

        for note in &source.notes {
            self.inputs.notes.push(format!("{}: {note}", source.name));
        }
        self.inputs.files.push(InputSummary {
            file: source.name.clone(),
            format: source.format,
            rows: 0,
            first_row: self.rows,
        });
        self.found_in_input = vec![false; rows.found.len()];
        self.found.resize(rows.found.len(), false);
        Ok(())
    }

    fn count_bad_rows(&mut self, rows: &Rows) {
        self.inputs.bad_rows += rows.bad.len() as u64;
        let examples = &mut self.inputs.bad_row_examples;
        let room = BAD_ROWS_SHOWN - examples.len();
        for bad in rows.bad.iter().take(room) {
            examples.push(BadRow {
                file: rows.chunk.source.name.clone(),
                line: rows.line_at(bad.span.start),
                problem: bad.problem.clone(),
            });
        }
    }

    /// Fails if a field that is not optional was in no row of `source`.
    fn check_fields_found(&self, source: &Source, selectors: &[Selector]) -> Result<()> {
        let mut found_flags = self.found_in_input.iter();
        for selector in selectors {
            for (field, &found) in selector.fields.iter().zip(&mut found_flags) {
                if !found && !selector.optional {
                    return Err(source.missing(field));
                }
            }
        }
        Ok(())
    }

    /// Notes a chunk that has been entered, for later passes.
    pub(super) fn remember_chunk(&mut self, rows: &Rows) {
        self.chunks.push(KnownChunk {
            place: rows.place,
            row_count: rows.len() as u64,
        });
    }

    pub(super) fn chunk(&self, number: u64) -> Option<KnownChunk> {
        self.chunks.get(number as usize).copied()
    }

    /// The place of a chunk that a later pass has read again as `rows`.
    pub(super) fn place_again(&self, number: u64, rows: &Rows) -> Result<Place> {
        match self.chunk(number) {
            Some(known) if known.row_count == rows.len() as u64 => Ok(known.place),
            _ => {
                let problem = "the file changed while it was being read";
                Err(Error::data(&rows.chunk.source.name, None, problem))
            }
        }
    }

    pub(crate) fn locator(&self) -> Locator {
        Locator::of_files(&self.inputs.files)
    }
}
