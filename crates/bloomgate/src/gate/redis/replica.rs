//! A client's copy of a gate in the log layout. Every copy takes the same entries in the same order,
//! so all reach the same verdicts.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum EntryKind {
    Offer,
    /// An offer whose new keys are pending.
    Claim,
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
    /// The pending keys by client and sequence number.
    claims: BTreeMap<(String, u64), Vec<Key>>,
    /// Keys whose claims lapsed. Each is new once more.
    released: HashSet<Key>,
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

    pub(super) fn unpack(&self, bytes: &[u8]) -> (Vec<Key>, Vec<i64>) {
        let count = bytes.len() / if self.gate.settings().event_time { 24 } else { 16 };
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
        if matches!(kind, EntryKind::Settle | EntryKind::Release) {
            for (_, keys) in self.claims.extract_if((client.clone(), 0)..=(client, sequence), |_, _| true) {
                self.released.extend(keys.into_iter().filter(|_| kind == EntryKind::Release));
            }
            return Ok(());
        }
        let verdicts = match self.decide(keys, times, time) {
            Err(Error::Full { .. }) => None,
            decided => Some(decided?),
        };
        if let (EntryKind::Claim, Some(new)) = (kind, &verdicts) {
            let won = keys.iter().zip(new).filter(|(_, new)| **new).map(|(key, _)| *key);
            self.claims.insert((client.clone(), sequence), won.collect());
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
        let keys: usize = self.claims.values().map(Vec::len).sum();
        self.gate.snapshot_size() + 16 * (keys + self.released.len()) as u64
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let claimants: Vec<_> = self.claims.keys().collect();
        let mut write = || {
            put_json(&mut bytes, &(self.version, self.time, claimants.len(), self.receipts.len()))?;
            self.receipts.iter().try_for_each(|receipt| put_json(&mut bytes, &receipt))?;
            for (claimant, keys) in &self.claims {
                put_json(&mut bytes, claimant).and_then(|()| put_keys(&mut bytes, keys))?;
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
        let (version, time, claims, receipts): (_, _, usize, usize) = head.json("its counts")?;
        let receipts = (0..receipts).map(|_| head.json("a receipt")).collect::<io::Result<_>>()?;
        let claims = (0..claims).map(|_| Ok((head.json("a claim")?, head.keys()?))).collect::<io::Result<_>>()?;
        let released = head.keys()?.into_iter().collect();
        Ok(Self { gate: gate_from_bytes(bytes).map_err(io::Error::other)?, version, time, receipts, claims, released })
    }
}
