//! Typed tables: Parquet, Arrow and Excel files, and Arrow batches in memory.

pub(crate) mod cells;
mod expansion;
mod ipc;
pub(crate) mod kind;
mod parquet;
pub(crate) mod sheet;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, SchemaRef};

use super::select::{Form, Pick, Plan, RowKind};
use super::{
    Body, Chunk, Format, Input, MAX_REPEATED_BYTES, Origin, Reader, Reading, Rows, Source, Step,
};
use crate::key::{RowLayout, Value};
use crate::{Error, Result};

/// The most rows in a chunk.
const CHUNK_ROWS: usize = 128 << 10;
/// About the most decoded bytes in a chunk.
const CHUNK_BYTES: usize = 16 << 20;

/// What is needed to write rows back as they came.
#[derive(Debug, Clone)]
pub(crate) struct TableLayout {
    pub(crate) schema: SchemaRef,
    pub(crate) storage: Storage,
}

#[derive(Debug, Clone)]
pub(crate) enum Storage {
    Parquet(Arc<::parquet::file::metadata::ParquetMetaData>),
    Ipc {
        stream: bool,
        codec: Option<arrow_ipc::CompressionType>,
    },
    Sheet(Arc<sheet::Heading>),
    Memory,
}

pub(crate) enum TableChunk {
    Batch {
        batch: RecordBatch,
        /// Which of the source's columns the batch has.
        columns: Arc<[usize]>,
    },
    Sheet(Vec<sheet::Row>),
}

impl Source {
    fn of_table(
        input: &Input,
        index: usize,
        format: Format,
        schema: SchemaRef,
        storage: Storage,
    ) -> Self {
        let columns = schema
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect();
        Self {
            columns,
            table: Some(TableLayout { schema, storage }),
            ..Self::new(input, index, format)
        }
    }
}

pub(super) fn open(
    input: &Input,
    index: usize,
    format: Format,
    reading: &Reading,
) -> Result<Vec<Box<dyn Reader>>> {
    let path = match &input.origin {
        Origin::Memory(schema, batches) => {
            let source = Source::of_table(input, index, format, schema.clone(), Storage::Memory);
            let batches = batches.clone();
            return Ok(vec![BatchReader::whole(
                source,
                (0..batches.len()).map(move |at| Ok(batches[at].clone())),
            )]);
        }
        _ => input
            .path()
            .filter(|_| input.bytes.is_some())
            .expect("streams of these formats are saved first"),
    };
    unless_damaged(&input.name, format, || match format {
        Format::Parquet => parquet::open(input, index, path, reading),
        Format::Xlsx => sheet::open(input, index, path, reading).map(|reader| vec![reader]),
        _ => ipc::open(input, index, path).map(|reader| vec![reader]),
    })
}

fn damaged(name: &str, format: Format, cause: impl std::fmt::Display) -> Error {
    Error::data(
        name,
        None,
        format!("this is not a whole {format} file; it may be damaged or cut short ({cause})"),
    )
}

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would be a decoder's, and be reported as a damaged file.
pub fn is_decoding() -> bool {
    DECODING.get()
}

