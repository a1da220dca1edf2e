//! Parquet: a reader for each row group, so that groups are decoded side by side.

mod old_types;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowBinaryType, ArrowStringType, ProjectionMask};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::cells::MOST_ITEMS_IN_LIST;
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

pub(super) fn open(
    input: &Input,
    index: usize,
    path: &Path,
    reading: &Reading,
) -> Result<Vec<Box<dyn Reader>>> {
    let fail = |error: ParquetError| damaged(&input.name, Format::Parquet, error);
    let file = File::open(path).in_file(&input.name)?;
    let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(fail)?;
    let mut metadata = old_types::with_spark_times(stored.clone()).map_err(fail)?;
    let storage = Storage::Parquet(metadata.metadata().clone());
    let source = Source::of_table(
        input,
        index,
        Format::Parquet,
        metadata.schema().clone(),
        storage,
    );
    let groups = metadata.metadata().num_row_groups();
    if groups == 0 || reading.extent == Extent::Header {
        return Ok(vec![BatchReader::whole(source, std::iter::empty())]);
    }
    let needed = Plan::for_header(reading.selectors, RowKind::Nested, &source)?.needed;
    let columns = (0..needed.len())
        .filter(|&column| needed[column] || reading.extent == Extent::WholeRows)
        .collect();
    let is_dictionary = |field: &&Field| matches!(field.data_type(), DataType::Dictionary(..));
    let keeps_types = metadata.schema() != stored.schema()
        || reading.extent == Extent::WholeRows
            && metadata
                .schema()
                .flattened_fields()
                .iter()
                .any(is_dictionary);
    if !keeps_types {
        // Views leave the strings in the decompressed pages, and do not multiply those of a dictionary.
        let options = ArrowReaderOptions::new()
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
        metadata =
            ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).unwrap_or(metadata);
    }
    let file = Arc::new(Opened {
        path: path.into(),
        source: Arc::new(source),
        metadata,
        columns,
    });
    Ok((0..groups)
        .map(|number| {
            Box::new(RowGroup {
                file: file.clone(),
                number,
            }) as _
        })
        .collect())
}

/// About how large a column is once it is decoded. A small number counts for less than it takes in memory, or a
/// wide table would be written in row groups too short to compress well.
fn decoded_bytes(column: &ColumnChunkMetaData) -> i64 {
    let texts = column.unencoded_byte_array_data_bytes().unwrap_or(0);
    column
        .uncompressed_size()
        .max(texts)
        .max(column.num_values().saturating_mul(2))
}

/// For strings in a dictionary whose writer did not record their total size: an eighth of the most that they
/// can take. One long entry then does not make the chunks tiny, and no chunk is over eight times too large.
fn dictionary_bytes(
    file: &File,
    column: &ColumnChunkMetaData,
    rows: usize,
) -> Result<usize, ParquetError> {
    let is_dictionary = |encoding| {
        matches!(
            encoding,
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY
        )
    };
    let is_unmeasured = column.column_type() == Type::BYTE_ARRAY
        && column.unencoded_byte_array_data_bytes().is_none();
    // Where the writer gave up on its dictionary, the values seldom repeat and the stored size is a fair guide.
    let gave_up = column
        .page_encoding_stats_mask()
        .is_some_and(|pages| pages.is_set(Encoding::PLAIN));
    let count = column.num_values().max(0) as usize;
    if column.column_type() == Type::FIXED_LEN_BYTE_ARRAY {
        return Ok(count.saturating_mul(column.column_descr().type_length().max(0) as usize) / 8);
    }
    if !is_unmeasured || gave_up || !column.encodings().any(is_dictionary) {
        return Ok(0);
    }
    let mut pages = SerializedPageReader::new(Arc::new(file.try_clone()?), column, rows, None)?;
    let Some(Page::DictionaryPage { buf: entries, .. }) = pages.get_next_page()? else {
        return Ok(0);
    };
    let mut longest = 0;
    let mut rest = &entries[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let length = after.len().min(u32::from_le_bytes(*length) as usize);
        longest = longest.max(length);
        rest = &after[length..];
    }
    Ok(count.saturating_mul(longest) / 8)
}

impl Reader for RowGroup {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let Opened {
            path,
            source,
            metadata,
            columns,
        } = &*self.file;
        let group = metadata.metadata().row_group(self.number);
        let rows = group.num_rows().max(0) as usize;
        // A file of its own: clones of one handle would share a position.
        let file = File::open(path).in_file(&source.name)?;
        let (fail, schema) = (
            |error| damaged(&source.name, Format::Parquet, error),
            metadata.parquet_schema(),
        );
        let mask = ProjectionMask::roots(schema, columns.iter().copied());
        for (_, column) in group
            .columns()
            .iter()
            .enumerate()
            .filter(|(leaf, _)| mask.leaf_included(*leaf))
        {
            // The decoder would hold a whole list before its length could be checked.
            if column.num_values().max(0) as usize / rows.max(1) > MOST_ITEMS_IN_LIST {
                let path = column.column_path();
                let problem = format!(
                    "column {path}: a list has more items than the limit of {MOST_ITEMS_IN_LIST}"
                );
                return Err(Error::data(&source.name, None, problem));
            }
            let check = || old_types::loss(&file, metadata.metadata(), column).map_err(fail);
            if let Some(loss) = unless_damaged(&source.name, Format::Parquet, check)? {
                let problem = format!(
                    "column {} cannot be read whole, since it has {loss}",
                    column.column_path()
                );
                return Err(Error::data(&source.name, None, problem));
            }
        }
        let mut bytes = 0usize;
        for column in group.columns() {
            // Damage is reported by the decoder, if the column is read at all.
            let measure = || dictionary_bytes(&file, column, rows).map_err(fail);
            let repeated = unless_damaged(&source.name, Format::Parquet, measure).unwrap_or(0);
            bytes = bytes.saturating_add(repeated.max(decoded_bytes(column).max(0) as usize));
        }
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
