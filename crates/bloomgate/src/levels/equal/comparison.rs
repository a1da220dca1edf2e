//! The rule of equality: which row each row matches, in its own part and in the parts before.

use std::ops::Range;

use bloomgate_core::{KeyIndex, KeySet, reserve_large};

use super::conflicts::{ConflictFinder, Conflicts};
use super::rules::{LABEL, RANK, Rules};
use crate::engine::Entries;
use crate::levels::{Match, RowId};
use crate::plan::{Plan, Role};
use crate::spec::{Keep, Level};
use crate::{Key, Result};

/// With more parts than this, a key is looked for in all earlier parts at once before it is in each.
const FEW_PARTS: usize = 4;

/// Consecutive entries of one part, with the keys of one column.
#[derive(Clone, Copy)]
struct KeyBatch<'a> {
    /// The bits of each row's [`RowId`].
    rows: &'a [u64],
    keys: &'a [Key],
    /// Empty if the rows have none, and so are `ranks`.
    labels: &'a [Key],
    ranks: &'a [Key],
}

impl<'a> KeyBatch<'a> {
    fn new(entries: &'a Entries, range: Range<usize>, column: usize) -> Self {
        let slice = |column: usize| {
            entries.columns[column]
                .get(range.clone())
                .unwrap_or_default()
        };
        Self {
            rows: &entries.rows[range.clone()],
            keys: slice(column),
            labels: slice(LABEL),
            ranks: slice(RANK),
        }
    }

    #[inline]
    fn matching(&self, at: usize, matched: RowId, level: Level) -> Match {
        Match {
            row: RowId(self.rows[at]),
            matched,
            level,
            similarity: 1.0,
            labels_differ: false,
        }
    }
}

/// The distinct keys of one part in one column.
#[derive(Default)]
struct KeyTable {
    keys: KeyIndex,
    /// By a key's id: the row that stands for the key, if rows are named, and that row's label and rank.
    rows: Vec<RowId>,
    labels: Vec<Key>,
    ranks: Vec<Key>,
}

impl KeyTable {
    /// Lets the row with the highest rank stand for each key, or with no ranks, the last row.
    fn elect(&mut self, batch: KeyBatch) -> Result<()> {
        self.keys.add_each(batch.keys, |at, id, is_new| {
            let row = RowId(batch.rows[at]);
            let rank = batch.ranks.get(at).copied();
            if is_new {
                self.rows.push(row);
                self.ranks.extend(rank);
            } else if let Some(rank) = rank {
                if rank > self.ranks[id] {
                    self.rows[id] = row;
                    self.ranks[id] = rank;
                }
            } else {
                self.rows[id] = row;
            }
        })?;
        Ok(())
    }

    /// Adds the keys, and calls `on_copy` with the position of each row that another row stands for.
    fn add(&mut self, batch: KeyBatch, mut on_copy: impl FnMut(usize, RowId)) -> Result<()> {
        reserve_large(&mut self.rows, batch.rows.len());
        self.keys.add_each(batch.keys, |at, id, is_new| {
            let row = RowId(batch.rows[at]);
            if is_new {
                self.rows.push(row);
                self.labels.extend(batch.labels.get(at));
            } else if self.rows[id] != row {
                on_copy(at, self.rows[id]);
            }
        })?;
        Ok(())
    }

    /// As [`add`](Self::add), for a job that does not ask which row was matched.
    fn add_unnamed(&mut self, batch: KeyBatch, mut on_copy: impl FnMut(usize)) -> Result<()> {
        self.keys.add_each(batch.keys, |at, _, is_new| {
            if !is_new {
                on_copy(at);
            }
        })?;
        Ok(())
    }

    /// Matches the rows of a later part with this table's.
    fn look_up(&self, batch: KeyBatch, level: Level, matches: &mut Vec<Match>) {
        self.keys.find_each(batch.keys, |at, id| {
            let labels_differ = match (batch.labels.get(at), self.labels.get(id)) {
                (Some(own), Some(theirs)) => {
                    own != theirs && *own != Key::NONE && *theirs != Key::NONE
                }
                _ => false,
            };
            matches.push(Match {
                labels_differ,
                ..batch.matching(at, self.rows[id], level)
            });
        });
    }

    fn bytes(&self) -> u64 {
        self.keys.bytes() + (size_of_val(&self.rows[..]) + size_of_val(&self.labels[..])) as u64
    }
}

/// What is remembered for one column of the rules.
struct ColumnState {
    /// For each part.
    tables: Vec<KeyTable>,
    /// The keys of all tables together, if the parts are many.
    all_keys: Option<KeyIndex>,
    conflicts: ConflictFinder,
}

