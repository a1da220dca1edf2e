use bloomgate::jobs::{BenchmarkReport, ContaminationReport};

use super::words::{count, percent, plural, printable, short};
use super::{Summary, notes, paragraphs, place, read_from, row, section, wrote};

impl Summary for ContaminationReport {
    fn summary(&self) -> String {
        let title = format!(
            "{}: {}, searched for {} in a row; {} a benchmark item",
            read_from(&self.inputs),
            plural(self.rows, "document"),
            plural(self.ngram as u64, "word"),
            count(self.contaminated_rows)
                + if self.contaminated_rows == 1 {
                    " holds"
                } else {
                    " hold"
                },
        );
        let describe = |benchmark: &BenchmarkReport| {
            let BenchmarkReport {
                items,
                contaminated,
                too_short,
                ..
            } = *benchmark;
            let mut figures = vec![row([
                &"contaminated",
                &count(contaminated),
                &percent(contaminated, items),
            ])];
            figures.extend(
                (too_short > 0)
                    .then(|| row([&"too short", &count(too_short), &"unchecked, not clean"])),
            );
            let mut most_covered: Vec<_> = benchmark.matches.iter().collect();
            most_covered.sort_by(|one, other| other.coverage.total_cmp(&one.coverage));
            let examples = most_covered.into_iter().take(5).map(|found| {
                let spot = format!(
                    "in {}, word {}",
                    place(&found.first_document, &self.inputs),
                    found.word
                );
                row([
                    &format!("  row {}", found.item.row),
                    &format!("{:.0}%", 100.0 * found.coverage),
                    &spot,
                    &short(&found.item.value),
                ])
            });
            let title = format!("{}: {}", printable(&benchmark.name), plural(items, "item"));
            format!(
                "{}\n{}",
                section(&title, "lrl", figures),
                section("  Most covered", "lrll", examples)
            )
            .trim_end()
            .into()
        };
        paragraphs(
            [title]
                .into_iter()
                .chain(self.benchmarks.iter().map(describe))
                .chain([notes(&self.inputs), wrote(&self.written)]),
        )
    }
}
