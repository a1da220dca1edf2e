//! The benchmark items that `contamination` found.

use bloomgate::jobs::{BenchmarkReport, ContaminationReport, Inputs};

use super::words::{count, plural, printable, short};
use super::{Summary, lines, notes, paragraphs, place, read_from, row, section, share_row, wrote};

/// The items shown of each benchmark.
const MOST_ITEMS: usize = 5;

impl Summary for ContaminationReport {
    fn summary(&self) -> String {
        let mut parts = vec![title(self)];
        for benchmark in &self.benchmarks {
            parts.push(lines([
                figures(benchmark),
                most_covered(benchmark, &self.inputs),
            ]));
        }
        parts.push(notes(&self.inputs));
        parts.push(wrote(&self.written));
        paragraphs(parts)
    }
}

fn title(report: &ContaminationReport) -> String {
    let hold = if report.contaminated_rows == 1 {
        "holds"
    } else {
        "hold"
    };
    format!(
        "{}: {}, searched for {} in a row; {} {hold} a benchmark item",
        read_from(&report.inputs),
        plural(report.rows, "document"),
        plural(report.ngram as u64, "word"),
        count(report.contaminated_rows),
    )
}

fn figures(benchmark: &BenchmarkReport) -> String {
    let items = plural(benchmark.items, "item");
    let title = format!("{}: {items}", printable(&benchmark.name));
    let mut rows = vec![share_row(
        "contaminated",
        benchmark.contaminated,
        benchmark.items,
    )];
    if benchmark.too_short > 0 {
        let too_short = count(benchmark.too_short);
        rows.push(row([&"too short", &too_short, &"unchecked, not clean"]));
    }
    section(&title, "lrl", rows)
}

fn most_covered(benchmark: &BenchmarkReport, inputs: &Inputs) -> String {
    let mut matches: Vec<_> = benchmark.matches.iter().collect();
    matches.sort_by(|one, other| other.coverage.total_cmp(&one.coverage));
    matches.truncate(MOST_ITEMS);

    let mut rows = Vec::new();
    for found in matches {
        let document = place(&found.first_document, inputs);
        rows.push(vec![
            format!("  row {}", found.item.row),
            format!("{:.0}%", 100.0 * found.coverage),
            format!("in {document}, word {}", found.word),
            short(&found.item.value),
        ]);
    }
    section("  Most covered", "lrll", rows).trim_end().into()
}
