//! From shared rows to a verdict.

use serde::Serialize;

use super::content::{WAYS, Way};
use super::overlap::Trial;
use super::saved::{Content, Print};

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
    /// It took normalising to see it.
    pub normalized: bool,
    /// The columns have other names.
    pub renamed: bool,
}

/// `trial` tries the smaller dataset's rows in the way with that number.
pub(super) fn relate(
    names: (&str, &str),
    a: &Print,
    b: &Print,
    trial: impl Fn(usize) -> Trial,
) -> Relation {
    let whole = |verdict, way: Way| Relation {
        a: names.0.into(),
        b: names.1.into(),
        verdict,
        a_in_b: Some(1.0),
        b_in_a: Some(1.0),
        error: 0.0,
        normalized: way.normalized,
        renamed: way.renamed,
    };
    let unknown = Relation {
        a_in_b: None,
        b_in_a: None,
        error: 1.0,
        ..whole(Verdict::Unknown, WAYS[0])
    };
    if a.digest.is_some() && a.digest == b.digest {
        return whole(Verdict::Identical, WAYS[0]);
    }
    let (Some(a), Some(b)) = (&a.content, &b.content) else {
        return unknown;
    };
    // Under the same names, a value in another column makes another row.
    let ways = if a.schema == b.schema {
        0..2
    } else {
        0..WAYS.len()
    };
    if let Some(way) = ways
        .clone()
        .find(|&way| a.sums[way] == b.sums[way] && a.columns == b.columns)
    {
        return whole(Verdict::SameRows, WAYS[way]);
    }
    let partly = |way: usize| {
        let (verdict, shares, error) = judge(a, b, trial(way));
        if verdict == Verdict::Unknown {
            unknown.clone()
        } else {
            Relation {
                a_in_b: Some(shares.0),
                b_in_a: Some(shares.1),
                error,
                ..whole(verdict, WAYS[way])
            }
        }
    };
    ways.map(partly)
        .reduce(|strict, loose| {
            if sees_more(&loose, &strict) {
                loose
            } else {
                strict
            }
        })
        .unwrap_or(unknown)
}

fn judge(a: &Content, b: &Content, trial: Trial) -> (Verdict, (f64, f64), f64) {
    let (a, b) = (a.sums[0].rows, b.sums[0].rows);
    let error = trial.error(a.min(b));
    let verdict = match trial.found {
        found if (1..trial.tried).contains(&found) => Verdict::Overlapping,
        _ if error > 0.0 && trial.tried < FEWEST_TRIED => Verdict::Unknown,
        0 => Verdict::Unrelated,
        _ if a < b => Verdict::Subset,
        _ if a > b => Verdict::Superset,
        // As many rows but another sum, so the sample missed the ones that differ.
        _ => Verdict::Overlapping,
    };
    let share_of = |rows: u64| trial.share() * a.min(b) as f64 / rows.max(1) as f64;
    (verdict, (share_of(a), share_of(b)), error)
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
