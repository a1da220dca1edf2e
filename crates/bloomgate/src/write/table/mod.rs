//! Writing typed tables, and converting between formats.
//!
//! A conversion takes every column of a chunk as values, and writes them as a schema says. The
//! schema is found beforehand, from all inputs.

mod arrays;
mod binary;
mod index;
mod schema;
mod sheet;
mod text;

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bumpalo::Bump;
use index::{RangeIndex, written_schema};

use super::file::{Finished, OutputFile};
use super::pack::{Packed, Packer, pack};
use super::targets::Target;
use super::{MARK_COLUMN, Style};
use crate::key::Value;
use crate::read::table::{TableChunk, cells};
use crate::read::{Body, Form, Reading, Rows, Source};
use crate::{Dataset, Error, Format, Result, Session};

/// The most cells that one chunk may have in a converted table. Empty cells take memory too.
const MOST_CELLS: usize = 1 << 24;

/// The format and the columns of a file.
#[derive(Clone)]
pub(super) struct Table {
    format: Format,
    /// Without the mark.
    schema: SchemaRef,
    /// The input whose codec and metadata it takes.
    model: Arc<Source>,
    /// Whether all its rows come from inputs with just this schema and format.
    unconverted: bool,
    mark: bool,
}

pub(crate) enum Piece {
    Text(Packed),
    Binary(binary::Piece),
    Sheet(Vec<crate::read::table::sheet::Row>),
}

/// Whether the rows of this format are cells by position, none of which nests.
fn is_flat(format: Format) -> bool {
    matches!(format, Format::Csv | Format::Tsv | Format::Xlsx)
}

fn failed(target: &Target, cause: impl std::fmt::Display) -> Error {
    Error::data(&target.name(), None, format!("cannot be written: {cause}"))
}

impl Table {
    /// A file like `source`, if that is a typed table.
    pub(super) fn like(source: &Arc<Source>, style: Style) -> Option<Self> {
        let schema = written_schema(&source.table.as_ref()?.schema);
        Some(Self {
            format: source.format,
            schema,
            model: source.clone(),
            unconverted: true,
            mark: style.mark,
        })
    }

    /// One file for the rows of all `sources`.
    pub(super) fn joining(
        dataset: &Dataset,
        sources: &[Arc<Source>],
        format: Format,
        style: Style,
        session: &Session,
    ) -> Result<Self> {
        let schema = schema::union(dataset, sources, format, session)?;
        let is_same = |source: &Arc<Source>| {
            source.format == format
                && source
                    .table
                    .as_ref()
                    .is_some_and(|table| written_schema(&table.schema).fields() == schema.fields())
        };
        let unconverted = sources.iter().all(is_same);
        Ok(Self {
            format,
            schema,
            model: sources[0].clone(),
            unconverted,
            mark: style.mark,
        })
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
            "it lacks {missing} of the output's {columns} columns, and a batch would pass the limit of {MOST_CELLS} \
             cells; write to a folder instead of one file"
        );
        Err(Error::data(&source.name, None, problem))
    }

    fn marked_schema(&self) -> SchemaRef {
        let mark = self
            .mark
            .then(|| Arc::new(Field::new(MARK_COLUMN, DataType::Boolean, false)));
        // Readers of these formats would keep one of two namesakes, or refuse the file.
        let renames = !self.unconverted && !is_flat(self.format);
        let own = if renames {
            schema::with_distinct_names(self.schema.fields())
        } else {
            self.schema.fields().to_vec()
        };
        let fields: Vec<_> = own.into_iter().chain(mark).collect();
        Arc::new(Schema::new_with_metadata(
            fields,
            self.schema.metadata().clone(),
        ))
    }

    pub(super) fn encode(&self, rows: &Rows, keep: &[bool], target: &Target) -> Result<Piece> {
        self.check_size(rows)?;
        let arena = Bump::new();
        let selectors = schema::selectors(
            &self.schema,
            if is_flat(self.format) {
                Form::NestedText
            } else {
                Form::Values
            },
        );
        let reading = Reading {
            selectors: &selectors,
            stopped: Arc::default(),
            ..*rows.reading
        };
        let columns = || self.columns(rows, keep, &reading, &arena);
        match (self.format, &rows.chunk.body) {
            (Format::Parquet | Format::Arrow, body) => {
                let batch = match body {
                    Body::Table(TableChunk::Batch { batch, .. }) => match RangeIndex::of_rows(rows)
                    {
                        Some(index) => index
                            .added_to(batch, rows)
                            .and_then(|batch| self.filter(&batch, keep)),
                        None => self.filter(batch, keep),
                    },
                    _ => arrays::batch(self.marked_schema(), &columns()?),
                };
                let piece = batch.and_then(|batch| binary::encode(batch, self));
                piece
                    .map(Piece::Binary)
                    .map_err(|error| failed(target, error))
            }
            (Format::Xlsx, Body::Table(TableChunk::Sheet(sheet))) if self.unconverted => Ok(
                Piece::Sheet(sheet::copy(sheet, keep, self, &rows.chunk.source)),
            ),
            (Format::Xlsx, _) => sheet::convert(&columns()?, &self.marked_schema())
                .map(Piece::Sheet)
                .map_err(|error| failed(target, error)),
            _ => {
                let bytes = text::rows(self.format, &columns()?, &self.marked_schema())
                    .map_err(|error| failed(target, error))?;
                Ok(Piece::Text(pack(bytes, target.compression)))
            }
        }
    }

    /// The values to write, column by column.
    fn columns<'a>(
        &self,
        rows: &Rows<'a>,
        keep: &[bool],
        reading: &'a Reading,
        arena: &'a Bump,
    ) -> Result<Vec<Vec<Value<'a>>>> {
        let mut columns = rows.chunk.parse(reading, arena)?.values;
        if columns
            .first()
            .is_some_and(|column| column.len() != keep.len())
        {
            let problem = "some rows are malformed outside the chosen fields; remove them with whole-row --skip-bad-rows first";
            return Err(Error::data(&rows.chunk.source.name, None, problem));
        }
        let index = RangeIndex::of_rows(rows);
        for (values, field) in columns.iter_mut().zip(self.schema.fields()) {
            if let Some(index) = index.as_ref().filter(|index| index.name == *field.name()) {
                *values = cells::owned(&index.values(rows), arena).expect("integers have a text");
            } else if field.extension_type_name() == Some("arrow.uuid") {
                values
                    .iter_mut()
                    .for_each(|value| *value = text::uuid(*value, arena));
            }
        }
        if self.mark {
            columns.push(
                keep.iter()
                    .map(|&kept| Value::Text(if kept { b"false" } else { b"true" }))
                    .collect(),
            );
        } else {
            columns
                .iter_mut()
                .for_each(|column| crate::engine::retain(column, keep));
        }
        Ok(columns)
    }

    fn filter(
        &self,
        batch: &RecordBatch,
        keep: &[bool],
    ) -> Result<RecordBatch, arrow_schema::ArrowError> {
        let (mut columns, mut fields) = (
            batch.columns().to_vec(),
            self.marked_schema().fields().to_vec(),
        );
        if self.unconverted {
            // Parquet's strings come as views, and are written from them.
            fields[..columns.len()].clone_from_slice(batch.schema_ref().fields());
        } else {
            columns = arrays::arranged(batch, &self.schema)?;
        }
        columns.extend(self.mark.then(|| {
            Arc::new(
                keep.iter()
                    .map(|kept| Some(!kept))
                    .collect::<BooleanArray>(),
            ) as _
        }));
        let options = RecordBatchOptions::new().with_row_count(Some(keep.len()));
        let schema = Schema::new_with_metadata(fields, self.schema.metadata().clone());
        let batch = RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?;
        if self.mark {
            Ok(batch)
        } else {
            arrow_select::filter::filter_record_batch(&batch, &keep.to_vec().into())
        }
    }
}

