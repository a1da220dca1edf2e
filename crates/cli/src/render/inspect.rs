//! What `inspect` counted, and the sizing table.

use bloomgate::Matching;
use bloomgate::jobs::{InspectReport, Sizing};

use super::words::{bytes, count, plural, rate, short};
use super::{
    Summary, compared, no_key_row, notes, paragraphs, place, read_from, row, section, share_row,
    similar, table,
};

impl Summary for InspectReport {
    fn summary(&self) -> String {
        let borderline = self.thresholds.iter().flat_map(|near| &near.borderline);
        let sizing = format!(
            "A Bloom filter for {}\n{}",
            plural(self.distinct, "key"),
            sizing_table(&self.sizing)
        );
        paragraphs([
            figures(self),
            most_repeated(self),
            near_thresholds(self),
            similar::pairs("Borderline pairs", borderline, &self.inputs),
            similar::methods(&self.methods),
            sizing,
            notes(&self.inputs),
        ])
    }
}

fn figures(report: &InspectReport) -> String {
    let title = format!(
        "{}: {}, compared on {}",
        read_from(&report.inputs),
        plural(report.rows, "row"),
        compared(&report.fields)
    );
    let duplicates_row = |matching: Matching, duplicates: u64| {
        let name = format!("duplicates, {}", matching.name());
        share_row(&name, duplicates, report.rows)
    };
    let mut rows = vec![
        row([&"distinct", &count(report.distinct)]),
        duplicates_row(report.matching, report.duplicates),
    ];
    if report.matching != Matching::Normalized {
        rows.push(duplicates_row(
            Matching::Normalized,
            report.duplicates_normalized,
        ));
    }
    rows.extend(no_key_row(report.no_key));
    let length = format!("{:.1}", report.average_length);
    rows.push(row([&"average length", &length, &"characters"]));
    section(&title, "lrl", rows)
}

fn most_repeated(report: &InspectReport) -> String {
    let mut rows = Vec::new();
    for repeated in &report.top {
        rows.push(vec![
            format!("{}×", count(repeated.count)),
            place(&repeated.first, &report.inputs),
            short(&repeated.first.value),
        ]);
    }
    section("Most repeated", "rll", rows)
}

fn near_thresholds(report: &InspectReport) -> String {
    let mut rows = Vec::new();
    for near in &report.thresholds {
        let flag = format!("--near={}", near.threshold);
        rows.push(share_row(&flag, near.dropped, report.rows));
    }
    section("Rows that prep --near would drop", "lrr", rows)
}

/// A filter's size at each error rate and headroom.
pub(crate) fn sizing_table(sizing: &[Sizing]) -> String {
    let header = row([
        &"error rate",
        &"headroom",
        &"capacity",
        &"bits",
        &"hashes",
        &"size",
        &"as a gate",
    ]);
    let mut rows = vec![header];
    for size in sizing {
        rows.push(vec![
            rate(size.error_rate),
            format!("{}×", size.headroom),
            count(size.capacity),
            count(size.bits),
            size.hashes.to_string(),
            bytes(size.bytes),
            bytes(size.gate_bytes),
        ]);
    }
    table("rrrrrrr", rows)
}
