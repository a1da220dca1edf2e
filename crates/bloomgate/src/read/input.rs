//! One file, stream or table of a dataset, before it is opened.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stamp::Stamp;
use super::stream::{Peeked, RawStream};
use super::text::Recording;
use super::values::EncodedRows;
use super::{Format, MIB, ReadOptions};
use crate::error::InFile;
use crate::staging::Staged;
use crate::{Result, Session, system};

const STDIN_NAME: &str = "stdin";

/// One file, stream or table of a dataset.
#[derive(Debug, Clone)]
pub(crate) struct Input {
    /// What messages and reports call the input.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// The folder through which the input was found, if it was.
    pub(crate) folder: Option<Arc<Path>>,
    /// The size, which is unknown for a stream.
    pub(crate) bytes: Option<u64>,
    /// For one of the user's files, its state when the dataset was opened.
    pub(crate) stamp: Option<Stamp>,
}

/// Where an input's rows come from.
#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Path(PathBuf),
    Stdin,
    /// A stream that was saved so that it can be read twice.
    Saved(Arc<Staged>),
    /// A stream whose first bytes have been looked at.
    Peeked(Arc<Peeked>),
    /// A stream of text that a pass has read.
    Recorded(Arc<Recording>),
    /// Rows that a program handed over one by one.
    Values(EncodedRows),
    /// A table that a program handed over.
    #[cfg(feature = "tables")]
    Memory {
        schema: arrow_schema::SchemaRef,
        batches: Arc<[arrow_array::RecordBatch]>,
    },
}

impl Input {
    /// An input of unknown size that is in no folder.
    pub(super) fn new(name: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            folder: None,
            bytes: None,
            stamp: None,
        }
    }

    pub(super) fn stdin() -> Self {
        Self::new(STDIN_NAME, Origin::Stdin)
    }

    /// The file or named pipe at `path`, as it is now.
    pub(super) fn at(path: PathBuf, folder: Option<Arc<Path>>) -> Result<Self> {
        let name = path.display().to_string();
        let stamp = Stamp::of(&path).in_file(&name)?;
        Ok(Self {
            name,
            origin: Origin::Path(path),
            folder,
            bytes: stamp.as_ref().map(Stamp::bytes),
            stamp,
        })
    }

    /// Whether the input can be read only once, from its start to its end.
    pub(super) fn is_stream(&self) -> bool {
        self.bytes.is_none()
    }

    /// Whether the input is a stream whose rows the user cannot have again. Standard input may
    /// also be a file.
    pub(super) fn is_pipe(&self) -> bool {
        self.is_stream() && !(self.name == STDIN_NAME && is_stdin_a_file())
    }

    /// Fails if the input is a file that has changed since the dataset was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match &self.stamp {
            Some(stamp) => stamp.check(),
            None => Ok(()),
        }
    }

    /// Lets a stream that was read be read again.
    pub(crate) fn replace_by(&mut self, recording: Recording) {
        self.bytes = Some(recording.bytes());
        self.origin = Origin::Recorded(Arc::new(recording));
    }

    /// Copies a stream to a temporary file, which takes the stream's place.
    pub(super) fn save(&mut self, session: &Session) -> Result<()> {
        session.progress.begin("receiving", None);
        let (mut file, saved) = Staged::scratch().in_file(std::env::temp_dir().display())?;
        let mut stream = BufReader::with_capacity(MIB, RawStream::open(self, session)?);
        let copied = io::copy(&mut stream, &mut file);
        // Cancelling also fails the copy, and is the better explanation.
        session.check()?;
        let action = format!("saving {} to {}", self.name, saved.path().display());
        self.bytes = Some(copied.in_file(action)?);
        self.origin = Origin::Saved(Arc::new(saved));
        Ok(())
    }

    /// Where the input's bytes are on disk.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Path(path) => Some(path),
            Origin::Saved(saved) => Some(saved.path()),
            _ => None,
        }
    }

    /// The format that the options, the name or the first bytes give. Text with no name has none
    /// yet, and is judged as it is read.
    pub(super) fn format(&self, options: &ReadOptions) -> Option<Format> {
        match self.origin {
            #[cfg(feature = "tables")]
            Origin::Memory { .. } => Some(Format::Arrow),
            Origin::Values(_) => Some(Format::Values),
            _ => options
                .format
                .or_else(|| Format::of_name(&self.name))
                .or_else(|| self.format_of_start()),
        }
    }

    /// The binary format that the first bytes show, if they can be had without losing them.
    fn format_of_start(&self) -> Option<Format> {
        if let Origin::Peeked(peeked) = &self.origin {
            return Format::of_start(&peeked.start);
        }
        if self.is_stream() {
            return None;
        }
        let mut file = File::open(self.path()?).ok()?;
        let mut start = [0; Format::START_BYTES];
        file.read_exact(&mut start).ok()?;
        Format::of_start(&start)
    }
}

fn is_stdin_a_file() -> bool {
    system::unbuffered(io::stdin()).is_ok_and(|stdin| system::is_regular_file(&stdin))
}
