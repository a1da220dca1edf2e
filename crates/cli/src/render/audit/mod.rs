//! An audit's verdict, and its summary for one screen.

mod diff;
mod page;

use bloomgate::jobs::{Accuracy, AuditReport, Pair};
use serde::Serialize;

use super::words::{count, percent, plural, short};
use super::{Summary, compared, notes, paragraphs, printable, row, section, table};

/// The pairs to ask an audit for, so that a page is full.
pub const PAGE_PAIRS: usize = 3000;
/// The splits and pairs of splits that one screen has room for.
const SHOWN: usize = 6;

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    High,
    Medium,
    Low,
}

impl Severity {
    /// High from `share` of the rows, and medium from a tenth of that.
    fn of(found: u64, rows: u64, share: f64) -> Self {
        match found as f64 / rows.max(1) as f64 / share {
            1.0.. => Self::High,
            0.1.. => Self::Medium,
            _ => Self::Low,
        }
    }

    fn name(self) -> &'static str {
        ["high", "medium", "low"][self as usize]
    }
}

#[derive(Serialize)]
struct Finding {
    severity: Severity,
    text: String,
}

/// An audit with what to make of it.
#[derive(Serialize)]
pub struct AuditView<'a> {
    verdict: &'static str,
    findings: Vec<Finding>,
    /// The command that removes what was found, unless that was done.
    fix: Option<String>,
    #[serde(skip)]
    fixes_near: bool,
    /// The page's file, if one was written.
    pub html: Option<String>,
    #[serde(flatten)]
    report: &'a AuditReport,
}

/// The rows of a later split that have a match at any level.
fn leaked(report: &AuditReport, pair: &Pair) -> u64 {
    let name = |split: usize| &report.splits[split].name;
    let gallery = report.galleries.iter().find(|gallery| {
        (name(gallery.source), name(gallery.target)) == (&pair.source, &pair.target)
    });
    gallery.map_or(0, |gallery| gallery.total)
}

fn findings(report: &AuditReport) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut note = |found: u64, rows: u64, serious: f64, what: String| {
        let text = format!(
            "{} of {} ({}) {what}",
            count(found),
            count(rows),
            percent(found, rows)
        );
        findings.extend((found > 0).then(|| Finding {
            severity: Severity::of(found, rows, serious),
            text,
        }));
    };
    for pair in &report.pairs {
        note(
            leaked(report, pair),
            pair.target_rows,
            0.01,
            format!(
                "rows of {} have a match in {}",
                short(&pair.target),
                short(&pair.source)
            ),
        );
    }
    for benchmark in report
        .contamination
        .iter()
        .flat_map(|found| &found.benchmarks)
    {
        let (name, train) = (short(&benchmark.name), short(&report.splits[0].name));
        note(
            benchmark.contaminated,
            benchmark.items,
            0.01,
            format!("items of {name} are inside {train}"),
        );
        note(
            benchmark.too_short,
            benchmark.items,
            1.0,
            format!("items of {name} are too short to check"),
        );
    }
    for (found, split) in report.duplicates.iter().zip(&report.splits) {
        note(
            found.near.max(found.semantic.unwrap_or(0)),
            found.rows,
            0.1,
            format!("rows of {} repeat an earlier one", short(&found.split)),
        );
        note(
            split.no_key,
            split.rows,
            0.1,
            format!("rows of {} are blank", short(&split.name)),
        );
    }
    let rows = report.splits.iter().map(|split| split.rows).sum();
    note(
        report
            .label_conflicts
            .as_ref()
            .map_or(0, |found| found.normalized),
        rows,
        0.02,
        "texts have more than one label".into(),
    );
    let empty = report.splits.iter().filter(|split| split.rows == 0);
    findings.extend(empty.map(|split| Finding {
        severity: Severity::High,
        text: format!("{} has no rows", short(&split.name)),
    }));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn accuracy(found: Accuracy) -> [String; 3] {
    let figure = found.accuracy.map_or("none".into(), |accuracy| {
        format!("{:.1}%", 100.0 * accuracy)
    });
    let interval = found
        .interval
        .map(|[low, high]| format!("{:.1} to {:.1}%", 100.0 * low, 100.0 * high));
    [
        plural(found.rows, "row"),
        figure,
        interval.unwrap_or_default(),
    ]
}

