//! What every format provides: a description of the input, and its rows in chunks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bumpalo::Bump;

use super::text::{self, TextChunk, TextLayout};
use super::{Format, Input, ReadOptions, Rows, Selector};
use crate::{Result, Session};

/// What a pass over a dataset asks of its readers.
pub(crate) struct Reading<'a> {
    pub(crate) options: &'a ReadOptions,
    pub(crate) selectors: &'a [Selector],
    pub(crate) session: &'a Session,
    /// Hand over a pipe's rows as they come, without waiting to fill a chunk.
    pub(crate) live: bool,
    /// Set when the pass ends early.
    pub(crate) stopped: Arc<AtomicBool>,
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
        Box::new(Unopened { input: self.clone(), index })
    }
}

impl Reader for Unopened {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let format = reading.options.format.or_else(|| Format::of_name(&self.input.name));
        Ok(Step::Parts(vec![text::open(&self.input, self.index, format, reading, spare)?]))
    }
}

impl Chunk {
    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        match &self.body {
            Body::Text(text) => text.bytes().len(),
        }
    }

    /// Picks the selected values out of each row. Values that need decoding are put in `arena`.
    pub(crate) fn parse<'a>(&'a self, reading: &'a Reading, arena: &'a Bump) -> Result<Rows<'a>> {
        let mut rows = Rows::new(self, reading, arena);
        match &self.body {
            Body::Text(text) => text.parse(&mut rows)?,
        }
        Ok(rows)
    }

    /// Gives up its memory for another chunk.
    pub(crate) fn recycle(self, spare: &mut Vec<u8>) {
        let Body::Text(text) = self.body;
        *spare = text.into_buffer();
    }
}
