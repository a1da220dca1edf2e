//! Compressed output on every core, yet as one gzip member or one zstd frame, since some readers
//! stop silently after the first.

use std::io::{self, Write};
use std::sync::Arc;

use flate2::Crc;
use flate2::write::DeflateEncoder;

use super::file::OutputFile;
use super::target::Target;
use super::{Finished, Outlet};
use crate::Result;
use crate::error::InFile;
use crate::read::Compression;

/// The thread count with which a packer does all its work on the calling thread.
pub(super) const NO_THREADS: usize = 0;

/// A header with no name and no time, so that the same rows give the same bytes.
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
/// An empty block that is flagged as the last.
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

/// Bytes with the work done that needs no order: for gzip, they are already compressed.
pub(super) struct Packed {
    bytes: Vec<u8>,
    /// For gzip, the checksum and the length of the bytes before compression.
    crc: Crc,
}

pub(super) fn pack(bytes: Vec<u8>, compression: Option<Compression>) -> Packed {
    let mut crc = Crc::new();
    if compression != Some(Compression::Gzip) || bytes.is_empty() {
        return Packed { bytes, crc };
    }
    crc.update(&bytes);
    let bytes = deflate(&bytes).expect("writing to memory");
    Packed { bytes, crc }
}

/// Blocks that end on a byte and refer to nothing before them, so that they can be joined.
fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let buffer = Vec::with_capacity(bytes.len() / 2);
    let mut encoder = DeflateEncoder::new(buffer, flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.flush_finish()
}

/// A text file, which may be compressed and may be a JSON array.
pub(super) struct Packer {
    name: String,
    compression: Option<Compression>,
    /// Whether the packer appends to a file that was not empty.
    pub(super) had_content: bool,
    outlet: Option<Arc<Outlet>>,
    array: JsonArray,
    sink: Sink,
}

#[derive(Clone, Copy, PartialEq)]
enum JsonArray {
    NotOpened,
    Empty,
    HasItems,
}

impl Packer {
    /// zstd gives the same bytes for any number of `threads` from 1 up.
    pub(super) fn create(target: &Target, threads: usize) -> Result<Self> {
        let file = OutputFile::create(target)?;
        let had_content = target.append && file.file().metadata().is_ok_and(|file| file.len() > 0);
        Ok(Self {
            name: target.name(),
            compression: target.compression,
            had_content,
            outlet: file.outlet().cloned(),
            array: JsonArray::NotOpened,
            sink: Sink::start(file, target.compression, threads).in_file(target.name())?,
        })
    }

    /// Starts a JSON array. Each later write is some of its items, and finishing closes it.
    pub(super) fn open_array(&mut self) -> Result<()> {
        self.array = JsonArray::Empty;
        self.put(b"[\n".to_vec())
    }

    /// Writes rows, after a comma if they follow other items of a JSON array.
    pub(super) fn write(&mut self, rows: Packed) -> Result<()> {
        if !rows.bytes.is_empty() {
            match self.array {
                JsonArray::NotOpened => {}
                JsonArray::Empty => self.array = JsonArray::HasItems,
                JsonArray::HasItems => self.put(b",\n".to_vec())?,
            }
        }
        self.sink.write(&rows).in_file(&self.name)
    }

    /// Packs and writes `bytes`, with nothing added.
    pub(super) fn put(&mut self, bytes: Vec<u8>) -> Result<()> {
        let packed = pack(bytes, self.compression);
        self.sink.write(&packed).in_file(&self.name)
    }

    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        self.outlet.as_ref()
    }

    pub(super) fn finish(mut self) -> Result<Finished> {
        if self.array != JsonArray::NotOpened {
            self.put(b"\n]\n".to_vec())?;
        }
        let file = self.sink.finish().in_file(self.name)?;
        Ok(file.close())
    }
}

enum Sink {
    Plain(OutputFile),
    Gzip { file: OutputFile, crc: Crc },
    Zstd(zstd::Encoder<'static, OutputFile>),
}

impl Sink {
    fn start(
        mut file: OutputFile,
        compression: Option<Compression>,
        threads: usize,
    ) -> io::Result<Self> {
        match compression {
            None => Ok(Self::Plain(file)),
            Some(Compression::Gzip) => {
                file.write_all(&GZIP_HEADER)?;
                let crc = Crc::new();
                Ok(Self::Gzip { file, crc })
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.multithread(threads as u32)?;
                Ok(Self::Zstd(encoder))
            }
        }
    }

    fn write(&mut self, packed: &Packed) -> io::Result<()> {
        match self {
            Self::Plain(file) => file.write_all(&packed.bytes),
            Self::Zstd(encoder) => encoder.write_all(&packed.bytes),
            Self::Gzip { file, crc } => {
                crc.combine(&packed.crc);
                file.write_all(&packed.bytes)
            }
        }
    }

    fn finish(self) -> io::Result<OutputFile> {
        match self {
            Self::Plain(file) => Ok(file),
            Self::Zstd(encoder) => encoder.finish(),
            Self::Gzip { mut file, crc } => {
                let mut trailer = LAST_DEFLATE_BLOCK.to_vec();
                trailer.extend(crc.sum().to_le_bytes());
                trailer.extend(crc.amount().to_le_bytes());
                file.write_all(&trailer)?;
                Ok(file)
            }
        }
    }
}
