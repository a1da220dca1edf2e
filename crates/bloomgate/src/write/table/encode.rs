//! From a parsed chunk to a piece of a table.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, Schema};
use arrow_select::filter::filter_record_batch;
use bumpalo::Bump;

use super::index::RangeIndex;
use super::{InTarget, MOST_CELLS, Piece, Table, arrays, binary, is_flat, names, sheet, text};
use crate::engine::retain;
use crate::key::Value;
use crate::message::message;
use crate::read::table::{TableChunk, cells};
use crate::read::{Body, Form, Reading, Rows};
use crate::write::mark_text;
use crate::write::pack::pack;
use crate::write::target::Target;
use crate::{Error, Format, Hint, Result};

impl Table {
    /// The rows flagged in `keep`, or with a mark, all rows.
    pub(in crate::write) fn encode(
        &self,
        rows: &Rows,
        keep: &[bool],
        target: &Target,
    ) -> Result<Piece> {
        self.check_size(rows)?;
        let is_binary = matches!(self.format, Format::Parquet | Format::Arrow);
        let is_same_sheet = self.format == Format::Xlsx && self.unconverted;
        match &rows.chunk.body {
            Body::Table(TableChunk::Batch { batch, .. }) if is_binary => {
                let batch = self.kept_batch(batch, rows, keep).in_target(target)?;
                let piece = binary::encode(batch, self).in_target(target)?;
                Ok(Piece::Binary(piece))
            }
            Body::Table(TableChunk::Sheet(sheet_rows)) if is_same_sheet => {
                let copied = sheet::copy(sheet_rows, keep, self, &rows.chunk.source);
                Ok(Piece::Sheet(copied))
            }
            _ => self.convert(rows, keep, target),
        }
    }

    /// Fails if converting `rows` would take far more memory than reading them did.
    fn check_size(&self, rows: &Rows) -> Result<()> {
        let source = &rows.chunk.source;
        if self.format.is_json() {
            rows.chunk.check_repeated_names()?;
        }
        let columns = self.schema.fields().len();
        let missing = columns.saturating_sub(source.columns.len());
        if missing.saturating_mul(rows.len()) <= MOST_CELLS {
            return Ok(());
        }
        let problem = format!(
            "it lacks {missing} of the output's {columns} columns, and a batch would pass the \
             limit of {MOST_CELLS} cells; write to a folder instead of one file"
        );
        Err(Error::data(&source.name, None, problem))
    }

    /// Parses the chunk again, for the values of all its columns, and encodes those values.
    fn convert(&self, rows: &Rows, keep: &[bool], target: &Target) -> Result<Piece> {
        let form = if is_flat(self.format) {
            Form::NestedText
        } else {
            Form::Values
        };
        let selectors = names::selectors(self.schema.fields(), form);
        let reading = Reading {
            selectors: &selectors,
            stopped: Arc::default(),
            ..*rows.reading
        };
        let arena = Bump::new();
        let columns = self.kept_values(rows, keep, &reading, &arena)?;
        let schema = self.marked_schema();
        match self.format {
            Format::Parquet | Format::Arrow => {
                let batch = arrays::batch(schema, &columns).in_target(target)?;
                let piece = binary::encode(batch, self).in_target(target)?;
                Ok(Piece::Binary(piece))
            }
            Format::Xlsx => {
                let sheet_rows = sheet::convert(&columns, &schema).in_target(target)?;
                Ok(Piece::Sheet(sheet_rows))
            }
            text_format => {
                let bytes = text::rows(text_format, &columns, &schema).in_target(target)?;
                Ok(Piece::Text(pack(bytes, target.compression)))
            }
        }
    }

    /// The values to write, column by column.
    fn kept_values<'a>(
        &self,
        rows: &Rows<'a>,
        keep: &[bool],
        reading: &'a Reading,
        arena: &'a Bump,
    ) -> Result<Vec<Vec<Value<'a>>>> {
        let mut columns = rows.chunk.parse(reading, arena)?.values;
        if let Some(column) = columns.first()
            && column.len() != keep.len()
        {
            let problem = message![
                "some rows are malformed outside the chosen fields; remove them with whole-row ",
                Hint::Switch("skip_bad_rows"),
                " first"
            ];
            return Err(Error::data(&rows.chunk.source.name, None, problem));
        }
        let index = RangeIndex::of(&rows.chunk.source);
        for (values, field) in columns.iter_mut().zip(self.schema.fields()) {
            if let Some(index) = &index
                && index.name == *field.name()
            {
                *values = cells::owned(&index.values(rows), arena).expect("integers have a text");
            } else if field.extension_type_name() == Some("arrow.uuid") {
                for value in values {
                    *value = text::uuid(*value, arena);
                }
            }
        }
        if self.mark {
            let marks = keep.iter().map(|&is_kept| Value::Text(mark_text(is_kept)));
            columns.push(marks.collect());
        } else {
            for column in &mut columns {
                retain(column, keep);
            }
        }
        Ok(columns)
    }

    /// The rows to write, taken from Arrow's arrays with no detour through values.
    fn kept_batch(
        &self,
        batch: &RecordBatch,
        rows: &Rows,
        keep: &[bool],
    ) -> Result<RecordBatch, ArrowError> {
        let batch = match RangeIndex::of(&rows.chunk.source) {
            Some(index) => &index.added_to(batch, rows)?,
            None => batch,
        };
        let mut fields = self.marked_schema().fields().to_vec();
        let mut columns = if self.unconverted {
            // Parquet's strings come as views, and are written from them.
            fields[..batch.num_columns()].clone_from_slice(batch.schema_ref().fields());
            batch.columns().to_vec()
        } else {
            arrays::arranged(batch, &self.schema)?
        };
        if self.mark {
            let marks: BooleanArray = keep.iter().map(|is_kept| Some(!is_kept)).collect();
            columns.push(Arc::new(marks));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(keep.len()));
        let schema = Schema::new_with_metadata(fields, self.schema.metadata().clone());
        let all_rows = RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?;
        if self.mark {
            return Ok(all_rows);
        }
        filter_record_batch(&all_rows, &BooleanArray::from(keep.to_vec()))
    }
}
