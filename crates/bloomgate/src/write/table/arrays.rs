//! Values as Arrow arrays.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, ListArray, RecordBatch, RecordBatchOptions, StringArray,
    StructArray, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields, Schema, SchemaRef};

use super::names::{ColumnId, column_ids};
use crate::key::{Value, View, fold_name};

type Result<T> = std::result::Result<T, ArrowError>;

/// `array` as another type. A value that does not fit is an error rather than a null.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(array, to, &options)
}

/// `columns`, with the types of `schema`.
pub(super) fn batch(schema: SchemaRef, columns: &[Vec<Value>]) -> Result<RecordBatch> {
    let mut arrays = Vec::with_capacity(columns.len());
    for (values, field) in columns.iter().zip(schema.fields()) {
        arrays.push(array(values, field.data_type())?);
    }
    let row_count = columns.first().map_or_default(Vec::len);
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    RecordBatch::try_new_with_options(schema, arrays, &options)
}

/// The columns of `batch` in the order and with the types of `schema`.
pub(super) fn arranged(batch: &RecordBatch, schema: &Schema) -> Result<Vec<ArrayRef>> {
    let given = batch.schema_ref().fields();
    let wanted = schema.fields();
    // Names that differ only in case are different columns where a table has several.
    let spelling: fn(&str) -> String = if exact_ids(given) == exact_ids(wanted) {
        str::to_string
    } else {
        fold_name
    };
    let given_ids = column_ids(given, spelling);
    let columns: HashMap<_, _> = given_ids.into_iter().zip(batch.columns()).collect();
    let mut arranged = Vec::with_capacity(wanted.len());
    for (field, id) in wanted.iter().zip(column_ids(wanted, spelling)) {
        match columns.get(&id) {
            Some(column) => arranged.push(cast(column, field.data_type())?),
            None => arranged.push(new_null_array(field.data_type(), batch.num_rows())),
        }
    }
    Ok(arranged)
}

fn exact_ids(fields: &Fields) -> HashSet<ColumnId> {
    column_ids(fields, str::to_string).into_iter().collect()
}

/// The last member of `object` that is called `name`, or null if there is none.
pub(super) fn member<'a>(object: Value<'a>, name: &str) -> Value<'a> {
    let mut found = Value::Null;
    if let View::Object(members) = object.view() {
        for (member_name, value) in members {
            if member_name == name.as_bytes() {
                found = value;
            }
        }
    }
    found
}

fn array(values: &[Value], data_type: &DataType) -> Result<ArrayRef> {
    if data_type.is_null() || values.iter().all(|value| *value == Value::Null) {
        return Ok(new_null_array(data_type, values.len()));
    }
    match data_type {
        DataType::List(item) => list_array(values, item),
        DataType::Struct(fields) => struct_array(values, fields),
        scalar => scalar_array(values, scalar),
    }
}

fn list_array(lists: &[Value], item: &FieldRef) -> Result<ArrayRef> {
    let mut all_items = Vec::new();
    let mut lengths = Vec::new();
    for list in lists {
        let start = all_items.len();
        if let View::List(items) = list.view() {
            all_items.extend(items);
        }
        lengths.push(all_items.len() - start);
    }
    let offsets = OffsetBuffer::from_lengths(lengths);
    let items = array(&all_items, item.data_type())?;
    let lists = ListArray::try_new(item.clone(), offsets, items, Some(nulls(lists)))?;
    Ok(Arc::new(lists))
}

fn struct_array(objects: &[Value], fields: &Fields) -> Result<ArrayRef> {
    let mut arrays = Vec::with_capacity(fields.len());
    for field in fields {
        let members = objects.iter().map(|object| member(*object, field.name()));
        arrays.push(array(&members.collect::<Vec<_>>(), field.data_type())?);
    }
    let nulls = Some(nulls(objects));
    let structs = StructArray::try_new_with_length(fields.clone(), arrays, nulls, objects.len())?;
    Ok(Arc::new(structs))
}

/// Scalars are text, which Arrow parses as `data_type`.
fn scalar_array(scalars: &[Value], data_type: &DataType) -> Result<ArrayRef> {
    let texts = scalars.iter().map(|scalar| match scalar {
        Value::Text(text) => Some(*text),
        _ => None,
    });
    let texts = StringArray::try_from_binary(texts.collect::<BinaryArray>())?;
    cast(&texts, data_type)
}

fn nulls(values: &[Value]) -> NullBuffer {
    values.iter().map(|value| *value != Value::Null).collect()
}
