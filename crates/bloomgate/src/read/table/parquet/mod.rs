//! Parquet: a reader for each row group, so that groups are decoded side by side.

mod old_types;
mod size;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowBinaryType, ArrowStringType, ProjectionMask};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::cells::MOST_ITEMS_IN_LIST;
use super::damage::{damaged, unless_damaged};
use super::{BatchReader, Storage};
use crate::error::InFile;
use crate::read::picker::{Picker, RowShape};
use crate::read::{Extent, Format, Input, Reader, Reading, Source, Step};
use crate::{Error, Result};

/// What the readers of one file share.
struct ParquetFile {
    path: PathBuf,
    source: Arc<Source>,
    metadata: ArrowReaderMetadata,
    /// The columns that are read.
    columns: Arc<[usize]>,
}

/// The reader of a row group, which opens the file only when its turn comes.
struct RowGroup {
    file: Arc<ParquetFile>,
    number: usize,
}

pub(super) fn open(
    input: &Input,
    index: usize,
    path: &Path,
    reading: &Reading,
) -> Result<Vec<Box<dyn Reader>>> {
    let fail = |error| undecodable(&input.name, error);
    let handle = File::open(path).in_file(&input.name)?;
    let stored = ArrowReaderMetadata::load(&handle, ArrowReaderOptions::new()).map_err(fail)?;
    let mut metadata = old_types::with_spark_times(stored.clone()).map_err(fail)?;
    let storage = Storage::Parquet(metadata.metadata().clone());
    let source = Source::of_table(input, index, metadata.schema().clone(), storage);
    let group_count = metadata.metadata().num_row_groups();
    if group_count == 0 || reading.extent == Extent::Header {
        return Ok(vec![BatchReader::whole(source, std::iter::empty())]);
    }

    let picker = Picker::for_header(reading.selectors, RowShape::Nested, &source)?;
    let reads_whole_rows = reading.extent == Extent::WholeRows;
    let columns = if reads_whole_rows {
        (0..source.columns.len()).collect()
    } else {
        picker.needed_columns().into()
    };
    let has_spark_times = metadata.schema() != stored.schema();
    let keeps_types = has_spark_times || (reads_whole_rows && has_dictionary(metadata.schema()));
    if !keeps_types {
        metadata = with_views(metadata);
    }
    let file = Arc::new(ParquetFile {
        path: path.into(),
        source: Arc::new(source),
        metadata,
        columns,
    });
    let mut readers = Vec::<Box<dyn Reader>>::new();
    for number in 0..group_count {
        let file = file.clone();
        readers.push(Box::new(RowGroup { file, number }));
    }
    Ok(readers)
}

fn has_dictionary(schema: &Schema) -> bool {
    let fields = schema.flattened_fields();
    fields
        .iter()
        .any(|field| matches!(field.data_type(), DataType::Dictionary(..)))
}

/// Has strings decoded as views, if the decoder can. Views leave the strings in the decompressed
/// pages, and do not multiply those of a dictionary.
fn with_views(metadata: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let options = ArrowReaderOptions::new()
        .with_arrow_string_type(Some(ArrowStringType::Utf8View))
        .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).unwrap_or(metadata)
}

fn undecodable(name: &str, error: ParquetError) -> Error {
    damaged(name, Format::Parquet, error)
}

fn row_count(group: &RowGroupMetaData) -> usize {
    group.num_rows().max(0) as usize
}

/// The number of values in a column of a row group, counting nulls and each item of a list.
fn value_count(column: &ColumnChunkMetaData) -> usize {
    column.num_values().max(0) as usize
}

impl ParquetFile {
    /// Fails if the decoder would change a value of `column`, or hold too long a list.
    fn check_column(&self, handle: &File, column: &ColumnChunkMetaData, rows: usize) -> Result<()> {
        let name = &self.source.name;
        let path = column.column_path();
        // The decoder would hold a whole list before its length could be checked.
        if value_count(column) / rows.max(1) > MOST_ITEMS_IN_LIST {
            let problem = format!(
                "column {path}: a list has more items than the limit of {MOST_ITEMS_IN_LIST}"
            );
            return Err(Error::data(name, None, problem));
        }
        let loss = unless_damaged(name, Format::Parquet, || {
            old_types::loss(handle, self.metadata.metadata(), column)
                .map_err(|error| undecodable(name, error))
        })?;
        if let Some(loss) = loss {
            let problem = format!("column {path} cannot be read whole, since it has {loss}");
            return Err(Error::data(name, None, problem));
        }
        Ok(())
    }
}

impl Reader for RowGroup {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let file = &*self.file;
        let source = &file.source;
        let groups = file.metadata.metadata().row_groups();
        let group = &groups[self.number];
        let rows = row_count(group);
        // Each group opens the file anew, since clones of one handle would share a position.
        let handle = File::open(&file.path).in_file(&source.name)?;
        let mask =
            ProjectionMask::roots(file.metadata.parquet_schema(), file.columns.iter().copied());
        for (leaf, column) in group.columns().iter().enumerate() {
            if mask.leaf_included(leaf) {
                file.check_column(&handle, column, rows)?;
            }
        }
        let batch_size = size::rows_per_batch(&handle, group, source);
        let batches =
            ParquetRecordBatchReaderBuilder::new_with_metadata(handle, file.metadata.clone())
                .with_row_groups(vec![self.number])
                .with_projection(mask)
                .with_batch_size(batch_size)
                .build()
                .map_err(|error| undecodable(&source.name, error))?;
        Ok(Step::Parts(vec![Box::new(BatchReader {
            source: source.clone(),
            batches: Box::new(batches),
            columns: file.columns.clone(),
            rest: None,
            rows_left: Some(rows),
            starts_input: self.number == 0,
            ends_input: self.number + 1 == groups.len(),
            stored_bytes: group.compressed_size().max(0) as u64,
        })]))
    }
}
