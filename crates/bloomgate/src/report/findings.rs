//! What to make of an audit: its findings, how much each matters, the verdict and the fix.

use serde::Serialize;

use super::{AuditReport, BenchmarkReport, Duplicates, Pair};

/// A leak of this share of a test set can move the score by a point.
const SERIOUS_LEAK: f64 = 0.01;
/// The share of texts with conflicting labels that is serious.
const SERIOUS_CONFLICTS: f64 = 0.02;
/// The share of repeated or blank rows in a split that is serious.
const SERIOUS_WASTE: f64 = 0.1;
/// Unchecked items are serious only when they are the whole benchmark.
const SERIOUS_UNCHECKED: f64 = 1.0;
/// A finding is of medium severity from this fraction of its serious share.
const MEDIUM_FRACTION: f64 = 0.1;

/// How much a finding matters. The most severe sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The dataset needs fixing.
    High,
    /// The finding is worth a look.
    Medium,
    /// Few rows are affected.
    Low,
}

impl Severity {
    /// The severity of `leaked` rows in a split of `rows`.
    pub fn of_leak(leaked: u64, rows: u64) -> Self {
        Self::of_share(leaked, rows, SERIOUS_LEAK)
    }

    fn of_share(found: u64, total: u64, serious_share: f64) -> Self {
        let share = found as f64 / total.max(1) as f64;
        match share / serious_share {
            1.0.. => Self::High,
            MEDIUM_FRACTION.. => Self::Medium,
            _ => Self::Low,
        }
    }

    /// The severity's name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        }
    }
}

/// What is wrong, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    /// Rows of a later split have a match in an earlier one.
    Leak {
        /// The earlier split.
        source: String,
        /// The later split.
        target: String,
    },
    /// Items of a benchmark are inside a split.
    Contaminated {
        /// The benchmark's name.
        benchmark: String,
        /// The split that was searched.
        split: String,
    },
    /// Items of a benchmark are too short to check.
    TooShort {
        /// The benchmark's name.
        benchmark: String,
    },
    /// Rows repeat an earlier row of their own split.
    Repeated {
        /// The split's name.
        split: String,
    },
    /// Rows have nothing in the compared fields.
    Blank {
        /// The split's name.
        split: String,
    },
    /// Texts have more than one label.
    ConflictingLabels,
    /// A split has no rows.
    Empty {
        /// The split's name.
        split: String,
    },
}

impl Problem {
    /// Whether the problem flatters a test score.
    fn is_leak(&self) -> bool {
        matches!(self, Self::Leak { .. } | Self::Contaminated { .. })
    }

    fn severity(&self, found: u64, total: u64) -> Severity {
        let serious_share = match self {
            Self::Leak { .. } | Self::Contaminated { .. } => SERIOUS_LEAK,
            Self::TooShort { .. } => SERIOUS_UNCHECKED,
            Self::Repeated { .. } | Self::Blank { .. } => SERIOUS_WASTE,
            Self::ConflictingLabels => SERIOUS_CONFLICTS,
            Self::Empty { .. } => return Severity::High,
        };
        Severity::of_share(found, total, serious_share)
    }
}

/// A problem, and how far it reaches.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How much the finding matters.
    pub severity: Severity,
    /// What is wrong.
    pub problem: Problem,
    /// The rows, items or texts that have the problem.
    pub found: u64,
    /// The rows or items that were checked.
    pub total: u64,
}

impl Finding {
    fn new(problem: Problem, found: u64, total: u64) -> Self {
        Self {
            severity: problem.severity(found, total),
            problem,
            found,
            total,
        }
    }
}

/// The answer to "can I trust this dataset and its test score?", from the worst to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuditVerdict {
    /// Enough of a test set leaks to move the score.
    SeriousLeak,
    /// Something other than a leak is serious.
    NeedsFixing,
    /// A few rows leak.
    SmallLeak,
    /// Nothing leaks, but some benchmark items could not be checked.
    UncheckedItems,
    /// The findings are minor, and there is no second split to check for leaks.
    MinorInOneSplit,
    /// Nothing leaks, and the findings are minor.
    Minor,
    /// There are no findings, and no second split to check for leaks.
    CleanInOneSplit,
    /// There are no findings.
    Clean,
}

impl AuditVerdict {
    /// The verdict in words.
    pub fn text(self) -> &'static str {
        match self {
            Self::SeriousLeak => "Do not trust the score yet: 1% or more of a test set leaks.",
            Self::NeedsFixing => "Fix this dataset before you train on it.",
            Self::SmallLeak => "Mostly sound: a leak can move the score by less than a point.",
            Self::UncheckedItems => "No leakage was found, but some benchmark items are unchecked.",
            Self::MinorInOneSplit => {
                "Mostly sound. There is one split, so leakage was not checked."
            }
            Self::Minor => "No leakage was found, and the rest is minor.",
            Self::CleanInOneSplit => {
                "Nothing was found. There is one split, so leakage was not checked."
            }
            Self::Clean => "Nothing was found: no duplicates and no leakage.",
        }
    }
}

/// The advice to run the audit again and write clean splits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fix {
    /// Whether that run should remove near-duplicates too. Removing them is the user's choice, so
    /// it is advised only if it was asked for, or if there is nothing else to remove.
    pub removes_near: bool,
}

/// What to make of an audit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assessment {
    /// The answer in short.
    pub verdict: AuditVerdict,
    /// What is wrong, the most severe first.
    pub findings: Vec<Finding>,
    /// How to remove the copies, unless there are none or clean splits were written.
    pub fix: Option<Fix>,
}

