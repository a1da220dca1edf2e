//! An audit in its three forms: JSON, a summary for one screen, and a page.

mod page;
mod summary;

use bloomgate::jobs::{self, Accuracy, AuditReport, Fix, Problem, Severity};
use serde::Serialize;

use super::words::{count, percent, plural, short};
use super::{compared, row};

/// The pairs to ask an audit for, so that a page is full.
pub const PAGE_PAIRS: usize = 3000;

/// An audit's report, with its assessment in words.
#[derive(Serialize)]
pub struct AuditView<'a> {
    verdict: &'static str,
    findings: Vec<WordedFinding>,
    /// The command or call that removes what was found, unless that was done.
    fix: Option<String>,
    /// Whether `fix` also removes near-duplicates.
    #[serde(skip)]
    fixes_near: bool,
    /// The page's file, if one was written.
    pub html: Option<String>,
    #[serde(flatten)]
    report: &'a AuditReport,
}

#[derive(Serialize)]
struct WordedFinding {
    severity: Severity,
    text: String,
}

impl WordedFinding {
    fn new(finding: &jobs::Finding) -> Self {
        let extent = format!(
            "{} of {} ({})",
            count(finding.found),
            count(finding.total),
            percent(finding.found, finding.total)
        );
        let text = match &finding.problem {
            Problem::Leak { source, target } => format!(
                "{extent} rows of {} have a match in {}",
                short(target),
                short(source)
            ),
            Problem::Contaminated { benchmark, split } => format!(
                "{extent} items of {} are inside {}",
                short(benchmark),
                short(split)
            ),
            Problem::TooShort { benchmark } => {
                format!(
                    "{extent} items of {} are too short to check",
                    short(benchmark)
                )
            }
            Problem::Repeated { split } => {
                format!("{extent} rows of {} repeat an earlier one", short(split))
            }
            Problem::Blank { split } => format!("{extent} rows of {} are blank", short(split)),
            Problem::ConflictingLabels => format!("{extent} texts have more than one label"),
            Problem::Empty { split } => format!("{} has no rows", short(split)),
        };
        Self {
            severity: finding.severity,
            text,
        }
    }
}

impl<'a> AuditView<'a> {
    /// `spell_fix` writes the fix as the user would type it: as a command, or as a call.
    pub fn new(report: &'a AuditReport, spell_fix: impl FnOnce(Fix) -> String) -> Self {
        let assessment = report.assess();
        Self {
            verdict: assessment.verdict.text(),
            findings: assessment.findings.iter().map(WordedFinding::new).collect(),
            fix: assessment.fix.map(spell_fix),
            fixes_near: assessment.fix.is_some_and(|fix| fix.removes_near),
            html: None,
            report,
        }
    }

    /// What was compared, and how.
    fn setting(&self) -> String {
        let mut text = format!("Compared {}", compared(&self.report.fields));
        if let Some(label) = &self.report.label {
            text += &format!(", label {}", compared(std::slice::from_ref(label)));
        }
        if let Some(near) = &self.report.methods.near {
            text += &format!("; near is Jaccard {} on {}", near.threshold, near.shingle);
        }
        text
    }

    /// The header of [`Self::match_counts`].
    fn match_count_header(&self) -> Vec<String> {
        let mut header = row([&"matches", &"rows"]);
        // Every split was searched at the same levels.
        if let Some(within) = self.report.duplicates.first() {
            for (level, _rows) in within.counts() {
                header.push(level.name().into());
            }
        }
        header
    }

    /// The matches at each level: a row for each split, and then one for each pair of splits.
    fn match_counts(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for within in &self.report.duplicates {
            let name = format!("within {}", short(&within.split));
            let mut cells = vec![name, count(within.rows)];
            for (_level, repeats) in within.counts() {
                cells.push(count(repeats));
            }
            rows.push(cells);
        }
        for pair in &self.report.pairs {
            let name = format!("{} in {}", short(&pair.target), short(&pair.source));
            let mut cells = vec![name, count(pair.target_rows)];
            for (_level, overlap) in pair.overlaps() {
                cells.push(count(overlap.rows));
            }
            rows.push(cells);
        }
        rows
    }

    /// The accuracy of the predictions on all test rows, on the leaked ones and on the rest.
    fn accuracies(&self) -> Vec<Vec<String>> {
        let Some(predictions) = &self.report.predictions else {
            return Vec::new();
        };
        vec![
            accuracy_row("all", predictions.all),
            accuracy_row("leaked", predictions.leaked),
            accuracy_row("clean", predictions.clean),
        ]
    }
}

fn accuracy_row(name: &str, measured: Accuracy) -> Vec<String> {
    let figure = match measured.accuracy {
        Some(accuracy) => format!("{:.1}%", 100.0 * accuracy),
        None => "none".into(),
    };
    let interval = measured
        .interval
        .map_or_default(|[low, high]| format!("{:.1} to {:.1}%", 100.0 * low, 100.0 * high));
    row([&name, &plural(measured.rows, "row"), &figure, &interval])
}
