//! Undoes a text's compression and its encoding.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// The encoding that the web or Python calls `label`, such as `latin1`, `latin-1` or `utf_16_le`.
pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    let squeezed = label.replace(['-', '_'], "");
    let spellings = [
        label,
        &squeezed,
        &squeezed.replace("utf16", "utf-16"),
        &squeezed.replace("sig", ""),
    ];
    for spelling in spellings {
        if let Some(encoding) = Encoding::for_label_no_replacement(spelling.as_bytes()) {
            return Ok(encoding);
        }
    }
    Err(Error::options(format!(
        "{label:?} is not an encoding such as utf-8, latin1, utf-16le or shift_jis"
    )))
}

/// The bytes of `raw`, unpacked if they start with the magic number of gzip or zstd.
pub(super) fn decompressed(raw: impl Read + Send + 'static) -> io::Result<Box<dyn BufRead + Send>> {
    let mut raw = BufReader::with_capacity(BUFFER_BYTES, raw);
    match raw.fill_buf()? {
        [0x1F, 0x8B, ..] => Ok(buffered(flate2::bufread::MultiGzDecoder::new(raw))),
        // The second number starts a frame that zstd skips.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            Ok(buffered(zstd::Decoder::with_buffer(raw)?))
        }
        [0xFD, b'7', b'z', b'X', b'Z', ..] => Err(unsupported("xz")),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Err(unsupported("bzip2")),
        [b'P', b'K', 3, 4, ..] => Err(unsupported("a zip archive")),
        _ => Ok(Box::new(raw)),
    }
}

fn buffered(bytes: impl Read + Send + 'static) -> Box<dyn BufRead + Send> {
    Box::new(BufReader::with_capacity(BUFFER_BYTES, bytes))
}

fn unsupported(packing: &str) -> io::Error {
    io::Error::other(format!(
        "{packing} is not read; unpack it first, or use gzip or zstd"
    ))
}

/// Text in another encoding, read as UTF-8. Nothing is replaced: a bad sequence becomes a byte that
/// is not UTF-8, which the parser reports with its line.
pub(super) struct Transcoded {
    encoded: Box<dyn BufRead + Send>,
    decoder: Decoder,
    is_finished: bool,
    /// UTF-8 that has been decoded and not yet read.
    decoded: io::Cursor<Vec<u8>>,
}

impl Transcoded {
    pub(super) fn new(encoded: Box<dyn BufRead + Send>, encoding: &'static Encoding) -> Self {
        Self {
            encoded,
            decoder: encoding.new_decoder_without_bom_handling(),
            is_finished: false,
            decoded: io::Cursor::default(),
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        /// About how many encoded bytes are decoded at a time.
        const STEP_BYTES: usize = 4096;
        /// The most bytes of UTF-8 that one encoded byte becomes.
        const MOST_GROWTH: usize = 3;
        /// Room for a character that began in the step before.
        const SPARE_BYTES: usize = 16;
        const NEVER_IN_UTF8: u8 = 0xFF;

        let encoded = self.encoded.fill_buf()?;
        self.is_finished = encoded.is_empty();
        let text = self.decoded.get_mut();
        text.resize(MOST_GROWTH * encoded.len().min(STEP_BYTES) + SPARE_BYTES, 0);
        let (outcome, read, written) =
            self.decoder
                .decode_to_utf8_without_replacement(encoded, text, self.is_finished);
        text.truncate(written);
        if let DecoderResult::Malformed(..) = outcome {
            text.push(NEVER_IN_UTF8);
        }
        self.decoded.set_position(0);
        self.encoded.consume(read);
        Ok(())
    }
}

impl Read for Transcoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && !self.is_finished {
            self.decode_more()?;
        }
        self.decoded.read(buffer)
    }
}
