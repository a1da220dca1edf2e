//! Arrow IPC, as a file or as a stream.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array, make_array};
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::take::take;

use super::categories::Categories;
use super::{Result, Table, model_storage};
use crate::read::table::Storage;
use crate::write::file::OutputFile;

/// `batch` without the bytes of its dropped rows. A filtered view still holds those bytes, and IPC
/// would write them out.
pub(super) fn encode(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(compacted);
    RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)
}

fn compacted(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8View => Ok(Arc::new(array.as_string_view().gc())),
        DataType::BinaryView => Ok(Arc::new(array.as_binary_view().gc())),
        DataType::Dictionary(..) => Ok(array.clone()),
        nested if nested.is_nested() => {
            // A slice shares all the children of its array; taking its rows leaves only its own.
            let all_rows = UInt32Array::from_iter_values(0..array.len() as u32);
            let data = take(array, &all_rows, None)?.to_data();
            let mut children = Vec::new();
            for child in data.child_data() {
                children.push(compacted(&make_array(child.clone()))?.to_data());
            }
            let data = data.into_builder().child_data(children).build()?;
            Ok(make_array(data))
        }
        _ => Ok(array.clone()),
    }
}

pub(in crate::write::table) enum Writer {
    File {
        writer: FileWriter<OutputFile>,
        /// The categories of each column. A file has one dictionary a column, which may only grow.
        categories: Vec<Categories>,
    },
    Stream(StreamWriter<OutputFile>),
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        let schema = table.marked_schema();
        let mut options = IpcWriteOptions::default();
        let as_stream = if let Some(Storage::Ipc { stream, codec }) = model_storage(table) {
            options = options.try_with_compression(*codec)?;
            *stream
        } else {
            // Other formats bring a dictionary for each chunk. The nested ones are not merged, and
            // only a stream can replace a dictionary.
            has_nested_dictionary(&schema)
        };
        if as_stream {
            let writer = StreamWriter::try_new_with_options(file, &schema, options)?;
            return Ok(Self::Stream(writer));
        }
        let options = options.with_dictionary_handling(DictionaryHandling::Delta);
        Ok(Self::File {
            writer: FileWriter::try_new_with_options(file, &schema, options)?,
            categories: Vec::from_fn(schema.fields().len(), |_| Categories::default()),
        })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::File { writer, .. } if batch.num_columns() == 0 => writer.write(batch),
            Self::File { writer, categories } => {
                let mut columns = Vec::with_capacity(batch.num_columns());
                for (column, known) in batch.columns().iter().zip(categories) {
                    columns.push(known.recode(column)?);
                }
                writer.write(&RecordBatch::try_new(batch.schema(), columns)?)
            }
            Self::Stream(writer) => writer.write(batch),
        }
    }

    pub(super) fn finish(self) -> Result<OutputFile> {
        match self {
            Self::File { writer, .. } => writer.into_inner(),
            Self::Stream(writer) => writer.into_inner(),
        }
    }
}

/// Whether a list or a struct holds a dictionary.
fn has_nested_dictionary(schema: &Schema) -> bool {
    let is_dictionary = |field: &&Field| matches!(field.data_type(), DataType::Dictionary(..));
    let outer_fields = schema.fields().iter().map(Arc::as_ref);
    let all_fields = schema.flattened_fields().into_iter();
    all_fields.filter(is_dictionary).count() > outer_fields.filter(is_dictionary).count()
}
