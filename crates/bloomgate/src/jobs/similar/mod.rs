//! Rows that are alike without being equal: by their shingles, or by their embeddings.
//!
//! Both have one rule. A row matches the first row before it that reaches the threshold and was kept
//! itself, so that A ~ B ~ C never drops C for being like a dropped B.

mod buckets;
mod candidates;
mod near;
mod vectors;

use std::ops::Range;

pub use near::NearMethod;
use serde::Serialize;
pub use vectors::SemanticMethod;

use super::excerpt::look_up;
use super::{Excerpt, Near};
use crate::engine::Ledger;
use crate::read::{Rows, Selector};
use crate::{Dataset, Result, Session};

/// Two rows that are alike.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SimilarPair {
    /// The later row.
    pub target: Excerpt,
    /// The row that it matched.
    pub source: Excerpt,
    /// Their Jaccard or cosine similarity.
    pub similarity: f64,
}

/// A row and its match, each by its number in its own dataset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Match {
    pub(super) row: u64,
    pub(super) matched: u64,
    pub(super) similarity: f64,
}

/// The rows of several datasets, numbered one after another, in a form that can be searched.
trait Space: Sync {
    /// Those of `rows` that could match any other, in order.
    fn candidates(&self, rows: Range<u64>) -> Vec<u64>;

    /// The first match in `pool` for each of `rows` that has one. With no pool, the rows that find no
    /// match become the pool of those after them.
    fn search(
        &self,
        pool: Option<&[u64]>,
        rows: &[u64],
        threshold: f64,
        session: &Session,
    ) -> Result<Vec<Match>>;

    /// Equal for rows that cannot be told apart.
    fn identity(&self, row: u64) -> Result<u64>;

    fn method(&self) -> Method;
}

/// How a search was made.
pub(super) enum Method {
    Near(NearMethod),
    Semantic(SemanticMethod),
}

/// A dataset, and what is compared or shown of its rows.
pub(super) type Part<'a> = (&'a Dataset, Selector);

/// Datasets that have been read for a search.
pub(super) struct Search<'a> {
    space: Box<dyn Space>,
    parts: Vec<Part<'a>>,
    pub(super) ledgers: Vec<Ledger>,
    /// For each dataset, the rows that can match nothing: blank ones, or zero vectors.
    pub(super) no_key: Vec<u64>,
    pub(super) threshold: f64,
    pub(super) spilled: bool,
}

impl Search<'_> {
    fn range(&self, part: usize) -> Range<u64> {
        let start = self.ledgers[..part].iter().map(|ledger| ledger.rows).sum();
        start..start + self.ledgers[part].rows
    }

    fn numbered(&self, mut matches: Vec<Match>, source: usize, target: usize) -> Vec<Match> {
        let (source, target) = (self.range(source).start, self.range(target).start);
        matches.iter_mut().for_each(|found| {
            (found.row, found.matched) = (found.row - target, found.matched - source)
        });
        matches.sort_unstable_by_key(|found| found.row);
        matches
    }

    /// The rows of `target` that are in `source`, in order.
    pub(super) fn across(
        &self,
        source: usize,
        target: usize,
        session: &Session,
    ) -> Result<Vec<Match>> {
        let [pool, rows] = [source, target].map(|part| self.space.candidates(self.range(part)));
        Ok(self.numbered(
            self.space
                .search(Some(&pool), &rows, self.threshold, session)?,
            source,
            target,
        ))
    }

    /// The rows of one dataset to drop, in order. `arrange` may leave rows out, and put first those
    /// that should stay.
    pub(super) fn within(
        &self,
        part: usize,
        threshold: f64,
        arrange: impl FnOnce(&mut Vec<u64>),
        session: &Session,
    ) -> Result<Vec<Match>> {
        let range = self.range(part);
        let mut rows: Vec<_> = self
            .space
            .candidates(range.clone())
            .iter()
            .map(|row| row - range.start)
            .collect();
        arrange(&mut rows);
        rows.iter_mut().for_each(|row| *row += range.start);
        Ok(self.numbered(
            self.space.search(None, &rows, threshold, session)?,
            part,
            part,
        ))
    }

    /// How many of the matched rows of `target` differ from each other.
    pub(super) fn distinct(&self, target: usize, matches: &[Match]) -> Result<u64> {
        let start = self.range(target).start;
        let identities = matches
            .iter()
            .map(|found| self.space.identity(start + found.row));
        Ok(identities
            .collect::<Result<std::collections::HashSet<_>>>()?
            .len() as u64)
    }

    /// Looks up the text of both sides.
    pub(super) fn show(
        &self,
        source: usize,
        target: usize,
        matches: &[Match],
        session: &Session,
    ) -> Result<Vec<SimilarPair>> {
        self.show_up_to(
            super::excerpt::LONGEST_TEXT,
            (source, target),
            matches,
            session,
        )
    }

    pub(super) fn show_up_to(
        &self,
        longest: usize,
        (source, target): (usize, usize),
        matches: &[Match],
        session: &Session,
    ) -> Result<Vec<SimilarPair>> {
        let find = |part: usize, rows: Vec<u64>| {
            let (dataset, selector) = &self.parts[part];
            let show = |rows: &Rows, row| Excerpt::up_to(longest, rows, row, 0, None);
            look_up(
                dataset,
                (std::slice::from_ref(selector), &self.ledgers[part]),
                rows,
                session,
                show,
            )
        };
        let targets = find(target, matches.iter().map(|found| found.row).collect())?;
        let sources = find(source, matches.iter().map(|found| found.matched).collect())?;
        let pair = |&Match {
                        row,
                        matched,
                        similarity,
                    }: &Match| {
            Some(SimilarPair {
                target: targets.get(&row)?.clone(),
                source: sources.get(&matched)?.clone(),
                similarity,
            })
        };
        Ok(matches.iter().filter_map(pair).collect())
    }

    /// What is read of a dataset's rows.
    pub(super) fn selector(&self, part: usize) -> Selector {
        self.parts[part].1.clone()
    }

    /// Frees the rest.
    pub(super) fn into_ledgers(self) -> Vec<Ledger> {
        self.ledgers
    }

    pub(super) fn method(&self) -> Method {
        self.space.method()
    }

    /// The `reason` in evidence.
    pub(super) fn reason(&self) -> &'static str {
        if let Method::Near(_) = self.method() {
            "near"
        } else {
            "semantic"
        }
    }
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
}

impl Methods {
    pub(super) fn of<'a>(searches: impl IntoIterator<Item = &'a Search<'a>>) -> Self {
        searches
            .into_iter()
            .fold(Self::default(), |methods, search| match search.method() {
                Method::Near(near) => Self {
                    near: Some(near),
                    ..methods
                },
                Method::Semantic(semantic) => Self {
                    semantic: Some(semantic),
                    ..methods
                },
            })
    }
}

pub(super) fn check_matching(matching: crate::Matching, near: Option<Near>) -> Result<()> {
    match near {
        Some(_) if matching == crate::Matching::Url => Err(crate::Error::options(
            "--near compares words, not addresses; leave out --normalize=url",
        )),
        _ => near.iter().try_for_each(Near::check),
    }
}
