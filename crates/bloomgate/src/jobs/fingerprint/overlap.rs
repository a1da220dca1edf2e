//! How many rows two datasets share: counted if both are at hand, estimated if one was saved.
//!
//! The first, second and third copy of a row count as three different rows, so that a dataset is a
//! plain set, and a row with a million copies weighs as much in a sample as it does in the data.

use std::collections::HashSet;
use std::sync::Mutex;

use bloomgate_core::KeyIndex;

use super::content::WAYS;
use super::saved::SAMPLE_SIZE;
use crate::engine::{Partitions, lock};
use crate::levels::keep_smallest;
use crate::{Key, Result, Session};

/// What one way of comparing finds out about the datasets that are at hand.
#[derive(Clone)]
pub(super) struct Census {
    /// For each dataset, the rows that it shares with each one before it.
    pub(super) shared: Vec<Vec<u64>>,
    pub(super) samples: Vec<Vec<u64>>,
    /// For each dataset, the hashes of saved samples that it has.
    pub(super) hits: Vec<HashSet<u64>>,
}

impl Census {
    fn new(datasets: usize) -> Self {
        let shared = (0..datasets).map(|earlier| vec![0; earlier]).collect();
        Self {
            shared,
            samples: vec![Vec::new(); datasets],
            hits: vec![HashSet::new(); datasets],
        }
    }

    fn add(&mut self, other: Self) {
        for (sum, part) in self
            .shared
            .iter_mut()
            .flatten()
            .zip(other.shared.iter().flatten())
        {
            *sum += part;
        }
        for (all, part) in self.hits.iter_mut().zip(other.hits) {
            all.extend(part);
        }
        for (all, part) in self.samples.iter_mut().zip(other.samples) {
            all.extend(part);
            keep_smallest(all, SAMPLE_SIZE);
        }
    }
}

/// The hash of a row's `copy`-th occurrence, from 0.
pub(super) fn occurrence(key: Key, copy: u64) -> u64 {
    if copy == 0 {
        return key.to_bits() as u64;
    }
    let bytes = [&key.to_bits().to_le_bytes()[..], &copy.to_le_bytes()].concat();
    Key::of(bytes).to_bits() as u64
}

/// Adds `hash` to a sample, which is cut back to its size now and then.
pub(super) fn add_to_sample(sample: &mut Vec<u64>, hash: u64) {
    sample.push(hash);
    if sample.len() > 8 * SAMPLE_SIZE {
        keep_smallest(sample, SAMPLE_SIZE);
    }
}

/// `keys` has a column for each way, and the dataset's number as the row. `saved` has, for each
/// way, the hashes of all saved samples.
pub(super) fn census(
    keys: &Partitions,
    datasets: usize,
    saved: &[HashSet<u64>; 4],
    session: &Session,
) -> Result<[Census; 4]> {
    let total = Mutex::new(WAYS.map(|_| Census::new(datasets)));
    let cutoff = |sample: &Vec<u64>| sample.get(SAMPLE_SIZE - 1).copied().unwrap_or(u64::MAX);
    keys.map(session, |part| {
        for (way, saved) in saved.iter().enumerate() {
            let cutoffs: Vec<u64> = lock(&total)[way].samples.iter().map(cutoff).collect();
            let found = count_part(keys, part, way, &cutoffs, saved)?;
            lock(&total)[way].add(found);
        }
        Ok(())
    })?;
    Ok(lock(&total).clone())
}

/// A key's copies in one dataset.
struct KeyCopies {
    dataset: usize,
    count: u64,
    /// The position of the key's copies in the last dataset before this one that has any.
    earlier: Option<u32>,
}

/// The copies of each key in each dataset. The datasets come in order.
#[derive(Default)]
struct Chains {
    /// By a key's id, the position of its copies in the latest dataset.
    latest: Vec<u32>,
    copies: Vec<KeyCopies>,
}

