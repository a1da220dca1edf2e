use bloomgate::Matching;
use bloomgate::jobs::{InspectReport, Sizing};

use super::words::{bytes, count, percent, plural, rate, short};
use super::{
    Summary, compared, no_key_row, notes, paragraphs, place, read_from, row, section, similar,
    table,
};

impl Summary for InspectReport {
    fn summary(&self) -> String {
        let duplicates = |level: Matching, rows| {
            row([
                &format!("duplicates, {}", level.name()),
                &count(rows),
                &percent(rows, self.rows),
            ])
        };
        let mut figures = vec![
            row([&"distinct", &count(self.distinct)]),
            duplicates(self.matching, self.duplicates),
        ];
        figures.extend(
            (self.matching != Matching::Normalized)
                .then(|| duplicates(Matching::Normalized, self.duplicates_normalized)),
        );
        figures.extend(no_key_row(self.no_key));
        figures.push(row([
            &"average length",
            &format!("{:.1}", self.average_length),
            &"characters",
        ]));
        let title = format!(
            "{}: {}, compared on {}",
            read_from(&self.inputs),
            plural(self.rows, "row"),
            compared(&self.fields)
        );
        let top = self.top.iter().map(|top| {
            row([
                &format!("{}×", count(top.count)),
                &place(&top.first, &self.inputs),
                &short(&top.first.value),
            ])
        });
        let levels = self.thresholds.iter().map(|level| {
            row([
                &format!("--near={}", level.threshold),
                &count(level.dropped),
                &percent(level.dropped, self.rows),
            ])
        });
        paragraphs([
            section(&title, "lrl", figures),
            section("Most repeated", "rll", top),
            section("Rows that prep --near would drop", "lrr", levels),
            similar::pairs(
                "Borderline pairs",
                self.thresholds.iter().flat_map(|level| &level.borderline),
                &self.inputs,
            ),
            similar::methods(&self.methods),
            format!(
                "A Bloom filter for {}\n{}",
                plural(self.distinct, "key"),
                sizing_table(&self.sizing)
            ),
            notes(&self.inputs),
        ])
    }
}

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
    let rows = sizing.iter().map(|size| {
        let (headroom, capacity) = (format!("{}×", size.headroom), count(size.capacity));
        row([
            &rate(size.error_rate),
            &headroom,
            &capacity,
            &count(size.bits),
            &size.hashes,
            &bytes(size.bytes),
            &bytes(size.gate_bytes),
        ])
    });
    table("rrrrrrr", [header].into_iter().chain(rows))
}
