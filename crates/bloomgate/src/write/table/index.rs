//! A pandas index that has a name and counts evenly, such as an id. A file holds only its start and its step, which
//! mean nothing once rows are dropped, so it is written as a column.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use serde_json::{Value, json};

use crate::read::Rows;

const PANDAS: &str = "pandas";

pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i64,
    step: i64,
    /// With the index as its last column.
    schema: SchemaRef,
}

impl RangeIndex {
    pub(super) fn of(schema: &Schema) -> Option<Self> {
        let mut about: Value = serde_json::from_str(schema.metadata().get(PANDAS)?).ok()?;
        let [range] = &about.get("index_columns")?.as_array()?[..] else {
            return None;
        };
        let (name, start, step) = (
            range["name"].as_str()?.to_string(),
            range["start"].as_i64()?,
            range["step"].as_i64()?,
        );
        if schema.column_with_name(&name).is_some() {
            return None;
        }
        about["index_columns"] = json!([name]);
        let column = json!({"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64", "metadata": null});
        about["columns"].as_array_mut()?.push(column);
        let mut metadata = schema.metadata().clone();
        metadata.insert(PANDAS.to_string(), about.to_string());
        let fields =
            schema
                .fields()
                .iter()
                .cloned()
                .chain([Field::new(&name, DataType::Int64, true).into()]);
        Some(Self {
            name,
            start,
            step,
            schema: Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata).into(),
        })
    }

    /// That of the input which `rows` are from.
    pub(super) fn of_rows(rows: &Rows) -> Option<Self> {
        Self::of(&rows.chunk.source.table.as_ref()?.schema)
    }

    pub(super) fn values(&self, rows: &Rows) -> Int64Array {
        let numbers = (rows.place.in_input as i64..).take(rows.len());
        numbers
            .map(|row| self.start.wrapping_add(row.wrapping_mul(self.step)))
            .collect()
    }

    pub(super) fn added_to(
        &self,
        batch: &RecordBatch,
        rows: &Rows,
    ) -> Result<RecordBatch, ArrowError> {
        let fields = batch
            .schema_ref()
            .fields()
            .iter()
            .chain(self.schema.fields().last())
            .cloned();
        let columns = batch
            .columns()
            .iter()
            .cloned()
            .chain([Arc::new(self.values(rows)) as _]);
        RecordBatch::try_new(
            Schema::new(fields.collect::<Vec<_>>()).into(),
            columns.collect(),
        )
    }
}

/// The columns that a table with this schema is written with.
pub(super) fn written_schema(schema: &SchemaRef) -> SchemaRef {
    RangeIndex::of(schema).map_or_else(|| schema.clone(), |index| index.schema)
}