/// The decoders panic on some kinds of damage.
fn unless_damaged<T>(name: &str, format: Format, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    DECODING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(false);
    outcome.unwrap_or_else(|_| Err(damaged(name, format, "the decoder failed")))
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// Hands out batches of any size in chunks.
struct BatchReader {
    source: Arc<Source>,
    batches: Batches,
    columns: Arc<[usize]>,
    /// What is left of the last batch, and how many of its rows make a chunk.
    rest: Option<(RecordBatch, usize)>,
    /// The rows to come, if known. Otherwise an empty chunk marks the end.
    rows_left: Option<usize>,
    starts_input: bool,
    ends_input: bool,
    /// Bytes of the file to report as progress.
    stored_bytes: u64,
}

impl BatchReader {
    fn whole(
        source: Source,
        batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
    ) -> Box<dyn Reader> {
        Box::new(Self {
            columns: (0..source.columns.len()).collect(),
            source: Arc::new(source),
            batches: Box::new(batches),
            rest: None,
            rows_left: None,
            starts_input: true,
            ends_input: true,
            stored_bytes: 0,
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Source { name, format, .. } = &*self.source;
        let (batch, step) = match self.rest.take() {
            Some(rest) => rest,
            None => {
                let next = || {
                    self.batches
                        .next()
                        .transpose()
                        .map_err(|error| damaged(name, *format, error))
                };
                let Some(batch) = unless_damaged(name, *format, next)? else {
                    return Ok(None);
                };
                // Parquet's batches come cut to size, the same whichever columns are read.
                let step = if *format == Format::Parquet {
                    usize::MAX
                } else {
                    let added = batch
                        .columns()
                        .iter()
                        .map(|column| expansion::added_bytes(column));
                    rows_per_chunk(
                        batch.num_rows(),
                        added.fold(used_bytes(&batch), usize::saturating_add),
                    ) / 8
                        + 1
                };
                (batch, step)
            }
        };
        let length = step.min(batch.num_rows());
        self.rest = (length < batch.num_rows())
            .then(|| (batch.slice(length, batch.num_rows() - length), step));
        Ok(Some(batch.slice(0, length)))
    }
}

/// The size of even chunks.
fn rows_per_chunk(rows: usize, bytes: usize) -> usize {
    rows.div_ceil(
        rows.div_ceil(CHUNK_ROWS)
            .max(bytes.div_ceil(CHUNK_BYTES))
            .max(1),
    )
    .max(1)
}

pub(crate) fn used_bytes(batch: &RecordBatch) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| column.to_data().get_slice_memory_size().unwrap_or(0))
        .sum()
}

impl Reader for BatchReader {
    fn read(&mut self, reading: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let batch = self.next_batch()?;
        let rows = batch.as_ref().map(RecordBatch::num_rows);
        if rows.is_none() && self.rows_left > Some(0) {
            return Err(damaged(
                &self.source.name,
                self.source.format,
                "it has fewer rows than it says",
            ));
        }
        self.rows_left = self
            .rows_left
            .map(|left| left.saturating_sub(rows.unwrap_or(0)));
        let last = rows.is_none() || self.rows_left == Some(0);
        reading
            .session
            .progress
            .advance(std::mem::take(&mut self.stored_bytes));
        let table = match batch {
            Some(batch) => TableChunk::Batch {
                batch,
                columns: self.columns.clone(),
            },
            None => {
                let schema = self.source.table.as_ref().expect("a table").schema.clone();
                TableChunk::Batch {
                    columns: (0..schema.fields().len()).collect(),
                    batch: RecordBatch::new_empty(schema),
                }
            }
        };
        let (starts_input, ends_input) = (
            std::mem::take(&mut self.starts_input),
            last && self.ends_input,
        );
        let chunk = Chunk {
            source: self.source.clone(),
            body: Body::Table(table),
            starts_input,
            ends_input,
        };
        Ok(if last {
            Step::Last(chunk)
        } else {
            Step::More(chunk)
        })
    }
}

impl TableChunk {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Batch { batch, .. } => used_bytes(batch),
            Self::Sheet(rows) => rows.iter().map(|row| size_of_val(&row.cells[..])).sum(),
        }
    }

    pub(super) fn row_count(&self) -> usize {
        match self {
            Self::Batch { batch, .. } => batch.num_rows(),
            Self::Sheet(rows) => rows.len(),
        }
    }

    pub(super) fn parse<'a>(&'a self, rows: &mut Rows<'a>) -> Result<()> {
        let source = &*rows.chunk.source;
        let kind = if matches!(self, Self::Sheet(_)) {
            RowKind::Flat
        } else {
            RowKind::Nested
        };
        let plan = Plan::for_header(rows.reading.selectors, kind, source)?;
        plan.mark_found(&mut rows.found);
        if let Self::Batch { batch, columns } = self {
            let needed = columns
                .iter()
                .zip(batch.columns())
                .filter(|(column, _)| plan.needed[**column]);
            check_expansion(source, needed.map(|(_, array)| array))?;
        }
        match self {
            Self::Sheet(sheet) => sheet::parse(sheet, &plan, rows),
            Self::Batch { batch, columns } if let [Pick::Row(layout)] = &plan.picks[..] => {
                rows.push_whole(layout, batch, columns, &plan.needed)?;
            }
            Self::Batch { batch, columns } => {
                let mut values = vec![Vec::new(); source.columns.len()];
                for (&column, array) in columns
                    .iter()
                    .zip(batch.columns())
                    .filter(|(column, _)| plan.needed[**column])
                {
                    let wants_floats = Form::of(rows.reading.selectors) == Form::Floats
                        && matches!(plan.picks[..], [Pick::Cell { .. }]);
                    let packed = wants_floats
                        .then(|| cells::packed_floats(array, rows.arena))
                        .flatten();
                    values[column] = packed
                        .map_or_else(|| cells::values(array, rows.arena), Ok)
                        .map_err(|error| unreadable(source, column, error))?;
                }
                rows.push_columns(&plan, values, batch.num_rows());
            }
        }
        Ok(())
    }
}

