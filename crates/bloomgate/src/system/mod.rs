//! All that the library does differently on Linux, macOS and Windows. Each system's file has the same functions.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// How far the reader of a pipe or a socket is behind its writer.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Backlog {
    /// At most this many of the last bytes written have not been read.
    pub(crate) unread: u64,
    pub(crate) reader_left: bool,
}

impl Backlog {
    /// The reader has gone, and the system cannot say how much it read.
    const UNKNOWN: Self = Self { unread: u64::MAX, reader_left: true };
}