impl AuditReport {
    /// Weighs the report's counts.
    pub fn assess(&self) -> Assessment {
        let findings = findings(self);
        Assessment {
            verdict: verdict(self, &findings),
            findings,
            fix: fix(self),
        }
    }
}

fn findings(report: &AuditReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(leaks(report));
    findings.extend(contamination(report));
    findings.extend(wasted_rows(report));
    findings.extend(conflicting_labels(report));
    findings.retain(|finding| finding.found > 0);
    findings.extend(empty_splits(report));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn leaks(report: &AuditReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    for pair in &report.pairs {
        let problem = Problem::Leak {
            source: pair.source.clone(),
            target: pair.target.clone(),
        };
        let leaked = leaked_rows(report, pair);
        findings.push(Finding::new(problem, leaked, pair.target_rows));
    }
    findings
}

/// The rows of the pair's later split that have a match at any level.
fn leaked_rows(report: &AuditReport, pair: &Pair) -> u64 {
    let gallery = report.galleries.iter().find(|gallery| {
        report.splits[gallery.source].name == pair.source
            && report.splits[gallery.target].name == pair.target
    });
    gallery.map_or(0, |gallery| gallery.total)
}

fn contamination(report: &AuditReport) -> Vec<Finding> {
    let (Some(contamination), Some(searched)) = (&report.contamination, report.splits.first())
    else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for benchmark in &contamination.benchmarks {
        let BenchmarkReport { name, items, .. } = benchmark;
        let contaminated = Problem::Contaminated {
            benchmark: name.clone(),
            split: searched.name.clone(),
        };
        findings.push(Finding::new(contaminated, benchmark.contaminated, *items));
        let too_short = Problem::TooShort {
            benchmark: name.clone(),
        };
        findings.push(Finding::new(too_short, benchmark.too_short, *items));
    }
    findings
}

/// The repeated rows and the blank rows of each split.
fn wasted_rows(report: &AuditReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (duplicates, split) in report.duplicates.iter().zip(&report.splits) {
        let repeated = Problem::Repeated {
            split: duplicates.split.clone(),
        };
        let repeats = most_repeats(duplicates);
        findings.push(Finding::new(repeated, repeats, duplicates.rows));
        let blank = Problem::Blank {
            split: split.name.clone(),
        };
        findings.push(Finding::new(blank, split.no_key, split.rows));
    }
    findings
}

/// The rows that repeat, at the level that finds the most.
fn most_repeats(duplicates: &Duplicates) -> u64 {
    let counts = duplicates.counts().into_iter();
    counts.map(|(_level, rows)| rows).max().unwrap_or(0)
}

fn conflicting_labels(report: &AuditReport) -> Option<Finding> {
    let texts = report.label_conflicts.as_ref()?.normalized;
    let rows = report.splits.iter().map(|split| split.rows).sum();
    Some(Finding::new(Problem::ConflictingLabels, texts, rows))
}

fn empty_splits(report: &AuditReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    for split in &report.splits {
        if split.rows == 0 {
            let problem = Problem::Empty {
                split: split.name.clone(),
            };
            findings.push(Finding::new(problem, 0, 0));
        }
    }
    findings
}

fn verdict(report: &AuditReport, findings: &[Finding]) -> AuditVerdict {
    let is_serious = |finding: &Finding| finding.severity == Severity::High;
    let is_leak = |finding: &Finding| finding.problem.is_leak();
    let is_serious_leak = |finding: &Finding| is_serious(finding) && is_leak(finding);
    let is_unchecked = |finding: &Finding| matches!(finding.problem, Problem::TooShort { .. });
    let has_one_split = report.pairs.is_empty();

    if findings.iter().any(is_serious_leak) {
        AuditVerdict::SeriousLeak
    } else if findings.iter().any(is_serious) {
        AuditVerdict::NeedsFixing
    } else if findings.iter().any(is_leak) {
        AuditVerdict::SmallLeak
    } else if findings.iter().any(is_unchecked) {
        AuditVerdict::UncheckedItems
    } else if findings.is_empty() && has_one_split {
        AuditVerdict::CleanInOneSplit
    } else if findings.is_empty() {
        AuditVerdict::Clean
    } else if has_one_split {
        AuditVerdict::MinorInOneSplit
    } else {
        AuditVerdict::Minor
    }
}

fn fix(report: &AuditReport) -> Option<Fix> {
    if !report.written.is_empty() {
        None
    } else if has_equal_copies(report) {
        Some(Fix {
            removes_near: report.removes_near,
        })
    } else if has_near_copies(report) {
        Some(Fix { removes_near: true })
    } else {
        None
    }
}

/// Whether clean splits would lose rows without `near`: exact duplicates, and normalised leaks.
fn has_equal_copies(report: &AuditReport) -> bool {
    report.duplicates.iter().any(|within| within.exact > 0)
        || report.pairs.iter().any(|pair| pair.normalized.rows > 0)
}

fn has_near_copies(report: &AuditReport) -> bool {
    let has_near_leak = |pair: &Pair| pair.near.is_some_and(|overlap| overlap.rows > 0);
    report.duplicates.iter().any(|within| within.near > 0) || report.pairs.iter().any(has_near_leak)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_is_serious_from_one_percent_and_medium_from_a_tenth_of_that() {
        assert_eq!(Severity::of_leak(100, 10_000), Severity::High);
        assert_eq!(Severity::of_leak(99, 10_000), Severity::Medium);
        assert_eq!(Severity::of_leak(10, 10_000), Severity::Medium);
        assert_eq!(Severity::of_leak(9, 10_000), Severity::Low);
    }
}
