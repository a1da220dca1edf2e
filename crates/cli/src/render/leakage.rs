use bloomgate::jobs::{Excerpt, Leak, LeakageReport, Overlap, Pair};

use super::words::{count, percent, plural, printable, short};
use super::{Summary, compared, notes, paragraphs, place, row, section, similar};

impl Summary for LeakageReport {
    fn summary(&self) -> String {
        let splits = self.splits.iter().map(|split| {
            let no_key = if split.no_key > 0 {
                format!("{} with no key", count(split.no_key))
            } else {
                String::new()
            };
            row([&printable(&split.name), &plural(split.rows, "row"), &no_key])
        });
        let mut parts = vec![section(
            &format!("Splits, compared on {}", compared(&self.fields)),
            "lrl",
            splits,
        )];
        parts.extend(self.pairs.iter().map(|pair| describe(pair, self)));
        parts.extend(self.label_conflicts.map(|texts| {
            format!(
                "Texts with more than one label: {} exact, {} {}",
                count(texts.exact),
                count(texts.normalized),
                self.matching.name()
            )
        }));
        paragraphs(
            parts
                .into_iter()
                .chain([similar::methods(&self.methods), notes(&self.inputs)]),
        )
    }
}

fn describe(pair: &Pair, report: &LeakageReport) -> String {
    let title = format!(
        "Rows of {} that are in {}",
        printable(&pair.target),
        printable(&pair.source)
    );
    let overlap = |name: &str, overlap: &Overlap| {
        row([
            &name,
            &count(overlap.rows),
            &percent(overlap.rows, pair.target_rows),
            &format!("{} distinct", count(overlap.distinct)),
        ])
    };
    let mut figures = vec![
        overlap("exact", &pair.exact),
        overlap(report.matching.name(), &pair.normalized),
    ];
    figures.extend(
        [("near", &pair.near), ("semantic", &pair.semantic)]
            .iter()
            .filter_map(|(name, found)| Some(overlap(name, found.as_ref()?))),
    );
    figures.extend(
        pair.label_conflicts
            .map(|rows| row([&"with another label", &count(rows)])),
    );
    figures.extend(pair.group.as_ref().map(|group| overlap("by group", group)));

    let shown = |excerpt: &Excerpt, sign: &str| {
        row([
            &format!("{sign}{}", place(excerpt, &report.inputs)),
            &short(&excerpt.value),
            &short(excerpt.label.as_deref().unwrap_or_default()),
        ])
    };
    let examples = |leaks: &[Leak]| {
        leaks
            .iter()
            .take(3)
            .flat_map(|leak| [shown(&leak.target, "  "), shown(&leak.source, "= ")])
            .collect::<Vec<_>>()
    };
    let parts = [
        section(&title, "lrrl", figures),
        section("  For example", "lll", examples(&pair.examples)),
        similar::pairs(
            "  Alike",
            pair.similar_examples
                .iter()
                .filter(|pair| pair.similarity < 1.0)
                .take(3),
            &report.inputs,
        ),
        section(
            "  Groups on both sides",
            "lll",
            examples(&pair.group_examples),
        ),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}
