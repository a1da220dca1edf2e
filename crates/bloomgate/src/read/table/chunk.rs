//! From a chunk of a typed table to rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::ArrowError;
use bumpalo::Bump;

use super::{cells, expansion, sheet, used_bytes};
use crate::key::{RowLayout, Value};
use crate::message::message;
use crate::read::arena::keep;
use crate::read::picker::{Pick, Picker, RowShape};
use crate::read::{Form, MAX_REPEATED_BYTES, MIB, Rows, Source};
use crate::{Error, Hint, Result};

/// Whole rows are built from about this many cells at a time, so that the cells of a wide table
/// stay in the cache.
const TILE_CELLS: usize = 1 << 13;
const FEWEST_TILE_ROWS: usize = 64;

/// Consecutive rows of a typed table.
pub(crate) enum TableChunk {
    Batch {
        batch: RecordBatch,
        /// Which of the source's columns the batch has.
        columns: Arc<[usize]>,
    },
    Sheet(Vec<sheet::Row>),
}

impl TableChunk {
    /// The memory that the chunk holds.
    pub(in crate::read) fn bytes(&self) -> usize {
        match self {
            Self::Batch { batch, .. } => used_bytes(batch),
            Self::Sheet(rows) => rows.iter().map(|row| size_of_val(&row.cells[..])).sum(),
        }
    }

    pub(in crate::read) fn row_count(&self) -> usize {
        match self {
            Self::Batch { batch, .. } => batch.num_rows(),
            Self::Sheet(rows) => rows.len(),
        }
    }

    pub(in crate::read) fn parse<'a>(&'a self, rows: &mut Rows<'a>) -> Result<()> {
        let source = &*rows.chunk.source;
        let kind = match self {
            Self::Batch { .. } => RowShape::Nested,
            Self::Sheet(_) => RowShape::Flat,
        };
        let picker = Picker::for_header(rows.reading.selectors, kind, source)?;
        picker.mark_found(&mut rows.found);
        match self {
            Self::Batch { batch, columns } => {
                check_expansion(source, needed_arrays(batch, columns, &picker))?;
                if let [Pick::Row(layout)] = &picker.picks[..] {
                    push_whole_rows(batch, columns, &picker, layout, rows)
                } else {
                    push_fields(batch, columns, &picker, rows)
                }
            }
            Self::Sheet(sheet) => {
                sheet::parse(sheet, &picker, rows);
                Ok(())
            }
        }
    }
}

/// Each array of `batch` that the picker needs, with its column in the source.
fn needed_arrays<'b>(
    batch: &'b RecordBatch,
    columns: &[usize],
    picker: &Picker,
) -> impl Iterator<Item = (usize, &'b ArrayRef)> {
    let arrays = columns.iter().copied().zip(batch.columns());
    arrays.filter(|(column, _)| picker.needed[*column])
}

/// Chunks are cut by the mean size of a row. This check fails for a chunk whose `arrays` would
/// still grow far beyond what they store, such as a single list that repeats a long string.
fn check_expansion<'b>(
    source: &Source,
    arrays: impl Iterator<Item = (usize, &'b ArrayRef)>,
) -> Result<()> {
    let mut added = 0usize;
    let mut stored = 0usize;
    for (_, array) in arrays {
        added = added.saturating_add(expansion::added_bytes(array));
        stored += array.get_buffer_memory_size();
    }
    if added.saturating_sub(stored) <= MAX_REPEATED_BYTES {
        return Ok(());
    }
    let growth = added / MIB;
    let limit = MAX_REPEATED_BYTES / MIB;
    let problem = message![
        "with repeated values and numbers written out in full, a batch of its rows grows by ",
        format!("{growth} MiB, and the limit is {limit} MiB; leave those columns out with "),
        Hint::Option("fields"),
    ];
    Err(Error::data(&source.name, None, problem))
}

fn unreadable(source: &Source, column: usize, error: ArrowError) -> Error {
    let problem = format!("column {:?}: {error}", source.columns[column]);
    Error::data(&source.name, None, problem)
}

/// Adds the rows of `batch` when the only selector takes the whole row, a tile of rows at a time.
fn push_whole_rows(
    batch: &RecordBatch,
    columns: &[usize],
    picker: &Picker,
    layout: &RowLayout,
    rows: &mut Rows,
) -> Result<()> {
    let source = &*rows.chunk.source;
    let mut scratch = Bump::new();
    let tile_rows = (TILE_CELLS / columns.len().max(1)).max(FEWEST_TILE_ROWS);
    for start in (0..batch.num_rows()).step_by(tile_rows) {
        scratch.reset();
        let tile = batch.slice(start, tile_rows.min(batch.num_rows() - start));
        let mut by_column = vec![Vec::new(); source.columns.len()];
        for (column, array) in needed_arrays(&tile, columns, picker) {
            by_column[column] = cells::values(array, &scratch)
                .map_err(|error| unreadable(source, column, error))?;
        }
        rows.only_values().reserve(tile.num_rows());
        #[expect(clippy::needless_range_loop, reason = "the index is into every column")]
        for row in 0..tile.num_rows() {
            rows.encoder.clear();
            layout.encode_with(|column| by_column[column][row], &mut rows.encoder);
            let value = keep(rows.encoder.finish(), rows.arena);
            rows.only_values().push(value);
        }
    }
    Ok(())
}

/// Adds the rows of `batch` for any selectors, decoding each needed column whole.
fn push_fields<'a>(
    batch: &'a RecordBatch,
    columns: &[usize],
    picker: &Picker,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let source = &*rows.chunk.source;
    let wants_floats = Form::of(rows.reading.selectors) == Form::Floats
        && matches!(picker.picks[..], [Pick::Cell { .. }]);
    let mut by_column = vec![Vec::new(); source.columns.len()];
    for (column, array) in needed_arrays(batch, columns, picker) {
        by_column[column] = if wants_floats
            && let Some(packed) = cells::packed_floats(array, rows.arena)
        {
            packed
        } else {
            cells::values(array, rows.arena).map_err(|error| unreadable(source, column, error))?
        };
    }

    if let Some(picked) = columns_picked_whole(picker) {
        for (values, column) in rows.values.iter_mut().zip(picked) {
            *values = std::mem::take(&mut by_column[column]);
        }
        return Ok(());
    }
    let needed = picker.needed_columns();
    let mut cells = vec![Value::Null; by_column.len()];
    for values in &mut rows.values {
        values.reserve(batch.num_rows());
    }
    #[expect(clippy::needless_range_loop, reason = "the index is into every column")]
    for row in 0..batch.num_rows() {
        for &column in &needed {
            cells[column] = by_column[column][row];
        }
        rows.push(picker, &cells);
    }
    Ok(())
}

/// The column of each selector, if each takes all of a later column than the one before. The
/// columns' values are then the selectors', and need no copy.
fn columns_picked_whole(picker: &Picker) -> Option<Vec<usize>> {
    let mut picked = Vec::new();
    for pick in &picker.picks {
        let Pick::Cell { column, .. } = pick else {
            return None;
        };
        picked.push(*column);
    }
    picked
        .is_sorted_by(|one, next| one < next)
        .then_some(picked)
}