pub(super) struct Writer {
    target: Target,
    sink: Sink,
}

enum Sink {
    Text(Box<Packer>),
    Binary(binary::Writer),
    Sheet(Box<sheet::Writer>),
}

impl Writer {
    pub(super) fn create(table: &Table, target: &Target, threads: usize) -> Result<Self> {
        let schema = table.marked_schema();
        let names: Vec<_> = table
            .schema
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect();
        super::check_markable(&table.model.name, &names, table.mark)?;
        if target.append {
            return Err(failed(
                target,
                "--append needs CSV, TSV, JSONL or text, in the input's own format",
            ));
        }
        let sink = match table.format {
            Format::Parquet | Format::Arrow => Sink::Binary(
                binary::Writer::new(OutputFile::create_binary(target)?, table)
                    .map_err(|error| failed(target, error))?,
            ),
            Format::Xlsx => Sink::Sheet(Box::new(
                sheet::Writer::new(OutputFile::create_binary(target)?, table)
                    .map_err(|error| failed(target, error))?,
            )),
            format => {
                let header =
                    text::header(format, &schema).map_err(|error| failed(target, error))?;
                let mut packer = Packer::create(target, threads)?;
                if format == Format::Json {
                    packer.open_array()?
                } else {
                    packer.put(header)?
                }
                Sink::Text(Box::new(packer))
            }
        };
        Ok(Self {
            target: target.clone(),
            sink,
        })
    }

    pub(super) fn write(&mut self, piece: Piece) -> Result<()> {
        match (&mut self.sink, piece) {
            (Sink::Text(packer), Piece::Text(packed)) => packer.write(packed),
            (Sink::Binary(writer), Piece::Binary(piece)) => writer
                .write(piece)
                .map_err(|error| failed(&self.target, error)),
            (Sink::Sheet(writer), Piece::Sheet(rows)) => writer
                .write(&rows)
                .map_err(|error| failed(&self.target, error)),
            _ => unreachable!("pieces are encoded for their writer"),
        }
    }

    pub(super) fn finish(self) -> Result<Finished> {
        match self.sink {
            Sink::Text(packer) => packer.finish(),
            Sink::Binary(writer) => writer
                .finish()
                .map(OutputFile::close)
                .map_err(|error| failed(&self.target, error)),
            Sink::Sheet(writer) => writer
                .finish()
                .map(OutputFile::close)
                .map_err(|error| failed(&self.target, error)),
        }
    }
}
