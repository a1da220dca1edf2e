//! The plainest way to compute what the jobs find: every row is compared with every other, on
//! strings and whole numbers, with no hashing.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use bloomgate::jobs::{Cosine, Keep, Near};
use bloomgate::{Matching, Shingle};
use proptest::prelude::*;
use proptest::sample::select;

use crate::rows::Row;

/// The thresholds and shingles that the jobs are tested with. A test in `similar` shows that
/// MinHash misses no pair of phrases at any of these, so the reference has to allow for no miss.
pub const NEAR_THRESHOLDS: [f64; 4] = [0.6, 0.7, 0.8, 1.0];
pub const SHINGLES: [Shingle; 3] = [Shingle::Word(1), Shingle::Word(2), CHOSEN_SHINGLE];

/// The shingle that a job chooses for texts as short as those of the tests.
const CHOSEN_SHINGLE: Shingle = Shingle::Char(5);

pub fn matchings() -> impl Strategy<Value = Matching> {
    select(&[Matching::Exact, Matching::Normalized])
}

pub fn nears() -> impl Strategy<Value = Near> {
    let shingle = prop::option::weighted(0.8, select(&SHINGLES));
    (select(&NEAR_THRESHOLDS), shingle).prop_map(|(threshold, shingle)| Near { threshold, shingle })
}

pub fn cosines() -> impl Strategy<Value = Cosine> {
    select(&[0.8, 0.9, 0.95, 1.0]).prop_map(|threshold| Cosine {
        threshold,
        partitioned: false,
    })
}

/// A similarity to nine places, so that two ways of computing one give equal values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Similarity {
    billionths: i64,
}

impl Similarity {
    pub fn new(similarity: f64) -> Self {
        let billionths = (similarity * 1e9).round() as i64;
        Self { billionths }
    }

    pub fn share(part: usize, whole: usize) -> Self {
        Self::new(part as f64 / whole as f64)
    }
}

/// A text in lower case, with single spaces.
pub fn normalized(text: &str) -> String {
    let lower = text.to_lowercase();
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The runs of letters and digits in a text, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.split(|sign: char| !sign.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// A text's different shingles. A text that is shorter than a shingle, or has no words, is one.
pub fn shingles(text: &str, shingle: Shingle) -> BTreeSet<String> {
    let words = words(text);
    if words.is_empty() {
        return BTreeSet::from([normalized(text)]);
    }
    match shingle {
        Shingle::Word(length) => {
            let runs = words.windows(words.len().min(length.into()));
            runs.map(|run| run.join(" ")).collect()
        }
        Shingle::Char(length) => {
            let signs: Vec<char> = words.join(" ").chars().collect();
            let runs = signs.windows(signs.len().min(length.into()));
            runs.map(String::from_iter).collect()
        }
    }
}

pub fn jaccard(one: &BTreeSet<String>, other: &BTreeSet<String>) -> Similarity {
    let shared = one.intersection(other).count();
    Similarity::share(shared, one.len() + other.len() - shared)
}

fn cosine(one: &[i32], other: &[i32]) -> Similarity {
    let dot = |left: &[i32], right: &[i32]| -> f64 {
        let products = left.iter().zip(right).map(|(left, right)| left * right);
        products.sum::<i32>().into()
    };
    Similarity::new(dot(one, other) / (dot(one, one) * dot(other, other)).sqrt())
}

/// What a rule sees of a row.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Signature {
    Text(String),
    Shingles(BTreeSet<String>),
    Vector([i32; 3]),
}

impl Signature {
    fn similarity(&self, other: &Self) -> Similarity {
        match (self, other) {
            (Self::Shingles(one), Self::Shingles(other)) => jaccard(one, other),
            (Self::Vector(one), Self::Vector(other)) => cosine(one, other),
            _ if self == other => Similarity::new(1.0),
            _ => Similarity::new(0.0),
        }
    }
}

/// A row and the row that it matched, each by its position in its own dataset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Match {
    pub row: usize,
    pub matched: usize,
    pub similarity: Similarity,
}

/// When two rows match.
#[derive(Debug, Clone, Copy)]
pub enum Rule {
    Equal(Matching),
    Near(Near),
    Cosine(Cosine),
}

impl Rule {
    pub const EXACT: Self = Self::Equal(Matching::Exact);
    pub const NORMALIZED: Self = Self::Equal(Matching::Normalized);

