//! A client's copy of a gate in the log layout. Every copy takes the same entries in the same
//! order, so all copies reach the same verdicts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claims::Claims;
use super::entry::{EntryKind, Head};
use crate::gate::redis::batch::Batch;
use crate::gate::redis::client::RECEIPT_LIFE;
use crate::gate::redis::wins::Wins;
use crate::gate::{AnyGate, Clock, Settings};
use crate::{Error, Key, Result};

/// The answer to a client's last offer. A client whose reply was lost may need it from a snapshot.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) sequence: u64,
    time: i64,
    /// Whether each key was new, or `None` if the gate was full.
    #[serde(with = "super::snapshot::digits")]
    pub(super) verdicts: Option<Vec<bool>>,
}

pub(super) struct Replica {
    pub(super) gate: Box<dyn AnyGate>,
    /// The version of the last entry that was taken.
    pub(super) version: u64,
    /// The time of that entry.
    pub(super) time: i64,
    /// The receipts, by client.
    pub(super) receipts: BTreeMap<String, Receipt>,
    pub(super) claims: Claims,
    /// Keys whose claims lapsed, or that were given back. Each is new once more.
    pub(super) released: Wins,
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

    /// Takes the next entry. After an error the copy is of no more use.
    pub(super) fn apply(&mut self, head: Head, batch: Batch) -> Result<()> {
        self.version += 1;
        self.time = head.time;
        let verdicts = match head.kind {
            EntryKind::Settle => {
                self.claims.remove_through(&head.client, head.sequence);
                return Ok(());
            }
            EntryKind::Release => {
                for claimed in self.claims.remove_through(&head.client, head.sequence) {
                    self.released.insert_all(claimed.as_batch());
                }
                return Ok(());
            }
            EntryKind::Return => {
                self.released.insert_all(batch);
                Some(Vec::new())
            }
            EntryKind::Retake | EntryKind::Reclaim => {
                let mut new = vec![false; batch.len()];
                self.win_released(batch, &mut new);
                Some(new)
            }
            EntryKind::Offer | EntryKind::Claim => match self.offer(batch, head.time) {
                Ok(new) => Some(new),
                Err(Error::Full { .. }) => None,
                Err(error) => return Err(error),
            },
        };
        if matches!(head.kind, EntryKind::Claim | EntryKind::Reclaim)
            && let Some(new) = &verdicts
        {
            let won = batch.select((0..batch.len()).filter(|position| new[*position]));
            self.claims.add(&head.client, head.sequence, won);
        }
        self.keep_receipt(head, verdicts);
        Ok(())
    }

    fn offer(&mut self, batch: Batch, now: i64) -> Result<Vec<bool>> {
        self.gate.set_clock(Clock::new(move || now));
        let mut new = if self.gate.settings().event_time {
            self.gate.offer_keys_at(batch.keys, batch.times)?
        } else {
            self.gate.offer_keys(batch.keys)?
        };
        self.win_released(batch, &mut new);
        Ok(new)
    }

    /// Marks the released keys of `batch` as new. They are released no longer.
    fn win_released(&mut self, batch: Batch, new: &mut [bool]) {
        if self.released.is_empty() {
            return;
        }
        for (position, key) in batch.keys.iter().enumerate() {
            new[position] |= self.released.take(key, batch.time(position));
        }
    }

    /// Stores an entry's verdicts. Each new client clears away the receipts that have expired.
    fn keep_receipt(&mut self, head: Head, verdicts: Option<Vec<bool>>) {
        let receipt = Receipt {
            sequence: head.sequence,
            time: head.time,
            verdicts,
        };
        let is_new_client = self.receipts.insert(head.client, receipt).is_none();
        if is_new_client {
            self.receipts
                .retain(|_, receipt| receipt.time + RECEIPT_LIFE >= head.time);
        }
    }

    pub(super) fn peek(
        &mut self,
        keys: &[Key],
        now: i64,
        span: Option<Duration>,
    ) -> Result<Vec<bool>> {
        let mut new = self.gate.peek_at(keys, now, span)?;
        self.released.mark_new(keys, &mut new);
        Ok(new)
    }
}
