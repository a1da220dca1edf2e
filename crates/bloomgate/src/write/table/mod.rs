//! Writing typed tables, and converting between formats.
//!
//! A conversion takes every column of a chunk as values, and writes them as a schema says. The
//! schema is found beforehand, from all inputs.

mod arrays;
mod binary;
mod encode;
mod index;
mod json;
mod names;
mod schema;
mod sheet;
mod text;
mod writer;

use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use self::index::written_schema;
pub(super) use self::writer::Writer;
use super::pack::Packed;
use super::target::Target;
use super::{MARK_COLUMN, Style};
use crate::read::Source;
use crate::read::table::sheet::Row;
use crate::{Dataset, Error, Format, Result, Session};

/// The most cells that one chunk may have in a converted table. Empty cells take memory too.
const MOST_CELLS: usize = 1 << 24;

/// The format and the columns of a file.
#[derive(Clone)]
pub(super) struct Table {
    format: Format,
    /// The columns, without the mark.
    schema: SchemaRef,
    /// The input whose codec and metadata the file takes.
    model: Arc<Source>,
    /// Whether all rows come from inputs with just this schema and format.
    unconverted: bool,
    mark: bool,
}

/// A chunk's rows, encoded as far as any thread can.
pub(super) enum Piece {
    Text(Packed),
    Binary(binary::Piece),
    Sheet(Vec<Row>),
}

impl Table {
    /// A file like `source`, if that is a typed table.
    pub(super) fn like(source: &Arc<Source>, style: Style) -> Option<Self> {
        Some(Self {
            schema: written_schema(source)?,
            format: source.format,
            model: source.clone(),
            unconverted: true,
            mark: style.mark,
        })
    }

    /// One file for the rows of all `sources`. The first of them is the model.
    pub(super) fn joining(
        dataset: &Dataset,
        sources: &[Arc<Source>],
        format: Format,
        style: Style,
        session: &Session,
    ) -> Result<Self> {
        let model = sources.first().expect("a dataset has an input");
        let fields = schema::union(dataset, sources, format, session)?;
        let metadata = written_schema(model).map_or_default(|schema| schema.metadata().clone());
        let unconverted = sources.iter().all(|source| {
            source.format == format
                && written_schema(source).is_some_and(|schema| *schema.fields() == fields)
        });
        Ok(Self {
            format,
            schema: Arc::new(Schema::new_with_metadata(fields, metadata)),
            model: model.clone(),
            unconverted,
            mark: style.mark,
        })
    }

    /// The columns as the file has them, with the mark if there is one.
    fn marked_schema(&self) -> SchemaRef {
        let mut fields = if self.unconverted || is_flat(self.format) {
            self.schema.fields().to_vec()
        } else {
            // Readers of these formats would keep one of two namesakes, or refuse the file.
            names::with_distinct_names(self.schema.fields())
        };
        if self.mark {
            fields.push(Arc::new(Field::new(MARK_COLUMN, DataType::Boolean, false)));
        }
        let metadata = self.schema.metadata().clone();
        Arc::new(Schema::new_with_metadata(fields, metadata))
    }
}

/// Whether the rows of this format are cells by position, none of which nests.
fn is_flat(format: Format) -> bool {
    matches!(format, Format::Csv | Format::Tsv | Format::Xlsx)
}

/// The type of a column's values, however they are stored.
fn logical_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => logical_type(values),
        DataType::RunEndEncoded(_, values) => logical_type(values.data_type()),
        other => other,
    }
}

/// Adds the output's name to an encoder's error.
trait InTarget<T> {
    fn in_target(self, target: &Target) -> Result<T>;
}

impl<T, Cause: Display> InTarget<T> for Result<T, Cause> {
    fn in_target(self, target: &Target) -> Result<T> {
        self.map_err(|cause| {
            Error::data(&target.name(), None, format!("cannot be written: {cause}"))
        })
    }
}
