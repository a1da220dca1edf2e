mod dictionary;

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
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::{Piece, Result, Table, model_storage};
use crate::read::table::Storage;
use crate::write::file::OutputFile;

/// A batch of this size is worth a row group of its own, which any thread can encode.
const OWN_GROUP_BYTES: usize = 2 << 20;
/// Smaller ones are gathered into a group of this size.
const GATHERED_GROUP_BYTES: usize = 32 << 20;

/// A column of a row group.
pub(crate) enum ColumnChunk {
    Encoded(ArrowColumnChunk),
    Categorical(Bytes, ColumnCloseResult),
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

fn properties(table: &Table) -> WriterProperties {
    let metadata = table
        .schema
        .metadata()
        .iter()
        .filter(|(key, _)| *key != ARROW_SCHEMA_META_KEY);
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(
            metadata
                .map(|(key, value)| KeyValue::new(key.clone(), value.clone()))
                .collect(),
        ));
    let Some(Storage::Parquet(model)) = model_storage(table) else {
        return properties.build();
    };
    let columns = model
        .row_groups()
        .first()
        .map_or(&[][..], |group| group.columns());
    if let Some(first) = columns.first() {
        properties = properties.set_compression(first.compression());
    }
    for column in columns {
        // Where the input's writer gave up on a dictionary, ours would too, after wasted work.
        let gave_up = column
            .page_encoding_stats_mask()
            .is_some_and(|pages| pages.is_set(Encoding::PLAIN));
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
    Ok(
        ArrowWriter::try_new(file, table.marked_schema(), Some(properties(table)))?
            .into_serialized_writer()?,
    )
}

/// A row group that is being encoded.
struct Group {
    /// Each leaf's writer, and its batches if it is a categorical column.
    columns: Vec<(ArrowColumnWriter, Vec<ArrayRef>)>,
    bytes: usize,
}

impl Group {
    fn new(factory: &ArrowRowGroupWriterFactory) -> Result<Self> {
        let columns = factory
            .create_column_writers(0)?
            .into_iter()
            .map(|writer| (writer, Vec::new()));
        Ok(Self {
            columns: columns.collect(),
            bytes: 0,
        })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = self.columns.iter_mut();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, (writer, categorical)) in
                compute_leaves(field, array)?.iter().zip(&mut columns)
            {
                writer.write(leaf)?;
                categorical.extend(array.as_any_dictionary_opt().map(|_| array.clone()));
            }
        }
        self.bytes += written_bytes(batch);
        Ok(())
    }

    fn close(self) -> Result<Vec<ColumnChunk>> {
        let close = |(writer, categorical): (ArrowColumnWriter, Vec<_>)| {
            let encoded = writer.close()?;
            Ok(dictionary::in_order(&categorical, encoded.close())?
                .unwrap_or(ColumnChunk::Encoded(encoded)))
        };
        self.columns.into_iter().map(close).collect()
    }
}

pub(super) fn encode(batch: RecordBatch, table: &Table) -> Result<Piece> {
    if written_bytes(&batch) < OWN_GROUP_BYTES {
        return Ok(Piece::Batch(batch));
    }
    let mut group = Group::new(&parquet_writer(std::io::sink(), table)?.1)?;
    group.add(&batch)?;
    group.close().map(Piece::RowGroup)
}

pub(in crate::write::table) struct Writer {
    file: SerializedFileWriter<OutputFile>,
    factory: ArrowRowGroupWriterFactory,
    gathered: Option<Group>,
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        parquet_writer(file, table).map(|(file, factory)| Self {
            file,
            factory,
            gathered: None,
        })
    }

    pub(super) fn gather(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut group = self
            .gathered
            .take()
            .map_or_else(|| Group::new(&self.factory), Ok)?;
        group.add(batch)?;
        if self.gathered.insert(group).bytes >= GATHERED_GROUP_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.gathered
            .take()
            .map_or(Ok(()), |group| self.write(group.close()?))
    }

    pub(super) fn write(&mut self, chunks: Vec<ColumnChunk>) -> Result<()> {
        self.flush()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| match chunk {
            ColumnChunk::Encoded(chunk) => chunk.append_to_row_group(&mut group),
            ColumnChunk::Categorical(pages, about) => group.append_column(&pages, about),
        })?;
        Ok(group.close().map(drop)?)
    }

    pub(super) fn finish(mut self) -> Result<OutputFile> {
        self.flush()?;
        Ok(self.file.into_inner()?)
    }
}
