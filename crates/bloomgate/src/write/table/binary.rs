//! Parquet and Arrow IPC files, with the codec and the metadata of their model.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, DataType};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowWriter};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::Table;
use crate::Format;
use crate::read::table::Storage;
use crate::write::file::OutputFile;

type Result<T> = std::result::Result<T, ArrowError>;

/// A batch of this size is worth a row group of its own, which any thread can encode.
const OWN_GROUP_BYTES: usize = 2 << 20;
/// Smaller ones are gathered into a group of this size.
const GATHERED_GROUP_BYTES: usize = 32 << 20;

pub(crate) enum Piece {
    Batch(RecordBatch),
    RowGroup(Vec<ArrowColumnChunk>),
}

/// A view's buffers also hold the bytes of the dropped rows.
fn written_bytes(batch: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View => column.as_string_view().total_bytes_len() + 4 * column.len(),
        DataType::BinaryView => column.as_binary_view().total_bytes_len() + 4 * column.len(),
        _ => column.to_data().get_slice_memory_size().unwrap_or(0),
    };
    batch.columns().iter().map(bytes).sum()
}

fn storage(table: &Table) -> Option<&Storage> {
    table.model.table.as_ref().map(|layout| &layout.storage)
}

fn properties(table: &Table) -> WriterProperties {
    let metadata = table.schema.metadata().iter().filter(|(key, _)| *key != ARROW_SCHEMA_META_KEY);
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(metadata.map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect()));
    let Some(Storage::Parquet(model)) = storage(table) else { return properties.build() };
    let columns = model.row_groups().first().map_or(&[][..], |group| group.columns());
    if let Some(first) = columns.first() {
        properties = properties.set_compression(first.compression());
    }
    for column in columns {
        // Where the input's writer gave up on a dictionary, ours would too, after wasted work.
        let gave_up = column.page_encoding_stats_mask().is_some_and(|pages| pages.is_set(Encoding::PLAIN));
        properties = properties
            .set_column_compression(column.column_path().clone(), column.compression())
            .set_column_dictionary_enabled(
                column.column_path().clone(),
                column.dictionary_page_offset().is_some() && !gave_up,
            );
    }
    properties.build()
}

fn parquet_writer<W: std::io::Write + Send>(
    file: W,
    table: &Table,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory)> {
    Ok(ArrowWriter::try_new(file, table.marked_schema(), Some(properties(table)))?.into_serialized_writer()?)
}

fn append(batch: &RecordBatch, columns: &mut [ArrowColumnWriter]) -> Result<()> {
    let mut columns = columns.iter_mut();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        for (leaf, column) in compute_leaves(field, array)?.iter().zip(&mut columns) {
            column.write(leaf)?;
        }
    }
    Ok(())
}

fn close(columns: Vec<ArrowColumnWriter>) -> Result<Vec<ArrowColumnChunk>> {
    columns.into_iter().map(|column| Ok(column.close()?)).collect()
}

pub(super) fn encode(batch: RecordBatch, table: &Table) -> Result<Piece> {
    if table.format == Format::Arrow {
        let columns = batch.columns().iter().map(compacted).collect::<Result<Vec<_>>>()?;
        return Ok(Piece::Batch(if columns.is_empty() {
            batch
        } else {
            RecordBatch::try_new(batch.schema(), columns)?
        }));
    }
    if written_bytes(&batch) < OWN_GROUP_BYTES {
        return Ok(Piece::Batch(batch));
    }
    let mut columns = parquet_writer(std::io::sink(), table)?.1.create_column_writers(0)?;
    append(&batch, &mut columns)?;
    close(columns).map(Piece::RowGroup)
}

/// A filtered view still holds the bytes of the dropped rows, and IPC would write them out.
fn compacted(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => std::sync::Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => std::sync::Arc::new(array.as_binary_view().gc()),
        DataType::Dictionary(..) => array.clone(),
        nested if nested.is_nested() => {
            // A slice shares all the children of its array; taking its rows leaves only its own.
            let all = arrow_array::UInt32Array::from_iter_values(0..array.len() as u32);
            let data = arrow_select::take::take(array, &all, None)?.to_data();
            let children = data.child_data().iter().map(|child| Ok(compacted(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

pub(super) enum Writer {
    Parquet(ParquetWriter),
    File(FileWriter<OutputFile>),
    Stream(StreamWriter<OutputFile>),
}

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<OutputFile>,
    factory: ArrowRowGroupWriterFactory,
    /// The row group being gathered, and the bytes that went into it.
    gathered: Option<(Vec<ArrowColumnWriter>, usize)>,
}

impl ParquetWriter {
    fn gather(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut columns, bytes) = self
            .gathered
            .take()
            .map_or_else(|| self.factory.create_column_writers(0).map(|columns| (columns, 0)), Ok)?;
        append(batch, &mut columns)?;
        let (_, bytes) = self.gathered.insert((columns, bytes + written_bytes(batch)));
        if *bytes >= GATHERED_GROUP_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.gathered.take().map_or(Ok(()), |(columns, _)| self.write_group(close(columns)?))
    }

    fn write_group(&mut self, chunks: Vec<ArrowColumnChunk>) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        Ok(group.close().map(drop)?)
    }
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        if table.format == Format::Parquet {
            let (file, factory) = parquet_writer(file, table)?;
            return Ok(Self::Parquet(ParquetWriter { file, factory, gathered: None }));
        }
        let fields = table.schema.flattened_fields();
        // The file form allows one dictionary a column, and other inputs bring one each, or one a chunk.
        let has_dictionary = fields.iter().any(|field| matches!(field.data_type(), DataType::Dictionary(..)));
        let (stream, codec) = match storage(table) {
            Some(&Storage::Ipc { stream, codec }) => (stream || has_dictionary && table.joins, codec),
            _ => (has_dictionary, None),
        };
        let (schema, options) = (table.marked_schema(), IpcWriteOptions::default().try_with_compression(codec)?);
        match stream {
            true => StreamWriter::try_new_with_options(file, &schema, options).map(Self::Stream),
            false => FileWriter::try_new_with_options(file, &schema, options).map(Self::File),
        }
    }

    pub(super) fn write(&mut self, piece: Piece) -> Result<()> {
        match (self, piece) {
            (_, Piece::Batch(batch)) if batch.num_rows() == 0 => Ok(()),
            (Self::File(file), Piece::Batch(batch)) => file.write(&batch),
            (Self::Stream(stream), Piece::Batch(batch)) => stream.write(&batch),
            (Self::Parquet(parquet), Piece::Batch(batch)) => parquet.gather(&batch),
            (Self::Parquet(parquet), Piece::RowGroup(chunks)) => {
                parquet.flush().and_then(|()| parquet.write_group(chunks))
            }
            (_, Piece::RowGroup(_)) => unreachable!("row groups are made only for Parquet"),
        }
    }

    pub(super) fn finish(self) -> Result<OutputFile> {
        match self {
            Self::File(file) => file.into_inner(),
            Self::Stream(stream) => stream.into_inner(),
            Self::Parquet(mut parquet) => parquet.flush().and_then(|()| Ok(parquet.file.into_inner()?)),
        }
    }
}
