//! Stored gates, their logs, filters and fingerprints: any bytes open or give an error, and what opens
//! can be used. Checksums are made right, so that the decoders behind them are reached.

#![no_main]

use bloomgate::gate::{self, NearGate};
use bloomgate::jobs::{Fingerprint, Subject};
use bloomgate::{Gate, Key, ReadOptions, Session};

/// What follows the first `RECORD` in the bytes becomes a record of the log.
fn framed(bytes: &[u8]) -> Vec<u8> {
    let cut = bytes.windows(6).position(|word| word == b"RECORD");
    let (snapshot, record) = cut.map_or((bytes, &[][..]), |at| (&bytes[..at], &bytes[at + 6..]));
    let snapshot = &snapshot[..snapshot.len().saturating_sub(8)];
    let sum = |bytes: &[u8]| u64::from(crc32fast::hash(bytes)).to_le_bytes();
    [
        snapshot,
        &sum(snapshot.get(32..).unwrap_or_default()),
        &record.len().to_le_bytes(),
        &sum(record),
        record,
    ]
    .concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = || tempfile::NamedTempFile::new().unwrap();
    if let Ok(mut gate) = gate::gate_from_bytes(&framed(bytes)) {
        let _ = (
            gate.offer_many(["a", "b"]),
            gate.offer_keys_at(&[Key::of("a")], &[1]),
            gate.peek("a"),
            gate.stats(),
        );
    }
    if let Ok(mut filter) = gate::filter_from_bytes(&framed(bytes)) {
        let _ = (
            filter.insert(Key::of("a")),
            filter.error_rate(),
            filter.estimated_count(),
        );
    }
    let _ = gate::check_log_snapshot(bytes);
    if bytes.starts_with(b"BLOOMNG") {
        let file = file();
        std::fs::write(&file, framed(bytes)).unwrap();
        let _ = NearGate::load(&file).map(|mut gate| (gate.offer("a b"), gate.stats()));
    }
    if bytes.starts_with(b"BLOOMFP") {
        let (file, body) = (file(), &bytes[..bytes.len().saturating_sub(32)]);
        std::fs::write(&file, [body, blake3::hash(body).as_bytes()].concat()).unwrap();
        let saved = Subject::open(file.path(), &ReadOptions::default()).unwrap_or_default();
        let _ = Fingerprint::default().run(&[saved.clone(), saved].concat(), &Session::default());
    }
});
