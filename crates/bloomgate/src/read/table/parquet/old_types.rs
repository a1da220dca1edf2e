//! INT96 and INTERVAL, some of whose values the decoder would change without a word.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{FixedLenByteArrayType, Int96Type};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

fn has_key(file: &ParquetMetaData, key: &str) -> bool {
    file.file_metadata()
        .key_value_metadata()
        .is_some_and(|pairs| pairs.iter().any(|pair| pair.key == key))
}

fn is_from_spark(file: &ParquetMetaData) -> bool {
    has_key(file, "org.apache.spark.version")
}

/// Spark's INT96 is in microseconds, and often far outside the years that nanoseconds can hold.
pub(super) fn with_spark_times(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let leaves = metadata.parquet_schema().columns();
    if !is_from_spark(metadata.metadata())
        || leaves
            .iter()
            .all(|leaf| leaf.physical_type() != Type::INT96)
    {
        return Ok(metadata);
    }
    let mut is_int96 = leaves
        .iter()
        .map(|leaf| leaf.physical_type() == Type::INT96);
    let fields: Vec<_> = metadata
        .schema()
        .fields()
        .iter()
        .map(|field| in_micros(field, &mut is_int96))
        .collect();
    let schema = Arc::new(Schema::new_with_metadata(
        fields,
        metadata.schema().metadata().clone(),
    ));
    ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema),
    )
}

fn in_micros(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(in_micros(item, is_int96)),
        DataType::Map(entry, sorted) => DataType::Map(in_micros(entry, is_int96), *sorted),
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|one| in_micros(one, is_int96)).collect())
        }
        _ if is_int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new((**field).clone().with_data_type(data_type))
}

/// What `column` holds that would be changed, if anything.
pub(super) fn loss(
    file: &File,
    metadata: &ParquetMetaData,
    column: &ColumnChunkMetaData,
) -> Result<Option<&'static str>> {
    if column.column_type() == Type::INT96 && !is_from_spark(metadata) {
        let wraps = any::<Int96Type>(file, column, |time| {
            time.to_nanos()
                .abs_diff(time.to_micros().saturating_mul(1000))
                >= 1000
        })?;
        return Ok(wraps
            .then_some("INT96 times outside the years 1677 to 2262; save them as microseconds"));
    }
    // Arrow's own intervals are read back as they were written.
    if column.column_descr().converted_type() == ConvertedType::INTERVAL
        && !has_key(metadata, ARROW_SCHEMA_META_KEY)
    {
        let has_months = any::<FixedLenByteArrayType>(file, column, |interval| {
            !interval.data().starts_with(&[0; 4])
        })?;
        return Ok(has_months.then_some("intervals of months; save them as text"));
    }
    Ok(None)
}

fn any<T: parquet::data_type::DataType>(
    file: &File,
    column: &ColumnChunkMetaData,
    test: impl Fn(&T::T) -> bool,
) -> Result<bool> {
    let pages = SerializedPageReader::new(
        Arc::new(file.try_clone()?),
        column,
        column.num_values() as usize,
        None,
    )?;
    let mut reader = ColumnReaderImpl::<T>::new(column.column_descr_ptr(), Box::new(pages));
    loop {
        let mut values = Vec::new();
        let (_, _, levels) = reader.read_records(
            4096,
            Some(&mut Vec::new()),
            Some(&mut Vec::new()),
            &mut values,
        )?;
        if levels == 0 || values.iter().any(&test) {
            return Ok(levels > 0);
        }
    }
}
