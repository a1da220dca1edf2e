//! Rows that are alike without being equal.
//!
//! Every level of similarity has one rule. A row matches the first row before it that reaches the
//! threshold and was kept itself, so that A ~ B ~ C never drops C for being like a dropped B.

use std::ops::Range;

use super::{Match, Methods, RowId, Signer};
use crate::engine::Ledger;
use crate::plan::Plan;
use crate::spec::Level;
use crate::{Result, Session};

/// A level of similarity while the shared pass reads the rows. The parts come in order.
pub(super) trait SpaceBuilder: Signer {
    /// Indexes what was signed. `ledgers` are those of the shared pass.
    fn build(
        self: Box<Self>,
        plan: &Plan,
        ledgers: &[Ledger],
        session: &Session,
    ) -> Result<Box<dyn Space>>;
}

/// The rows of all parts, numbered one after another, in a form that can be searched.
pub(super) trait Space: Sync {
    fn level(&self) -> Level;

    /// The least similarity of a match, as the user asked for it.
    fn threshold(&self) -> f64;

    /// Those of `rows` that could match any other row, in order.
    fn candidates(&self, rows: Range<u64>) -> Vec<u64>;

    /// The first match in `pool` for each of `rows` that has one. With no pool, the rows that find no
    /// match become the pool of the rows after them.
    fn search(
        &self,
        pool: Option<&[u64]>,
        rows: &[u64],
        threshold: f64,
        session: &Session,
    ) -> Result<Vec<Neighbour>>;

    /// A number that is equal for rows which the level cannot tell apart.
    fn identity(&self, row: u64) -> Result<u64>;

    /// How many rows of a part can match nothing, such as blank ones.
    fn keyless(&self, part: usize) -> u64;

    /// Whether anything went to a temporary file.
    fn spilled(&self) -> bool {
        false
    }

    /// Says in `methods` how the search was made.
    fn describe(&self, _methods: &mut Methods) {}
}

/// A row and its match, by their numbers in a [`Space`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Neighbour {
    pub(super) row: u64,
    pub(super) matched: u64,
    pub(super) similarity: f64,
}

/// The search at one level of similarity.
pub(crate) struct Search {
    space: Box<dyn Space>,
    /// For each part, its rows' numbers in the space.
    parts: Vec<Range<u64>>,
}

impl Search {
    pub(super) fn new(space: Box<dyn Space>, ledgers: &[Ledger]) -> Self {
        let mut parts = Vec::new();
        let mut start = 0;
        for ledger in ledgers {
            parts.push(start..start + ledger.rows);
            start += ledger.rows;
        }
        Self { space, parts }
    }

    /// The rows of the part `target` that have a match in the part `source`, in order.
    pub(crate) fn across(
        &self,
        source: usize,
        target: usize,
        session: &Session,
    ) -> Result<Vec<Match>> {
        let pool = self.space.candidates(self.parts[source].clone());
        let rows = self.space.candidates(self.parts[target].clone());
        let found = self
            .space
            .search(Some(&pool), &rows, self.threshold(), session)?;
        Ok(self.matches(found, source, target))
    }

    /// The rows of a part that match a kept row of that part, in order.
    ///
    /// `arrange` gets the rows' numbers. It may leave rows out, and put first the rows that should stay.
    pub(crate) fn within(
        &self,
        part: usize,
        threshold: f64,
        arrange: impl FnOnce(&mut Vec<u64>),
        session: &Session,
    ) -> Result<Vec<Match>> {
        let first = self.parts[part].start;
        let mut rows = self.space.candidates(self.parts[part].clone());
        for row in &mut rows {
            *row -= first;
        }
        arrange(&mut rows);
        for row in &mut rows {
            *row += first;
        }
        let found = self.space.search(None, &rows, threshold, session)?;
        Ok(self.matches(found, part, part))
    }

    fn matches(&self, found: Vec<Neighbour>, source: usize, target: usize) -> Vec<Match> {
        let level = self.level();
        let to_match = |found: Neighbour| Match {
            row: RowId::new(target, found.row - self.parts[target].start),
            matched: RowId::new(source, found.matched - self.parts[source].start),
            level,
            similarity: found.similarity,
            labels_differ: false,
        };
        let mut matches: Vec<Match> = found.into_iter().map(to_match).collect();
        matches.sort_unstable_by_key(|found| found.row);
        matches
    }

    /// How many of the rows that have these matches differ from each other.
    pub(crate) fn distinct(&self, matches: &[Match]) -> Result<u64> {
        let mut identities = foldhash::HashSet::default();
        for found in matches {
            let number = self.parts[found.row.part()].start + found.row.number();
            identities.insert(self.space.identity(number)?);
        }
        Ok(identities.len() as u64)
    }

    pub(crate) fn level(&self) -> Level {
        self.space.level()
    }

    pub(crate) fn threshold(&self) -> f64 {
        self.space.threshold()
    }

    /// How many rows of a part can match nothing.
    pub(crate) fn keyless(&self, part: usize) -> u64 {
        self.space.keyless(part)
    }

    pub(crate) fn spilled(&self) -> bool {
        self.space.spilled()
    }

    pub(super) fn describe(&self, methods: &mut Methods) {
        self.space.describe(methods);
    }
}
