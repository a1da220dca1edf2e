//! What every format provides: a reader that hands over an input's rows in chunks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Assumed, Chunk, Dataset, Format, Input, Origin, ReadOptions, Selector, files, text};
use crate::{Result, Session};

/// What a pass over a dataset asks of its readers.
pub(crate) struct Reading<'a> {
    pub(crate) options: &'a ReadOptions,
    /// The fields that the user named, which help to find a header.
    pub(crate) expected: &'a [String],
    pub(crate) assumed: Option<Assumed>,
    pub(crate) selectors: &'a [Selector],
    pub(crate) session: &'a Session,
    /// Whether a pipe's rows are handed over as they come, without waiting to fill a chunk.
    pub(crate) live: bool,
    /// Whether cancelling ends a text input at its last whole row.
    pub(crate) drains: bool,
    #[cfg_attr(not(feature = "tables"), expect(dead_code))]
    pub(crate) extent: Extent,
    /// A flag that is set when the pass ends early.
    pub(crate) stopped: Arc<AtomicBool>,
}

/// Which columns a format that stores them apart must read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// No column: only the names and types are wanted.
    Header,
    /// The columns that the selectors need.
    Selected,
    /// Every column, because the rows are written out again.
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

/// A part of an input that must be read in sequence.
pub(crate) trait Reader: Send {
    /// Takes the next step. `spare` is memory from an earlier chunk, to reuse.
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step>;
}

/// What one read gives.
pub(crate) enum Step {
    /// A chunk, with more to come.
    More(Chunk),
    /// This reader's last chunk.
    Last(Chunk),
    /// Readers that take this one's place. They can work at the same time.
    Parts(Vec<Box<dyn Reader>>),
}

impl Step {
    /// The step of a reader that has a whole input to itself, and so ends with the input.
    pub(super) fn of(chunk: Chunk) -> Self {
        if chunk.ends_input {
            Self::Last(chunk)
        } else {
            Self::More(chunk)
        }
    }
}

/// An input is opened by its first read, so that several can be opened at once.
struct Unopened {
    input: Input,
    index: usize,
}

impl Input {
    /// The reader of this input, which is at `index` in its dataset.
    pub(crate) fn reader(&self, index: usize) -> Box<dyn Reader> {
        Box::new(Unopened {
            input: self.clone(),
            index,
        })
    }
}

impl Reader for Unopened {
    fn read(&mut self, reading: &Reading, spare: &mut Vec<u8>) -> Result<Step> {
        let input = &self.input;
        let index = self.index;
        let parts = match &input.origin {
            Origin::Values(rows) => vec![rows.reader(input, index)],
            Origin::Recorded(recording) => vec![recording.reader()],
            _ => match input.format(reading.options) {
                Some(Format::Files) => return Ok(Step::Last(files::chunk(input, index))),
                #[cfg(feature = "tables")]
                Some(format) if !format.is_text() => {
                    super::table::open(input, index, format, reading)?
                }
                #[cfg(not(feature = "tables"))]
                Some(format) if !format.is_text() => {
                    return Err(crate::Error::needs_tables(&input.name));
                }
                format => vec![text::open(input, index, format, reading, spare)?],
            },
        };
        Ok(Step::Parts(parts))
    }
}
