//! The two ways to make a file: by copying the input's bytes, or by building a table.

use std::sync::Arc;

use super::pack::Packed;
#[cfg(feature = "tables")]
use super::table::{self, Table};
use super::target::Target;
use super::{Finished, Outlet, Style, text};
use crate::engine::map_parallel;
use crate::read::{Rows, Source};
use crate::{Dataset, Error, Format, Result, Session};

/// How the rows of a file are made.
#[derive(Clone)]
pub(super) enum Method {
    /// The bytes of text rows, or whole files. JSON rows may be put into an array or taken out.
    Copy { as_array: bool },
    #[cfg(feature = "tables")]
    Table(Table),
}

/// A chunk's rows, encoded by one of the methods.
pub(super) enum Piece {
    Copy(Packed),
    #[cfg(feature = "tables")]
    Table(table::Piece),
}

/// An open file, which takes the pieces of one method.
pub(super) enum Writer {
    Copy(Box<text::Writer>),
    #[cfg(feature = "tables")]
    Table(table::Writer),
}

impl Method {
    /// The method that writes a file in the form of `source`.
    #[cfg_attr(not(feature = "tables"), expect(unused_variables))]
    pub(super) fn like(source: &Arc<Source>, style: Style) -> Self {
        #[cfg(feature = "tables")]
        if let Some(table) = Table::like(source, style) {
            return Self::Table(table);
        }
        Self::copy_as(source.format)
    }

    /// The method for one file that has a format of its own or several inputs. The rows are copied
    /// if they can be, and otherwise converted.
    #[cfg_attr(not(feature = "tables"), expect(unused_variables))]
    pub(super) fn joining(
        dataset: &Dataset,
        target: &Target,
        style: Style,
        session: &Session,
    ) -> Result<Self> {
        let sources = map_parallel(dataset.inputs.len(), session, |input| {
            dataset.describe(input, session)
        })?;
        let first = sources
            .iter()
            .find(|source| !source.columns.is_empty())
            .unwrap_or(&sources[0]);
        let format = match target.format {
            Some(format) => format,
            None if first.format == Format::Files => Format::Csv,
            None => first.format,
        };
        if passes_for(dataset, first, format)
            && sources.iter().all(|source| text::can_follow(first, source))
        {
            return Ok(Self::copy_as(format));
        }
        cfg_select! {
            feature = "tables" => {
                Table::joining(dataset, &sources, format, style, session).map(Self::Table)
            }
            _ => Err(Error::needs_tables(&target.name())),
        }
    }

    fn copy_as(format: Format) -> Self {
        Self::Copy {
            as_array: format == Format::Json,
        }
    }
}

/// Whether the rows of `first`, which stands for `dataset`, are rows of `format` as they are.
fn passes_for(dataset: &Dataset, first: &Source, format: Format) -> bool {
    if format == first.format || (format.is_json() && first.format.is_json()) {
        return true;
    }
    // Lines from a pipe may be rows of any text format, and the output's name says which.
    let is_unnamed_lines = first.format == Format::Txt && dataset.format_of(0).is_none();
    is_unnamed_lines && format.is_text() && format != Format::Json
}

impl Writer {
    /// `threads` is how many threads a compressor may start.
    pub(super) fn create(method: &Method, target: &Target, threads: usize) -> Result<Self> {
        match method {
            Method::Copy { as_array } => {
                let writer = text::Writer::create(target, *as_array, threads)?;
                Ok(Self::Copy(Box::new(writer)))
            }
            #[cfg(feature = "tables")]
            Method::Table(table) => Ok(Self::Table(table::Writer::create(table, target, threads)?)),
        }
    }

    /// Adds the `piece` that was made from `rows`.
    pub(super) fn write(&mut self, rows: &Rows, piece: Piece, style: Style) -> Result<()> {
        let source = &rows.chunk.source;
        match (self, piece) {
            (Self::Copy(writer), Piece::Copy(packed)) => writer.write(source, packed, style),
            #[cfg(feature = "tables")]
            (Self::Table(writer), Piece::Table(piece)) => writer.write(piece),
            #[cfg(feature = "tables")]
            _ => {
                let problem = "its rows cannot follow those of a stream in another format";
                Err(Error::data(&source.name, None, problem))
            }
        }
    }

    /// Where copied rows can be read while the job runs, if they can.
    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        match self {
            Self::Copy(writer) => writer.outlet(),
            #[cfg(feature = "tables")]
            Self::Table(_) => None,
        }
    }

    pub(super) fn finish(self) -> Result<Finished> {
        match self {
            Self::Copy(writer) => writer.finish(),
            #[cfg(feature = "tables")]
            Self::Table(writer) => writer.finish(),
        }
    }
}
