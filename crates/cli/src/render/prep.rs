//! What `prep` kept and dropped.

use bloomgate::jobs::PrepReport;

use super::words::{count, plural, short};
use super::{
    Summary, compared, label_of, no_key_row, notes, paragraphs, place, read_from, row, section,
    share_row, similar, wrote,
};

impl Summary for PrepReport {
    fn summary(&self) -> String {
        let warning = self
            .warning
            .as_ref()
            .map_or_default(|warning| format!("Warning: {warning}"));
        paragraphs([
            figures(self),
            warning,
            first_dropped(self),
            similar::methods(&self.methods),
            label_conflicts(self),
            notes(&self.inputs),
            wrote(&self.written),
        ])
    }
}

fn title(report: &PrepReport) -> String {
    let subject = if report.methods.semantic.is_some() {
        "vectors".into()
    } else {
        compared(&report.fields)
    };
    format!(
        "{}: {}, compared on {subject} ({})",
        read_from(&report.inputs),
        plural(report.rows, "row"),
        report.reason(false)
    )
}

fn figures(report: &PrepReport) -> String {
    let mut rows = vec![
        row([&"kept", &count(report.kept)]),
        share_row("dropped", report.dropped, report.rows),
    ];
    if report.dropped_against > 0 {
        rows.push(share_row(
            "  by --against",
            report.dropped_against,
            report.rows,
        ));
    }
    rows.extend(no_key_row(report.no_key));
    if let Some(texts) = report.label_conflicts {
        let meaning = "texts with more than one label";
        rows.push(row([&"label conflicts", &count(texts), &meaning]));
    }
    section(&title(report), "lrl", rows)
}

fn first_dropped(report: &PrepReport) -> String {
    if !report.similar_examples.is_empty() {
        let title = "First dropped, each above its match";
        return similar::pairs(title, &report.similar_examples, &report.inputs);
    }
    let mut rows = Vec::new();
    for dropped in &report.examples {
        rows.push(vec![place(dropped, &report.inputs), short(&dropped.value)]);
    }
    section("First dropped", "ll", rows)
}

fn label_conflicts(report: &PrepReport) -> String {
    let mut rows = Vec::new();
    for conflict in &report.label_conflict_examples {
        for side in [&conflict.first, &conflict.other] {
            rows.push(vec![
                place(side, &report.inputs),
                label_of(side),
                short(&side.value),
            ]);
        }
    }
    section("Same text, different label", "lll", rows)
}
