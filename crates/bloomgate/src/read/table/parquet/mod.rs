//! Parquet: a reader for each row group, so that groups are decoded side by side.

mod old_types;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowBinaryType, ArrowStringType, ProjectionMask};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;

use super::{BatchReader, Storage, damaged, rows_per_chunk, unless_damaged};
use crate::error::InFile;
use crate::read::select::{Plan, RowKind};
use crate::read::{Extent, Format, Input, Reader, Reading, Source, Step};
use crate::{Error, Result};

struct Opened {
    path: PathBuf,
    source: Arc<Source>,
    metadata: ArrowReaderMetadata,
    columns: Arc<[usize]>,
}

/// Opens the file only when its turn comes.
struct RowGroup {
    file: Arc<Opened>,
    number: usize,
}

pub(super) fn open(input: &Input, index: usize, path: &Path, reading: &Reading) -> Result<Vec<Box<dyn Reader>>> {
    let fail = |error: ParquetError| damaged(&input.name, Format::Parquet, error);
    let file = File::open(path).in_file(&input.name)?;
    let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(fail)?;
    let mut metadata = old_types::with_spark_times(stored.clone()).map_err(fail)?;
    let storage = Storage::Parquet(metadata.metadata().clone());
    let source = Source::of_table(input, index, Format::Parquet, metadata.schema().clone(), storage);
    let groups = metadata.metadata().num_row_groups();
    if groups == 0 || reading.extent == Extent::Header {
        return Ok(vec![BatchReader::whole(source, std::iter::empty())]);
    }
    let needed = Plan::for_header(reading.selectors, RowKind::Nested, &source)?.needed;
    let columns = (0..needed.len()).filter(|&column| needed[column] || reading.extent == Extent::WholeRows).collect();
    let is_dictionary = |field: &&Field| matches!(field.data_type(), DataType::Dictionary(..));
    let keeps_types = metadata.schema() != stored.schema()
        || reading.extent == Extent::WholeRows && metadata.schema().flattened_fields().iter().any(is_dictionary);
    if !keeps_types {
        // Views leave the strings in the decompressed pages, and do not multiply those of a dictionary.
        let options = ArrowReaderOptions::new()
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
        metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).unwrap_or(metadata);
    }
    let file = Arc::new(Opened { path: path.into(), source: Arc::new(source), metadata, columns });
    Ok((0..groups).map(|number| Box::new(RowGroup { file: file.clone(), number }) as _).collect())
}

/// About how large a column is once it is decoded. A small number counts for less than it takes in memory, or a
/// wide table would be written in row groups too short to compress well.
fn decoded_bytes(column: &ColumnChunkMetaData) -> i64 {
    let texts = column.unencoded_byte_array_data_bytes().unwrap_or(0);
    column.uncompressed_size().max(texts).max(column.num_values().saturating_mul(2))
}

impl Reader for RowGroup {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let Opened { path, source, metadata, columns } = &*self.file;
        let group = metadata.metadata().row_group(self.number);
        let rows = group.num_rows().max(0) as usize;
        // A file of its own: clones of one handle would share a position.
        let file = File::open(path).in_file(&source.name)?;
        let (fail, schema) = (|error| damaged(&source.name, Format::Parquet, error), metadata.parquet_schema());
        let mask = ProjectionMask::roots(schema, columns.iter().copied());
        for (_, column) in group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf)) {
            let check = || old_types::loss(&file, metadata.metadata(), column).map_err(fail);
            if let Some(loss) = unless_damaged(&source.name, Format::Parquet, check)? {
                let problem = format!("column {} cannot be read whole, since it has {loss}", column.column_path());
                return Err(Error::data(&source.name, None, problem));
            }
        }
        let bytes = group.columns().iter().map(decoded_bytes).fold(0, i64::saturating_add).max(0) as usize;
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_row_groups(vec![self.number])
            .with_projection(mask)
            .with_batch_size(rows_per_chunk(rows, bytes))
            .build()
            .map_err(fail)?;
        Ok(Step::Parts(vec![Box::new(BatchReader {
            source: source.clone(),
            batches: Box::new(batches),
            columns: columns.clone(),
            rest: None,
            rows_left: Some(rows),
            starts_input: self.number == 0,
            ends_input: self.number + 1 == metadata.metadata().num_row_groups(),
            stored_bytes: group.compressed_size().max(0) as u64,
        })]))
    }
}
