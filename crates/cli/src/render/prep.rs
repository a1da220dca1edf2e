use bloomgate::jobs::{Excerpt, PrepReport};

use super::words::{count, percent, plural, short};
use super::{
    Summary, compared, no_key_row, notes, paragraphs, place, read_from, row, section, similar,
    wrote,
};

impl Summary for PrepReport {
    fn summary(&self) -> String {
        let (rows, inputs) = (plural(self.rows, "row"), &self.inputs);
        let title = format!(
            "{}: {rows}, compared on {} ({})",
            read_from(inputs),
            if self.methods.semantic.is_some() {
                "vectors".into()
            } else {
                compared(&self.fields)
            },
            self.reason(false)
        );
        let with_share = |name: &str, rows| row([&name, &count(rows), &percent(rows, self.rows)]);
        let mut figures = vec![
            row([&"kept", &count(self.kept)]),
            with_share("dropped", self.dropped),
        ];
        figures.extend(
            (self.dropped_against > 0).then(|| with_share("  by --against", self.dropped_against)),
        );
        figures.extend(no_key_row(self.no_key));
        figures.extend(self.label_conflicts.map(|texts| {
            row([
                &"label conflicts",
                &count(texts),
                &"texts with more than one label",
            ])
        }));

        let dropped = self
            .examples
            .iter()
            .map(|example| row([&place(example, inputs), &short(&example.value)]));
        let labelled = |example: &Excerpt| {
            row([
                &place(example, inputs),
                &short(example.label.as_deref().unwrap_or_default()),
                &short(&example.value),
            ])
        };
        let conflicts = self
            .label_conflict_examples
            .iter()
            .flat_map(|conflict| [labelled(&conflict.first), labelled(&conflict.other)]);
        paragraphs([
            section(&title, "lrl", figures),
            self.warning
                .as_ref()
                .map(|warning| format!("Warning: {warning}"))
                .unwrap_or_default(),
            match &self.similar_examples[..] {
                [] => section("First dropped", "ll", dropped),
                pairs => similar::pairs("First dropped, each above its match", pairs, inputs),
            },
            similar::methods(&self.methods),
            section("Same text, different label", "lll", conflicts),
            notes(inputs),
            wrote(&self.written),
        ])
    }
}