    /// The `reason` in evidence.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Equal(matching) => matching.name(),
            Self::Near(_) => "near",
            Self::Cosine(_) => "semantic",
        }
    }

    /// The rule for rows of different datasets, which are never compared exactly.
    pub fn across_datasets(self) -> Self {
        match self {
            Self::Equal(_) => Self::NORMALIZED,
            other => other,
        }
    }

    fn threshold(self) -> Similarity {
        Similarity::new(match self {
            Self::Equal(_) => 1.0,
            Self::Near(near) => near.threshold,
            Self::Cosine(cosine) => cosine.threshold,
        })
    }

    /// A row with a blank text, or a zero vector, has no signature and matches nothing.
    fn signature(self, row: &Row) -> Option<Signature> {
        match self {
            Self::Cosine(_) if row.vector == [0; 3] => None,
            Self::Cosine(_) => Some(Signature::Vector(row.vector)),
            _ if row.text.trim().is_empty() => None,
            Self::Equal(Matching::Exact) => Some(Signature::Text(row.text.clone())),
            Self::Equal(_) => Some(Signature::Text(normalized(&row.text))),
            Self::Near(near) => {
                let shingle = near.shingle.unwrap_or(CHOSEN_SHINGLE);
                Some(Signature::Shingles(shingles(&row.text, shingle)))
            }
        }
    }

    /// The rows that have a signature, each with its position.
    fn signed(self, rows: &[Row]) -> Vec<(usize, Signature)> {
        let positioned = rows.iter().enumerate();
        positioned
            .filter_map(|(position, row)| Some((position, self.signature(row)?)))
            .collect()
    }

    /// The first row of `pool` that reaches the threshold.
    fn first_match(
        self,
        row: usize,
        signature: &Signature,
        pool: &[(usize, Signature)],
    ) -> Option<Match> {
        for (matched, other) in pool {
            let similarity = signature.similarity(other);
            if similarity >= self.threshold() {
                return Some(Match {
                    row,
                    matched: *matched,
                    similarity,
                });
            }
        }
        None
    }

    /// The rows of `target` that match a row of `source`.
    pub fn leaks(self, source: &[Row], target: &[Row]) -> Vec<Match> {
        let pool = self.signed(source);
        self.signed(target)
            .iter()
            .filter_map(|(row, signature)| self.first_match(*row, signature, &pool))
            .collect()
    }

    /// The rows that match an earlier row that was kept.
    pub fn copies(self, rows: &[Row]) -> Vec<Match> {
        self.copies_in_order(rows, 0..rows.len())
    }

    /// The same, among the rows at the positions in `order`, taken in that order.
    fn copies_in_order(self, rows: &[Row], order: impl IntoIterator<Item = usize>) -> Vec<Match> {
        let mut kept = Vec::new();
        let mut copies = Vec::new();
        for row in order {
            let Some(signature) = self.signature(&rows[row]) else {
                continue;
            };
            match self.first_match(row, &signature, &kept) {
                Some(copy) => copies.push(copy),
                None => kept.push((row, signature)),
            }
        }
        copies.sort_by_key(|copy| copy.row);
        copies
    }

    /// How many of `rows` the rule can tell apart.
    pub fn distinct<'a>(self, rows: impl IntoIterator<Item = &'a Row>) -> u64 {
        let signatures = rows.into_iter().filter_map(|row| self.signature(row));
        signatures.collect::<BTreeSet<_>>().len() as u64
    }

    /// How many of `rows` can match nothing.
    pub fn no_key(self, rows: &[Row]) -> u64 {
        (rows.len() - self.signed(rows).len()) as u64
    }

    /// How many texts have more than one label. A blank label conflicts with nothing.
    pub fn label_conflicts(self, rows: &[Row]) -> u64 {
        let mut labelled = rows.to_vec();
        labelled.retain(|row| !row.label.is_empty());
        let mut copies = self.copies(&labelled);
        copies.retain(|copy| labelled[copy.row].label != labelled[copy.matched].label);
        self.distinct(copies.iter().map(|copy| &labelled[copy.row]))
    }
}

/// A row that `prep` drops.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dropped {
    pub found: Match,
    /// Whether the match is a row of the `against` dataset, and not a kept row.
    pub is_leak: bool,
}

/// What `prep` drops, in order: the rows that are in `against`, and the copies among the others.
pub fn dropped(rows: &[Row], against: &[Row], rule: Rule, keep: &Keep) -> Vec<Dropped> {
    let leaks = rule.across_datasets().leaks(against, rows);
    let mut order = order_of_precedence(rows, keep);
    order.retain(|row| leaks.iter().all(|leak| leak.row != *row));

    let mut dropped = Vec::new();
    for found in rule.copies_in_order(rows, order) {
        let is_leak = false;
        dropped.push(Dropped { found, is_leak });
    }
    for found in leaks {
        let is_leak = true;
        dropped.push(Dropped { found, is_leak });
    }
    dropped.sort_by_key(|dropped| dropped.found.row);
    dropped
}

/// The positions of the rows, from the row that `keep` likes best. A missing score comes last.
fn order_of_precedence(rows: &[Row], keep: &Keep) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    match keep {
        Keep::First => {}
        Keep::Last => order.reverse(),
        Keep::Max(_) => order.sort_by_key(|&row| Reverse(rows[row].score)),
        Keep::Min(_) => order.sort_by_key(|&row| Reverse(rows[row].score.map(|score| -score))),
    }
    order
}

/// The rows that are left once those at the positions in `removed` have gone.
pub fn without(rows: &[Row], removed: impl IntoIterator<Item = usize>) -> Vec<Row> {
    let removed = BTreeSet::from_iter(removed);
    (0..rows.len())
        .filter(|position| !removed.contains(position))
        .map(|position| rows[position].clone())
        .collect()
}
