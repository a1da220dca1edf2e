//! Parquet files, whose larger row groups are encoded on all threads at once.

mod dictionary;

use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowWriter};
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use self::dictionary::Categorical;
use super::{Piece, Result, Table, model_storage};
use crate::read::table::Storage;
use crate::write::file::OutputFile;

/// A batch of this size is worth a row group of its own, which any thread can encode.
const OWN_GROUP_BYTES: usize = 2 << 20;
/// Smaller batches are gathered into a group of this size.
const GATHERED_GROUP_BYTES: usize = 32 << 20;

/// An encoded column of a row group.
pub(in crate::write) enum ColumnChunk {
    Usual(ArrowColumnChunk),
    /// A column whose dictionary has its categories in their own order.
    Categorical {
        pages: Bytes,
        summary: ColumnCloseResult,
    },
}

/// A row group if `batch` is large enough for one, and otherwise the batch as it is.
pub(super) fn encode(batch: RecordBatch, table: &Table) -> Result<Piece> {
    if batch_bytes(&batch) < OWN_GROUP_BYTES {
        return Ok(Piece::Batch(batch));
    }
    let (_, factory) = start_file(io::sink(), table)?;
    let mut group = RowGroup::new(&factory)?;
    group.add(&batch)?;
    Ok(Piece::RowGroup(group.close()?))
}

/// About how much `batch` takes in a file, before compression.
fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(column_bytes).sum()
}

fn column_bytes(column: &ArrayRef) -> usize {
    let lengths = size_of::<u32>() * column.len();
    // The buffers of a view would be no measure, since they also hold the dropped rows.
    match column.data_type() {
        DataType::Utf8View => column.as_string_view().total_bytes_len() + lengths,
        DataType::BinaryView => column.as_binary_view().total_bytes_len() + lengths,
        _ => column.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

/// The writer of a file's row groups, and the maker of the writers of their columns.
fn start_file<W: Write + Send>(
    file: W,
    table: &Table,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory)> {
    let writer = ArrowWriter::try_new(file, table.marked_schema(), Some(properties(table)))?;
    Ok(writer.into_serialized_writer()?)
}

/// The table's metadata, with the codecs and encodings of its model if that is a Parquet file.
fn properties(table: &Table) -> WriterProperties {
    let mut metadata = Vec::new();
    for (key, value) in table.schema.metadata().iter() {
        if key != ARROW_SCHEMA_META_KEY {
            metadata.push(KeyValue::new(key.clone(), value.clone()));
        }
    }
    let columns = model_columns(table);
    let codec = match columns.first() {
        Some(first) => first.compression(),
        None => Compression::SNAPPY,
    };
    let mut properties = WriterProperties::builder()
        .set_compression(codec)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(metadata));
    for column in columns {
        let path = column.column_path();
        properties = properties
            .set_column_compression(path.clone(), column.compression())
            .set_column_dictionary_enabled(path.clone(), suits_dictionary(column));
    }
    properties.build()
}

/// The columns of the model's first row group. A model in another format has none.
fn model_columns(table: &Table) -> &[ColumnChunkMetaData] {
    if let Some(Storage::Parquet(model)) = model_storage(table)
        && let Some(group) = model.row_groups().first()
    {
        return group.columns();
    }
    &[]
}

/// Whether the input's writer kept to a dictionary. Where that writer gave up, this one would too,
/// after wasted work.
fn suits_dictionary(column: &ColumnChunkMetaData) -> bool {
    let gave_up = column
        .page_encoding_stats_mask()
        .is_some_and(|pages| pages.is_set(Encoding::PLAIN));
    column.dictionary_page_offset().is_some() && !gave_up
}

/// A row group that is being encoded.
struct RowGroup {
    leaves: Vec<Leaf>,
    bytes: usize,
}

/// A column as Parquet stores it. A struct has a leaf for each of its scalars.
struct Leaf {
    writer: ArrowColumnWriter,
    /// All that was written, if the column is categorical.
    dictionary_arrays: Vec<ArrayRef>,
}

impl RowGroup {
    fn new(factory: &ArrowRowGroupWriterFactory) -> Result<Self> {
        /// A row group's number matters only to encryption.
        const ANY_GROUP: usize = 0;
        let mut leaves = Vec::new();
        for writer in factory.create_column_writers(ANY_GROUP)? {
            leaves.push(Leaf {
                writer,
                dictionary_arrays: Vec::new(),
            });
        }
        Ok(Self { leaves, bytes: 0 })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut leaves = self.leaves.iter_mut();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (values, leaf) in compute_leaves(field, array)?.iter().zip(&mut leaves) {
                leaf.writer.write(values)?;
                if matches!(array.data_type(), DataType::Dictionary(..)) {
                    leaf.dictionary_arrays.push(array.clone());
                }
            }
        }
        self.bytes += batch_bytes(batch);
        Ok(())
    }

    fn close(self) -> Result<Vec<ColumnChunk>> {
        self.leaves.into_iter().map(Leaf::close).collect()
    }
}

impl Leaf {
    fn close(self) -> Result<ColumnChunk> {
        let usual = self.writer.close()?;
        match Categorical::of(&self.dictionary_arrays)? {
            Some(categorical) => categorical.encode(usual.close()),
            None => Ok(ColumnChunk::Usual(usual)),
        }
    }
}

pub(in crate::write::table) struct Writer {
    file: SerializedFileWriter<OutputFile>,
    factory: ArrowRowGroupWriterFactory,
    /// The small batches since the last row group.
    gathered: Option<RowGroup>,
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        let (file, factory) = start_file(file, table)?;
        Ok(Self {
            file,
            factory,
            gathered: None,
        })
    }

    /// Adds a batch that is too small for a row group of its own.
    pub(super) fn gather(&mut self, batch: &RecordBatch) -> Result<()> {
        let group = match &mut self.gathered {
            Some(group) => group,
            empty => empty.insert(RowGroup::new(&self.factory)?),
        };
        group.add(batch)?;
        if group.bytes >= GATHERED_GROUP_BYTES {
            self.write_gathered()?;
        }
        Ok(())
    }

    /// Adds a row group, after the batches that came before it.
    pub(super) fn write(&mut self, columns: Vec<ColumnChunk>) -> Result<()> {
        self.write_gathered()?;
        self.append_row_group(columns)
    }

    pub(super) fn finish(mut self) -> Result<OutputFile> {
        self.write_gathered()?;
        Ok(self.file.into_inner()?)
    }

    fn write_gathered(&mut self) -> Result<()> {
        if let Some(group) = self.gathered.take() {
            self.append_row_group(group.close()?)?;
        }
        Ok(())
    }

    fn append_row_group(&mut self, columns: Vec<ColumnChunk>) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in columns {
            match column {
                ColumnChunk::Usual(chunk) => chunk.append_to_row_group(&mut group)?,
                ColumnChunk::Categorical { pages, summary } => {
                    group.append_column(&pages, summary)?;
                }
            }
        }
        group.close()?;
        Ok(())
    }
}
