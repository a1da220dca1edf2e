//! What is in a dataset, and how large a filter it needs.

use std::cmp::Reverse;

use bloomgate_core::KeyIndex;
use serde::Serialize;

use super::excerpt::{Excerpt, look_up};
use super::similar::Match;
use super::{Inputs, Inspect, Limit, Methods, SimilarPair, Sizing, keep_smallest};
use crate::engine::{Decision, Entries, Partitions, Scan, map_parallel};
use crate::key::Value;
use crate::read::Selector;
use crate::{Dataset, Matching, Result, Session};

/// What `inspect` found. `rows` is `distinct` + `duplicates` + `no_key`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct InspectReport {
    /// All rows.
    pub rows: u64,
    /// Different keys.
    pub distinct: u64,
    /// Rows that repeat an earlier row.
    pub duplicates: u64,
    /// The same, with normalised matching.
    pub duplicates_normalized: u64,
    /// Rows that `prep` would drop as near-duplicates, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates_near: Option<u64>,
    /// The same at several thresholds, from the highest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<NearLevel>,
    /// How they were looked for.
    #[serde(flatten)]
    pub methods: Methods,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// The mean number of characters in a key's text.
    pub average_length: f64,
    /// The fields that were compared; empty for the whole row.
    pub fields: Vec<String>,
    /// The level that they were compared at.
    pub matching: Matching,
    /// The most repeated values.
    pub top: Vec<Repeated>,
    /// Filters that would hold the distinct keys.
    pub sizing: Vec<Sizing>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl InspectReport {
    /// Whether the duplicates go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        limit.is_exceeded(self.duplicates_near.unwrap_or(self.duplicates), self.rows)
    }
}

/// What one threshold would drop.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NearLevel {
    /// The threshold.
    pub threshold: f64,
    /// The rows.
    pub dropped: u64,
    /// The least alike of them.
    pub borderline: Vec<SimilarPair>,
}

/// A value that occurs more than once.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Repeated {
    /// How often.
    pub count: u64,
    /// Its first row.
    #[serde(flatten)]
    pub first: Excerpt,
}

/// The number of different keys, and the count and first row of the commonest.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) distinct: u64,
    top: Vec<(Reverse<u64>, u64)>,
}

pub(super) fn tally(keys: &Partitions, top: usize, session: &Session) -> Result<Tally> {
    let parts = keys.map(session, |part| {
        let (mut index, mut seen) = (KeyIndex::default(), Vec::new());
        keys.read(part, |entries| {
            Ok(
                index.add_each(&entries.columns[0], |at, id, new| match new {
                    true => seen.push((Reverse(1), entries.rows[at])),
                    false => seen[id].0.0 += 1,
                })?,
            )
        })?;
        let distinct = seen.len() as u64;
        seen.retain(|(Reverse(count), _)| *count > 1);
        keep_smallest(&mut seen, top);
        Ok(Tally {
            distinct,
            top: seen.to_vec(),
        })
    })?;
    let mut total = Tally {
        distinct: parts.iter().map(|part| part.distinct).sum(),
        top: Vec::new(),
    };
    total
        .top
        .extend(parts.into_iter().flat_map(|part| part.top));
    keep_smallest(&mut total.top, top);
    Ok(total)
}

fn characters(value: Value) -> u64 {
    let mut count = 0;
    value.all_texts(&mut |text| {
        count += if text.is_ascii() {
            text.len()
        } else {
            text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
        };
        true
    });
    count as u64
}