impl<'a> AuditView<'a> {
    /// `fix` gives the call that writes clean splits, with or without removing near-duplicates.
    pub fn new(report: &'a AuditReport, fix: impl Fn(bool) -> String) -> Self {
        let findings = findings(report);
        let benchmarks = || {
            report
                .contamination
                .iter()
                .flat_map(|found| &found.benchmarks)
        };
        let worst_leak = report
            .pairs
            .iter()
            .map(|pair| (leaked(report, pair), pair.target_rows))
            .chain(benchmarks().map(|found| (found.contaminated, found.items)))
            .filter(|(rows, _)| *rows > 0);
        let worst_leak = worst_leak
            .map(|(found, rows)| Severity::of(found, rows, 0.01))
            .min();
        let verdict = match (worst_leak, findings.first().map(|finding| finding.severity)) {
            (Some(Severity::High), _) => {
                "Do not trust the score yet: 1% or more of a test set leaks."
            }
            (_, Some(Severity::High)) => "Fix this dataset before you train on it.",
            (Some(_), _) => "Mostly sound: a leak can move the score by less than a point.",
            (None, _) if benchmarks().any(|found| found.too_short > 0) => {
                "No leakage was found, but some benchmark items are unchecked."
            }
            (None, Some(_)) if report.pairs.is_empty() => {
                "Mostly sound. There is one split, so leakage was not checked."
            }
            (None, Some(_)) => "No leakage was found, and the rest is minor.",
            (None, None) if report.pairs.is_empty() => {
                "Nothing was found. There is one split, so leakage was not checked."
            }
            (None, None) => "Nothing was found: no duplicates and no leakage.",
        };
        let equal = report.duplicates.iter().any(|found| found.exact > 0)
            || report.pairs.iter().any(|pair| pair.normalized.rows > 0);
        let near = report.duplicates.iter().any(|found| found.near > 0)
            || report
                .pairs
                .iter()
                .any(|pair| pair.near.is_some_and(|near| near.rows > 0));
        let fixes_near = report.removes_near || !equal;
        let fix = (report.written.is_empty() && (equal || near)).then(|| fix(fixes_near));
        Self {
            verdict,
            findings,
            fix,
            fixes_near,
            html: None,
            report,
        }
    }

    /// A row for each split and each pair of splits, under a header.
    fn counts(&self) -> Vec<Vec<String>> {
        let within = self.report.duplicates.iter().map(|found| {
            (
                format!("within {}", short(&found.split)),
                [
                    Some(found.rows),
                    Some(found.exact),
                    Some(found.normalized),
                    Some(found.near),
                    found.semantic,
                ],
            )
        });
        let across = self.report.pairs.iter().map(|pair| {
            let [exact, normalized, near, semantic] = [
                Some(pair.exact),
                Some(pair.normalized),
                pair.near,
                pair.semantic,
            ]
            .map(|level| Some(level?.rows));
            (
                format!("{} in {}", short(&pair.target), short(&pair.source)),
                [Some(pair.target_rows), exact, normalized, near, semantic],
            )
        });
        let mut header = row([&"matches", &"rows", &"exact", &"normalized", &"near"]);
        header.extend(
            self.report
                .methods
                .semantic
                .as_ref()
                .map(|_| "semantic".into()),
        );
        let rows = within.chain(across).map(|(name, figures)| {
            [name]
                .into_iter()
                .chain(figures.into_iter().flatten().map(count))
                .collect()
        });
        [header].into_iter().chain(rows).collect()
    }

