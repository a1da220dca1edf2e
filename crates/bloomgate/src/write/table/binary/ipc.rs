use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{DataType, Field};

use super::categories::Categories;
use super::{Result, Table, storage};
use crate::read::table::Storage;
use crate::write::file::OutputFile;

pub(super) fn encode(batch: RecordBatch) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .map(compacted)
        .collect::<Result<Vec<_>>>()?;
    if columns.is_empty() {
        Ok(batch)
    } else {
        RecordBatch::try_new(batch.schema(), columns)
    }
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
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(compacted(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

pub(in crate::write::table) enum Writer {
    /// It allows one dictionary a column, which may only grow.
    File(FileWriter<OutputFile>, Vec<Categories>),
    Stream(StreamWriter<OutputFile>),
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        let schema = table.marked_schema();
        let is_dictionary = |field: &&Field| matches!(field.data_type(), DataType::Dictionary(..));
        let outer = schema
            .fields()
            .iter()
            .map(|field| &**field)
            .filter(is_dictionary)
            .count();
        let (stream, codec) = match storage(table) {
            Some(&Storage::Ipc { stream, codec }) => (stream, codec),
            // Other formats bring a dictionary for each chunk, and those inside lists and structs are not merged.
            _ => (
                schema
                    .flattened_fields()
                    .into_iter()
                    .filter(is_dictionary)
                    .count()
                    > outer,
                None,
            ),
        };
        let options = IpcWriteOptions::default().try_with_compression(codec)?;
        if stream {
            return StreamWriter::try_new_with_options(file, &schema, options).map(Self::Stream);
        }
        let options = options.with_dictionary_handling(DictionaryHandling::Delta);
        let categories = schema
            .fields()
            .iter()
            .map(|_| Categories::default())
            .collect();
        Ok(Self::File(
            FileWriter::try_new_with_options(file, &schema, options)?,
            categories,
        ))
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::File(file, categories) if !categories.is_empty() => {
                let columns = batch
                    .columns()
                    .iter()
                    .zip(categories)
                    .map(|(column, known)| known.recode(column));
                file.write(&RecordBatch::try_new(
                    batch.schema(),
                    columns.collect::<Result<_>>()?,
                )?)
            }
            Self::File(file, _) => file.write(batch),
            Self::Stream(stream) => stream.write(batch),
        }
    }

    pub(super) fn finish(self) -> Result<OutputFile> {
        match self {
            Self::File(file, _) => file.into_inner(),
            Self::Stream(stream) => stream.into_inner(),
        }
    }
}