impl Inspect {
    fn near_levels(
        &self,
        dataset: &Dataset,
        session: &Session,
    ) -> Result<(Vec<NearLevel>, Methods)> {
        const BORDERLINE: usize = 2;
        let Some(near) = self.near else {
            return Ok(Default::default());
        };
        let mut thresholds = vec![1.0, 0.9, 0.8, 0.7, 0.6, near.threshold];
        thresholds.sort_by(|one, other| other.total_cmp(one));
        thresholds.dedup();
        let search = near.read(
            vec![(dataset, Selector::of(&self.fields))],
            near.threshold.min(0.6),
            session,
        )?;
        let (mut levels, mut borderline) = (Vec::new(), Vec::<Match>::new());
        let found = map_parallel(thresholds.len(), session, |at| {
            search.within(0, thresholds[at], |_| (), session)
        })?;
        for (threshold, mut matches) in thresholds.into_iter().zip(found) {
            levels.push(NearLevel {
                threshold,
                dropped: matches.len() as u64,
                borderline: Vec::new(),
            });
            matches.retain(|found| !borderline.contains(found));
            matches.sort_by(|one, other| one.similarity.total_cmp(&other.similarity));
            borderline.extend(matches.into_iter().take(BORDERLINE));
        }
        for pair in search.show(0, 0, &borderline, session)? {
            let level = levels
                .iter_mut()
                .find(|level| pair.similarity >= level.threshold);
            level
                .filter(|level| level.borderline.len() < BORDERLINE)
                .into_iter()
                .for_each(|level| level.borderline.push(pair.clone()));
        }
        Ok((levels, Methods::of([&search])))
    }

    /// Reads `dataset` and writes nothing.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<InspectReport> {
        self.size.run(1)?;
        super::similar::check_matching(self.matching, self.near)?;
        dataset.check_whole_rows(&self.fields)?;
        let dataset = &dataset.expecting(&self.fields).rereadable(session)?;
        dataset.check_comparable(&self.fields, self.matching)?;
        let selectors = [Selector::of(&self.fields)];
        let mut levels = vec![self.matching, Matching::Normalized];
        levels.dedup();
        let mut keys: Vec<_> = levels
            .iter()
            .map(|_| Partitions::for_keys(dataset.bytes(), 0.25, session))
            .collect();
        let (mut keyed, mut length) = (0, 0);
        let ledger = Scan::new(dataset, &selectors, session, "reading").run(
            |rows, matcher| {
                let entries: Vec<_> = levels
                    .iter()
                    .map(|level| Entries::keyed([rows.keys(0, *level, matcher)]))
                    .collect();
                (
                    entries[0]
                        .rows
                        .iter()
                        .map(|&row| characters(rows.values[0][row as usize]))
                        .sum::<u64>(),
                    entries,
                )
            },
            |rows, (characters, entries)| {
                keyed += entries[0].len() as u64;
                length += characters;
                for (keys, entries) in keys.iter_mut().zip(entries) {
                    keys.add(&entries.starting_at(rows.place.in_dataset), 0)?;
                }
                Ok(Decision::Next)
            },
        )?;
        let Tally { distinct, top } = tally(&keys[0], self.top, session)?;
        let normalized = keys.get(1).map_or(Ok(distinct), |keys| {
            tally(keys, 0, session).map(|tally| tally.distinct)
        })?;
        let firsts = top.iter().map(|(_, row)| *row);
        let mut shown = look_up(
            dataset,
            (&selectors, &ledger),
            firsts,
            session,
            |rows, row| Excerpt::of(rows, row, 0, None),
        )?;
        drop(keys);
        let (thresholds, methods) = self.near_levels(dataset, session)?;
        let asked = thresholds
            .iter()
            .find(|level| Some(level.threshold) == self.near.map(|near| near.threshold));
        Ok(InspectReport {
            duplicates_near: asked.map(|level| level.dropped),
            thresholds,
            methods,
            rows: ledger.rows,
            distinct,
            duplicates: keyed - distinct,
            duplicates_normalized: keyed - normalized,
            no_key: ledger.rows - keyed,
            average_length: super::share(length, keyed),
            fields: self.fields.clone(),
            matching: self.matching,
            top: top
                .iter()
                .filter_map(|(Reverse(count), row)| {
                    Some(Repeated {
                        count: *count,
                        first: shown.remove(row)?,
                    })
                })
                .collect(),
            sizing: self.size.run(distinct)?,
            inputs: ledger.inputs,
        })
    }
}
