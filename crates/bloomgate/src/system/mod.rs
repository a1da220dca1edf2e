//! All that the library does differently on Linux, macOS and Windows. Each system's file has the
//! same functions.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// The length of the file that the shell has opened as standard output, or 0 for a pipe or a
/// terminal.
pub(crate) fn stdout_length() -> u64 {
    if let Ok(stdout) = unbuffered(std::io::stdout())
        && is_regular_file(&stdout)
        && let Ok(metadata) = stdout.metadata()
    {
        return metadata.len();
    }
    0
}

/// How far the reader of a pipe or a socket is behind its writer.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Backlog {
    /// At most this many of the last bytes written have not been read.
    pub(crate) unread: u64,
    /// Whether the reader has gone, so that nothing more will be read.
    pub(crate) reader_left: bool,
}

impl Backlog {
    /// The reader has gone, and the system cannot say how much it read.
    const UNKNOWN: Self = Self {
        unread: u64::MAX,
        reader_left: true,
    };
}
