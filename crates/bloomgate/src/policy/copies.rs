//! How many rows of one dataset repeat an earlier row, and which values repeat most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::levels::equal::{EqualIndex, KeyColumn, Rules};
use crate::levels::{RowId, keep_smallest};
use crate::plan::Plan;
use crate::spec::Level;
use crate::{Matching, Result, Session};

const KEYS_SHARE: f64 = 0.4;

/// A value that several rows have. These sort from the commonest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Common {
    pub(crate) rows: Reverse<u64>,
    pub(crate) first: RowId,
}

#[derive(Default)]
pub(crate) struct Copies {
    /// The rows that repeat an earlier row, at each level that has any.
    by_level: BTreeMap<Level, u64>,
    pub(crate) keyless: u64,
    pub(crate) commonest: Vec<Common>,
}

impl Copies {
    /// An index for [`count`](Self::count). Rows that are equal by the first of `matchings` must be equal by a second.
    pub(crate) fn index<'a>(
        plan: &'a Plan,
        matchings: &[Matching],
        session: &Session,
    ) -> Result<EqualIndex<'a>> {
        let column = |matching: &Matching| KeyColumn {
            within: true,
            ..KeyColumn::of_fields(*matching)
        };
        let rules = Rules {
            columns: matchings.iter().map(column).collect(),
            names_matches: true,
        };
        EqualIndex::new(plan, rules, KEYS_SHARE, session)
    }

    /// Counts the copies in an index that has been filled, and finds the `top` commonest values at `level`.
    pub(crate) fn count(
        index: EqualIndex,
        level: Level,
        top: usize,
        session: &Session,
    ) -> Result<Self> {
        let compared = index.compare(session, |partition| {
            let mut copies = Self::default();
            let mut rows_by_first = HashMap::<RowId, u64>::default();
            partition.for_each_match(|matches| {
                for found in matches {
                    *copies.by_level.entry(found.level).or_default() += 1;
                    if top > 0 && found.level == level {
                        *rows_by_first.entry(found.matched).or_insert(1) += 1;
                    }
                }
                Ok(())
            })?;
            for (first, rows) in rows_by_first {
                copies.commonest.push(Common {
                    rows: Reverse(rows),
                    first,
                });
            }
            keep_smallest(&mut copies.commonest, top);
            copies.commonest.shrink_to_fit();
            Ok(copies)
        })?;
        let mut total = Self {
            keyless: compared.keyless.iter().sum(),
            ..Self::default()
        };
        for copies in compared.results {
            total.commonest.extend(copies.commonest);
            for (level, rows) in copies.by_level {
                *total.by_level.entry(level).or_default() += rows;
            }
        }
        keep_smallest(&mut total.commonest, top);
        Ok(total)
    }

    /// The rows that repeat an earlier row by `matching`.
    pub(crate) fn by(&self, matching: Matching) -> u64 {
        self.by_level.get(&matching.into()).copied().unwrap_or(0)
    }
}
