//! The rows that share a band with another, and the exact check of each pair.

use std::ops::Range;

use bloomgate_core::text::{Outline, Shingler, similarity};
use fearless_simd::{Level, dispatch};

use super::NearMethod;
use super::buckets::Lists;
use crate::engine::{Decision, Ledger, Scan, Spool};
use crate::levels::Methods;
use crate::levels::search::{Neighbour, Space};
use crate::plan::Part;
use crate::read::Rows;
use crate::{Error, Key, Result, Session};

/// Where a candidate's shingles and its parity map lie.
#[derive(Clone, Copy)]
struct Stored {
    block: u32,
    start: u32,
    size: u32,
    parity: usize,
}

/// The rows that share a bucket with another, numbered in order.
pub(super) struct Candidates {
    rows: Vec<u64>,
    /// Each row's number among the candidates.
    numbers: Vec<u32>,
    /// The candidates of each bucket, and the buckets of each candidate.
    members: Lists,
    buckets: Lists,
    stored: Vec<Stored>,
    shingles: Spool,
    parities: Vec<u64>,
    method: NearMethod,
    /// For each part, its rows with no shingle.
    pub(super) keyless: Vec<u64>,
    pub(super) keys_spilled: bool,
}

impl Candidates {
    pub(super) fn new(mut members: Lists, rows: u32, method: NearMethod, budget: u64) -> Self {
        let mut numbers = vec![0; rows as usize];
        members
            .items
            .iter()
            .for_each(|&row| numbers[row as usize] = 1);
        let rows: Vec<u64> = (0..rows.into())
            .filter(|&row| numbers[row as usize] == 1)
            .collect();
        rows.iter()
            .zip(0..)
            .for_each(|(&row, number)| numbers[row as usize] = number);
        members
            .items
            .iter_mut()
            .for_each(|row| *row = numbers[*row as usize]);
        let (buckets, stored, shingles) = (
            members.inverted(rows.len()),
            Vec::with_capacity(rows.len()),
            Spool::new(budget),
        );
        Self {
            rows,
            numbers,
            members,
            buckets,
            stored,
            shingles,
            parities: Vec::new(),
            method,
            keyless: Vec::new(),
            keys_spilled: false,
        }
    }

    /// Takes the shingles of the candidates in a dataset whose first row has the number `first`.
    pub(super) fn load(
        &mut self,
        part: &Part,
        ledger: &Ledger,
        first: u64,
        session: &Session,
    ) -> Result<()> {
        let (all, shingle) = (&self.rows, self.method.shingle);
        let among = |rows: Range<u64>| within(all, first + rows.start..first + rows.end);
        let take = |rows: &Rows, _: &mut _| {
            let (mut shingler, mut shingles, mut sizes, mut parities) =
                <(Shingler, Vec<u64>, Vec<u32>, Vec<u64>)>::default();
            // A row is missing only if the file has changed, which the scan reports.
            for value in among(rows.numbers()).iter().filter_map(|row| {
                rows.values[0].get((row - first - rows.place.in_dataset) as usize)
            }) {
                let set = shingler.set(*value, shingle);
                shingles.extend_from_slice(set);
                sizes.push(set.len() as u32);
                Outline::draw(set, &mut parities);
            }
            shingles.shrink_to_fit();
            (shingles, sizes, parities)
        };
        let keep = |_: &Rows, (shingles, sizes, parities): (_, Vec<u32>, Vec<u64>)| {
            let (block, mut start, mut parity) =
                (self.shingles.push(shingles)? as u32, 0, self.parities.len());
            for size in sizes {
                self.stored.push(Stored {
                    block,
                    start,
                    size,
                    parity,
                });
                (start, parity) = (start + size, parity + Outline::words(size as usize));
            }
            self.parities.extend(parities);
            Ok(Decision::Next)
        };
        let scan = Scan::new(
            &part.dataset,
            part.selection.key_only(),
            session,
            "reading the candidates",
        );
        scan.revisiting(ledger, &|_, rows| !among(rows).is_empty())
            .run(take, keep)?;
        match self.stored.len() == within(all, 0..first + ledger.rows).len() {
            true => Ok(()),
            false => Err(Error::data(
                &part.dataset.name(),
                None,
                "the file changed while it was being read",
            )),
        }
    }

    #[inline(always)]
    fn outline(&self, candidate: u32) -> Outline<'_> {
        let Stored { size, parity, .. } = self.stored[candidate as usize];
        Outline {
            size: size as usize,
            parity: &self.parities[parity..][..Outline::words(size as usize)],
        }
    }

    fn set<'a>(&'a self, candidate: u32, loaded: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        let Stored {
            block, start, size, ..
        } = self.stored[candidate as usize];
        self.shingles.read(
            block as usize,
            start as usize..(start + size) as usize,
            loaded,
        )
    }
}

