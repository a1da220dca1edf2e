//! Finding the rows that match. Each level signs rows, and indexes the signatures.
//!
//! A level of similarity is a folder here, and an arm in [`start`].

pub(crate) mod equal;
mod matcher;
mod near;
mod order;
mod search;
mod semantic;

pub(crate) use matcher::{Filing, RowMatcher, Signer};
pub use near::NearMethod;
pub(crate) use order::MatchOrder;
pub(crate) use search::Search;
use search::SpaceBuilder;
pub use semantic::SemanticMethod;
use serde::Serialize;

use crate::plan::Plan;
use crate::spec::{Criterion, Level};
use crate::{Result, Session};

/// How many examples a report shows.
pub(crate) const EXAMPLES: usize = 5;

/// Starts the search that `criterion` asks for.
fn start(criterion: Criterion, plan: &Plan, session: &Session) -> Result<Box<dyn SpaceBuilder>> {
    Ok(match criterion {
        Criterion::Near(near) => Box::new(near::Builder::new(near, plan, session)?),
        Criterion::Semantic(cosine) => Box::new(semantic::Builder(cosine)),
    })
}

/// How a job's searches were made, if it made any.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Methods {
    /// By shingles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near: Option<NearMethod>,
    /// By embeddings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic: Option<SemanticMethod>,
    #[serde(skip)]
    pub(crate) searched: Vec<Level>,
}

impl Methods {
    /// The levels of similarity that were searched, in order.
    pub fn levels(&self) -> Vec<Level> {
        self.searched.clone()
    }
}

/// A row of one of a plan's parts. Ids sort by part and then by row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId(u64);

impl RowId {
    /// An id is one word, so that it can stand in the engine's pages. The part is in the bits above these.
    const ROW_BITS: u32 = 48;

    #[inline]
    pub(crate) fn new(part: usize, row: u64) -> Self {
        Self((part as u64) << Self::ROW_BITS | row)
    }

    /// The position of the row's part in the plan.
    #[inline]
    pub(crate) fn part(self) -> usize {
        (self.0 >> Self::ROW_BITS) as usize
    }

    /// The row's number in its part, through all of the part's files.
    #[inline]
    pub(crate) fn number(self) -> u64 {
        self.0 & ((1 << Self::ROW_BITS) - 1)
    }
}

/// A row, and a row of its own part or of an earlier one that it matches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Match {
    pub(crate) row: RowId,
    pub(crate) matched: RowId,
    pub(crate) level: Level,
    /// 1 at a level of equality.
    pub(crate) similarity: f64,
    /// Whether the rows are equal and in different parts, and have different labels.
    pub(crate) labels_differ: bool,
}

impl Match {
    /// Whether the matched row is in another part.
    #[inline]
    pub(crate) fn is_leak(&self) -> bool {
        self.row.part() != self.matched.part()
    }

    /// Matches sort by row, then by the part of the matched row, and then from the closest level.
    #[inline]
    fn order(&self) -> (RowId, usize, Level) {
        (self.row, self.matched.part(), self.level)
    }

    /// Whether the two match one row with one part, at different levels.
    #[inline]
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        self.row == other.row && self.matched.part() == other.matched.part()
    }
}

/// Keeps the `count` smallest of `items`, sorted.
pub(crate) fn keep_smallest<T: Ord>(items: &mut Vec<T>, count: usize) {
    items.sort_unstable();
    items.truncate(count);
}
