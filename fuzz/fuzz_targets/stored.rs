//! Stored gates, their logs, filters and fingerprints: any bytes open or give an error, and what
//! opens can be used. Checksums are made right, so that the decoders behind them are reached.
//!
//! Every result is dropped, since only a panic, a hang or a want of memory is a fault.

#![no_main]

use bloomgate::gate::{self, NearGate};
use bloomgate::jobs::{Fingerprint, Subject};
use bloomgate::{Gate, Key, ReadOptions, Session};
use tempfile::NamedTempFile;

/// The bytes that follow the first of these words become a record of the log.
const RECORD_MARK: &[u8] = b"RECORD";
/// The start of a snapshot, which its checksum does not cover.
const HEADER_BYTES: usize = 32;
const CHECKSUM_BYTES: usize = 8;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let stored = with_checksums(bytes);
    use_gate(&stored);
    use_filter(&stored);
    let _ = gate::check_log_snapshot(bytes);
    if bytes.starts_with(b"BLOOMNG") {
        use_near_gate(&stored);
    }
    if bytes.starts_with(b"BLOOMFP") {
        use_fingerprint(bytes);
    }
});

/// `bytes` as a snapshot and one record of its log, each with the right checksum.
fn with_checksums(bytes: &[u8]) -> Vec<u8> {
    let (snapshot, record) = split_at_record(bytes);
    let snapshot = without_last(CHECKSUM_BYTES, snapshot);
    let covered = snapshot.get(HEADER_BYTES..).unwrap_or_default();
    [
        snapshot,
        &checksum(covered),
        &record.len().to_le_bytes(),
        &checksum(record),
        record,
    ]
    .concat()
}

/// The bytes before and after the first [`RECORD_MARK`]. With no mark, the record is empty.
fn split_at_record(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut words = bytes.windows(RECORD_MARK.len());
    match words.position(|word| word == RECORD_MARK) {
        Some(at) => (&bytes[..at], &bytes[at + RECORD_MARK.len()..]),
        None => (bytes, &[]),
    }
}

fn without_last(count: usize, bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().saturating_sub(count)]
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    u64::from(crc32fast::hash(bytes)).to_le_bytes()
}

fn file_with(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn use_gate(stored: &[u8]) {
    if let Ok(mut gate) = gate::gate_from_bytes(stored) {
        let _ = gate.offer_many(["a", "b"]);
        let _ = gate.offer_keys_at(&[Key::of("a")], &[1]);
        let _ = gate.peek("a");
        let _ = gate.stats();
    }
}

fn use_filter(stored: &[u8]) {
    if let Ok(mut filter) = gate::filter_from_bytes(stored) {
        let _ = filter.insert(Key::of("a"));
        let _ = filter.error_rate();
        let _ = filter.estimated_count();
    }
}

fn use_near_gate(stored: &[u8]) {
    let file = file_with(stored);
    if let Ok(mut gate) = NearGate::load(&file) {
        let _ = gate.offer("a b");
        let _ = gate.stats();
    }
}

/// Gives a saved fingerprint the right hash, and compares it with itself.
fn use_fingerprint(bytes: &[u8]) {
    let body = without_last(blake3::OUT_LEN, bytes);
    let file = file_with(&[body, blake3::hash(body).as_bytes()].concat());
    let saved = Subject::open(file.path(), &ReadOptions::default()).unwrap_or_default();
    let twice = [saved.clone(), saved].concat();
    let _ = Fingerprint::default().run(&twice, &Session::default());
}