impl ColumnState {
    /// Matches the rows of `part` with those of each part before it.
    fn look_up(&self, part: usize, batch: KeyBatch, level: Level, matches: &mut Vec<Match>) {
        let mut rows = Vec::new();
        let mut keys = Vec::new();
        let mut labels = Vec::new();
        let mut batch = batch;
        if let Some(all_keys) = &self.all_keys {
            all_keys.find_each(batch.keys, |at, _| {
                rows.push(batch.rows[at]);
                keys.push(batch.keys[at]);
                labels.extend(batch.labels.get(at));
            });
            batch = KeyBatch {
                rows: &rows,
                keys: &keys,
                labels: &labels,
                ranks: &[],
            };
        }
        for earlier in &self.tables[..part] {
            earlier.look_up(batch, level, matches);
        }
    }

    fn bytes(&self) -> u64 {
        let tables: u64 = self.tables.iter().map(KeyTable::bytes).sum();
        tables + self.all_keys.as_ref().map_or(0, KeyIndex::bytes) + self.conflicts.bytes()
    }
}

/// Compares rows that come part after part. All rows with one key must come to the same comparison.
pub(super) struct Comparison<'a> {
    plan: &'a Plan,
    rules: &'a Rules,
    columns: Vec<ColumnState>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(plan: &'a Plan, rules: &'a Rules) -> Self {
        let column = |_| ColumnState {
            tables: plan.parts.iter().map(|_| KeyTable::default()).collect(),
            all_keys: (plan.parts.len() > FEW_PARTS).then(KeyIndex::default),
            conflicts: ConflictFinder::default(),
        };
        Self {
            plan,
            rules,
            columns: rules.columns.iter().map(column).collect(),
        }
    }

    /// Unless the first copy stays, all of the subject's entries must pass here before any is compared.
    pub(super) fn elect(&mut self, entries: &Entries) -> Result<()> {
        for (position, column) in self.rules.columns.iter().enumerate() {
            if column.within {
                let table = &mut self.columns[position].tables[self.plan.subject()];
                table.elect(KeyBatch::new(entries, 0..entries.len(), position))?;
            }
        }
        Ok(())
    }

    /// The matches of the entries, sorted. A row has a match for each part and level that it is found in.
    pub(super) fn compare(&mut self, entries: &Entries) -> Result<Vec<Match>> {
        let mut matches = Vec::with_capacity(entries.len() / 2);
        let mut start = 0;
        while let Some(&first) = entries.rows.get(start) {
            let part = RowId(first).part();
            let end = entries
                .rows
                .partition_point(|&row| RowId(row).part() <= part);
            for column in 0..self.columns.len() {
                self.compare_batch(
                    part,
                    column,
                    KeyBatch::new(entries, start..end, column),
                    &mut matches,
                )?;
            }
            start = end;
        }
        // The matches of a single table are in order already.
        if self.columns.len() > 1 || self.plan.parts.len() > 1 {
            matches.sort_by_key(Match::order);
        }
        Ok(matches)
    }

    fn compare_batch(
        &mut self,
        part: usize,
        column: usize,
        batch: KeyBatch,
        matches: &mut Vec<Match>,
    ) -> Result<()> {
        let rule = self.rules.columns[column];
        let level = Level::from(rule.matching);
        let state = &mut self.columns[column];
        if rule.finds_conflicts {
            state
                .conflicts
                .observe(batch.rows, batch.keys, batch.labels)?;
        }
        if rule.across {
            state.look_up(part, batch, level, matches);
        }
        let is_looked_up = rule.across && part + 1 < state.tables.len();
        if is_looked_up && let Some(all_keys) = &mut state.all_keys {
            all_keys.add_each(batch.keys, |_, _, _| ())?;
        }
        let finds_copies = rule.within && self.plan.parts[part].role != Role::Reference;
        let names_rows = is_looked_up || self.rules.names_matches || self.plan.keep != Keep::First;
        // Only a later part compares its labels with this table's.
        let batch = if is_looked_up {
            batch
        } else {
            KeyBatch {
                labels: &[],
                ..batch
            }
        };
        let table = &mut state.tables[part];
        if finds_copies && names_rows {
            table.add(batch, |at, matched| {
                matches.push(batch.matching(at, matched, level))
            })
        } else if finds_copies {
            let unknown = RowId::new(part, 0);
            table.add_unnamed(batch, |at| matches.push(batch.matching(at, unknown, level)))
        } else if is_looked_up {
            table.add(batch, |_, _| ())
        } else {
            Ok(())
        }
    }

    /// The memory that the comparison holds.
    pub(super) fn bytes(&self) -> u64 {
        self.columns.iter().map(ColumnState::bytes).sum()
    }

    /// For each column, its keys with several labels.
    pub(super) fn into_conflicts(self) -> Vec<Conflicts> {
        self.columns
            .into_iter()
            .map(|column| column.conflicts.found)
            .collect()
    }
}
