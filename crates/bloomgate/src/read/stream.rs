//! From a file or a pipe to UTF-8 bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::{Input, Reading};
use crate::error::InFile;
use crate::{Error, Result, Session};

const BUFFER: usize = 64 << 10;

/// An input's own bytes. Waiting on a pipe ends when the job does.
pub(super) struct RawStream {
    file: Arc<File>,
    is_pipe: bool,
    session: Session,
    stopped: Arc<AtomicBool>,
    drains: bool,
}

impl RawStream {
    pub(super) fn open(input: &Input, session: &Session) -> Result<Self> {
        let file =
            input.path().map_or_else(|| crate::system::unbuffered(io::stdin()), File::open).in_file(&input.name)?;
        let is_pipe = !file.metadata().is_ok_and(|metadata| metadata.is_file());
        Ok(Self { file: Arc::new(file), is_pipe, session: session.clone(), stopped: Arc::default(), drains: false })
    }
}

impl Read for RawStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.drains && self.session.check().is_err() {
                return Ok(0);
            }
            if self.session.check().is_err() || self.stopped.load(Relaxed) {
                return Err(io::Error::other("the job ended"));
            }
            if !self.is_pipe || has_input(&self.file, 50).unwrap_or(true) {
                let count = (&*self.file).read(buffer)?;
                self.session.progress.advance(count as u64);
                return Ok(count);
            }
        }
    }
}

/// Whether a read would return within `milliseconds`, if this system can tell.
#[cfg(unix)]
fn has_input(file: &File, milliseconds: i64) -> Option<bool> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let timeout = Timespec { tv_sec: 0, tv_nsec: milliseconds * 1_000_000 };
    Some(poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0))
}

#[cfg(not(unix))]
fn has_input(_: &File, _: i64) -> Option<bool> {
    None
}

/// An input's text, decompressed and in UTF-8.
pub(super) struct TextStream {
    pub(super) bytes: Box<dyn Read + Send>,
    /// What it was decoded from, if not UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    pipe: Option<Arc<File>>,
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
            Ok(Self { bytes, encoding, pipe, cancelled: reading.session.cancelled.clone() })
        };
        open().in_file(&input.name)
    }

    /// Whether its end may be that of the job and not of the text.
    pub(super) fn was_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Whether it is a pipe that has nothing more for now.
    pub(super) fn is_idle(&self) -> bool {
        self.pipe.as_ref().is_some_and(|pipe| has_input(pipe, 0) != Some(true))
    }
}

pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    // Python's spellings, `latin-1` and `utf_16_le`, beside the web's.
    let squeezed = label.replace(['-', '_'], "");
    [label, &squeezed, &squeezed.replace("utf16", "utf-16"), &squeezed.replace("sig", "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .ok_or_else(|| {
            Error::options(format!("{label:?} is not an encoding such as utf-8, latin1, utf-16le or shift_jis"))
        })
}

fn decompressed(mut raw: BufReader<RawStream>) -> io::Result<Box<dyn BufRead + Send>> {
    let unsupported = |kind| Err(io::Error::other(format!("{kind} is not read; unpack it first, or use gzip or zstd")));
    match raw.fill_buf()? {
        [0x1F, 0x8B, ..] => Ok(Box::new(BufReader::with_capacity(BUFFER, flate2::bufread::MultiGzDecoder::new(raw)))),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            Ok(Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::with_buffer(raw)?)))
        }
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
        Self { bytes, decoder: Some(encoding.new_decoder_without_bom_handling()), text: io::Cursor::default() }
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
            let (outcome, read, written) = decoder.decode_to_utf8_without_replacement(encoded, text, last);
            text.truncate(written);
            text.extend(matches!(outcome, DecoderResult::Malformed(..)).then_some(0xFF));
            self.text.set_position(0);
            self.bytes.consume(read);
            self.decoder.take_if(|_| last);
        }
        self.text.read(buffer)
    }
}