/// Chunks are cut by the mean size of a row. This fails for one whose `arrays` would still grow far beyond
/// what they store, such as a single list that repeats a long string.
fn check_expansion<'a>(source: &Source, arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<()> {
    let mut added = 0usize;
    let mut stored = 0usize;
    for array in arrays {
        added = added.saturating_add(expansion::added_bytes(array));
        stored += array.get_buffer_memory_size();
    }
    if added.saturating_sub(stored) <= MAX_REPEATED_BYTES {
        return Ok(());
    }
    let problem = format!(
        "with repeated values and numbers written out in full, a batch of its rows grows by {} MiB, and the limit is \
         {} MiB; leave those columns out with --fields",
        added >> 20,
        MAX_REPEATED_BYTES >> 20
    );
    Err(Error::data(&source.name, None, problem))
}

fn unreadable(source: &Source, column: usize, error: ArrowError) -> Error {
    Error::data(
        &source.name,
        None,
        format!("column {:?}: {error}", source.columns[column]),
    )
}

impl<'a> Rows<'a> {
    /// A tile of rows at a time, so that the cells of a wide table stay in the cache.
    fn push_whole(
        &mut self,
        layout: &RowLayout,
        batch: &RecordBatch,
        columns: &[usize],
        needed: &[bool],
    ) -> Result<()> {
        const TILE_CELLS: usize = 1 << 13;
        let (source, mut scratch) = (&*self.chunk.source, bumpalo::Bump::new());
        let step = (TILE_CELLS / columns.len().max(1)).max(64);
        for start in (0..batch.num_rows()).step_by(step) {
            let tile = batch.slice(start, step.min(batch.num_rows() - start));
            let mut values = vec![Vec::new(); source.columns.len()];
            for (&column, array) in columns
                .iter()
                .zip(tile.columns())
                .filter(|(column, _)| needed[**column])
            {
                values[column] = cells::values(array, &scratch)
                    .map_err(|error| unreadable(source, column, error))?;
            }
            let row = |row: usize| {
                self.encoder.clear();
                layout.encode_with(|column| values[column][row], &mut self.encoder);
                super::select::keep(self.encoder.finish(), self.arena)
            };
            self.values[0].extend((0..tile.num_rows()).map(row));
            drop(values);
            scratch.reset();
        }
        Ok(())
    }

    fn push_columns(&mut self, plan: &Plan, mut columns: Vec<Vec<Value<'a>>>, count: usize) {
        let whole = |pick: &Pick| {
            if let Pick::Cell { column, .. } = pick {
                Some(*column)
            } else {
                None
            }
        };
        if let Some(picked) = plan.picks.iter().map(whole).collect::<Option<Vec<_>>>()
            && picked.is_sorted_by(|one, next| one < next)
        {
            self.values = picked
                .into_iter()
                .map(|column| std::mem::take(&mut columns[column]))
                .collect();
            return;
        }
        let needed: Vec<_> = (0..columns.len())
            .filter(|&column| plan.needed[column])
            .collect();
        let mut cells = vec![Value::Null; columns.len()];
        self.values
            .iter_mut()
            .for_each(|values| values.reserve(count));
        (0..count).for_each(|row| {
            needed
                .iter()
                .for_each(|&column| cells[column] = columns[column][row]);
            self.push(plan, &cells);
        });
    }
}
