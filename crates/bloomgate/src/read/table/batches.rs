//! Cuts Arrow batches into chunks.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_schema::ArrowError;

use super::damage::{damaged, unless_damaged};
use super::{CHUNK_BYTES, CHUNK_ROWS, TableChunk, expansion};
use crate::Result;
use crate::read::{Body, Chunk, Format, Reader, Reading, Source, Step};

/// A chunk that is a slice of a decoded batch costs nothing to make, so it is this many times
/// smaller than the largest chunk.
const SLICES_PER_CHUNK: usize = 8;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// Hands out batches of any size in chunks.
pub(super) struct BatchReader {
    pub(super) source: Arc<Source>,
    pub(super) batches: Batches,
    /// Which of the source's columns the batches have.
    pub(super) columns: Arc<[usize]>,
    /// What is left of the last batch.
    pub(super) rest: Option<Remainder>,
    /// The rows to come, if known. Otherwise an empty chunk marks the end.
    pub(super) rows_left: Option<usize>,
    /// Whether the next chunk is the input's first.
    pub(super) starts_input: bool,
    /// Whether this reader's last chunk is the input's last.
    pub(super) ends_input: bool,
    /// Bytes of the file that are still to be reported as progress.
    pub(super) stored_bytes: u64,
}

/// Rows of a batch that have not been handed out.
pub(super) struct Remainder {
    batch: RecordBatch,
    rows_per_chunk: usize,
}

impl BatchReader {
    /// The reader of a whole input, whose batches have all its columns.
    pub(super) fn whole(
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

    /// The rows of the next chunk. `None` after the last.
    fn next_slice(&mut self) -> Result<Option<RecordBatch>> {
        if self.rest.is_none() {
            self.rest = self.decode_batch()?;
        }
        let Some(Remainder {
            batch,
            rows_per_chunk,
        }) = self.rest.take()
        else {
            return Ok(None);
        };
        let length = rows_per_chunk.min(batch.num_rows());
        if length < batch.num_rows() {
            self.rest = Some(Remainder {
                batch: batch.slice(length, batch.num_rows() - length),
                rows_per_chunk,
            });
        }
        Ok(Some(batch.slice(0, length)))
    }

    fn decode_batch(&mut self) -> Result<Option<Remainder>> {
        let name = &self.source.name;
        let format = self.source.format;
        let decoded = unless_damaged(name, format, || Ok(self.batches.next()))?;
        let Some(batch) = decoded else {
            return Ok(None);
        };
        let batch = batch.map_err(|error| damaged(name, format, error))?;
        // Parquet's batches come cut to size, the same whichever columns are read.
        let rows_per_chunk = if format == Format::Parquet {
            usize::MAX
        } else {
            within_name_limit(rows_per_slice(&batch), &self.source)
        };
        Ok(Some(Remainder {
            batch,
            rows_per_chunk,
        }))
    }

    /// The chunk that marks the end of a table whose length was not known.
    fn empty_chunk(&self) -> TableChunk {
        let schema = self.source.table.as_ref().expect("a table").schema.clone();
        TableChunk::Batch {
            columns: (0..schema.fields().len()).collect(),
            batch: RecordBatch::new_empty(schema),
        }
    }
}

impl Reader for BatchReader {
    fn read(&mut self, reading: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let table;
        let is_last;
        if let Some(batch) = self.next_slice()? {
            if let Some(left) = &mut self.rows_left {
                *left = left.saturating_sub(batch.num_rows());
            }
            let columns = self.columns.clone();
            table = TableChunk::Batch { batch, columns };
            is_last = self.rows_left == Some(0);
        } else if self.rows_left.is_some_and(|left| left > 0) {
            let cause = "it has fewer rows than it says";
            return Err(damaged(&self.source.name, self.source.format, cause));
        } else {
            table = self.empty_chunk();
            is_last = true;
        }
        reading
            .session
            .progress
            .advance(std::mem::take(&mut self.stored_bytes));
        let chunk = Chunk {
            source: self.source.clone(),
            body: Body::Table(table),
            starts_input: std::mem::take(&mut self.starts_input),
            ends_input: is_last && self.ends_input,
        };
        Ok(if is_last {
            Step::Last(chunk)
        } else {
            Step::More(chunk)
        })
    }
}

/// How many rows each of the fewest even chunks has, for `rows` that take `bytes` when decoded.
pub(super) fn rows_per_chunk(rows: usize, bytes: usize) -> usize {
    let chunks = rows.div_ceil(CHUNK_ROWS).max(bytes.div_ceil(CHUNK_BYTES));
    rows.div_ceil(chunks.max(1)).max(1)
}

fn rows_per_slice(batch: &RecordBatch) -> usize {
    let mut bytes = used_bytes(batch);
    for column in batch.columns() {
        bytes = bytes.saturating_add(expansion::added_bytes(column));
    }
    rows_per_chunk(batch.num_rows(), bytes) / SLICES_PER_CHUNK + 1
}

/// `rows`, or fewer if the names of the columns could not be repeated in that many. A survey's
/// names may be whole questions, above answers of one digit.
pub(super) fn within_name_limit(rows: usize, source: &Source) -> usize {
    match source.most_rows_with_names() {
        Some(most_rows) => rows.min(most_rows).max(1),
        None => rows,
    }
}

/// The memory of a batch's own rows, without what it shares with the batch that it is a slice of.
pub(crate) fn used_bytes(batch: &RecordBatch) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| slice_bytes(column))
        .sum()
}

/// As [`used_bytes`], for one array.
pub(super) fn slice_bytes(array: &dyn Array) -> usize {
    array.to_data().get_slice_memory_size().unwrap_or(0)
}
