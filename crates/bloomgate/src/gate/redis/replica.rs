//! A client's copy of a gate in the log layout. Every copy takes the same entries in the same order,
//! so all reach the same verdicts.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claims::Claims;
use super::client::RECEIPT_LIFE;
use super::wins::{Batch, Wins};
use crate::gate::store::codec::{Bounded, damaged, put_json, put_keys};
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
    /// Releases its keys, which the client won and has not used.
    Return,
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

    pub(super) fn serialize<S: Serializer>(
        flags: &Option<Vec<bool>>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let text = |flags: &Vec<bool>| {
            flags
                .iter()
                .map(|&flag| if flag { '1' } else { '0' })
                .collect::<String>()
        };
        flags.as_ref().map(text).serialize(out)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(
        text: D,
    ) -> Result<Option<Vec<bool>>, D::Error> {
        Ok(Option::<String>::deserialize(text)?
            .map(|text| text.bytes().map(|flag| flag == b'1').collect()))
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
    pub(super) released: Wins,
}

/// The start of a snapshot.
#[derive(Deserialize)]
struct Counts {
    version: u64,
    time: i64,
    claims: usize,
    receipts: usize,
    /// The batches of released keys that have event times.
    #[serde(default)]
    timed_releases: usize,
}

/// What a snapshot has before the keys of a claim.
#[derive(Deserialize)]
struct ClaimHead {
    worker: String,
    sequence: u64,
    #[serde(default)]
    times: Vec<i64>,
}

/// The most event times in one piece of a snapshot's JSON.
const MOST_TIMES: usize = 1 << 16;

/// Reads the keys that `times` belong to.
fn read_batch(bytes: &mut Bounded, times: Vec<i64>) -> io::Result<Batch> {
    let keys = bytes.keys()?;
    if !times.is_empty() && times.len() != keys.len() {
        return Err(damaged("a list of keys has another length than its times"));
    }
    Ok(Batch { keys, times })
}

/// A batch's keys, followed by their event times if it has any.
pub(super) fn pack(keys: &[Key], times: &[i64]) -> Vec<u8> {
    [
        bytemuck::cast_slice::<_, u8>(keys),
        bytemuck::cast_slice(times),
    ]
    .concat()
}

impl Replica {
    pub(super) fn empty(settings: &Settings, version: u64) -> Result<Self> {
        Ok(Self {
            gate: settings.build()?,
            version,
            time: 0,
            receipts: BTreeMap::new(),
            claims: Claims::default(),
            released: Wins::new(settings),
        })
    }

    pub(super) fn unpack(&self, bytes: &[u8]) -> (Vec<Key>, Vec<i64>) {
        let count = bytes.len()
            / if self.gate.settings().event_time {
                24
            } else {
                16
            };
        let (keys, times) = bytes.split_at(16 * count);
        (
            bytemuck::pod_collect_to_vec(keys),
            bytemuck::pod_collect_to_vec(times),
        )
    }

    fn decide(&mut self, keys: &[Key], times: &[i64], now: i64) -> Result<Vec<bool>> {
        self.gate.set_clock(Clock::new(move || now));
        let mut new = if self.gate.settings().event_time {
            self.gate.offer_keys_at(keys, times)
        } else {
            self.gate.offer_keys(keys)
        }?;
        if !self.released.is_empty() {
            for (position, key) in keys.iter().enumerate() {
                new[position] |= self.released.take(key, times.get(position));
            }
        }
        Ok(new)
    }

    /// Takes the next entry. After an error the copy is of no more use.
    pub(super) fn apply(&mut self, head: Head, keys: &[Key], times: &[i64]) -> Result<()> {
        let Head {
            kind,
            client,
            sequence,
            time,
            ..
        } = head;
        (self.version, self.time) = (self.version + 1, time);
        let verdicts = match kind {
            EntryKind::Settle => {
                self.claims.remove_through(&client, sequence);
                return Ok(());
            }
            EntryKind::Release => {
                for batch in self.claims.remove_through(&client, sequence) {
                    self.released.insert_all(&batch.keys, &batch.times);
                }
                return Ok(());
            }
            EntryKind::Return => {
                self.released.insert_all(keys, times);
                Some(Vec::new())
            }
            EntryKind::Retake | EntryKind::Reclaim => {
                let positions = 0..keys.len();
                Some(
                    positions
                        .map(|position| self.released.take(&keys[position], times.get(position)))
                        .collect(),
                )
            }
            EntryKind::Offer | EntryKind::Claim => match self.decide(keys, times, time) {
                Err(Error::Full { .. }) => None,
                decided => Some(decided?),
            },
        };
        if let (EntryKind::Claim | EntryKind::Reclaim, Some(new)) = (kind, &verdicts) {
            let won = (0..keys.len()).filter(|position| new[*position]);
            self.claims
                .add(&client, sequence, Batch::select(keys, times, won));
        }
        if self
            .receipts
            .insert(
                client,
                Receipt {
                    sequence,
                    time,
                    verdicts,
                },
            )
            .is_none()
        {
            self.receipts
                .retain(|_, receipt| receipt.time + RECEIPT_LIFE >= time);
        }
        Ok(())
    }

    pub(super) fn peek(
        &mut self,
        keys: &[Key],
        now: i64,
        span: Option<Duration>,
    ) -> Result<Vec<bool>> {
        let new = self.gate.peek_at(keys, now, span)?;
        Ok(keys
            .iter()
            .zip(new)
            .map(|(key, new)| new || self.released.contains(key, None))
            .collect())
    }

    /// About the size of a snapshot.
    pub(super) fn bytes(&self) -> u64 {
        self.gate.snapshot_size()
            + 16 * (self.claims.key_count() + self.released.key_count()) as u64
    }

    /// Writes all of a snapshot that comes before the gate.
    fn write_head(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let claims = self.claims.batches().count();
        let timed = self.released.timed();
        let timed_releases = timed.keys.len().div_ceil(MOST_TIMES);
        put_json(
            out,
            &(
                self.version,
                self.time,
                claims,
                self.receipts.len(),
                timed_releases,
            ),
        )?;
        for receipt in &self.receipts {
            put_json(out, &receipt)?;
        }
        for (worker, sequence, batch) in self.claims.batches() {
            put_json(out, &(worker, sequence, &batch.times))?;
            put_keys(out, &batch.keys)?;
        }
        for (keys, times) in timed
            .keys
            .chunks(MOST_TIMES)
            .zip(timed.times.chunks(MOST_TIMES))
        {
            put_json(out, &times)?;
            put_keys(out, keys)?;
        }
        put_keys(out, &self.released.untimed())
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_head(&mut bytes).expect("writing to memory");
        bytes.append(&mut gate_to_bytes(&*self.gate));
        bytes
    }

    pub(super) fn from_bytes(mut bytes: &[u8]) -> io::Result<Self> {
        let left = bytes.len() as u64;
        let head = &mut Bounded {
            bytes: &mut bytes,
            left,
        };
        let counts: Counts = head.json("its counts")?;
        let receipts = (0..counts.receipts)
            .map(|_| head.json("a receipt"))
            .collect::<io::Result<_>>()?;
        let mut claims = Claims::default();
        for _ in 0..counts.claims {
            let claim: ClaimHead = head.json("a claim")?;
            claims.add(
                &claim.worker,
                claim.sequence,
                read_batch(head, claim.times)?,
            );
        }
        let mut releases = Vec::new();
        for _ in 0..counts.timed_releases {
            let times = head.json("a list of times")?;
            releases.push(read_batch(head, times)?);
        }
        releases.push(read_batch(head, Vec::new())?);

        let gate = gate_from_bytes(bytes).map_err(io::Error::other)?;
        let mut released = Wins::new(gate.settings());
        for batch in releases {
            released.insert_all(&batch.keys, &batch.times);
        }
        Ok(Self {
            gate,
            version: counts.version,
            time: counts.time,
            receipts,
            claims,
            released,
        })
    }
}