    fn accuracies(&self) -> Vec<Vec<String>> {
        let rows = self.report.predictions.iter().flat_map(|found| {
            [
                ("all", found.all),
                ("leaked", found.leaked),
                ("clean", found.clean),
            ]
        });
        rows.map(|(name, found)| [name.into()].into_iter().chain(accuracy(found)).collect())
            .collect()
    }

    fn setting(&self) -> String {
        let label = self
            .report
            .label
            .as_ref()
            .map(|label| format!(", label {}", compared(std::slice::from_ref(label))))
            .unwrap_or_default();
        let near = self
            .report
            .methods
            .near
            .as_ref()
            .map(|near| format!("; near is Jaccard {} on {}", near.threshold, near.shingle));
        format!(
            "Compared {}{label}{}",
            compared(&self.report.fields),
            near.unwrap_or_default()
        )
    }

    fn examples(&self) -> Vec<Vec<String>> {
        let leaks = self.report.pairs.iter().flat_map(|pair| {
            let equal = pair
                .examples
                .iter()
                .map(|leak| (&leak.target, &leak.source));
            let alike = pair
                .similar_examples
                .iter()
                .map(|found| (&found.target, &found.source));
            equal
                .chain(alike)
                .take(1)
                .map(move |(target, source)| [(&pair.target, target), (&pair.source, source)])
        });
        let leaks = leaks.take(1).flatten().map(|(split, shown)| {
            row([
                &format!("{} row {}", short(split), shown.row),
                &short(&shown.value),
            ])
        });
        let largest = self.report.duplicates.iter().flat_map(|found| {
            found
                .clusters
                .first()
                .map(|cluster| (&found.split, cluster))
        });
        let largest = largest.max_by_key(|(_, cluster)| cluster.size);
        let largest = largest.map(|(split, cluster)| {
            row([
                &format!("{}× in {}", count(cluster.size), short(split)),
                &short(&cluster.first.value),
            ])
        });
        leaks.chain(largest).collect()
    }
}

impl Summary for AuditView<'_> {
    fn summary(&self) -> String {
        let left_out = |count: usize, shown: usize| {
            (count > shown)
                .then(|| row([&format!("… and {} more; --json has them", count - shown)]))
        };
        let findings = self
            .findings
            .iter()
            .take(SHOWN)
            .map(|finding| row([&finding.severity.name(), &finding.text]));
        let more = left_out(self.findings.len(), SHOWN)
            .map(|mut cells| vec![String::new(), cells.remove(0)]);
        let counts = self.counts();
        let more_counts = left_out(counts.len(), 2 * SHOWN);
        let written = self.report.written.iter().map(|split| {
            let removed = format!(
                "removed {} and {}",
                plural(split.duplicates, "duplicate"),
                plural(split.leaks, "leak")
            );
            row([
                &printable(&split.path),
                &plural(split.kept, "row"),
                &removed,
            ])
        });
        let near = if self.fixes_near {
            ""
        } else {
            " (add --near for near ones too)"
        };
        paragraphs([
            format!("{}\n{}", self.verdict, table("ll", findings.chain(more)))
                .trim_end()
                .into(),
            section(
                &self.setting(),
                "lrrrrr",
                counts.into_iter().take(2 * SHOWN).chain(more_counts),
            ),
            section(
                "Accuracy of the predictions, with 95% intervals",
                "lrrl",
                self.accuracies(),
            ),
            section("For example", "ll", self.examples()),
            notes(&self.report.inputs),
            self.fix
                .as_ref()
                .map(|fix| format!("To remove the copies{near}:\n  {}", printable(fix)))
                .unwrap_or_default(),
            section("Wrote, with evidence and a manifest", "lrl", written),
            self.html
                .as_ref()
                .map(|file| format!("Wrote {}", printable(file)))
                .unwrap_or_default(),
        ])
    }
}
