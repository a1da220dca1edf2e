//! The crate's one error type, and how its messages quote a user's text.

use std::io;

use crate::{Message, Spelling};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The message names the file, the line, the cause and, where known, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened, read or written.
    #[error("{name}: {source}")]
    Io {
        /// The file.
        name: String,
        /// The system's error.
        source: io::Error,
    },
    /// A file's content is not what its format allows, or can be read in two ways.
    #[error("{file}{}: {problem}", line.map_or_default(|line| format!(", line {line}")))]
    Data {
        /// The file.
        file: String,
        /// The line, from 1, if the file has lines.
        line: Option<u64>,
        /// The cause and its cure.
        problem: Message,
    },
    /// No row of a file has a field that was asked for.
    #[error(
        "{file}: there is no field {field:?}; the fields are {}",
        list(available)
    )]
    MissingField {
        /// The file.
        file: String,
        /// The field as it was given.
        field: String,
        /// The fields that the file has.
        available: Vec<String>,
    },
    /// A stored gate cannot be used: it is damaged, in use, or has other settings.
    #[error("{file}: {problem}")]
    State {
        /// The file.
        file: String,
        /// The cause and its cure.
        problem: String,
    },
    /// Redis cannot be reached, or refused. No verdict was guessed.
    #[error("{gate}: {problem}")]
    Redis {
        /// The gate's name and place.
        gate: String,
        /// The cause.
        problem: String,
    },
    /// Redis has lost some or all of a gate, which would now call old keys new.
    #[error(
        "Redis has forgotten the gate {gate}: {problem}; to start again, clear what is left of it, \
         or open it anew"
    )]
    Forgotten {
        /// The gate's name and place.
        gate: String,
        /// How the loss shows.
        problem: String,
    },
    /// Options that cannot be used, alone or together.
    #[error("{0}")]
    Options(Message),
    /// A filter or a set could not be made, grown or merged.
    #[error(transparent)]
    Set(#[from] bloomgate_core::Error),
    /// A gate that was told to stop at its capacity reached it. The refused call changed nothing.
    #[error("the gate is full at {capacity} keys; raise its capacity, or let it grow or rotate")]
    Full {
        /// The number of keys that the gate holds.
        capacity: u64,
    },
    /// The caller's own store failed while it confirmed a verdict.
    #[error("could not confirm a key: {0}")]
    Confirm(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The job was cancelled through its [`Session`](crate::Session).
    #[error("interrupted")]
    Cancelled,
}

/// A user's text for a message: in quotes, escaped and short.
pub(crate) fn quoted(text: &str) -> String {
    const MOST_BYTES: usize = 60;
    if text.len() <= MOST_BYTES {
        return format!("{text:?}");
    }
    let start = &text[..text.floor_char_boundary(MOST_BYTES)];
    format!("{start:?}…")
}

/// Names for a message: each [`quoted`], with commas between, and not too many.
pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 40;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| quoted(name)).collect();
    let shown = shown.join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Error {
    pub(crate) fn data(file: &str, line: Option<u64>, problem: impl Into<Message>) -> Self {
        Self::Data {
            file: file.into(),
            line,
            problem: problem.into(),
        }
    }

    pub(crate) fn options(problem: impl Into<Message>) -> Self {
        Self::Options(problem.into())
    }

    #[cfg(not(feature = "tables"))]
    pub(crate) fn needs_tables(file: &str) -> Self {
        let problem = "this needs the feature `tables` of the bloomgate crate";
        Self::data(file, None, problem)
    }

    /// The same error, with the options that it names written in this `spelling`.
    pub fn spelled(mut self, spelling: Spelling) -> Self {
        if let Self::Data { problem, .. } | Self::Options(problem) = &mut self {
            problem.respell(spelling);
        }
        self
    }

    /// Whether the reader of the output went away, which is how `| head` says "enough".
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// Adds the file's name to an I/O error.
pub(crate) trait InFile<T> {
    fn in_file(self, name: impl std::fmt::Display) -> Result<T>;
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, name: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::Io {
            name: name.to_string(),
            source,
        })
    }
}