impl Chains {
    /// Counts one more copy, and returns how many the dataset had before. `shared` has a count for each
    /// earlier dataset, which rises if that dataset has this copy too.
    fn count(&mut self, id: usize, dataset: usize, shared: &mut [u64]) -> u64 {
        let latest = self.latest.get(id).copied();
        if latest.is_none_or(|latest| self.copies[latest as usize].dataset != dataset) {
            let position = self.copies.len() as u32;
            self.copies.push(KeyCopies {
                dataset,
                count: 0,
                earlier: latest,
            });
            match self.latest.get_mut(id) {
                Some(latest) => *latest = position,
                None => self.latest.push(position),
            }
        }
        let own = &mut self.copies[self.latest[id] as usize];
        let before = own.count;
        own.count += 1;
        let mut earlier = own.earlier;
        while let Some(position) = earlier {
            let other = &self.copies[position as usize];
            shared[other.dataset] += u64::from(before < other.count);
            earlier = other.earlier;
        }
        before
    }
}

/// Hashes above a dataset's cutoff can no longer enter its sample.
fn count_part(
    keys: &Partitions,
    part: usize,
    way: usize,
    cutoffs: &[u64],
    saved: &HashSet<u64>,
) -> Result<Census> {
    let mut index = KeyIndex::default();
    let mut chains = Chains::default();
    let mut census = Census::new(cutoffs.len());
    keys.read(part, |entries| {
        let keys = &entries.columns[way];
        index.add_each(keys, |at, id, _| {
            let dataset = entries.rows[at] as usize;
            let copy = chains.count(id, dataset, &mut census.shared[dataset]);
            let hash = occurrence(keys[at], copy);
            if hash <= cutoffs[dataset] {
                add_to_sample(&mut census.samples[dataset], hash);
            }
            if !saved.is_empty() && saved.contains(&hash) {
                census.hits[dataset].insert(hash);
            }
        })?;
        Ok(())
    })?;
    Ok(census)
}

/// One side of a comparison, in one way.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) rows: u64,
    pub(super) sample: &'a [u64],
    /// If the dataset is at hand, it has been searched for every saved sample.
    pub(super) hits: Option<&'a HashSet<u64>>,
}

/// Of `tried` rows of the smaller dataset, `found` are in the larger.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trial {
    pub(super) found: u64,
    pub(super) tried: u64,
}

impl Side<'_> {
    /// The largest hash of which it is known whether the side has it.
    fn known_up_to(&self) -> u64 {
        let knows_all = self.hits.is_some() || self.sample.len() as u64 == self.rows;
        match self.sample.last() {
            Some(last) if !knows_all => *last,
            _ => u64::MAX,
        }
    }

    fn has(&self, hash: &u64) -> bool {
        match self.hits {
            Some(hits) => hits.contains(hash),
            None => self.sample.binary_search(hash).is_ok(),
        }
    }
}

/// Looks for the smaller side's sample in the larger side.
pub(super) fn estimate(a: Side, b: Side) -> Trial {
    if a.rows > b.rows {
        return estimate(b, a);
    }
    let cutoff = b.known_up_to();
    let tried = &a.sample[..a.sample.partition_point(|hash| *hash <= cutoff)];
    Trial {
        found: tried.iter().filter(|hash| b.has(hash)).count() as u64,
        tried: tried.len() as u64,
    }
}

impl Trial {
    pub(super) fn share(self) -> f64 {
        crate::report::share(self.found, self.tried)
    }

    /// How far the true share of `rows` may lie from ours, by Wilson's interval at 99%.
    pub(super) fn error(self, rows: u64) -> f64 {
        const Z: f64 = 2.576;
        if self.tried >= rows {
            return 0.0;
        }
        if self.tried == 0 {
            return 1.0;
        }
        let tried = self.tried as f64;
        let share = self.share();
        let centre = (share * tried + Z * Z / 2.0) / (tried + Z * Z);
        let half = Z * (share * (1.0 - share) * tried + Z * Z / 4.0).sqrt() / (tried + Z * Z);
        (centre - share).abs() + half
    }
}
