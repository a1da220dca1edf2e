//! Rows that have been read and not yet parsed.

use std::sync::Arc;

use bumpalo::Bump;

#[cfg(feature = "tables")]
use super::table::TableChunk;
use super::text::TextChunk;
use super::{Input, MAX_REPEATED_BYTES, MIB, Reading, Rows, Source, files, values};
use crate::message::message;
use crate::{Error, Hint, Result};

/// Consecutive rows of one input, not yet parsed.
pub(crate) struct Chunk {
    pub(crate) source: Arc<Source>,
    pub(crate) body: Body,
    pub(crate) starts_input: bool,
    /// Every input ends with such a chunk, if need be an empty one.
    pub(crate) ends_input: bool,
}

/// A chunk's rows, as their format holds them.
pub(crate) enum Body {
    Text(TextChunk),
    /// A file that is one row.
    File(Input),
    /// An encoded list of rows.
    Values(Arc<[u8]>),
    #[cfg(feature = "tables")]
    Table(TableChunk),
}

impl Chunk {
    pub(crate) fn text(&self) -> Option<&TextChunk> {
        match &self.body {
            Body::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The memory that the chunk holds.
    pub(crate) fn bytes(&self) -> usize {
        match &self.body {
            Body::Text(text) => text.capacity(),
            Body::File(_) | Body::Values(_) => 0,
            #[cfg(feature = "tables")]
            Body::Table(table) => table.bytes(),
        }
    }

    /// Picks the selected values out of each row. Values that need decoding are put in `arena`.
    pub(crate) fn parse<'a>(&'a self, reading: &'a Reading, arena: &'a Bump) -> Result<Rows<'a>> {
        let selects_whole_rows = reading
            .selectors
            .iter()
            .any(|selector| selector.fields.is_empty());
        if selects_whole_rows {
            self.check_repeated_names()?;
        }
        let mut rows = Rows::new(self, reading, arena);
        match &self.body {
            Body::Text(text) => text.parse(&mut rows)?,
            Body::File(input) => files::parse(input, &mut rows)?,
            Body::Values(encoded) => values::parse(encoded, &mut rows)?,
            #[cfg(feature = "tables")]
            Body::Table(table) => table.parse(&mut rows)?,
        }
        Ok(rows)
    }

    /// Fails if the chunk would grow too much with the names of its columns in every row, where a
    /// whole row's key and a row of JSON have them.
    pub(crate) fn check_repeated_names(&self) -> Result<()> {
        let Some(most_rows) = self.source.most_rows_with_names() else {
            return Ok(());
        };
        let rows = match &self.body {
            Body::Text(text) => text.line_breaks(0..text.bytes().len()) as usize,
            #[cfg(feature = "tables")]
            Body::Table(table) => table.row_count(),
            Body::File(_) | Body::Values(_) => 0,
        };
        if rows <= most_rows {
            return Ok(());
        }
        let name_bytes = self.source.name_bytes();
        let limit = MAX_REPEATED_BYTES / MIB;
        let problem = message![
            format!("its column names take {name_bytes} bytes, which repeated in each row "),
            format!("pass the limit of {limit} MiB for a batch; shorten them, or pass "),
            Hint::Switch("no_header"),
            " if the first row is data",
        ];
        Err(Error::data(&self.source.name, None, problem))
    }

    /// Gives up the chunk's memory for another chunk.
    pub(crate) fn recycle(self, spare: &mut Vec<u8>) {
        if let Body::Text(text) = self.body {
            *spare = text.into_buffer();
        }
    }
}
