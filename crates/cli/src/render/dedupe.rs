use bloomgate::jobs::DedupeReport;

use super::words::{bytes, count, percent, plural, rate};
use super::{Summary, no_key_row, notes, paragraphs, read_from, row, section, wrote};

impl Summary for DedupeReport {
    fn summary(&self) -> String {
        let (gate, filter) = (&self.gate, &self.gate.filter);
        let mut figures = vec![
            row([&"kept", &count(self.kept)]),
            row([
                &"dropped",
                &count(self.dropped),
                &percent(self.dropped, self.rows),
            ]),
        ];
        figures.extend(no_key_row(self.no_key));
        figures.extend(super::gate::time_rows(filter));
        figures.extend(gate.exact_bytes.map(|size| {
            row([
                if self.methods.near.is_some() {
                    &"shingles"
                } else {
                    &"exact set"
                },
                &bytes(size),
                &"confirmed every drop",
            ])
        }));

        let history = [(filter.growths, "grew"), (filter.rotations, "rotated")]
            .into_iter()
            .filter(|(times, _)| *times > 0);
        let history: String = history
            .map(|(times, verb)| format!(", {verb} {}", plural(times, "time")))
            .collect();
        let mut measures = vec![
            row([
                &"memory",
                &bytes(filter.bytes),
                &format!(
                    "sized for {}{history}",
                    plural(filter.capacity.unwrap_or(0), "key")
                ),
            ]),
            row([
                &"bits set",
                &format!("{:.1}%", 100.0 * filter.fill_ratio.unwrap_or(0.0)),
            ]),
            row([
                &"error rate now",
                &rate(filter.error_rate),
                &format!("at most {}", rate(gate.target_error_rate)),
            ]),
        ];
        measures.extend(filter.false_positives.map(|wrong| {
            row([
                &"false positives",
                &count(wrong),
                &format!("of its {}", plural(filter.dropped, "drop")),
            ])
        }));
        measures.retain(|_| filter.fill_ratio.is_some());
        paragraphs([
            section(
                &format!("{}: {}", read_from(&self.inputs), plural(self.rows, "row")),
                "lrl",
                figures,
            ),
            section(
                if gate.confirmed {
                    "The Bloom filter alone (--no-confirm)"
                } else {
                    "The Bloom filter, unconfirmed"
                },
                "lrl",
                measures,
            ),
            super::similar::methods(&self.methods),
            notes(&self.inputs),
            wrote(&self.written),
        ])
    }
}
