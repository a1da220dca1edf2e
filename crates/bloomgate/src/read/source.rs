//! What every format provides: a description of the input, and its rows in chunks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bumpalo::Bump;

#[cfg(feature = "tables")]
use super::table::{self, TableChunk, TableLayout};
use super::text::{self, TextChunk, TextLayout};
use super::{Assumed, Format, Input, Origin, ReadOptions, Rows, Selector, files, values};
use crate::{Dataset, Error, Result, Session};

/// What a pass over a dataset asks of its readers.
pub(crate) struct Reading<'a> {
    pub(crate) options: &'a ReadOptions,
    /// The fields that the user named, which help to find a header.
    pub(crate) expected: &'a [String],
    pub(crate) assumed: Option<Assumed>,
    pub(crate) selectors: &'a [Selector],
    pub(crate) session: &'a Session,
    /// Hand over a pipe's rows as they come, without waiting to fill a chunk.
    pub(crate) live: bool,
    /// Cancelling ends a text input at its last whole row.
    pub(crate) drains: bool,
    /// Which columns a format that stores them apart must read.
    #[cfg_attr(not(feature = "tables"), expect(dead_code))]
    pub(crate) extent: Extent,
    /// Set when the pass ends early.
    pub(crate) stopped: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Header,
    Selected,
    WholeRows,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(
        dataset: &'a Dataset,
        selectors: &'a [Selector],
        session: &'a Session,
        extent: Extent,
    ) -> Self {
        Self {
            options: &dataset.options,
            expected: &dataset.expected,
            assumed: dataset.assumed,
            selectors,
            session,
            live: false,
            drains: false,
            extent,
            stopped: Arc::default(),
        }
    }
}

/// An opened input.
#[derive(Debug)]
pub(crate) struct Source {
    /// Its position in the dataset.
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) format: Format,
    /// For JSON, the keys of its first rows.
    pub(crate) columns: Vec<String>,
    /// What was decided on the user's behalf.
    pub(crate) notes: Vec<String>,
    pub(crate) text: Option<TextLayout>,
    #[cfg(feature = "tables")]
    pub(crate) table: Option<TableLayout>,
}

impl Source {
    /// A position among `fields` must not mean one column in `first` and another here.
    pub(crate) fn check_positions(&self, first: &Self, fields: &[String]) -> Result<()> {
        for field in fields.iter().filter(|field| field.parse::<usize>().is_ok()) {
            let (earlier, own) = (
                super::Header::new(&first.columns),
                super::Header::new(&self.columns),
            );
            let Some(name) = earlier.numbered(field).map(|at| &first.columns[at]) else {
                continue;
            };
            let namesakes = own.namesakes(name);
            if !namesakes.is_empty()
                && own
                    .numbered(field)
                    .is_some_and(|at| !namesakes.contains(&at))
            {
                let problem = format!(
                    "column {field} is {name:?} in {} but not here; choose fields by name",
                    first.name
                );
                return Err(Error::data(&self.name, None, problem));
            }
        }
        Ok(())
    }

    pub(super) fn new(input: &Input, index: usize, format: Format) -> Self {
        Self {
            index,
            name: input.name.clone(),
            format,
            columns: Vec::new(),
            notes: Vec::new(),
            text: None,
            #[cfg(feature = "tables")]
            table: None,
        }
    }

    /// The columns that make up a whole row. For a file, that is its content.
    pub(crate) fn data_columns(&self) -> &[String] {
        if self.format == Format::Files {
            &self.columns[..1]
        } else {
            &self.columns
        }
    }

    pub(crate) fn missing(&self, field: &str) -> Error {
        Error::MissingField {
            file: self.name.clone(),
            field: field.into(),
            available: self.columns.clone(),
        }
    }
}

/// Consecutive rows of one input, not yet parsed.
pub(crate) struct Chunk {
    pub(crate) source: Arc<Source>,
    pub(crate) body: Body,
    pub(crate) starts_input: bool,
    /// Every input ends with such a chunk, if need be an empty one.
    pub(crate) ends_input: bool,
}

pub(crate) enum Body {
    Text(TextChunk),
    File(Input),
    /// An encoded list of rows.
    Values(Arc<[u8]>),
    #[cfg(feature = "tables")]
    Table(TableChunk),
}

/// A part of an input that must be read in sequence.
pub(crate) trait Reader: Send {
    /// `spare` is memory from an earlier chunk, to reuse.
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step>;
}

pub(crate) enum Step {
    /// A chunk, with more to come.
    More(Chunk),
    /// This reader's last chunk.
    Last(Chunk),
    /// These readers take this one's place. They can work at the same time.
    Parts(Vec<Box<dyn Reader>>),
}

/// An input is opened by its first read, so that several can be opened at once.
struct Unopened {
    input: Input,
    index: usize,
}

impl Input {
    pub(crate) fn reader(&self, index: usize) -> Box<dyn Reader> {
        Box::new(Unopened {
            input: self.clone(),
            index,
        })
    }
}

impl Reader for Unopened {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let Self { input, index } = self;
        if let Origin::Values(columns, chunks) = &input.origin {
            return Ok(Step::Parts(vec![values::open(
                input, *index, columns, chunks,
            )]));
        }
        if let Origin::Recorded(recording) = &input.origin {
            return Ok(Step::Parts(vec![recording.reader()]));
        }
        match input.format(reading.options) {
            Some(Format::Files) => Ok(Step::Last(files::chunk(input, *index))),
            #[cfg(feature = "tables")]
            Some(format) if !format.is_text() => {
                table::open(input, *index, format, reading).map(Step::Parts)
            }
            #[cfg(not(feature = "tables"))]
            Some(format) if !format.is_text() => Err(Error::needs_tables(&input.name)),
            format => Ok(Step::Parts(vec![text::open(
                input, *index, format, reading, spare,
            )?])),
        }
    }
}

impl Chunk {
    pub(crate) fn text(&self) -> Option<&TextChunk> {
        if let Body::Text(text) = &self.body {
            Some(text)
        } else {
            None
        }
    }

    /// The memory that it holds.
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
        if reading
            .selectors
            .iter()
            .any(|selector| selector.fields.is_empty())
        {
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

    /// Gives up its memory for another chunk.
    pub(crate) fn recycle(self, spare: &mut Vec<u8>) {
        if let Body::Text(text) = self.body {
            *spare = text.into_buffer();
        }
    }
}
