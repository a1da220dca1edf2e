//! Which rows of each split are in each earlier split, within one partition of the keys.

use bloomgate_core::KeyIndex;

use crate::engine::Partitions;
use crate::jobs::conflicts::ConflictFinder;
use crate::jobs::{EXAMPLES, keep_smallest};
use crate::{Key, Result};

/// The columns of the entries. Equal exact keys have equal normalised ones.
pub(super) const NORMALIZED: usize = 0;
pub(super) const EXACT: usize = 1;
pub(super) const LABEL: usize = 2;

/// An entry's row number has its split in the bits from here up.
const SPLIT_SHIFT: u32 = 48;

pub(super) fn first_row_of(split: usize) -> u64 {
    (split as u64) << SPLIT_SHIFT
}

/// A row of a later split that is in an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Match {
    pub(super) row: u64,
    pub(super) source: usize,
    pub(super) source_row: u64,
    pub(super) exact: bool,
}

/// The findings for one pair of splits.
#[derive(Debug, Clone, Default)]
pub(super) struct Counts {
    /// By column: rows, and different keys.
    pub(super) rows: [u64; 2],
    pub(super) distinct: [u64; 2],
    pub(super) other_label: u64,
    pub(super) examples: Vec<Match>,
}

/// The findings for all splits.
#[derive(Debug, Clone)]
pub(super) struct Findings {
    /// By target, then by source.
    pub(super) pairs: Vec<Vec<Counts>>,
    /// By column: texts with more than one label.
    pub(super) conflicts: [u64; 2],
    pub(super) conflict_rows: Vec<(u64, u64)>,
    /// By split, then by column: different keys.
    pub(super) distinct: Vec<[u64; 2]>,
}

impl Findings {
    pub(super) fn new(splits: usize) -> Self {
        Self {
            pairs: (0..splits)
                .map(|target| vec![Counts::default(); target])
                .collect(),
            conflicts: [0; 2],
            conflict_rows: Vec::new(),
            distinct: vec![[0; 2]; splits],
        }
    }

    pub(super) fn add(mut self, other: Self) -> Self {
        let add = |sum: &mut [u64; 2], part: [u64; 2]| *sum = [sum[0] + part[0], sum[1] + part[1]];
        add(&mut self.conflicts, other.conflicts);
        self.distinct
            .iter_mut()
            .zip(other.distinct)
            .for_each(|(sum, part)| add(sum, part));
        self.conflict_rows.extend(other.conflict_rows);
        keep_smallest(&mut self.conflict_rows, EXAMPLES);
        for (sum, part) in self
            .pairs
            .iter_mut()
            .flatten()
            .zip(other.pairs.into_iter().flatten())
        {
            add(&mut sum.rows, part.rows);
            add(&mut sum.distinct, part.distinct);
            sum.other_label += part.other_label;
            sum.examples.extend(part.examples);
            keep_smallest(&mut sum.examples, EXAMPLES);
        }
        self
    }
}

/// A key's first row in one split. The splits that hold a key form a chain, so that memory does
/// not grow with the number of splits.
struct Sighting {
    row: u64,
    label: Key,
    next: Option<u32>,
}

#[derive(Default)]
struct Level {
    keys: KeyIndex,
    chains: Vec<u32>,
    sightings: Vec<Sighting>,
    labels: ConflictFinder,
}

fn split_of(row: u64) -> usize {
    (row >> SPLIT_SHIFT) as usize
}

pub(super) fn split_and_row(row: u64) -> (usize, u64) {
    (split_of(row), row - first_row_of(split_of(row)))
}

