//! What a pass learnt about its inputs.

use std::ops::Range;
use std::sync::Arc;

use super::{BadRow, InputSummary, Inputs};
use crate::read::{Place, Rows, Selector, Source};
use crate::{Dataset, Result};

const BAD_ROWS_SHOWN: usize = 5;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) rows: u64,
    pub(crate) inputs: Inputs,
    /// Whether the pass reached the end.
    pub(crate) complete: bool,
    /// Whether each selected field exists in some input.
    pub(crate) found: Vec<bool>,
    /// The place and length of each chunk, so that a later pass can skip it unparsed.
    pub(super) chunks: Vec<(Place, u64)>,
    pub(super) found_in_input: Vec<bool>,
    pub(super) first: Option<Arc<Source>>,
}

impl Ledger {
    pub(super) fn new(dataset: &Dataset) -> Self {
        Self {
            inputs: Inputs {
                notes: dataset.notes.clone(),
                ..Inputs::default()
            },
            ..Self::default()
        }
    }

    fn check_positions(&mut self, source: &Arc<Source>, expected: &[String]) -> Result<()> {
        let first = self
            .first
            .take()
            .filter(|first| !first.columns.is_empty())
            .unwrap_or_else(|| source.clone());
        source.check_positions(&first, expected)?;
        self.first = Some(first);
        Ok(())
    }

    /// Counts the next chunk and gives it its place.
    pub(super) fn enter(&mut self, rows: &mut Rows, selectors: &[Selector]) -> Result<()> {
        let source = &rows.chunk.source;
        if self.inputs.files.len() == source.index {
            self.check_positions(source, rows.reading.expected)?;
            let notes = source
                .notes
                .iter()
                .map(|note| format!("{}: {note}", source.name));
            self.inputs.notes.extend(notes);
            self.inputs.files.push(InputSummary {
                file: source.name.clone(),
                format: source.format,
                rows: 0,
                first_row: self.rows,
            });
            self.found_in_input = vec![false; rows.found.len()];
            self.found.resize(rows.found.len(), false);
        }
        let input = &mut self.inputs.files[source.index];
        rows.place = Place {
            in_dataset: self.rows,
            in_input: input.rows,
        };
        self.rows += rows.len() as u64;
        input.rows += rows.len() as u64;
        self.inputs.blank_rows += rows.blank;
        self.inputs.bad_rows += rows.bad.len() as u64;
        let examples = &mut self.inputs.bad_row_examples;
        examples.extend(
            rows.bad
                .iter()
                .take(BAD_ROWS_SHOWN - examples.len())
                .map(|bad| BadRow {
                    file: source.name.clone(),
                    line: rows.line_at(bad.span.start),
                    problem: bad.problem.clone(),
                }),
        );

        for (field, &found) in rows.found.iter().enumerate() {
            self.found_in_input[field] |= found;
            self.found[field] |= found;
        }
        let fields = selectors.iter().flat_map(|selector| {
            selector
                .fields
                .iter()
                .map(|field| (field, selector.optional))
        });
        match fields
            .zip(&self.found_in_input)
            .find(|((_, optional), found)| !optional && !**found)
        {
            Some(((field, _), _)) if rows.chunk.ends_input && input.rows > 0 => {
                Err(source.missing(field))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn rows_of_chunk(&self, chunk: u64) -> Option<(Place, Range<u64>)> {
        let (place, rows) = *self.chunks.get(chunk as usize)?;
        Some((place, place.in_dataset..place.in_dataset + rows))
    }

    pub(crate) fn locator(&self) -> Locator {
        let files = &self.inputs.files;
        let starts = files.iter().map(|file| file.first_row);
        Locator {
            starts: starts.collect(),
            names: files.iter().map(|file| json_string(&file.file)).collect(),
        }
    }
}

/// From a row's number in the dataset to its file and its number there.
#[derive(Debug, Default)]
pub(crate) struct Locator {
    /// Already quoted as JSON.
    names: Vec<String>,
    starts: Vec<u64>,
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Locator {
    /// One that learns where the files start from [`follow`](Self::follow).
    pub(crate) fn following(dataset: &Dataset) -> Self {
        Self {
            names: dataset
                .inputs
                .iter()
                .map(|input| json_string(&input.name))
                .collect(),
            starts: Vec::new(),
        }
    }

    pub(crate) fn follow(&mut self, rows: &Rows) {
        if self.starts.len() == rows.chunk.source.index {
            self.starts.push(rows.place.in_dataset);
        }
    }

    pub(crate) fn locate(&self, row: u64) -> (&str, u64) {
        let file = self.starts.partition_point(|&start| start <= row) - 1;
        (&self.names[file], row - self.starts[file])
    }
}
