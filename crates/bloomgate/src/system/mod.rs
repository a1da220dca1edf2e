//! All that the library does differently on Linux, macOS and Windows. Each system's file has the same functions.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// The length of the file that the shell has opened as standard output; 0 for a pipe or a terminal.
pub(crate) fn stdout_length() -> u64 {
    match unbuffered(std::io::stdout()) {
        Ok(stdout) if is_regular_file(&stdout) => {
            stdout.metadata().map_or(0, |metadata| metadata.len())
        }
        _ => 0,
    }
}

/// How far the reader of a pipe or a socket is behind its writer.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Backlog {
    /// At most this many of the last bytes written have not been read.
    pub(crate) unread: u64,
    pub(crate) reader_left: bool,
}

impl Backlog {
    /// The reader has gone, and the system cannot say how much it read.
    const UNKNOWN: Self = Self {
        unread: u64::MAX,
        reader_left: true,
    };
}
