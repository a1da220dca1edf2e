//! From a file or a pipe to UTF-8 bytes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};

use super::decode::{Transcoded, decompressed, encoding_named};
use super::{Format, Input, Origin, Reading};
use crate::error::InFile;
use crate::{Result, Session, system};

/// How long a read waits on a pipe before it looks again whether the job has ended.
const PATIENCE: Duration = Duration::from_millis(50);

/// A stream that is open, and the bytes that were already taken from it to learn its format.
#[derive(Debug)]
pub(crate) struct Peeked {
    file: Arc<File>,
    pub(super) start: Vec<u8>,
}

impl Peeked {
    pub(super) fn open(input: &Input, session: &Session) -> Result<Self> {
        let mut raw = RawStream::open(input, session)?;
        raw.drains = true;
        let mut start = Vec::new();
        raw.by_ref()
            .take(Format::START_BYTES as u64)
            .read_to_end(&mut start)
            .in_file(&input.name)?;
        Ok(Self {
            file: raw.file,
            start,
        })
    }
}

/// An input's own bytes. Waiting on a pipe ends when the job does.
pub(super) struct RawStream {
    file: Arc<File>,
    /// Bytes that were taken from the file earlier, and come first.
    start: VecDeque<u8>,
    is_pipe: bool,
    session: Session,
    stopped: Arc<AtomicBool>,
    /// Whether cancelling ends the stream, after the bytes that its writer had already sent.
    drains: bool,
    /// After cancelling, how many of the bytes already sent are still to be read.
    left_to_drain: Option<u64>,
}

impl RawStream {
    pub(super) fn open(input: &Input, session: &Session) -> Result<Self> {
        let mut start = VecDeque::new();
        let file = if let Origin::Peeked(peeked) = &input.origin {
            start.extend(&peeked.start);
            peeked.file.clone()
        } else if let Some(path) = input.path() {
            Arc::new(File::open(path).in_file(&input.name)?)
        } else {
            Arc::new(system::unbuffered(io::stdin()).in_file(&input.name)?)
        };
        Ok(Self {
            is_pipe: !system::is_regular_file(&file),
            file,
            start,
            session: session.clone(),
            stopped: Arc::default(),
            drains: false,
            left_to_drain: None,
        })
    }

    /// Reads on, but no further than what had been sent when the job was cancelled.
    fn drain(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = match self.left_to_drain {
            Some(left) => left,
            None if self.is_pipe => system::bytes_waiting(&self.file),
            None => 0,
        };
        let count = (&*self.file).take(left).read(buffer)?;
        self.left_to_drain = Some(left - count as u64);
        Ok(count)
    }
}

impl Read for RawStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.start.is_empty() {
            return self.start.read(buffer);
        }
        loop {
            let is_cancelled = self.session.check().is_err();
            if self.drains && is_cancelled {
                return self.drain(buffer);
            }
            if is_cancelled || self.stopped.load(Relaxed) {
                return Err(io::Error::other("the job ended"));
            }
            if !self.is_pipe || system::has_input(&self.file, PATIENCE).unwrap_or(true) {
                let count = (&*self.file).read(buffer)?;
                self.session.progress.advance(count as u64);
                return Ok(count);
            }
        }
    }
}

/// An input's text, decompressed and in UTF-8.
pub(super) struct TextStream {
    pub(super) bytes: Box<dyn Read + Send>,
    /// The encoding that the text was decoded from, if not UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    file: Arc<File>,
    is_pipe: bool,
    /// The file's size when the job began. A stream has none.
    first_size: Option<u64>,
    cancelled: Arc<AtomicBool>,
}

impl TextStream {
    pub(super) fn open(input: &Input, reading: &Reading) -> Result<Self> {
        let raw = RawStream {
            stopped: reading.stopped.clone(),
            drains: reading.drains,
            ..RawStream::open(input, reading.session)?
        };
        let file = raw.file.clone();
        let is_pipe = raw.is_pipe;
        let stated = reading.options.encoding.as_deref();
        let stated = stated.map(encoding_named).transpose()?;

        let mut bytes = decompressed(raw).in_file(&input.name)?;
        let start = bytes.fill_buf().in_file(&input.name)?;
        let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
        let encoding = marked.or(stated).filter(|encoding| *encoding != UTF_8);
        let bytes: Box<dyn Read + Send> = match encoding {
            Some(encoding) => Box::new(Transcoded::new(bytes, encoding)),
            None => bytes,
        };
        Ok(Self {
            bytes,
            encoding,
            file,
            is_pipe,
            first_size: input.bytes,
            cancelled: reading.session.cancelled.clone(),
        })
    }

    /// Whether the text may end within a row: the job was cancelled, or the file is a log that is
    /// being written.
    pub(super) fn is_cut_short(&self) -> bool {
        self.cancelled.load(Relaxed) || self.has_grown()
    }

    fn has_grown(&self) -> bool {
        let Some(first_size) = self.first_size else {
            return false;
        };
        self.file.metadata().is_ok_and(|now| now.len() > first_size)
    }

    /// Whether the stream is a pipe that has nothing more for now.
    pub(super) fn is_idle(&self) -> bool {
        self.is_pipe && system::has_input(&self.file, Duration::ZERO) != Some(true)
    }
}
