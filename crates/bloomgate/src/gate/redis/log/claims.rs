//! The pending claims in a client's copy of the log layout.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use crate::Key;
use crate::gate::redis::batch::OwnedBatch;

/// One worker's pending keys.
#[derive(Default)]
struct WorkerClaims {
    /// The keys that each offer won, by sequence number.
    batches: BTreeMap<u64, OwnedBatch>,
    /// The last batch that has each key. The index is filled only when another client asks, so a
    /// lone worker pays nothing.
    index: HashMap<Key, u64>,
    /// The batches up to this sequence number are in the index.
    indexed_through: u64,
}

impl WorkerClaims {
    fn update_index(&mut self) {
        let not_indexed = (Excluded(self.indexed_through), Unbounded);
        for (&sequence, batch) in self.batches.range(not_indexed) {
            let entries = batch.keys.iter().map(|key| (*key, sequence));
            self.index.extend(entries);
            self.indexed_through = sequence;
        }
    }

    fn unindex(&mut self, sequence: u64, keys: &[Key]) {
        if sequence > self.indexed_through {
            return;
        }
        for key in keys {
            if let Entry::Occupied(entry) = self.index.entry(*key)
                && *entry.get() == sequence
            {
                entry.remove();
            }
        }
    }
}

/// A worker whose pending keys can be looked up.
pub(super) struct Claimant<'a> {
    pub(super) id: &'a str,
    index: &'a HashMap<Key, u64>,
}

impl Claimant<'_> {
    pub(super) fn claims(&self, key: &Key) -> bool {
        self.index.contains_key(key)
    }
}

/// The pending keys that one offer won.
pub(super) struct Claim<'a> {
    pub(super) worker: &'a str,
    pub(super) sequence: u64,
    pub(super) batch: &'a OwnedBatch,
}

/// The pending keys of all workers.
#[derive(Default)]
pub(super) struct Claims {
    workers: BTreeMap<String, WorkerClaims>,
    key_count: usize,
}

impl Claims {
    pub(super) fn add(&mut self, worker: &str, sequence: u64, batch: OwnedBatch) {
        if batch.keys.is_empty() {
            return;
        }
        self.key_count += batch.keys.len();
        let claims = self.workers.entry(worker.into()).or_default();
        claims.batches.insert(sequence, batch);
    }

    /// Removes a worker's batches up to the sequence number `last`, and returns them.
    pub(super) fn remove_through(&mut self, worker: &str, last: u64) -> Vec<OwnedBatch> {
        let Some(claims) = self.workers.get_mut(worker) else {
            return Vec::new();
        };
        let removed: BTreeMap<_, _> = claims.batches.extract_if(..=last, |_, _| true).collect();
        if claims.batches.is_empty() {
            self.workers.remove(worker);
        } else {
            for (sequence, batch) in &removed {
                claims.unindex(*sequence, &batch.keys);
            }
        }
        for batch in removed.values() {
            self.key_count -= batch.keys.len();
        }
        removed.into_values().collect()
    }

    /// The workers other than `asker` that have claims.
    pub(super) fn other_claimants(&mut self, asker: &str) -> Vec<Claimant<'_>> {
        let mut others = Vec::new();
        for (worker, claims) in &mut self.workers {
            if worker != asker {
                claims.update_index();
                others.push(Claimant {
                    id: worker,
                    index: &claims.index,
                });
            }
        }
        others
    }

    pub(super) fn key_count(&self) -> usize {
        self.key_count
    }

    pub(super) fn all(&self) -> Vec<Claim<'_>> {
        let mut all = Vec::new();
        for (worker, claims) in &self.workers {
            for (&sequence, batch) in &claims.batches {
                all.push(Claim {
                    worker,
                    sequence,
                    batch,
                });
            }
        }
        all
    }
}
