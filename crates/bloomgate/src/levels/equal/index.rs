//! The keys of all rows, in partitions that are compared one at a time and may lie on disk.

use std::sync::{Mutex, OnceLock, PoisonError};

use bloomgate_core::KeySet;

use super::comparison::Comparison;
use super::rules::Signed;
use super::{Conflicts, Rules};
use crate::engine::{Partitions, lock};
use crate::key::Matcher;
use crate::levels::{Filing, Match, RowId, Signer};
use crate::plan::Plan;
use crate::read::Rows;
use crate::spec::Keep;
use crate::{GrowingFilter, Result, Session};

/// Takes the keys of the shared pass.
pub(crate) struct EqualIndex<'a> {
    plan: &'a Plan,
    rules: Rules,
    filed: Mutex<Filed>,
    /// Whether only the first part's rows that may match a later part's are kept.
    is_screened: bool,
    /// The keys of the later parts, once the first part is being read.
    screen: OnceLock<Option<GrowingFilter>>,
}

struct Filed {
    /// The first part's keys lie apart, so that the part can be read last and still be compared first.
    first: Partitions,
    later: Partitions,
    later_keys: Option<GrowingFilter>,
    /// For each part, its rows with no key.
    keyless: Vec<u64>,
}

/// The rows whose keys fell into one partition.
pub(crate) struct Partition<'a> {
    number: usize,
    plan: &'a Plan,
    filed: &'a Filed,
    comparison: Comparison<'a>,
}

/// What the partitions held.
pub(crate) struct Compared<T> {
    /// What the caller made of each partition.
    pub(crate) results: Vec<T>,
    /// For each column of the rules.
    pub(crate) conflicts: Vec<Conflicts>,
    /// For each part, its rows with no key.
    pub(crate) keyless: Vec<u64>,
    pub(crate) spilled: bool,
}

impl<'a> EqualIndex<'a> {
    /// The keys take up to `memory_share` of the session's memory.
    pub(crate) fn new(
        plan: &'a Plan,
        rules: Rules,
        memory_share: f64,
        session: &Session,
    ) -> Result<Self> {
        // The first part is nearly always the largest, and few of its rows are in the others.
        let is_only_across = rules
            .columns
            .iter()
            .all(|column| column.across && !column.within && !column.finds_conflicts);
        let is_screened = is_only_across && plan.criteria.is_empty() && plan.parts.len() > 1;
        let mut later_keys = None;
        if is_screened {
            later_keys = Some(GrowingFilter::new(250_000, 0.01)?);
        }
        let share = if plan.parts.len() > 1 {
            memory_share / 2.0
        } else {
            memory_share
        };
        let first = Partitions::for_keys(plan.bytes(), share, session);
        let later = first.alike(share, session);
        let filed = Filed {
            first,
            later,
            later_keys,
            keyless: vec![0; plan.parts.len()],
        };
        Ok(Self {
            plan,
            rules,
            filed: Mutex::new(filed),
            is_screened,
            screen: OnceLock::new(),
        })
    }

    fn file(&self, part: usize, rows: &Rows, Signed { entries, keyless }: Signed) -> Result<()> {
        let filed = &mut *lock(&self.filed);
        filed.keyless[part] += keyless;
        // A reference lacks a column that only the subject has.
        let widest = if entries.columns[self.rules.widest()].is_empty() {
            0
        } else {
            self.rules.widest()
        };
        if let Some(later_keys) = &mut filed.later_keys {
            later_keys.insert_flagged(&entries.columns[widest], &mut vec![true; entries.len()])?;
        }
        let partitions = if part == 0 {
            &mut filed.first
        } else {
            &mut filed.later
        };
        let first_row = RowId::new(part, rows.place.in_dataset);
        partitions.add(&entries.starting_at(first_row.0), widest)
    }

    /// Runs `task` on each partition, in parallel.
    pub(crate) fn compare<T: Send>(
        self,
        session: &Session,
        task: impl Fn(&mut Partition) -> Result<T> + Sync,
    ) -> Result<Compared<T>> {
        let filed = self
            .filed
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let outcomes = filed.first.map(session, |number| {
            let comparison = Comparison::new(self.plan, &self.rules);
            let mut partition = Partition {
                number,
                plan: self.plan,
                filed: &filed,
                comparison,
            };
            let result = task(&mut partition)?;
            Ok((result, partition.comparison.into_conflicts()))
        })?;
        let mut compared = Compared {
            results: Vec::new(),
            conflicts: vec![Conflicts::default(); self.rules.columns.len()],
            spilled: filed.first.spilled() || filed.later.spilled(),
            keyless: filed.keyless,
        };
        for (result, conflicts) in outcomes {
            compared.results.push(result);
            for (total, found) in compared.conflicts.iter_mut().zip(conflicts) {
                total.add(found);
            }
        }
        Ok(compared)
    }
}

impl Signer for EqualIndex<'_> {
    fn sign<'a>(&'a self, part: usize, rows: &Rows, hasher: &mut Matcher) -> Filing<'a> {
        let mut screen = None;
        if part == 0 {
            screen = self
                .screen
                .get_or_init(|| lock(&self.filed).later_keys.take())
                .as_ref();
        }
        let signed = self.rules.sign(self.plan, part, rows, screen, hasher);
        Box::new(move |rows| match signed {
            Ok(signed) => self.file(part, rows, signed),
            Err(unranked) => Err(unranked.error(rows, &self.plan.parts[part].selection)),
        })
    }

    fn wants_first_part_last(&self) -> bool {
        self.is_screened
    }
}

impl Partition<'_> {
    /// Calls `visit` with the partition's matches, sorted, some at a time. A row's matches come together.
    pub(crate) fn for_each_match(
        &mut self,
        mut visit: impl FnMut(&[Match]) -> Result<()>,
    ) -> Result<()> {
        let Filed { first, later, .. } = self.filed;
        if self.plan.keep != Keep::First {
            let subject = if self.plan.subject() == 0 {
                first
            } else {
                later
            };
            subject.read(self.number, |entries| self.comparison.elect(entries))?;
        }
        for partitions in [first, later] {
            partitions.read(self.number, |entries| {
                visit(&self.comparison.compare(entries)?)
            })?;
        }
        Ok(())
    }
}
