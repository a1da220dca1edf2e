//! How many rows of a row group are decoded at a time.
//!
//! The answer rests on the metadata of all columns, so that every pass gets the same chunks
//! whichever columns it reads.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;

use super::{row_count, undecodable, value_count};
use crate::read::table::batches::{rows_per_chunk, within_name_limit};
use crate::read::table::damage::unless_damaged;
use crate::read::table::expansion;
use crate::read::{Format, MAX_REPEATED_BYTES, Source};

/// What a value counts for at least. A small number takes more in memory, but counting that would
/// have a wide table written in row groups too short to compress well.
const LEAST_VALUE_BYTES: usize = 2;
/// Where only the most that a column can take is known, this fraction of that is counted. One long
/// entry then does not make the chunks tiny, and no chunk is more times too large than this.
const BOUND_DIVISOR: usize = 8;

pub(super) fn rows_per_batch(file: &File, group: &RowGroupMetaData, source: &Source) -> usize {
    let rows = row_count(group);
    let mut bytes = 0usize;
    let mut added = 0usize;
    for column in group.columns() {
        let bound = unless_damaged(&source.name, Format::Parquet, || {
            most_repeated_bytes(file, column, rows)
                .map_err(|error| undecodable(&source.name, error))
        });
        // Damage is reported by the decoder, if the column is read at all.
        let repeated = bound.unwrap_or(0) / BOUND_DIVISOR;
        bytes = bytes.saturating_add(repeated.max(decoded_bytes(column)));
        added = added.saturating_add(most_added_bytes(column));
    }
    let batches_within_limit = added.div_ceil(MAX_REPEATED_BYTES).max(1);
    let rows_within_limit = (rows / batches_within_limit).max(1);
    within_name_limit(rows_per_chunk(rows, bytes).min(rows_within_limit), source)
}

/// About how large a column is once it is decoded.
fn decoded_bytes(column: &ColumnChunkMetaData) -> usize {
    let text_bytes = column.unencoded_byte_array_data_bytes().unwrap_or(0);
    let recorded = column.uncompressed_size().max(text_bytes).max(0) as usize;
    recorded.max(value_count(column).saturating_mul(LEAST_VALUE_BYTES))
}

/// About the most that a column gains when its values are written out: the names of its nested
/// fields, and the zeros of floats such as -1.8e308, which stands for "no data" in maps.
fn most_added_bytes(column: &ColumnChunkMetaData) -> usize {
    let nested_names = column.column_path().parts().iter().skip(1);
    let mut per_value: usize = nested_names.map(String::len).sum();
    if let Some(Statistics::Double(statistics)) = column.statistics() {
        let extremes = [statistics.min_opt(), statistics.max_opt()];
        let zeros = extremes
            .into_iter()
            .flatten()
            .map(|float| expansion::zeros(*float));
        per_value += zeros.max().unwrap_or(0);
    }
    value_count(column).saturating_mul(per_value)
}

/// The most that a column can take if it may repeat values from a dictionary and its writer did
/// not record their total size. Zero for any other column.
fn most_repeated_bytes(
    file: &File,
    column: &ColumnChunkMetaData,
    rows: usize,
) -> Result<usize, ParquetError> {
    let longest = match column.column_type() {
        Type::FIXED_LEN_BYTE_ARRAY => column.column_descr().type_length().max(0) as usize,
        Type::BYTE_ARRAY if is_unmeasured_dictionary(column) => longest_entry(file, column, rows)?,
        _ => 0,
    };
    Ok(value_count(column).saturating_mul(longest))
}

fn is_unmeasured_dictionary(column: &ColumnChunkMetaData) -> bool {
    let is_measured = column.unencoded_byte_array_data_bytes().is_some();
    let has_dictionary = column.encodings().any(|encoding| {
        matches!(
            encoding,
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY
        )
    });
    // Where the writer gave up on its dictionary, the values seldom repeat and the stored size is a
    // fair guide.
    let gave_up = column
        .page_encoding_stats_mask()
        .is_some_and(|pages| pages.is_set(Encoding::PLAIN));
    has_dictionary && !is_measured && !gave_up
}

/// The length of the longest string in a column's dictionary.
fn longest_entry(
    file: &File,
    column: &ColumnChunkMetaData,
    rows: usize,
) -> Result<usize, ParquetError> {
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
    Ok(longest)
}
