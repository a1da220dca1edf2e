//! An audit on one screen.

use bloomgate::jobs::{Excerpt, Pair};

use super::AuditView;
use crate::render::words::{count, plural, printable, short};
use crate::render::{Summary, notes, paragraphs, row, section, table};

/// The findings that one screen has room for.
const MOST_FINDINGS: usize = 6;
/// The splits and pairs of splits that one screen has room for.
const MOST_COUNTS: usize = 11;

impl Summary for AuditView<'_> {
    fn summary(&self) -> String {
        paragraphs([
            self.verdict_paragraph(),
            self.counts_paragraph(),
            section(
                "Accuracy of the predictions, with 95% intervals",
                "lrrl",
                self.accuracies(),
            ),
            self.examples_paragraph(),
            notes(&self.report.inputs),
            self.fix_paragraph(),
            self.clean_splits_paragraph(),
            self.html
                .as_ref()
                .map_or_default(|file| format!("Wrote {}", printable(file))),
        ])
    }
}

impl AuditView<'_> {
    fn verdict_paragraph(&self) -> String {
        let mut rows = Vec::new();
        for finding in self.findings.iter().take(MOST_FINDINGS) {
            rows.push(row([&finding.severity.name(), &finding.text]));
        }
        if self.findings.len() > MOST_FINDINGS {
            rows.push(row([&"", &left_out(self.findings.len() - MOST_FINDINGS)]));
        }
        let text = format!("{}\n{}", self.verdict, table("ll", rows));
        text.trim_end().into()
    }

    fn counts_paragraph(&self) -> String {
        let header = self.match_count_header();
        let alignment = format!("l{}", "r".repeat(header.len() - 1));
        let mut rows = self.match_counts();
        if rows.len() > MOST_COUNTS {
            let hidden = rows.split_off(MOST_COUNTS);
            rows.push(vec![left_out(hidden.len())]);
        }
        rows.insert(0, header);
        section(&self.setting(), &alignment, rows)
    }

    /// One leaked row above its match, and the largest cluster.
    fn examples_paragraph(&self) -> String {
        let mut rows = self
            .report
            .pairs
            .iter()
            .find_map(first_leak)
            .unwrap_or_default();
        rows.extend(self.largest_cluster());
        section("For example", "ll", rows)
    }

    fn largest_cluster(&self) -> Option<Vec<String>> {
        let (split, cluster) = self
            .report
            .duplicates
            .iter()
            .filter_map(|within| Some((&within.split, within.clusters.first()?)))
            .max_by_key(|(_, cluster)| cluster.size)?;
        let name = format!("{}× in {}", count(cluster.size), short(split));
        Some(vec![name, short(&cluster.first.value)])
    }

    fn fix_paragraph(&self) -> String {
        let Some(fix) = &self.fix else {
            return String::new();
        };
        let aside = if self.fixes_near {
            ""
        } else {
            " (add --near for near ones too)"
        };
        format!("To remove the copies{aside}:\n  {}", printable(fix))
    }

    fn clean_splits_paragraph(&self) -> String {
        let mut rows = Vec::new();
        for split in &self.report.written {
            let removed = format!(
                "removed {} and {}",
                plural(split.duplicates, "duplicate"),
                plural(split.leaks, "leak")
            );
            rows.push(vec![
                printable(&split.path),
                plural(split.kept, "row"),
                removed,
            ]);
        }
        section("Wrote, with evidence and a manifest", "lrl", rows)
    }
}

fn left_out(rows: usize) -> String {
    format!("… and {rows} more; --json has them")
}

/// The pair's first leaked row and its match, an equal one for choice.
fn first_leak(pair: &Pair) -> Option<Vec<Vec<String>>> {
    let both_rows = |target: &Excerpt, source: &Excerpt| {
        vec![
            example_row(&pair.target, target),
            example_row(&pair.source, source),
        ]
    };
    if let Some(equal) = pair.examples.first() {
        return Some(both_rows(&equal.target, &equal.source));
    }
    let alike = pair.similar_examples.first()?;
    Some(both_rows(&alike.target, &alike.source))
}

fn example_row(split: &str, excerpt: &Excerpt) -> Vec<String> {
    let place = format!("{} row {}", short(split), excerpt.row);
    vec![place, short(&excerpt.value)]
}
