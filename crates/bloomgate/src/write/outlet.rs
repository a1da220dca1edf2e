//! An output whose rows can be read while the job runs.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::append::Appended;
use crate::engine::lock;
use crate::error::InFile;
use crate::{Error, Result, system};

/// A pipe, a device, or a file that is appended to.
///
/// One thread may ask what has arrived while another is blocked in a write.
pub(crate) struct Outlet {
    name: String,
    sink: Mutex<Sink>,
    /// A second handle, for use without the lock.
    file: File,
    is_regular_file: bool,
    written: AtomicU64,
}

enum Sink {
    Stream(File),
    Appended(Appended),
}

/// How much of an outlet's bytes are out of harm's way: read from the pipe, or on disk.
pub(crate) struct Delivery {
    pub(crate) bytes: u64,
    /// Whether the reader has gone, so that nothing more will be read.
    pub(crate) reader_left: bool,
}

impl Outlet {
    pub(super) fn stream(name: String, file: File) -> io::Result<Self> {
        let second_handle = file.try_clone()?;
        Ok(Self::new(name, second_handle, Sink::Stream(file)))
    }

    pub(super) fn appending(name: String, path: &Path, is_compressed: bool) -> io::Result<Self> {
        let appended = Appended::open(path, is_compressed)?;
        let second_handle = appended.file().try_clone()?;
        Ok(Self::new(name, second_handle, Sink::Appended(appended)))
    }

    fn new(name: String, file: File, sink: Sink) -> Self {
        let is_regular_file = system::is_regular_file(&file);
        Self {
            name,
            sink: Mutex::new(sink),
            file,
            is_regular_file,
            written: AtomicU64::new(0),
        }
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// See [`Appended::unexplained_from`].
    pub(super) fn unexplained_from(&self) -> Option<u64> {
        match &*lock(&self.sink) {
            Sink::Stream(_) => None,
            Sink::Appended(appended) => appended.unexplained_from,
        }
    }

    pub(super) fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut sink = lock(&self.sink);
        match &mut *sink {
            Sink::Stream(file) => file.write_all(bytes)?,
            Sink::Appended(appended) => appended.write(bytes)?,
        }
        self.written.fetch_add(bytes.len() as u64, SeqCst);
        Ok(())
    }

    /// Adds whole rows of plain text, between those that the job's pass writes.
    pub(crate) fn add_rows(&self, rows: &[u8]) -> Result<()> {
        self.write_all(rows).in_file(&self.name)
    }

    /// The bytes that this run has written.
    pub(crate) fn written(&self) -> u64 {
        self.written.load(SeqCst)
    }

    /// Makes what has been appended stay, even if the job fails.
    pub(crate) fn keep(&self) {
        if self.is_regular_file
            && let Sink::Appended(appended) = &mut *lock(&self.sink)
        {
            appended.keep();
        }
    }

    /// Asks a pipe what has been read. A file is synced, and its rows are kept.
    pub(crate) fn deliver(&self) -> Result<Delivery> {
        let written = self.written();
        if self.is_regular_file {
            self.keep();
            self.file.sync_data().in_file(&self.name)?;
            return Ok(Delivery {
                bytes: written,
                reader_left: false,
            });
        }
        let backlog = system::backlog(&self.file).in_file(&self.name)?;
        Ok(Delivery {
            bytes: written.saturating_sub(backlog.unread),
            reader_left: backlog.reader_left,
        })
    }

    /// The error for rows that were written and will never be read.
    pub(crate) fn closed(&self) -> Error {
        Error::Io {
            name: self.name.clone(),
            source: io::ErrorKind::BrokenPipe.into(),
        }
    }

    /// Waits until what was appended is on disk.
    pub(super) fn sync(&self) -> io::Result<()> {
        match &*lock(&self.sink) {
            Sink::Stream(_) => Ok(()),
            Sink::Appended(_) => self.file.sync_all(),
        }
    }
}
