//! What `dedupe` passed on, and how its filter fared.

use bloomgate::Stats;
use bloomgate::jobs::{DedupeReport, GateReport};

use super::gate::time_rows;
use super::words::{bytes, count, plural, rate};
use super::{
    Summary, no_key_row, notes, paragraphs, read_from, row, section, share_row, similar, wrote,
};

impl Summary for DedupeReport {
    fn summary(&self) -> String {
        paragraphs([
            figures(self),
            bloom_filter(&self.gate),
            similar::methods(&self.methods),
            notes(&self.inputs),
            wrote(&self.written),
        ])
    }
}

fn figures(report: &DedupeReport) -> String {
    let title = format!(
        "{}: {}",
        read_from(&report.inputs),
        plural(report.rows, "row")
    );
    let mut rows = vec![
        row([&"kept", &count(report.kept)]),
        share_row("dropped", report.dropped, report.rows),
    ];
    rows.extend(no_key_row(report.no_key));
    rows.extend(time_rows(&report.gate.filter));
    if let Some(size) = report.gate.exact_bytes {
        let evidence = if report.methods.near.is_some() {
            "shingles"
        } else {
            "exact set"
        };
        rows.push(row([&evidence, &bytes(size), &"confirmed every drop"]));
    }
    section(&title, "lrl", rows)
}

/// A section on the gate's Bloom filter, if it has one.
fn bloom_filter(gate: &GateReport) -> String {
    let filter = &gate.filter;
    let Some(fill_ratio) = filter.fill_ratio else {
        return String::new();
    };
    let title = if gate.confirmed {
        "The Bloom filter alone (--no-confirm)"
    } else {
        "The Bloom filter, unconfirmed"
    };
    let target = format!("at most {}", rate(gate.target_error_rate));
    let mut rows = vec![
        row([&"memory", &bytes(filter.bytes), &size_history(filter)]),
        row([&"bits set", &format!("{:.1}%", 100.0 * fill_ratio)]),
        row([&"error rate now", &rate(filter.error_rate), &target]),
    ];
    if let Some(mistakes) = filter.false_positives {
        let drops = format!("of its {}", plural(filter.dropped, "drop"));
        rows.push(row([&"false positives", &count(mistakes), &drops]));
    }
    section(title, "lrl", rows)
}

/// The filter's capacity, and how often it ran out.
fn size_history(filter: &Stats) -> String {
    let mut text = format!("sized for {}", plural(filter.capacity.unwrap_or(0), "key"));
    if filter.growths > 0 {
        text += &format!(", grew {}", plural(filter.growths, "time"));
    }
    if filter.rotations > 0 {
        text += &format!(", rotated {}", plural(filter.rotations, "time"));
    }
    text
}
