//! The pending claims in a client's copy of the log layout.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use super::wins::Batch;
use crate::Key;

/// One worker's pending keys.
#[derive(Default)]
pub(super) struct WorkerClaims {
    /// The keys that each offer won, by sequence number.
    batches: BTreeMap<u64, Batch>,
    /// The last batch that has each key. It is filled only when another client asks, so a lone worker pays nothing.
    index: HashMap<Key, u64>,
    /// The batches up to this sequence number are in the index.
    indexed_through: u64,
}

impl WorkerClaims {
    pub(super) fn contains(&self, key: &Key) -> bool {
        self.index.contains_key(key)
    }

    fn update_index(&mut self) {
        for (&sequence, batch) in self
            .batches
            .range((Excluded(self.indexed_through), Unbounded))
        {
            self.index
                .extend(batch.keys.iter().map(|key| (*key, sequence)));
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

/// The pending keys of all workers.
#[derive(Default)]
pub(super) struct Claims {
    workers: BTreeMap<String, WorkerClaims>,
    key_count: usize,
}

impl Claims {
    pub(super) fn add(&mut self, worker: &str, sequence: u64, batch: Batch) {
        if !batch.keys.is_empty() {
            self.key_count += batch.keys.len();
            self.workers
                .entry(worker.into())
                .or_default()
                .batches
                .insert(sequence, batch);
        }
    }

    /// Removes a worker's batches up to `sequence`, and returns them.
    pub(super) fn remove_through(&mut self, worker: &str, sequence: u64) -> Vec<Batch> {
        let Some(claims) = self.workers.get_mut(worker) else {
            return Vec::new();
        };
        let removed: Vec<_> = claims
            .batches
            .extract_if(..=sequence, |_, _| true)
            .collect();
        if claims.batches.is_empty() {
            self.workers.remove(worker);
        } else {
            for (sequence, batch) in &removed {
                claims.unindex(*sequence, &batch.keys);
            }
        }
        let batches: Vec<_> = removed.into_iter().map(|(_, batch)| batch).collect();
        self.key_count -= batches.iter().map(|batch| batch.keys.len()).sum::<usize>();
        batches
    }

    /// The workers other than `asker` that have claims, ready for look-ups.
    pub(super) fn of_others(&mut self, asker: &str) -> Vec<(&str, &WorkerClaims)> {
        let mut others = Vec::new();
        for (worker, claims) in &mut self.workers {
            if worker != asker {
                claims.update_index();
                others.push((worker.as_str(), &*claims));
            }
        }
        others
    }

    pub(super) fn key_count(&self) -> usize {
        self.key_count
    }

    /// Each batch, with its worker and its sequence number.
    pub(super) fn batches(&self) -> impl Iterator<Item = (&str, u64, &Batch)> {
        self.workers.iter().flat_map(|(worker, claims)| {
            claims
                .batches
                .iter()
                .map(move |(sequence, batch)| (worker.as_str(), *sequence, batch))
        })
    }
}
