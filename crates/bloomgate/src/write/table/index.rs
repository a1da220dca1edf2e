//! A pandas index that has a name and counts evenly, such as an id.
//!
//! A file holds only the start and the step of such an index. Those mean nothing once rows are
//! dropped, so the index is written as a column.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};
use serde_json::{Value, json};

use crate::read::{Rows, Source};

/// The key of a schema's metadata under which pandas describes its frame, as JSON.
const PANDAS_KEY: &str = "pandas";

pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i64,
    step: i64,
    /// What pandas is told of the frame, now that the index is one of its columns.
    description: Value,
}

/// The columns that the typed table `source` is written with, or `None` if `source` is text.
pub(super) fn written_schema(source: &Source) -> Option<SchemaRef> {
    let schema = &source.table.as_ref()?.schema;
    let Some(index) = RangeIndex::of(source) else {
        return Some(schema.clone());
    };
    let mut metadata = schema.metadata().clone();
    metadata.insert(PANDAS_KEY.to_string(), index.description.to_string());
    let fields = index.fields_with_index(schema);
    Some(Arc::new(Schema::new_with_metadata(fields, metadata)))
}

impl RangeIndex {
    /// The index of `source`, if that has one of this kind and no column of the same name.
    pub(super) fn of(source: &Source) -> Option<Self> {
        let schema = &source.table.as_ref()?.schema;
        let description = schema.metadata().get(PANDAS_KEY)?;
        let mut description: Value = serde_json::from_str(description).ok()?;
        let [range] = description.get("index_columns")?.as_array()?.as_slice() else {
            return None;
        };
        let name = range["name"].as_str()?.to_string();
        let start = range["start"].as_i64()?;
        let step = range["step"].as_i64()?;
        if schema.column_with_name(&name).is_some() {
            return None;
        }
        description["index_columns"] = json!([name]);
        description["columns"].as_array_mut()?.push(json!({
            "name": name,
            "field_name": name,
            "pandas_type": "int64",
            "numpy_type": "int64",
            "metadata": null,
        }));
        Some(Self {
            name,
            start,
            step,
            description,
        })
    }

    /// The index's value for each of `rows`.
    pub(super) fn values(&self, rows: &Rows) -> Int64Array {
        let row_numbers = (rows.place.in_input as i64..).take(rows.len());
        row_numbers
            .map(|row| self.start.wrapping_add(row.wrapping_mul(self.step)))
            .collect()
    }

    /// `batch`, which holds `rows`, with the index as its last column.
    pub(super) fn added_to(
        &self,
        batch: &RecordBatch,
        rows: &Rows,
    ) -> Result<RecordBatch, ArrowError> {
        let fields = self.fields_with_index(batch.schema_ref());
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(self.values(rows)));
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
    }

    fn fields_with_index(&self, schema: &Schema) -> Vec<FieldRef> {
        let mut fields = schema.fields().to_vec();
        fields.push(Arc::new(Field::new(&self.name, DataType::Int64, true)));
        fields
    }
}