impl Level {
    /// Entries must come split after split.
    fn observe(&mut self, rows: &[u64], keys: &[Key], labels: &[Key]) -> Result<()> {
        self.keys.add_each(keys, |at, id, new| {
            let next = self.chains.get(id).copied();
            if next.is_none_or(|head| {
                split_of(self.sightings[head as usize].row) != split_of(rows[at])
            }) {
                self.chains.extend(new.then_some(0));
                self.chains[id] = self.sightings.len() as u32;
                self.sightings.push(Sighting {
                    row: rows[at],
                    label: labels.get(at).copied().unwrap_or(Key::NONE),
                    next,
                });
            }
        })?;
        self.labels
            .observe(rows, keys, &labels[..labels.len().min(keys.len())])
    }

    /// The key's first row in each split before that of `row`, and whether `row` is its first there.
    fn earlier(&self, key: Option<&Key>, row: u64) -> (impl Iterator<Item = &Sighting>, bool) {
        let head = key
            .and_then(|key| self.keys.find(*key))
            .map(|id| &self.sightings[self.chains[id] as usize]);
        let chain = || {
            std::iter::successors(head, |sighting| {
                Some(&self.sightings[sighting.next? as usize])
            })
        };
        (
            chain().filter(move |sighting| split_of(sighting.row) < split_of(row)),
            chain().any(|sighting| sighting.row == row),
        )
    }
}

/// Compares the splits within one partition, and gives `found` each target split's matches.
pub(super) fn compare(
    keys: &Partitions,
    part: usize,
    splits: usize,
    mut found: impl FnMut(usize, &[Match]) -> Result<()>,
) -> Result<Findings> {
    let mut levels = [Level::default(), Level::default()];
    keys.read(part, |entries| {
        let mut columns = levels.iter_mut().zip(&entries.columns);
        columns.try_for_each(|(level, keys)| {
            level.observe(&entries.rows, keys, &entries.columns[LABEL])
        })
    })?;
    let mut findings = Findings::new(splits);
    findings.conflicts = levels.each_ref().map(|level| level.labels.found.texts);
    findings
        .conflict_rows
        .clone_from(&levels[NORMALIZED].labels.found.examples);
    for (column, level) in levels.iter().enumerate() {
        level
            .sightings
            .iter()
            .for_each(|first| findings.distinct[split_of(first.row)][column] += 1);
    }
    let mut matches = vec![Vec::new(); splits];
    keys.read(part, |entries| {
        for (at, &row) in entries
            .rows
            .iter()
            .enumerate()
            .filter(|(_, row)| split_of(**row) > 0)
        {
            let target = split_of(row);
            let label = entries.columns[LABEL]
                .get(at)
                .filter(|label| **label != Key::NONE);
            let earlier = |level: usize| levels[level].earlier(entries.columns[level].get(at), row);
            let (sightings, is_first) = earlier(NORMALIZED);
            for similar in sightings {
                let source = split_of(similar.row);
                let (mut equals, is_first_equal) = earlier(EXACT);
                let equal = equals.find(|equal| split_of(equal.row) == source);
                let closest = equal.unwrap_or(similar);
                let counts = &mut findings.pairs[target][source];
                counts.rows[NORMALIZED] += 1;
                counts.distinct[NORMALIZED] += u64::from(is_first);
                counts.rows[EXACT] += u64::from(equal.is_some());
                counts.distinct[EXACT] += u64::from(equal.is_some() && is_first_equal);
                counts.other_label += u64::from(
                    label.is_some_and(|label| ![*label, Key::NONE].contains(&closest.label)),
                );
                let (row, source_row) = (
                    row - first_row_of(target),
                    closest.row - first_row_of(source),
                );
                let matched = Match {
                    row,
                    source,
                    source_row,
                    exact: equal.is_some(),
                };
                if is_first && counts.examples.len() < EXAMPLES {
                    counts.examples.push(matched);
                }
                matches[target].push(matched);
            }
        }
        for (target, matches) in matches
            .iter_mut()
            .enumerate()
            .filter(|(_, matches)| !matches.is_empty())
        {
            found(target, &std::mem::take(matches))?;
        }
        Ok(())
    })?;
    Ok(findings)
}
