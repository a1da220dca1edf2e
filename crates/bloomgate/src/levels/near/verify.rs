//! The exact check of each pair of candidates that share a bucket.

use std::ops::Range;

use bloomgate_core::text::{Outline, similarity};
use fearless_simd::dispatch;

use super::NearMethod;
use super::candidates::{Candidates, within};
use crate::levels::Methods;
use crate::levels::search::{Neighbour, Space};
use crate::spec::Level;
use crate::{Key, Result, Session};

const NOBODY: u32 = u32::MAX;

pub(super) struct NearSpace {
    pub(super) candidates: Candidates,
    pub(super) method: NearMethod,
    /// For each part, its rows with no shingle.
    pub(super) keyless: Vec<u64>,
    pub(super) keys_spilled: bool,
}

/// A candidate that others may match.
struct Rival<'a> {
    candidate: u32,
    outline: Outline<'a>,
    /// The last candidate that met this rival, so that a pair is checked once however many buckets it shares.
    met_by: u32,
}

/// The rivals. A bucket lists only these, so a huge bucket with few kept rows is cheap.
struct Pool<'a> {
    candidates: &'a Candidates,
    /// In order of arrival.
    rivals: Vec<Rival<'a>>,
    /// The arrival numbers of each bucket's rivals, laid out as the buckets' members are.
    slots: Vec<u32>,
    /// How many of each bucket's slots are in use.
    filled: Vec<u32>,
    /// Room for the two sets of a pair, if they are on disk.
    own_set: Vec<u64>,
    rival_set: Vec<u64>,
}

impl<'a> Pool<'a> {
    fn new(candidates: &'a Candidates) -> Self {
        Self {
            candidates,
            rivals: Vec::new(),
            slots: vec![0; candidates.members.items.len()],
            filled: vec![0; candidates.members.len()],
            own_set: Vec::new(),
            rival_set: Vec::new(),
        }
    }

    fn add(&mut self, candidate: u32) {
        for &bucket in self.candidates.buckets.get(candidate as usize) {
            let start = self.candidates.members.range(bucket as usize).start;
            let filled = &mut self.filled[bucket as usize];
            self.slots[start + *filled as usize] = self.rivals.len() as u32;
            *filled += 1;
        }
        self.rivals.push(Rival {
            candidate,
            outline: self.candidates.outline(candidate),
            met_by: NOBODY,
        });
    }

    /// The rival that arrived first among those that reach the threshold.
    #[inline(always)]
    fn first_match(&mut self, candidate: u32, threshold: f64) -> Result<Option<Neighbour>> {
        let candidates = self.candidates;
        let slack = Outline::slack(threshold);
        let outline = candidates.outline(candidate);
        let mut first_arrival = NOBODY;
        let mut found = None;
        for &bucket in candidates.buckets.get(candidate as usize) {
            let start = candidates.members.range(bucket as usize).start;
            for &arrival in &self.slots[start..][..self.filled[bucket as usize] as usize] {
                if arrival >= first_arrival {
                    break;
                }
                let rival = &mut self.rivals[arrival as usize];
                let was_met = std::mem::replace(&mut rival.met_by, candidate) == candidate;
                if was_met || !outline.may_match(rival.outline, slack) {
                    continue;
                }
                let own_set = candidates.set(candidate, &mut self.own_set)?;
                let rival_set = candidates.set(rival.candidate, &mut self.rival_set)?;
                let similarity = similarity(own_set, rival_set);
                if similarity >= threshold {
                    first_arrival = arrival;
                    found = Some(Neighbour {
                        row: candidates.rows[candidate as usize],
                        matched: candidates.rows[rival.candidate as usize],
                        similarity,
                    });
                }
            }
        }
        Ok(found)
    }
}

impl Space for NearSpace {
    fn level(&self) -> Level {
        Level::Near
    }

    fn threshold(&self) -> f64 {
        self.method.threshold
    }

    fn candidates(&self, rows: Range<u64>) -> Vec<u64> {
        within(&self.candidates.rows, rows).into()
    }

    fn search(
        &self,
        given: Option<&[u64]>,
        rows: &[u64],
        threshold: f64,
        session: &Session,
    ) -> Result<Vec<Neighbour>> {
        session.progress.begin("verifying", None);
        let numbers = &self.candidates.numbers;
        let mut pool = Pool::new(&self.candidates);
        // A copy could never be the first match.
        let mut sets = foldhash::HashSet::default();
        for &row in given.unwrap_or_default() {
            if sets.insert(self.identity(row)?) {
                pool.add(numbers[row as usize]);
            }
        }
        let mut matches = Vec::new();
        for &row in rows {
            session.check()?;
            let candidate = numbers[row as usize];
            // The dispatch is for the instructions that count bits.
            match dispatch!(fearless_simd::Level::new(), _simd => pool.first_match(candidate, threshold))?
            {
                Some(found) => matches.push(found),
                None if given.is_none() => pool.add(candidate),
                None => {}
            }
        }
        Ok(matches)
    }

    fn identity(&self, row: u64) -> Result<u64> {
        let mut loaded = Vec::new();
        let set = self
            .candidates
            .set(self.candidates.numbers[row as usize], &mut loaded)?;
        Ok(Key::of(bytemuck::cast_slice(set)).to_bits() as u64)
    }

    fn keyless(&self, part: usize) -> u64 {
        self.keyless[part]
    }

    fn spilled(&self) -> bool {
        self.keys_spilled || self.candidates.spilled()
    }

    fn describe(&self, methods: &mut Methods) {
        methods.near = Some(self.method.clone());
    }
}
