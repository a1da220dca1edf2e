//! From shared rows to a verdict.

use serde::Serialize;

use super::Printed;
use super::content::{STRICTEST, WAYS, Way};
use super::overlap::Trial;
use super::saved::Content;

/// With fewer rows tried, "none" or "all" could hide more than one row in twenty.
const FEWEST_TRIED: u64 = 130;

/// How dataset `a` relates to dataset `b`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The same bytes.
    Identical,
    /// The same rows, as many times each, in any order and format.
    SameRows,
    /// Every row of `a` is in `b`.
    Subset,
    /// Every row of `b` is in `a`.
    Superset,
    /// They share some rows.
    Overlapping,
    /// They share none.
    Unrelated,
    /// A saved sample is too thin to tell, or the rows of one side were not read.
    Unknown,
}

/// Two datasets compared.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Relation {
    /// The first dataset.
    pub a: String,
    /// The second.
    pub b: String,
    /// How `a` relates to `b`.
    pub verdict: Verdict,
    /// The share of `a`'s rows that are in `b`, from 0 to 1.
    pub a_in_b: Option<f64>,
    /// The share of `b`'s rows that are in `a`.
    pub b_in_a: Option<f64>,
    /// How far either share may be off, with 99% confidence. It is 0 unless they are estimates.
    pub error: f64,
    /// Whether the relation shows only once the rows are normalised.
    pub normalized: bool,
    /// The columns have other names.
    pub renamed: bool,
}

impl Relation {
    /// The same two datasets, of which each has all the rows of the other.
    fn whole(&self, verdict: Verdict, way: Way) -> Self {
        Self {
            verdict,
            a_in_b: Some(1.0),
            b_in_a: Some(1.0),
            error: 0.0,
            normalized: way.normalized,
            renamed: way.renamed,
            ..self.clone()
        }
    }

    /// The same two datasets, as a trial in one way shows them. `self` is the relation that knows nothing.
    fn by_trial(&self, a: &Content, b: &Content, way: Way, trial: Trial) -> Self {
        let a_rows = a.sums[STRICTEST].rows;
        let b_rows = b.sums[STRICTEST].rows;
        let fewer_rows = a_rows.min(b_rows);
        let error = trial.error(fewer_rows);
        let verdict = match trial.found {
            found if (1..trial.tried).contains(&found) => Verdict::Overlapping,
            _ if error > 0.0 && trial.tried < FEWEST_TRIED => return self.clone(),
            0 => Verdict::Unrelated,
            _ if a_rows < b_rows => Verdict::Subset,
            _ if a_rows > b_rows => Verdict::Superset,
            // There are as many rows but another sum, so the sample missed the rows that differ.
            _ => Verdict::Overlapping,
        };
        let share_of = |rows: u64| trial.share() * fewer_rows as f64 / rows.max(1) as f64;
        Self {
            a_in_b: Some(share_of(a_rows)),
            b_in_a: Some(share_of(b_rows)),
            error,
            ..self.whole(verdict, way)
        }
    }
}

/// `trial` tries the smaller dataset's rows in the way with that number.
pub(super) fn relate(a: &Printed, b: &Printed, trial: impl Fn(usize) -> Trial) -> Relation {
    let unknown = Relation {
        a: a.subject.name.clone(),
        b: b.subject.name.clone(),
        verdict: Verdict::Unknown,
        a_in_b: None,
        b_in_a: None,
        error: 1.0,
        normalized: false,
        renamed: false,
    };
    if a.print.digest.is_some() && a.print.digest == b.print.digest {
        return unknown.whole(Verdict::Identical, WAYS[STRICTEST]);
    }
    let (Some(a), Some(b)) = (&a.print.content, &b.print.content) else {
        return unknown;
    };
    // Under the same names, a value in another column makes another row.
    let ways: Vec<usize> = (0..WAYS.len())
        .filter(|&way| !WAYS[way].renamed || a.schema != b.schema)
        .collect();
    for &way in &ways {
        if a.sums[way] == b.sums[way] && a.columns == b.columns {
            return unknown.whole(Verdict::SameRows, WAYS[way]);
        }
    }
    let mut best: Option<Relation> = None;
    for way in ways {
        let looser = unknown.by_trial(a, b, WAYS[way], trial(way));
        if best
            .as_ref()
            .is_none_or(|stricter| sees_more(&looser, stricter))
        {
            best = Some(looser);
        }
    }
    best.unwrap_or(unknown)
}

/// Whether a looser way finds more than chance and a handful of rows would explain.
fn sees_more(loose: &Relation, strict: &Relation) -> bool {
    let share = |relation: &Relation| {
        relation
            .a_in_b
            .unwrap_or(0.0)
            .max(relation.b_in_a.unwrap_or(0.0))
    };
    let contains =
        |relation: &Relation| matches!(relation.verdict, Verdict::Subset | Verdict::Superset);
    (share(strict) == 0.0 && share(loose) > 0.0)
        || (contains(loose) && !contains(strict) && loose.error == 0.0)
        || share(loose) - share(strict) > loose.error + strict.error + 0.01
}
