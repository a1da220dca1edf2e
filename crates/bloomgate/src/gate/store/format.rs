//! The frame of a stored gate or filter: a header, a snapshot, and a log of records.

use std::io::{self, Read, Write};

use super::any::{AnyGate, Stored, read_snapshot};
use super::codec::{Bounded, damaged, put, put_filter, take_filter};
use crate::{BloomFilter, Error, Result};

pub(in crate::gate) const NEAR_GATE: &[u8; 8] = b"BLOOMNG\n";
pub(super) const GATE: &[u8; 8] = b"BLOOMGT\n";
const FILTER: &[u8; 8] = b"BLOOMFL\n";
const VERSION: u64 = 1;
/// Where the header says how much of the file is known to be whole.
pub(super) const COMMITTED_AT: u64 = 16;

/// How a kind of gate's file starts, and what reads its snapshot.
pub(in crate::gate) type Kind<G> = (&'static [u8; 8], fn(&mut Bounded) -> io::Result<Box<G>>);
pub(super) const KEYS: Kind<dyn AnyGate> = (GATE, read_snapshot);

/// Passes bytes on and sums them.
struct Summed<T> {
    inner: T,
    sum: crc32fast::Hasher,
    count: u64,
}

impl<T> Summed<T> {
    fn new(inner: T) -> Self {
        Self {
            inner,
            sum: crc32fast::Hasher::new(),
            count: 0,
        }
    }

    fn note(&mut self, bytes: &[u8]) -> usize {
        self.sum.update(bytes);
        self.count += bytes.len() as u64;
        bytes.len()
    }
}

impl<T: Write> Write for Summed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner
            .write(bytes)
            .map(|count| self.note(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<T: Read> Read for Summed<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.inner
            .read(bytes)
            .map(|count| self.note(&bytes[..count]))
    }
}

/// A length and its complement, so that damage to it shows.
pub(super) fn committed(length: u64) -> [u64; 2] {
    [length, !length]
}

/// Returns the number of bytes written.
fn write_framed(
    out: &mut dyn Write,
    magic: &[u8; 8],
    body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<u64> {
    out.write_all(magic)?;
    put(out, &[&[VERSION][..], &committed(0)].concat())?;
    let mut summed = Summed::new(&mut *out);
    body(&mut summed)?;
    let (sum, count) = (summed.sum.finalize(), summed.count);
    put(out, &[sum.into()]).map(|()| 40 + count)
}

pub(super) fn write_gate(out: &mut dyn Write, gate: &(impl Stored + ?Sized)) -> io::Result<u64> {
    write_framed(out, gate.magic(), |out| gate.write_snapshot(out))
}

/// What goes before a record in the log.
pub(super) fn record_head(record: &[u8]) -> [u64; 2] {
    [record.len() as u64, crc32fast::hash(record).into()]
}

/// The body, and the committed length.
fn read_framed<T>(
    bytes: &mut Bounded,
    magic: &[u8; 8],
    body: impl FnOnce(&mut Bounded) -> io::Result<T>,
) -> io::Result<(T, u64)> {
    let refuse = |problem: String| Err(io::Error::new(io::ErrorKind::Unsupported, problem));
    let mut start = [0u8; 8];
    if bytes.fill(&mut start, "").is_err() || start != *magic {
        return refuse(match (magic, &start) {
            (GATE, NEAR_GATE) => "this is a near gate, which holds shingles and not keys".into(),
            (NEAR_GATE, GATE) => "this gate holds keys, and is no near gate".into(),
            _ => format!(
                "this is not a stored {}",
                if magic == FILTER { "filter" } else { "gate" }
            ),
        });
    }
    let [version, length, check] = bytes.numbers("its header")?;
    if version != VERSION {
        return refuse(format!(
            "this has format version {version}; upgrade bloomgate to read it"
        ));
    }
    if committed(length) != [length, check] || length.saturating_sub(32) > bytes.left {
        return Err(damaged("it is shorter than its header says"));
    }
    let mut summed = Summed::new(&mut *bytes.bytes);
    let value = body(&mut Bounded {
        bytes: &mut summed,
        left: bytes.left,
    })?;
    let (sum, count) = (summed.sum.finalize(), summed.count);
    bytes.left -= count;
    if bytes.numbers("its checksum")? == [u64::from(sum)] {
        Ok((value, length))
    } else {
        Err(damaged("its checksum is wrong"))
    }
}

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

/// The gate, and how many of the `length` bytes are good. What a crash tore off the log is left out.
pub(super) fn read_gate<G: Stored + ?Sized>(
    name: &str,
    reader: &mut dyn Read,
    length: u64,
    (magic, snapshot): Kind<G>,
) -> Result<(Box<G>, u64)> {
    let bytes = &mut Bounded {
        bytes: reader,
        left: length,
    };
    let mut read = || {
        let (mut gate, committed) = read_framed(bytes, magic, snapshot)?;
        let mut good = length - bytes.left;
        while let Some(record) = next_record(bytes)? {
            gate.replay(&mut Bounded {
                bytes: &mut &record[..],
                left: record.len() as u64,
            })?;
            good = length - bytes.left;
        }
        if good < committed {
            Err(damaged("a record of its log is wrong"))
        } else {
            Ok((gate, good))
        }
    };
    read().map_err(|error| explain(name, error))
}

fn next_record(bytes: &mut Bounded) -> io::Result<Option<Vec<u8>>> {
    if bytes.left < 16 {
        return Ok(None);
    }
    let head @ [length, _] = bytes.numbers("a record")?;
    if length == 0 || length > bytes.left {
        return Ok(None);
    }
    let mut record = vec![0u8; length as usize];
    bytes.fill(&mut record, "a record")?;
    Ok((record_head(&record) == head).then_some(record))
}

/// A gate as the bytes that [`save`](super::save) writes.
pub fn gate_to_bytes(gate: &dyn AnyGate) -> Vec<u8> {
    stored_bytes(gate)
}

pub(in crate::gate) fn stored_bytes(gate: &dyn Stored) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(gate.snapshot_size() as usize + 1024);
    write_gate(&mut bytes, gate).expect("writing to memory");
    bytes
}

/// The gate in these bytes.
pub fn gate_from_bytes(bytes: &[u8]) -> Result<Box<dyn AnyGate>> {
    from_bytes_as(bytes, KEYS)
}

pub(in crate::gate) fn from_bytes_as<G: Stored + ?Sized>(
    mut bytes: &[u8],
    kind: Kind<G>,
) -> Result<Box<G>> {
    let length = bytes.len() as u64;
    read_gate("the bytes", &mut bytes, length, kind).map(|(gate, _)| gate)
}

/// A plain filter as bytes, with a version and a checksum.
pub fn filter_to_bytes(filter: &BloomFilter) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of_val(filter.words()) + 64);
    write_framed(&mut bytes, FILTER, |out| put_filter(out, filter)).expect("writing to memory");
    bytes
}

/// The filter in these bytes.
pub fn filter_from_bytes(mut bytes: &[u8]) -> Result<BloomFilter> {
    let left = bytes.len() as u64;
    let read = read_framed(
        &mut Bounded {
            bytes: &mut bytes,
            left,
        },
        FILTER,
        take_filter,
    );
    read.map(|(filter, _)| filter)
        .map_err(|error| explain("the bytes", error))
}

pub(super) fn is_gate_or_empty(file: impl Read) -> bool {
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start).is_ok() && (start.is_empty() || start == GATE)
}
