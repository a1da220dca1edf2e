//! The frame of a stored gate or filter: a header, a snapshot, and a log of records.

use std::io::{self, Read, Write};

use super::codec::{Bounded, damaged, put, put_filter, take_filter};
use super::stored::{ANY_GATE, Decoder, Stored};
use super::summed::Summed;
use crate::gate::AnyGate;
use crate::{BloomFilter, Error, Result};

const VERSION: u64 = 1;
const MAGIC_BYTES: usize = 8;
/// The magic, the version and the two numbers of the committed length.
const HEADER_BYTES: u64 = 32;
const CHECKSUM_BYTES: u64 = 8;
/// Where the header says how much of the file is known to be whole.
pub(super) const COMMITTED_AT: u64 = 16;
/// A record's length and its checksum.
pub(super) const RECORD_HEAD_BYTES: u64 = 16;
/// Enough room for the frame, the settings and the counts, as a rule.
const OVERHEAD_BYTES: usize = 1024;
/// What an error calls bytes that come from no file.
const IN_MEMORY: &str = "the bytes";

/// What a file holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    KeyGate,
    NearGate,
    Filter,
}

impl Content {
    /// The first bytes of the file.
    fn magic(self) -> &'static [u8; MAGIC_BYTES] {
        match self {
            Self::KeyGate => b"BLOOMGT\n",
            Self::NearGate => b"BLOOMNG\n",
            Self::Filter => b"BLOOMFL\n",
        }
    }

    fn of_magic(magic: &[u8]) -> Option<Self> {
        [Self::KeyGate, Self::NearGate, Self::Filter]
            .into_iter()
            .find(|content| content.magic() == magic)
    }

    /// What `file` holds, going by its first bytes.
    pub(in crate::gate) fn of_file(mut file: impl Read) -> Option<Self> {
        let mut magic = [0; MAGIC_BYTES];
        file.read_exact(&mut magic).ok()?;
        Self::of_magic(&magic)
    }
}

/// A length and its complement, so that damage to the length shows.
pub(super) fn committed(length: u64) -> [u64; 2] {
    [length, !length]
}

/// The numbers that go before a record in the log.
pub(super) fn record_head(record: &[u8]) -> [u64; 2] {
    [record.len() as u64, crc32fast::hash(record).into()]
}

/// Writes a header, a body and its checksum, and returns the number of bytes written.
fn write_framed(
    out: &mut dyn Write,
    content: Content,
    write_body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<u64> {
    out.write_all(content.magic())?;
    put(out, &[VERSION])?;
    put(out, &committed(0))?;
    let mut summed = Summed::new(&mut *out);
    write_body(&mut summed)?;
    let body = summed.finish();
    put(out, &[body.checksum])?;
    Ok(HEADER_BYTES + body.count + CHECKSUM_BYTES)
}

/// Writes a gate with an empty log, and returns the number of bytes written.
pub(super) fn write_gate(out: &mut dyn Write, gate: &(impl Stored + ?Sized)) -> io::Result<u64> {
    write_framed(out, gate.content(), |out| gate.write_snapshot(out))
}

/// The error for a file that is sound, but is not what the caller can use.
fn unsupported(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, problem)
}

struct Header {
    content: Content,
    /// The length that the file had at its last commit.
    committed: u64,
}

fn read_content(bytes: &mut Bounded, accepted: &[Content]) -> io::Result<Content> {
    let mut magic = [0u8; MAGIC_BYTES];
    let found = match bytes.fill(&mut magic, "its header") {
        Ok(()) => Content::of_magic(&magic),
        Err(_) => None,
    };
    let problem = match found {
        Some(content) if accepted.contains(&content) => return Ok(content),
        _ if accepted == [Content::Filter] => "this is not a stored filter",
        Some(Content::NearGate) => "this is a near gate, which holds shingles and not keys",
        Some(Content::KeyGate) => "this gate holds keys, and is no near gate",
        Some(Content::Filter) | None => "this is not a stored gate",
    };
    Err(unsupported(problem))
}

fn read_header(bytes: &mut Bounded, accepted: &[Content]) -> io::Result<Header> {
    let content = read_content(bytes, accepted)?;
    let [version, length, complement] = bytes.numbers("its header")?;
    if version != VERSION {
        return Err(unsupported(&format!(
            "this has format version {version}; upgrade bloomgate to read it"
        )));
    }
    let is_cut_short = length.saturating_sub(HEADER_BYTES) > bytes.left;
    if committed(length) != [length, complement] || is_cut_short {
        return Err(damaged("it is shorter than its header says"));
    }
    Ok(Header {
        content,
        committed: length,
    })
}