fn within(sorted: &[u64], range: Range<u64>) -> &[u64] {
    let before = |limit| sorted.partition_point(|row| *row < limit);
    &sorted[before(range.start)..before(range.end)]
}

/// The rows that others may match. A bucket lists only these, so a huge one with few kept rows is cheap.
struct Pool<'a> {
    space: &'a Candidates,
    /// In order of arrival: each one's candidate, its outline, and the last candidate that met it.
    entries: Vec<(u32, Outline<'a>, u32)>,
    /// Laid out as the buckets' members are, and how many of each bucket's are in use.
    slots: Vec<u32>,
    filled: Vec<u32>,
    loaded: [Vec<u64>; 2],
}

impl<'a> Pool<'a> {
    fn add(&mut self, candidate: u32) {
        for &bucket in self.space.buckets.get(candidate as usize) {
            let filled = &mut self.filled[bucket as usize];
            self.slots[self.space.members.range(bucket as usize).start + *filled as usize] =
                self.entries.len() as u32;
            *filled += 1;
        }
        self.entries
            .push((candidate, self.space.outline(candidate), u32::MAX));
    }

    #[inline(always)]
    fn first_match(&mut self, candidate: u32, threshold: f64) -> Result<Option<Neighbour>> {
        let (space, slack, [own, other]) =
            (self.space, Outline::slack(threshold), &mut self.loaded);
        let (outline, mut first, mut found) = (space.outline(candidate), u32::MAX, None);
        for &bucket in space.buckets.get(candidate as usize) {
            let start = space.members.range(bucket as usize).start;
            for &arrival in &self.slots[start..][..self.filled[bucket as usize] as usize] {
                if arrival >= first {
                    break;
                }
                let (rival, rival_outline, met) = &mut self.entries[arrival as usize];
                if std::mem::replace(met, candidate) != candidate
                    && outline.may_match(*rival_outline, slack)
                {
                    let similarity =
                        similarity(space.set(candidate, own)?, space.set(*rival, other)?);
                    if similarity >= threshold {
                        let (row, matched) =
                            (space.rows[candidate as usize], space.rows[*rival as usize]);
                        (first, found) = (
                            arrival,
                            Some(Neighbour {
                                row,
                                matched,
                                similarity,
                            }),
                        );
                    }
                }
            }
        }
        Ok(found)
    }
}

impl Space for Candidates {
    fn candidates(&self, rows: Range<u64>) -> Vec<u64> {
        within(&self.rows, rows).into()
    }

    fn search(
        &self,
        given: Option<&[u64]>,
        rows: &[u64],
        threshold: f64,
        session: &Session,
    ) -> Result<Vec<Neighbour>> {
        session.progress.begin("verifying", None);
        let (slots, filled) = (
            vec![0; self.members.items.len()],
            vec![0; self.members.len()],
        );
        let mut pool = Pool {
            space: self,
            entries: Vec::new(),
            slots,
            filled,
            loaded: Default::default(),
        };
        // A copy could never be the first match.
        let mut sets = foldhash::HashSet::default();
        for &row in given.unwrap_or_default() {
            if sets.insert(self.identity(row)?) {
                pool.add(self.numbers[row as usize]);
            }
        }
        let mut matches = Vec::new();
        for candidate in rows.iter().map(|row| self.numbers[*row as usize]) {
            session.check()?;
            // For the instructions that count bits.
            match dispatch!(Level::new(), _simd => pool.first_match(candidate, threshold))? {
                None if given.is_none() => pool.add(candidate),
                found => matches.extend(found),
            }
        }
        Ok(matches)
    }

    fn identity(&self, row: u64) -> Result<u64> {
        Ok(Key::of(bytemuck::cast_slice(
            self.set(self.numbers[row as usize], &mut Vec::new())?,
        ))
        .to_bits() as u64)
    }

    fn level(&self) -> crate::spec::Level {
        crate::spec::Level::Near
    }

    fn threshold(&self) -> f64 {
        self.method.threshold
    }

    fn keyless(&self, part: usize) -> u64 {
        self.keyless[part]
    }

    fn spilled(&self) -> bool {
        self.keys_spilled || self.shingles.spilled()
    }

    fn describe(&self, methods: &mut Methods) {
        methods.near = Some(self.method.clone());
    }
}
