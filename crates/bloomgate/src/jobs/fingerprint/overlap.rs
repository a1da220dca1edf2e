//! How many rows two datasets share: counted if both are at hand, estimated if one was saved.
//!
//! The first, second and third copy of a row count as three different rows, so that a dataset is a
//! plain set, and a row with a million copies weighs as much in a sample as it does in the data.

use std::collections::HashSet;

use bloomgate_core::KeyIndex;

use super::content::WAYS;
use super::saved::SAMPLE_SIZE;
use crate::engine::Partitions;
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
        self.shared
            .iter_mut()
            .flatten()
            .zip(other.shared.iter().flatten())
            .for_each(|(sum, part)| *sum += part);
        self.hits
            .iter_mut()
            .zip(other.hits)
            .for_each(|(all, part)| all.extend(part));
        for (all, part) in self.samples.iter_mut().zip(other.samples) {
            all.extend(part);
            keep_smallest(all, SAMPLE_SIZE);
        }
    }
}

/// The hash of a row's `copy`-th occurrence, from 0.
pub(super) fn occurrence(key: Key, copy: u64) -> u64 {
    let again = || Key::of([&key.to_bits().to_le_bytes()[..], &copy.to_le_bytes()].concat());
    (if copy == 0 { key } else { again() }).to_bits() as u64
}

/// `keys` has a column for each way, and the dataset's number as the row. `saved` has, for each
/// way, the hashes of all saved samples.
pub(super) fn census(
    keys: &Partitions,
    datasets: usize,
    saved: &[HashSet<u64>; 4],
    session: &Session,
) -> Result<[Census; 4]> {
    let total = std::sync::Mutex::new(WAYS.map(|_| Census::new(datasets)));
    keys.map(session, |part| {
        (0..WAYS.len()).try_for_each(|way| {
            let cutoff =
                |sample: &Vec<u64>| sample.get(SAMPLE_SIZE - 1).copied().unwrap_or(u64::MAX);
            let cutoffs: Vec<_> = crate::engine::lock(&total)[way]
                .samples
                .iter()
                .map(cutoff)
                .collect();
            let found = count_part(keys, part, way, &cutoffs, &saved[way])?;
            crate::engine::lock(&total)[way].add(found);
            Ok(())
        })
    })?;
    Ok(crate::engine::lock(&total).clone())
}

/// Hashes above a dataset's cutoff can no longer enter its sample.
fn count_part(
    keys: &Partitions,
    part: usize,
    way: usize,
    cutoffs: &[u64],
    saved: &HashSet<u64>,
) -> Result<Census> {
    /// A key's copies in one dataset, and its tally in an earlier one.
    struct Tally {
        dataset: usize,
        copies: u64,
        earlier: Option<u32>,
    }
    let (mut index, mut latest, mut tallies) =
        (KeyIndex::default(), Vec::<u32>::new(), Vec::<Tally>::new());
    let mut census = Census::new(cutoffs.len());
    keys.read(part, |entries| {
        Ok(index.add_each(&entries.columns[way], |at, id, new| {
            let (dataset, earlier) = (entries.rows[at] as usize, latest.get(id).copied());
            if earlier.is_none_or(|tally| tallies[tally as usize].dataset != dataset) {
                latest.extend(new.then_some(0));
                latest[id] = tallies.len() as u32;
                tallies.push(Tally {
                    dataset,
                    copies: 0,
                    earlier,
                });
            }
            let Tally {
                copies: copy,
                earlier,
                ..
            } = tallies[latest[id] as usize];
            tallies[latest[id] as usize].copies += 1;
            for other in std::iter::successors(earlier, |&tally| tallies[tally as usize].earlier)
                .map(|tally| &tallies[tally as usize])
            {
                census.shared[dataset][other.dataset] += u64::from(copy < other.copies);
            }
            let (hash, sample) = (
                occurrence(entries.columns[way][at], copy),
                &mut census.samples[dataset],
            );
            sample.extend((hash <= cutoffs[dataset]).then_some(hash));
            if sample.len() > 8 * SAMPLE_SIZE {
                keep_smallest(sample, SAMPLE_SIZE);
            }
            census.hits[dataset]
                .extend((!saved.is_empty() && saved.contains(&hash)).then_some(hash));
        })?)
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

pub(super) fn estimate(a: Side, b: Side) -> Trial {
    let (small, large) = if a.rows <= b.rows { (a, b) } else { (b, a) };
    let knows_all = large.hits.is_some() || large.sample.len() as u64 == large.rows;
    let cutoff = large
        .sample
        .last()
        .filter(|_| !knows_all)
        .map_or(u64::MAX, |last| *last);
    let tried = &small.sample[..small.sample.partition_point(|hash| *hash <= cutoff)];
    let is_found = |hash: &&u64| {
        large.hits.map_or_else(
            || large.sample.binary_search(hash).is_ok(),
            |hits| hits.contains(hash),
        )
    };
    Trial {
        found: tried.iter().filter(is_found).count() as u64,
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
        let (tried, share) = (self.tried as f64, self.share());
        match self.tried {
            all if all >= rows => 0.0,
            0 => 1.0,
            _ => {
                let centre = (share * tried + Z * Z / 2.0) / (tried + Z * Z);
                (centre - share).abs()
                    + Z * (share * (1.0 - share) * tried + Z * Z / 4.0).sqrt() / (tried + Z * Z)
            }
        }
    }
}