/// Reads the body that follows a header, and compares it with its checksum.
fn read_body<T>(
    bytes: &mut Bounded,
    decode: impl FnOnce(&mut Bounded) -> io::Result<T>,
) -> io::Result<T> {
    let mut summed = Summed::new(&mut *bytes.bytes);
    let value = decode(&mut Bounded {
        bytes: &mut summed,
        left: bytes.left,
    })?;
    let body = summed.finish();
    bytes.left -= body.count;
    if bytes.number("its checksum")? != body.checksum {
        return Err(damaged("its checksum is wrong"));
    }
    Ok(value)
}

/// The library's error for a failure to read the file `name`.
fn explain(name: &str, error: io::Error) -> Error {
    let problem = match error.kind() {
        io::ErrorKind::Unsupported => error.to_string(),
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
            format!("this is damaged or cut short: {error}")
        }
        _ => {
            return Error::Io {
                name: name.into(),
                source: error,
            };
        }
    };
    Error::State {
        file: name.into(),
        problem,
    }
}

/// A gate that was read from a file.
pub(super) struct Loaded<G: ?Sized> {
    pub(super) gate: Box<G>,
    /// The number of the file's bytes that are good. What a crash tore off the log is left out.
    pub(super) good_length: u64,
}

impl<G: Stored + ?Sized> Decoder<G> {
    /// Reads the `length` bytes of the file `name`.
    pub(super) fn read(&self, name: &str, reader: &mut dyn Read, length: u64) -> Result<Loaded<G>> {
        let mut bytes = Bounded {
            bytes: reader,
            left: length,
        };
        self.read_snapshot_and_log(&mut bytes)
            .map_err(|error| explain(name, error))
    }

    fn read_snapshot_and_log(&self, bytes: &mut Bounded) -> io::Result<Loaded<G>> {
        let length = bytes.left;
        let header = read_header(bytes, self.accepted)?;
        let mut gate = read_body(bytes, |body| (self.read_snapshot)(header.content, body))?;
        let mut good_length = length - bytes.left;
        while let Some(record) = next_record(bytes)? {
            gate.replay(&mut Bounded {
                bytes: &mut record.as_slice(),
                left: record.len() as u64,
            })?;
            good_length = length - bytes.left;
        }
        if good_length < header.committed {
            return Err(damaged("a record of its log is wrong"));
        }
        Ok(Loaded { gate, good_length })
    }

    /// The gate in these bytes.
    pub(in crate::gate) fn decode(&self, mut bytes: &[u8]) -> Result<Box<G>> {
        let length = bytes.len() as u64;
        Ok(self.read(IN_MEMORY, &mut bytes, length)?.gate)
    }
}

/// `None` at the end of the log, and at a record that is torn.
fn next_record(bytes: &mut Bounded) -> io::Result<Option<Vec<u8>>> {
    if bytes.left < RECORD_HEAD_BYTES {
        return Ok(None);
    }
    let [length, checksum] = bytes.numbers("a record")?;
    if length == 0 || length > bytes.left {
        return Ok(None);
    }
    let mut record = vec![0u8; length as usize];
    bytes.fill(&mut record, "a record")?;
    let is_whole = record_head(&record) == [length, checksum];
    Ok(is_whole.then_some(record))
}

/// A gate as the bytes that [`save`](super::save) writes.
pub fn gate_to_bytes(gate: &dyn AnyGate) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(gate.snapshot_size() as usize + OVERHEAD_BYTES);
    write_gate(&mut bytes, gate).expect("writing to memory");
    bytes
}

/// The gate in these bytes.
pub fn gate_from_bytes(bytes: &[u8]) -> Result<Box<dyn AnyGate>> {
    ANY_GATE.decode(bytes)
}

/// A plain filter as bytes, with a version and a checksum.
pub fn filter_to_bytes(filter: &BloomFilter) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of_val(filter.words()) + OVERHEAD_BYTES);
    write_framed(&mut bytes, Content::Filter, |out| put_filter(out, filter))
        .expect("writing to memory");
    bytes
}

/// The filter in these bytes.
pub fn filter_from_bytes(bytes: &[u8]) -> Result<BloomFilter> {
    read_filter(bytes).map_err(|error| explain(IN_MEMORY, error))
}

fn read_filter(mut bytes: &[u8]) -> io::Result<BloomFilter> {
    let mut bytes = Bounded {
        left: bytes.len() as u64,
        bytes: &mut bytes,
    };
    read_header(&mut bytes, &[Content::Filter])?;
    read_body(&mut bytes, take_filter)
}

pub(super) fn is_gate_or_empty(file: impl Read) -> bool {
    let mut magic = Vec::new();
    if file
        .take(MAGIC_BYTES as u64)
        .read_to_end(&mut magic)
        .is_err()
    {
        return false;
    }
    let content = Content::of_magic(&magic);
    magic.is_empty() || matches!(content, Some(Content::KeyGate | Content::NearGate))
}
