//! Parquet: a reader for each row group, so that groups are decoded side by side.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowStringType, ProjectionMask};
use parquet::errors::ParquetError;

use super::{BatchReader, Storage, damaged, rows_per_chunk};
use crate::Result;
use crate::error::InFile;
use crate::read::select::{Plan, RowKind};
use crate::read::{Extent, Format, Input, Reader, Reading, Source, Step};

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
    let mut metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(fail)?;
    let storage = Storage::Parquet(metadata.metadata().clone());
    let source = Source::of_table(input, index, Format::Parquet, metadata.schema().clone(), storage);
    let groups = metadata.metadata().num_row_groups();
    if groups == 0 || reading.extent == Extent::Header {
        return Ok(vec![BatchReader::whole(source, std::iter::empty())]);
    }
    let needed = Plan::for_header(reading.selectors, RowKind::Nested, &source)?.needed;
    let columns = (0..needed.len()).filter(|&column| needed[column] || reading.extent == Extent::WholeRows).collect();
    if reading.extent == Extent::Selected {
        // Views leave the strings in the decompressed pages.
        let options = ArrowReaderOptions::new().with_arrow_string_type(Some(ArrowStringType::Utf8View));
        metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).unwrap_or(metadata);
    }
    let file = Arc::new(Opened { path: path.into(), source: Arc::new(source), metadata, columns });
    Ok((0..groups).map(|number| Box::new(RowGroup { file: file.clone(), number }) as _).collect())
}

impl Reader for RowGroup {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let Opened { path, source, metadata, columns } = &*self.file;
        let group = metadata.metadata().row_group(self.number);
        let decoded = group
            .columns()
            .iter()
            .map(|column| column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or(0)));
        let rows = group.num_rows().max(0) as usize;
        // A file of its own: clones of one handle would share a position.
        let file = File::open(path).in_file(&source.name)?;
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_row_groups(vec![self.number])
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied()))
            .with_batch_size(rows_per_chunk(rows, decoded.fold(0, i64::saturating_add).max(0) as usize))
            .build()
            .map_err(|error| damaged(&source.name, Format::Parquet, error))?;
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
