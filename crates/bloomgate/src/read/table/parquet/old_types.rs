//! INT96 and INTERVAL, some of whose values the decoder would change without a word.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{FixedLenByteArray, FixedLenByteArrayType, Int96, Int96Type};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

/// How many rows of a column are checked at a time.
const ROWS_AT_A_TIME: usize = 4096;
const NANOS_A_MICRO: i64 = 1000;

fn has_key(file: &ParquetMetaData, key: &str) -> bool {
    file.file_metadata()
        .key_value_metadata()
        .is_some_and(|pairs| pairs.iter().any(|pair| pair.key == key))
}

fn is_from_spark(file: &ParquetMetaData) -> bool {
    has_key(file, "org.apache.spark.version")
}

/// Has the INT96 times of a file from Spark decoded as microseconds. Spark keeps no finer times,
/// and they are often far outside the years that nanoseconds can hold.
pub(super) fn with_spark_times(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let leaves = metadata.parquet_schema().columns().iter();
    let mut is_int96 = leaves.map(|leaf| leaf.physical_type() == Type::INT96);
    if !is_from_spark(metadata.metadata()) || !is_int96.clone().any(|is_int96| is_int96) {
        return Ok(metadata);
    }
    let stored = metadata.schema();
    let fields = all_in_micros(stored.fields(), &mut is_int96);
    let schema = Schema::new_with_metadata(fields, stored.metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

fn all_in_micros(fields: &Fields, is_int96: &mut dyn Iterator<Item = bool>) -> Fields {
    fields
        .iter()
        .map(|field| in_micros(field, is_int96))
        .collect()
}

/// `field` with microseconds for its INT96 leaves. `is_int96` tells of each leaf in turn.
fn in_micros(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(in_micros(item, is_int96)),
        DataType::Map(entry, sorted) => DataType::Map(in_micros(entry, is_int96), *sorted),
        DataType::Struct(members) => DataType::Struct(all_in_micros(members, is_int96)),
        _ if is_int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// What `column` holds that would be changed, if anything.
pub(super) fn loss(
    file: &File,
    metadata: &ParquetMetaData,
    column: &ColumnChunkMetaData,
) -> Result<Option<&'static str>> {
    let is_read_as_nanos = column.column_type() == Type::INT96 && !is_from_spark(metadata);
    if is_read_as_nanos && any_value::<Int96Type>(file, column, overflows_nanos)? {
        return Ok(Some(
            "INT96 times outside the years 1677 to 2262; save them as microseconds",
        ));
    }
    // Arrow's own intervals are read back as they were written.
    let is_foreign_interval = column.column_descr().converted_type() == ConvertedType::INTERVAL
        && !has_key(metadata, ARROW_SCHEMA_META_KEY);
    if is_foreign_interval && any_value::<FixedLenByteArrayType>(file, column, has_months)? {
        return Ok(Some("intervals of months; save them as text"));
    }
    Ok(None)
}

fn overflows_nanos(time: &Int96) -> bool {
    let expected = time.to_micros().saturating_mul(NANOS_A_MICRO);
    time.to_nanos().abs_diff(expected) >= NANOS_A_MICRO as u64
}

/// An interval starts with its number of months.
fn has_months(interval: &FixedLenByteArray) -> bool {
    !interval.data().starts_with(&0u32.to_le_bytes())
}

/// Whether any value of `column`, as it is stored, passes `test`.
fn any_value<T: parquet::data_type::DataType>(
    file: &File,
    column: &ColumnChunkMetaData,
    test: impl Fn(&T::T) -> bool,
) -> Result<bool> {
    let file = Arc::new(file.try_clone()?);
    let pages = SerializedPageReader::new(file, column, column.num_values() as usize, None)?;
    let mut reader = ColumnReaderImpl::<T>::new(column.column_descr_ptr(), Box::new(pages));
    loop {
        let mut definitions = Vec::new();
        let mut repetitions = Vec::new();
        let mut values = Vec::new();
        let (_, _, levels_read) = reader.read_records(
            ROWS_AT_A_TIME,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        if levels_read == 0 {
            return Ok(false);
        }
        if values.iter().any(&test) {
            return Ok(true);
        }
    }
}
