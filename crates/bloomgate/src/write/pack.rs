//! Compressed output on every core, yet as one gzip member or one zstd frame, since some readers
//! stop silently after the first.

use std::io::Write;
use std::sync::Arc;

use flate2::Crc;
use flate2::write::DeflateEncoder;

use super::file::{Finished, OutputFile};
use super::outlet::Outlet;
use super::targets::Target;
use crate::Result;
use crate::error::InFile;
use crate::read::Compression;

/// No name and no time, so that the same rows give the same bytes.
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

/// Bytes with the work done that needs no order.
pub(crate) struct Packed {
    bytes: Vec<u8>,
    crc: Crc,
}

pub(super) fn pack(bytes: Vec<u8>, compression: Option<Compression>) -> Packed {
    let mut crc = Crc::new();
    if compression != Some(Compression::Gzip) || bytes.is_empty() {
        return Packed { bytes, crc };
    }
    crc.update(&bytes);
    // Flushed blocks end on a byte and refer to nothing before them, so they can be joined.
    let mut deflate = DeflateEncoder::new(
        Vec::with_capacity(bytes.len() / 2),
        flate2::Compression::default(),
    );
    let bytes = deflate
        .write_all(&bytes)
        .and_then(|()| deflate.flush_finish())
        .expect("writing to memory");
    Packed { bytes, crc }
}

pub(super) struct Packer {
    name: String,
    compression: Option<Compression>,
    /// Whether it is appending to a file that was not empty.
    pub(super) had_content: bool,
    outlet: Option<Arc<Outlet>>,
    /// Inside a JSON array: whether it has an item yet.
    array: Option<bool>,
    sink: Sink,
}

enum Sink {
    Plain(OutputFile),
    Gzip(OutputFile, Crc),
    Zstd(zstd::Encoder<'static, OutputFile>),
}

impl Packer {
    /// zstd gives the same bytes for any number of `threads` from 1 up; 0 starts none.
    pub(super) fn create(target: &Target, threads: usize) -> Result<Self> {
        let mut file = OutputFile::create(target)?;
        let outlet = file.outlet().cloned();
        let had_content = target.append && file.file().metadata().is_ok_and(|file| file.len() > 0);
        let start = || match target.compression {
            None => Ok(Sink::Plain(file)),
            Some(Compression::Gzip) => file
                .write_all(&GZIP_HEADER)
                .map(|()| Sink::Gzip(file, Crc::new())),
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.multithread(threads as u32)?;
                Ok(Sink::Zstd(encoder))
            }
        };
        Ok(Self {
            sink: start().in_file(target.name())?,
            name: target.name(),
            compression: target.compression,
            had_content,
            outlet,
            array: None,
        })
    }

    /// Starts a JSON array. Each later write is some of its items, and finishing closes it.
    pub(super) fn open_array(&mut self) -> Result<()> {
        self.array = Some(false);
        self.put(b"[\n".to_vec())
    }

    pub(super) fn write(&mut self, packed: Packed) -> Result<()> {
        if !packed.bytes.is_empty()
            && self
                .array
                .as_mut()
                .is_some_and(|has_item| std::mem::replace(has_item, true))
        {
            self.put(b",\n".to_vec())?;
        }
        self.write_as_is(packed)
    }

    pub(super) fn put(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.write_as_is(pack(bytes, self.compression))
    }

    fn write_as_is(&mut self, packed: Packed) -> Result<()> {
        let written = match &mut self.sink {
            Sink::Plain(file) => file.write_all(&packed.bytes),
            Sink::Zstd(encoder) => encoder.write_all(&packed.bytes),
            Sink::Gzip(file, crc) => {
                crc.combine(&packed.crc);
                file.write_all(&packed.bytes)
            }
        };
        written.in_file(&self.name)
    }

    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        self.outlet.as_ref()
    }

    pub(super) fn finish(mut self) -> Result<Finished> {
        if self.array.is_some() {
            self.put(b"\n]\n".to_vec())?;
        }
        let file = match self.sink {
            Sink::Plain(file) => Ok(file),
            Sink::Zstd(encoder) => encoder.finish(),
            Sink::Gzip(mut file, crc) => {
                let trailer = [
                    &LAST_DEFLATE_BLOCK[..],
                    &crc.sum().to_le_bytes(),
                    &crc.amount().to_le_bytes(),
                ];
                file.write_all(&trailer.concat()).map(|()| file)
            }
        };
        Ok(file.in_file(self.name)?.close())
    }
}
