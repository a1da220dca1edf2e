//! The bytes of a [`Replica`], which let the log be trimmed. `docs/formats.md` specifies them.
//!
//! A snapshot's JSON records are arrays. They are written from tuples and read into structs, and a
//! field with a default may be missing from an array's end.

use std::collections::BTreeMap;
use std::io;

use serde::Deserialize;

use super::claims::Claims;
use super::replica::Replica;
use crate::Key;
use crate::gate::redis::batch::OwnedBatch;
use crate::gate::redis::wins::Wins;
use crate::gate::store::codec::{Bounded, damaged, put_json, put_keys};
use crate::gate::{gate_from_bytes, gate_to_bytes};

/// The most event times in one JSON record.
const MOST_TIMES: usize = 1 << 16;

/// The first record of a snapshot.
#[derive(Deserialize)]
struct Counts {
    version: u64,
    time: i64,
    claims: usize,
    receipts: usize,
    /// The number of batches of released keys that have event times.
    #[serde(default)]
    timed_releases: usize,
}

/// The record before the keys of a claim.
#[derive(Deserialize)]
struct ClaimHead {
    worker: String,
    sequence: u64,
    #[serde(default)]
    times: Vec<i64>,
}

/// Stores a receipt's verdicts as a string with a 0 or a 1 for each key.
pub(super) mod digits {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(in super::super) fn serialize<S: Serializer>(
        verdicts: &Option<Vec<bool>>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let digit = |is_new: &bool| if *is_new { '1' } else { '0' };
        let digits: Option<String> = verdicts.as_ref().map(|new| new.iter().map(digit).collect());
        digits.serialize(out)
    }

    pub(in super::super) fn deserialize<'a, D: Deserializer<'a>>(
        source: D,
    ) -> Result<Option<Vec<bool>>, D::Error> {
        let digits = Option::<String>::deserialize(source)?;
        Ok(digits.map(|digits| digits.bytes().map(|digit| digit == b'1').collect()))
    }
}

/// Decodes a snapshot of the log layout, for the fuzzer.
#[doc(hidden)]
pub fn check_log_snapshot(bytes: &[u8]) -> io::Result<()> {
    decode(bytes)?;
    Ok(())
}

/// About the number of bytes that [`encode`] returns.
pub(super) fn size(replica: &Replica) -> u64 {
    let keys = replica.claims.key_count() + replica.released.key_count();
    replica.gate.snapshot_size() + (keys * size_of::<Key>()) as u64
}

pub(super) fn encode(replica: &Replica) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_records(replica, &mut bytes).expect("writing to memory");
    bytes.append(&mut gate_to_bytes(&*replica.gate));
    bytes
}

/// Writes all of a snapshot that comes before the gate.
fn write_records(replica: &Replica, out: &mut Vec<u8>) -> io::Result<()> {
    let claims = replica.claims.all();
    let timed = replica.released.timed();
    let timed_releases = timed.keys.len().div_ceil(MOST_TIMES);
    let counts = (
        replica.version,
        replica.time,
        claims.len(),
        replica.receipts.len(),
        timed_releases,
    );
    put_json(out, &counts)?;
    for client_and_receipt in &replica.receipts {
        put_json(out, &client_and_receipt)?;
    }
    for claim in claims {
        put_json(out, &(claim.worker, claim.sequence, &claim.batch.times))?;
        put_keys(out, &claim.batch.keys)?;
    }
    for release in 0..timed_releases {
        let part = timed.as_batch().next_part(release * MOST_TIMES, MOST_TIMES);
        put_json(out, &part.times)?;
        put_keys(out, part.keys)?;
    }
    put_keys(out, &replica.released.untimed())
}

pub(super) fn decode(mut bytes: &[u8]) -> io::Result<Replica> {
    let records = &mut Bounded {
        left: bytes.len() as u64,
        bytes: &mut bytes,
    };
    let counts: Counts = records.json("its counts")?;
    let mut receipts = BTreeMap::new();
    for _ in 0..counts.receipts {
        let (client, receipt) = records.json("a receipt")?;
        receipts.insert(client, receipt);
    }
    let mut claims = Claims::default();
    for _ in 0..counts.claims {
        let head: ClaimHead = records.json("a claim")?;
        let batch = read_batch(records, head.times)?;
        claims.add(&head.worker, head.sequence, batch);
    }
    let mut releases = Vec::new();
    for _ in 0..counts.timed_releases {
        let times = records.json("a list of times")?;
        releases.push(read_batch(records, times)?);
    }
    releases.push(read_batch(records, Vec::new())?);

    let gate = gate_from_bytes(bytes).map_err(io::Error::other)?;
    let mut released = Wins::new(gate.settings());
    for release in releases {
        released.insert_all(release.as_batch());
    }
    Ok(Replica {
        gate,
        version: counts.version,
        time: counts.time,
        receipts,
        claims,
        released,
    })
}

/// Reads the keys that `times` belong to.
fn read_batch(records: &mut Bounded, times: Vec<i64>) -> io::Result<OwnedBatch> {
    let keys = records.keys()?;
    if !times.is_empty() && times.len() != keys.len() {
        return Err(damaged("a list of keys has another length than its times"));
    }
    Ok(OwnedBatch { keys, times })
}
