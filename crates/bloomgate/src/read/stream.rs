//! From a file or a pipe to UTF-8 bytes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::{Input, Origin, Reading};
use crate::error::InFile;
use crate::{Error, Result, Session, system};

const BUFFER: usize = 64 << 10;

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
            .take(8)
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
    /// Cancelling ends the stream, after the bytes that its writer had already sent.
    drains: bool,
    /// How many of those bytes are still to be read.
    left_to_drain: Option<u64>,
}

impl RawStream {
    pub(super) fn open(input: &Input, session: &Session) -> Result<Self> {
        let mut start = VecDeque::new();
        let file = match (&input.origin, input.path()) {
            (Origin::Peeked(peeked), _) => {
                start.extend(&peeked.start);
                peeked.file.clone()
            }
            (_, Some(path)) => Arc::new(File::open(path).in_file(&input.name)?),
            (_, None) => Arc::new(system::unbuffered(io::stdin()).in_file(&input.name)?),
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
    /// What it was decoded from, if not UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    pipe: Option<Arc<File>>,
    /// A file, and its size when the job began.
    file: Option<(Arc<File>, u64)>,
    cancelled: Arc<AtomicBool>,
}

impl TextStream {
    pub(super) fn open(input: &Input, reading: &Reading) -> Result<Self> {
        let raw = RawStream {
            stopped: reading.stopped.clone(),
            drains: reading.drains,
            ..RawStream::open(input, reading.session)?
        };
        let pipe = raw.is_pipe.then(|| raw.file.clone());
        let file = input.bytes.map(|bytes| (raw.file.clone(), bytes));
        let label = reading.options.encoding.as_deref();
        let chosen = label.map(encoding_named).transpose()?;
        let open = || {
            let mut bytes = decompressed(BufReader::with_capacity(BUFFER, raw))?;
            let marked = Encoding::for_bom(bytes.fill_buf()?).map(|(encoding, _)| encoding);
            let encoding = marked.or(chosen).filter(|encoding| *encoding != UTF_8);
            let bytes: Box<dyn Read + Send> = match encoding {
                Some(encoding) => Box::new(Decoding::new(bytes, encoding)),
                None => bytes,
            };
            Ok(Self {
                bytes,
                encoding,
                pipe,
                file,
                cancelled: reading.session.cancelled.clone(),
            })
        };
        open().in_file(&input.name)
    }

    /// Whether its end may lie within a row: the job was cancelled, or the file is a log that is being written.
    pub(super) fn is_cut_short(&self) -> bool {
        let has_grown =
            |(file, bytes): &(Arc<File>, u64)| file.metadata().is_ok_and(|now| now.len() > *bytes);
        self.cancelled.load(Relaxed) || self.file.as_ref().is_some_and(has_grown)
    }

    /// Whether it is a pipe that has nothing more for now.
    pub(super) fn is_idle(&self) -> bool {
        self.pipe
            .as_ref()
            .is_some_and(|pipe| system::has_input(pipe, Duration::ZERO) != Some(true))
    }
}

pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    // Python's spellings, `latin-1` and `utf_16_le`, beside the web's.
    let squeezed = label.replace(['-', '_'], "");
    [
        label,
        &squeezed,
        &squeezed.replace("utf16", "utf-16"),
        &squeezed.replace("sig", ""),
    ]
    .iter()
    .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
    .ok_or_else(|| {
        Error::options(format!(
            "{label:?} is not an encoding such as utf-8, latin1, utf-16le or shift_jis"
        ))
    })
}

fn decompressed(mut raw: BufReader<RawStream>) -> io::Result<Box<dyn BufRead + Send>> {
    let unsupported = |kind| {
        Err(io::Error::other(format!(
            "{kind} is not read; unpack it first, or use gzip or zstd"
        )))
    };
    match raw.fill_buf()? {
        [0x1F, 0x8B, ..] => Ok(Box::new(BufReader::with_capacity(
            BUFFER,
            flate2::bufread::MultiGzDecoder::new(raw),
        ))),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Ok(Box::new(
            BufReader::with_capacity(BUFFER, zstd::Decoder::with_buffer(raw)?),
        )),
        [0xFD, b'7', b'z', b'X', b'Z', ..] => unsupported("xz"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => unsupported("bzip2"),
        [b'P', b'K', 3, 4, ..] => unsupported("a zip archive"),
        _ => Ok(Box::new(raw)),
    }
}

/// Decodes without replacing: a bad sequence becomes 0xFF, which the parser reports with its line.
struct Decoding {
    bytes: Box<dyn BufRead + Send>,
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
}

impl Decoding {
    fn new(bytes: Box<dyn BufRead + Send>, encoding: &'static Encoding) -> Self {
        Self {
            bytes,
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            text: io::Cursor::default(),
        }
    }
}

impl Read for Decoding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (encoded, text) = (self.bytes.fill_buf()?, self.text.get_mut());
            let last = encoded.is_empty();
            text.resize(3 * encoded.len().min(4096) + 16, 0);
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(encoded, text, last);
            text.truncate(written);
            text.extend(matches!(outcome, DecoderResult::Malformed(..)).then_some(0xFF));
            self.text.set_position(0);
            self.bytes.consume(read);
            self.decoder.take_if(|_| last);
        }
        self.text.read(buffer)
    }
}
