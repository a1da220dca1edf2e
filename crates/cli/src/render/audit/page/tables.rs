//! The page's tables.

use std::cmp::Reverse;
use std::ops::Range;

use bloomgate::jobs::AuditReport;

use super::{MOST_ROWS, clipped, file_and_line};
use crate::render::audit::AuditView;
use crate::render::words::{count, short};
use crate::render::{label_of, row};

const MOST_CLUSTERS: usize = 10;
const NO_COLUMNS: Range<usize> = 0..0;
const FIRST_COLUMN: Range<usize> = 0..1;
const LATER_COLUMNS: Range<usize> = 1..usize::MAX;

pub(super) struct Table {
    pub(super) title: &'static str,
    pub(super) header: Vec<String>,
    /// All the rows. The page shows the first [`MOST_ROWS`].
    pub(super) rows: Vec<Vec<String>>,
    /// The columns that hold figures, and so are aligned to the right.
    figures: Range<usize>,
}

impl Table {
    /// The style sheet's class for a column.
    pub(super) fn class(&self, column: &usize) -> &str {
        if self.figures.contains(column) {
            "figure"
        } else {
            ""
        }
    }

    /// The rows that there is no room for.
    pub(super) fn left_out(&self) -> usize {
        self.rows.len().saturating_sub(MOST_ROWS)
    }
}

/// The tables that have rows.
pub(super) fn all(view: &AuditView) -> Vec<Table> {
    let mut tables = vec![
        accuracies(view),
        match_counts(view),
        largest_clusters(view.report),
        conflicting_labels(view.report),
        contaminated_items(view.report),
        fingerprints(view.report),
    ];
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn accuracies(view: &AuditView) -> Table {
    Table {
        title: "Accuracy of the predictions",
        header: row([&"test rows", &"count", &"accuracy", &"95% interval"]),
        rows: view.accuracies(),
        figures: LATER_COLUMNS,
    }
}

fn match_counts(view: &AuditView) -> Table {
    Table {
        title: "Matches at each level",
        header: view.match_count_header(),
        rows: view.match_counts(),
        figures: LATER_COLUMNS,
    }
}

fn largest_clusters(report: &AuditReport) -> Table {
    let mut clusters: Vec<_> = report
        .duplicates
        .iter()
        .flat_map(|within| &within.clusters)
        .collect();
    clusters.sort_by_key(|cluster| Reverse(cluster.size));
    clusters.truncate(MOST_CLUSTERS);

    let mut rows = Vec::new();
    for cluster in clusters {
        let first = &cluster.first;
        rows.push(vec![
            count(cluster.size),
            clipped(&first.value),
            file_and_line(first),
        ]);
    }
    Table {
        title: "Largest clusters",
        header: row([&"rows", &"text", &"first at"]),
        rows,
        figures: FIRST_COLUMN,
    }
}

fn conflicting_labels(report: &AuditReport) -> Table {
    let mut rows = Vec::new();
    if let Some(conflicts) = &report.label_conflicts {
        for conflict in &conflicts.examples {
            for side in [&conflict.first, &conflict.other] {
                rows.push(vec![
                    clipped(&side.value),
                    label_of(side),
                    file_and_line(side),
                ]);
            }
        }
    }
    Table {
        title: "Some conflicting labels",
        header: row([&"text", &"label", &"at"]),
        rows,
        figures: NO_COLUMNS,
    }
}

fn contaminated_items(report: &AuditReport) -> Table {
    let mut rows = Vec::new();
    if let Some(contamination) = &report.contamination {
        for benchmark in &contamination.benchmarks {
            for found in &benchmark.matches {
                rows.push(vec![
                    format!("{:.0}%", 100.0 * found.coverage),
                    clipped(&found.item.value),
                    file_and_line(&found.item),
                    file_and_line(&found.first_document),
                ]);
            }
        }
    }
    Table {
        title: "Contaminated benchmark items",
        header: row([&"covered", &"item", &"at", &"first found in"]),
        rows,
        figures: FIRST_COLUMN,
    }
}

fn fingerprints(report: &AuditReport) -> Table {
    let mut rows = Vec::new();
    for print in &report.fingerprints {
        let digest = print.rows_digest.clone().unwrap_or_default();
        rows.push(vec![short(&print.name), digest]);
    }
    Table {
        title: "Fingerprints",
        header: row([&"split", &"digest of its rows"]),
        rows,
        figures: NO_COLUMNS,
    }
}
