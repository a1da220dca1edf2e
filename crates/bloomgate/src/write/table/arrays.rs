//! Values as Arrow arrays.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, ListArray, RecordBatch, RecordBatchOptions, StringArray, StructArray,
    new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};

use super::schema::numbered;
use crate::key::{Value, View, fold_name};

/// An error rather than a null where a value does not fit.
pub(super) fn cast(array: &dyn arrow_array::Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(
        array,
        to,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )
}

pub(super) fn batch(schema: SchemaRef, columns: &[Vec<Value>]) -> Result<RecordBatch, ArrowError> {
    let arrays = columns
        .iter()
        .zip(schema.fields())
        .map(|(values, field)| array(values, field.data_type()));
    let options =
        RecordBatchOptions::new().with_row_count(Some(columns.first().map_or(0, Vec::len)));
    RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_, _>>()?, &options)
}

/// The columns of `batch` in the order and with the types of `schema`.
pub(super) fn arranged(batch: &RecordBatch, schema: &Schema) -> Result<Vec<ArrayRef>, ArrowError> {
    let own = batch.schema_ref().fields();
    let names = |fields| {
        numbered(fields, str::to_string)
            .map(|(name, _)| name)
            .collect::<HashSet<_>>()
    };
    // Names that differ only in case are different columns where a table has several.
    let spelling: fn(&str) -> String = if names(own) == names(schema.fields()) {
        str::to_string
    } else {
        fold_name
    };
    let columns: HashMap<_, _> = numbered(own, spelling)
        .map(|(name, _)| name)
        .zip(batch.columns())
        .collect();
    numbered(schema.fields(), spelling)
        .map(|(name, field)| match columns.get(&name) {
            Some(column) => cast(column, field.data_type()),
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        })
        .collect()
}

pub(super) fn member<'a>(object: Value<'a>, name: &str) -> Value<'a> {
    let View::Object(members) = object.view() else {
        return Value::Null;
    };
    members
        .filter(|(own, _)| *own == name.as_bytes())
        .last()
        .map_or(Value::Null, |(_, value)| value)
}

fn array(values: &[Value], data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let nulls = || {
        Some(
            values
                .iter()
                .map(|value| *value != Value::Null)
                .collect::<NullBuffer>(),
        )
    };
    match data_type {
        _ if data_type.is_null() || values.iter().all(|value| *value == Value::Null) => {
            Ok(new_null_array(data_type, values.len()))
        }
        DataType::List(item) => {
            let (mut items, mut lengths) = (Vec::new(), Vec::new());
            for value in values {
                let before = items.len();
                if let View::List(own) = value.view() {
                    items.extend(own);
                }
                lengths.push(items.len() - before);
            }
            Ok(Arc::new(ListArray::try_new(
                item.clone(),
                OffsetBuffer::from_lengths(lengths),
                array(&items, item.data_type())?,
                nulls(),
            )?))
        }
        DataType::Struct(fields) => {
            let column = |name| {
                values
                    .iter()
                    .map(|value| member(*value, name))
                    .collect::<Vec<_>>()
            };
            let arrays = fields
                .iter()
                .map(|field| array(&column(field.name()), field.data_type()));
            Ok(Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                arrays.collect::<Result<_, _>>()?,
                nulls(),
                values.len(),
            )?))
        }
        scalar => {
            let texts: BinaryArray = values
                .iter()
                .map(|value| {
                    if let Value::Text(text) = value {
                        Some(*text)
                    } else {
                        None
                    }
                })
                .collect();
            cast(&StringArray::try_from_binary(texts)?, scalar)
        }
    }
}
