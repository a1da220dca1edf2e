//! A client's copy of a gate in the log layout. Every copy takes the same entries in the same order,
//! so all reach the same verdicts.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claims::Claims;
use super::client::RECEIPT_LIFE;
use crate::gate::store::codec::{Bounded, put_json, put_keys};
use crate::gate::{AnyGate, Clock, Settings, gate_from_bytes, gate_to_bytes};
use crate::{Error, Key, Result};

/// An entry of the log, apart from its keys.
#[derive(Deserialize)]
pub(super) struct Head {
    kind: EntryKind,
    client: String,
    sequence: u64,
    time: i64,
    /// The time of the entry before, which shows a log that has taken another course.
    pub(super) after: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum EntryKind {
    Offer,
    /// An offer whose new keys are pending.
    Claim,
    /// Wins those of its keys that are released. The gate, its counts and its time stay as they are.
    Retake,
    /// A retake whose new keys are pending.
    Reclaim,
    /// The client's claims up to this sequence number are final.
    Settle,
    /// The client's claims are void.
    Release,
}

/// The answer to a client's last offer. A client whose reply was lost may need it from a snapshot.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) sequence: u64,
    time: i64,
    /// A 0 or a 1 for each key, or nothing if the gate was full.
    #[serde(with = "flags")]
    pub(super) verdicts: Option<Vec<bool>>,
}

mod flags {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(flags: &Option<Vec<bool>>, out: S) -> Result<S::Ok, S::Error> {
        let text = |flags: &Vec<bool>| flags.iter().map(|&flag| if flag { '1' } else { '0' }).collect::<String>();
        flags.as_ref().map(text).serialize(out)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(text: D) -> Result<Option<Vec<bool>>, D::Error> {
        Ok(Option::<String>::deserialize(text)?.map(|text| text.bytes().map(|flag| flag == b'1').collect()))
    }
}

pub(super) struct Replica {
    pub(super) gate: Box<dyn AnyGate>,
    /// The last entry that was taken, and its time.
    pub(super) version: u64,
    pub(super) time: i64,
    pub(super) receipts: BTreeMap<String, Receipt>,
    pub(super) claims: Claims,
    /// Keys whose claims lapsed. Each is new once more.
    pub(super) released: HashSet<Key>,
}

/// A batch's keys, followed by their event times if it has any.
pub(super) fn pack(keys: &[Key], times: &[i64]) -> Vec<u8> {
    [bytemuck::cast_slice::<_, u8>(keys), bytemuck::cast_slice(times)].concat()
}

impl Replica {
    pub(super) fn empty(settings: &Settings, version: u64) -> Result<Self> {
        let (receipts, claims, released) = Default::default();
        Ok(Self { gate: settings.build()?, version, time: 0, receipts, claims, released })
    }

    pub(super) fn unpack(&self, head: &Head, bytes: &[u8]) -> (Vec<Key>, Vec<i64>) {
        let has_times = self.gate.settings().event_time && matches!(head.kind, EntryKind::Offer | EntryKind::Claim);
        let count = bytes.len() / if has_times { 24 } else { 16 };
        let (keys, times) = bytes.split_at(16 * count);
        (bytemuck::pod_collect_to_vec(keys), bytemuck::pod_collect_to_vec(times))
    }

    fn decide(&mut self, keys: &[Key], times: &[i64], now: i64) -> Result<Vec<bool>> {
        self.gate.set_clock(Clock::new(move || now));
        let mut new = if self.gate.settings().event_time {
            self.gate.offer_keys_at(keys, times)
        } else {
            self.gate.offer_keys(keys)
        }?;
        if !self.released.is_empty() {
            keys.iter().zip(&mut new).for_each(|(key, new)| *new |= self.released.remove(key));
        }
        Ok(new)
    }

    /// Takes the next entry. After an error the copy is of no more use.
    pub(super) fn apply(&mut self, head: Head, keys: &[Key], times: &[i64]) -> Result<()> {
        let Head { kind, client, sequence, time, .. } = head;
        (self.version, self.time) = (self.version + 1, time);
        let verdicts = match kind {
            EntryKind::Settle => {
                self.claims.remove_through(&client, sequence);
                return Ok(());
            }
            EntryKind::Release => {
                let batches = self.claims.remove_through(&client, sequence);
                self.released.extend(batches.into_iter().flatten());
                return Ok(());
            }
            EntryKind::Retake | EntryKind::Reclaim => Some(keys.iter().map(|key| self.released.remove(key)).collect()),
            EntryKind::Offer | EntryKind::Claim => match self.decide(keys, times, time) {
                Err(Error::Full { .. }) => None,
                decided => Some(decided?),
            },
        };
        if let (EntryKind::Claim | EntryKind::Reclaim, Some(new)) = (kind, &verdicts) {
            let won = keys.iter().zip(new).filter(|(_, new)| **new).map(|(key, _)| *key);
            self.claims.add(&client, sequence, won.collect());
        }
        if self.receipts.insert(client, Receipt { sequence, time, verdicts }).is_none() {
            self.receipts.retain(|_, receipt| receipt.time + RECEIPT_LIFE >= time);
        }
        Ok(())
    }

    pub(super) fn peek(&mut self, keys: &[Key], now: i64, span: Option<Duration>) -> Result<Vec<bool>> {
        let new = self.gate.peek_at(keys, now, span)?;
        Ok(keys.iter().zip(new).map(|(key, new)| new || self.released.contains(key)).collect())
    }

    /// About the size of a snapshot.
    pub(super) fn bytes(&self) -> u64 {
        self.gate.snapshot_size() + 16 * (self.claims.key_count() + self.released.len()) as u64
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let batch_count = self.claims.batches().count();
        let mut write = || {
            put_json(&mut bytes, &(self.version, self.time, batch_count, self.receipts.len()))?;
            self.receipts.iter().try_for_each(|receipt| put_json(&mut bytes, &receipt))?;
            for (worker, sequence, keys) in self.claims.batches() {
                put_json(&mut bytes, &(worker, sequence))?;
                put_keys(&mut bytes, keys)?;
            }
            put_keys(&mut bytes, &self.released.iter().copied().collect::<Vec<_>>())
        };
        write().expect("writing to memory");
        bytes.append(&mut gate_to_bytes(&*self.gate));
        bytes
    }

    pub(super) fn from_bytes(mut bytes: &[u8]) -> io::Result<Self> {
        let left = bytes.len() as u64;
        let head = &mut Bounded { bytes: &mut bytes, left };
        let (version, time, batch_count, receipts): (_, _, usize, usize) = head.json("its counts")?;
        let receipts = (0..receipts).map(|_| head.json("a receipt")).collect::<io::Result<_>>()?;
        let mut claims = Claims::default();
        for _ in 0..batch_count {
            let (worker, sequence): (String, u64) = head.json("a claim")?;
            claims.add(&worker, sequence, head.keys()?);
        }
        let released = head.keys()?.into_iter().collect();
        Ok(Self { gate: gate_from_bytes(bytes).map_err(io::Error::other)?, version, time, receipts, claims, released })
    }
}
