//! Bar charts of the clusters' sizes and of the matches' similarities.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bloomgate::jobs::AuditReport;

use crate::render::words::count;

/// The label of each bar of cluster sizes, and the sizes that the bar counts.
const CLUSTER_SIZES: [(&str, RangeInclusive<u64>); 6] = [
    ("2", 2..=2),
    ("3", 3..=3),
    ("4–5", 4..=5),
    ("6–10", 6..=10),
    ("11–100", 11..=100),
    ("over 100", 101..=u64::MAX),
];
/// The width of a bar of similarities, in percent.
const SIMILARITY_STEP: u8 = 5;
/// The bars of similarities start here, in percent, unless there are looser matches.
const USUAL_LEAST_SIMILARITY: u8 = 80;

pub(super) struct Chart {
    pub(super) title: &'static str,
    pub(super) about: &'static str,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) label: String,
    value: u64,
}

impl Bar {
    pub(super) fn figure(&self) -> String {
        count(self.value)
    }
}

impl Chart {
    /// The length of `bar`, in percent of the longest. It is rounded up, so that a few still show.
    pub(super) fn length(&self, bar: &Bar) -> u64 {
        (100 * bar.value).div_ceil(self.largest_value())
    }

    fn largest_value(&self) -> u64 {
        self.bars.iter().map(|bar| bar.value).max().unwrap_or(0)
    }
}

/// The charts that have something to show.
pub(super) fn all(report: &AuditReport) -> Vec<Chart> {
    let mut charts = vec![cluster_sizes(report), similarities(report)];
    charts.retain(|chart| chart.largest_value() > 0);
    charts
}

fn cluster_sizes(report: &AuditReport) -> Chart {
    let mut bars = Vec::new();
    for (label, sizes) in CLUSTER_SIZES {
        let value = report
            .duplicates
            .iter()
            .flat_map(|within| within.cluster_sizes.range(sizes.clone()))
            .map(|(_, clusters)| clusters)
            .sum();
        bars.push(Bar {
            label: label.into(),
            value,
        });
    }
    Chart {
        title: "Cluster sizes",
        about: "Clusters within a split, by their number of rows",
        bars,
    }
}

fn similarities(report: &AuditReport) -> Chart {
    let mut rows_by_step = BTreeMap::<u8, u64>::new();
    let mut first_step = USUAL_LEAST_SIMILARITY;
    for gallery in &report.galleries {
        for (percent, rows) in &gallery.similarities {
            let step = percent - percent % SIMILARITY_STEP;
            *rows_by_step.entry(step).or_default() += rows;
            first_step = first_step.min(step);
        }
    }
    let steps = (first_step..=100).step_by(SIMILARITY_STEP.into());
    let bars = steps.map(|step| Bar {
        label: similarity_label(step),
        value: rows_by_step.get(&step).copied().unwrap_or(0),
    });
    Chart {
        title: "Similarity",
        about: "Matched rows, by their similarity to the match",
        bars: bars.collect(),
    }
}

/// The label of the bar that starts at `percent`, as in `0.80–0.84`.
fn similarity_label(percent: u8) -> String {
    if percent == 100 {
        return "1".into();
    }
    let least = f64::from(percent) / 100.0;
    let most = f64::from(percent + SIMILARITY_STEP - 1) / 100.0;
    format!("{least:.2}–{most:.2}")
}
