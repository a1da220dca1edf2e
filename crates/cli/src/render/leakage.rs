//! The rows that `leakage` found in more than one split.

use bloomgate::jobs::{Excerpt, Inputs, Leak, LeakageReport, Level, Overlap, Pair};

use super::words::{count, plural, printable, short};
use super::{
    Summary, compared, label_of, lines, notes, paragraphs, place, row, section, share_row, similar,
};

/// The examples of each kind that are shown for a pair of splits.
const MOST_EXAMPLES: usize = 3;

impl Summary for LeakageReport {
    fn summary(&self) -> String {
        let mut parts = vec![splits(self)];
        for pair in &self.pairs {
            parts.push(lines([
                figures(pair, self),
                leaks("  For example", &pair.examples, &self.inputs),
                alike(pair, &self.inputs),
                leaks("  Groups on both sides", &pair.group_examples, &self.inputs),
            ]));
        }
        if let Some(texts) = &self.label_conflicts {
            parts.push(format!(
                "Texts with more than one label: {} exact, {} {}",
                count(texts.exact),
                count(texts.normalized),
                self.matching.name()
            ));
        }
        parts.push(similar::methods(&self.methods));
        parts.push(notes(&self.inputs));
        paragraphs(parts)
    }
}

fn splits(report: &LeakageReport) -> String {
    let title = format!("Splits, compared on {}", compared(&report.fields));
    let mut rows = Vec::new();
    for split in &report.splits {
        let blank = match split.no_key {
            0 => String::new(),
            no_key => format!("{} with no key", count(no_key)),
        };
        rows.push(vec![
            printable(&split.name),
            plural(split.rows, "row"),
            blank,
        ]);
    }
    section(&title, "lrl", rows)
}

fn figures(pair: &Pair, report: &LeakageReport) -> String {
    let title = format!(
        "Rows of {} that are in {}",
        printable(&pair.target),
        printable(&pair.source)
    );
    let mut rows = Vec::new();
    for (level, overlap) in pair.overlaps() {
        // With `--normalize=url`, the figures called normalised are those of addresses.
        let name = match level {
            Level::Normalized => report.matching.name(),
            _ => level.name(),
        };
        rows.push(overlap_row(name, overlap, pair));
    }
    if let Some(conflicts) = pair.label_conflicts {
        rows.push(row([&"with another label", &count(conflicts)]));
    }
    if let Some(group) = pair.group {
        rows.push(overlap_row("by group", group, pair));
    }
    section(&title, "lrrl", rows)
}

fn overlap_row(name: &str, overlap: Overlap, pair: &Pair) -> Vec<String> {
    let mut cells = share_row(name, overlap.rows, pair.target_rows);
    cells.push(format!("{} distinct", count(overlap.distinct)));
    cells
}

/// A section with each leaked row above the row that it equals.
fn leaks(title: &str, leaks: &[Leak], inputs: &Inputs) -> String {
    let excerpt_row = |sign: &str, excerpt: &Excerpt| {
        let place = format!("{sign} {}", place(excerpt, inputs));
        vec![place, short(&excerpt.value), label_of(excerpt)]
    };
    let mut rows = Vec::new();
    for leak in leaks.iter().take(MOST_EXAMPLES) {
        rows.push(excerpt_row(" ", &leak.target));
        rows.push(excerpt_row("=", &leak.source));
    }
    section(title, "lll", rows)
}

/// A section of the rows that are like their match. Equal rows have a section of their own.
fn alike(pair: &Pair, inputs: &Inputs) -> String {
    let has_equal_rows = pair.normalized.rows > 0;
    let unequal = pair
        .similar_examples
        .iter()
        .filter(|example| example.similarity < 1.0 || !has_equal_rows);
    similar::pairs("  Alike", unequal.take(MOST_EXAMPLES), inputs)
}
