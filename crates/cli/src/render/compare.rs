//! The experiment's results, for a terminal and as a page.

use bloomgate_lab::{Comparison, Effect, Run};

use super::words::{bytes, count, percent, plural, rate, short};
use super::{Summary, paragraphs, printable, row, table};

fn cells(report: &Comparison) -> impl Iterator<Item = Vec<String>> {
    let of_run = |run: &Run| {
        let spread = run
            .accuracy_sd
            .map(|sd| format!(" ± {sd:.3}"))
            .unwrap_or_default();
        let [offered, trained, dropped] = [run.offered, run.trained, run.dropped].map(count);
        let (time, accuracy) = (
            format!("{:.1} ms", 1e3 * run.seconds),
            format!("{:.3}{spread}", run.accuracy),
        );
        row([
            &run.gate,
            &offered,
            &trained,
            &dropped,
            &percent(run.dropped, run.offered),
            &bytes(run.bytes),
            &time,
            &accuracy,
        ])
    };
    let header = row([
        &"gate",
        &"offered",
        &"trained on",
        &"dropped",
        &"drop rate",
        &"memory",
        &"time",
        &"accuracy",
    ]);
    [header].into_iter().chain(report.runs.iter().map(of_run))
}

fn setting(report: &Comparison) -> String {
    let planted = match report.planted {
        0 => "no duplicates planted".into(),
        copies => format!("{} planted on purpose", plural(copies, "duplicate")),
    };
    let skipped = Some(report.corpus.skipped).filter(|rows| *rows > 0);
    let skipped = skipped
        .map(|rows| format!("; {} with no text or label left out", count(rows)))
        .unwrap_or_default();
    let leaked = Some(report.leaked)
        .filter(|rows| *rows > 0)
        .map(|rows| format!(", but {} of those are also in training", count(rows)));
    let skipped = leaked.unwrap_or_default() + &skipped;
    format!(
        "{} to train on, with {planted}; {} held out{skipped}.",
        plural(report.rows, "row"),
        count(report.held_out)
    )
}

/// Only what the figures support.
fn findings(report: &Comparison) -> Vec<String> {
    let [_, exact, bloom] = &report.runs[..] else {
        return Vec::new();
    };
    let seeds = exact.accuracies.len() as u64;
    let effect = match report.effect {
        None => "That is too few seeds to say whether the gate changed accuracy.".into(),
        Some(Effect { mean, margin }) => {
            let meaning = match mean {
                _ if mean.abs() <= margin => "no change that these runs can show",
                ..0.0 => "lower on this stream",
                _ => "higher on this stream",
            };
            format!(
                "The exact gate changed accuracy by {mean:+.4} ± {margin:.4} (95% interval): {meaning}."
            )
        }
    };
    vec![
        format!(
            "A set of the texts themselves would hold {}; the Bloom gate holds {}.",
            bytes(report.text_bytes),
            bytes(bloom.bytes)
        ),
        format!(
            "The Bloom gate lost {} that the exact gate kept.",
            plural(exact.trained - bloom.trained, "new row")
        ),
        match report.probes {
            0 => "Its error rate was not measured, since no held-out text is new to it.".into(),
            _ => format!(
                "Of {} that it had never seen, it called {} seen ({}; it was sized for {}).",
                plural(report.probes, "held-out text"),
                count(report.false_positives),
                percent(report.false_positives, report.probes),
                rate(report.error_rate)
            ),
        },
        format!(
            "Counts are for seed {}. Accuracy is the mean over {}, with its standard deviation if there is one.",
            report.seed,
            plural(seeds, "seed")
        ),
        effect,
    ]
}

impl Summary for Comparison {
    fn summary(&self) -> String {
        let title = format!("Data: {}\n{}", printable(&self.corpus.name), setting(self));
        paragraphs([
            title,
            table("lrrrrrrr", cells(self)),
            findings(self).join("\n"),
        ])
    }
}

pub(crate) fn chart_title(report: &Comparison) -> String {
    format!(
        "{}, {} planted",
        short(&report.corpus.name),
        plural(report.planted, "duplicate")
    )
}

pub(crate) fn results_page(report: &Comparison, chart: &str) -> String {
    // A file's name must not become markup.
    let escaped = |sign: char| {
        if r"\`*_[]<>&|~$!#:@".contains(sign) {
            format!("\\{sign}")
        } else {
            sign.into()
        }
    };
    let name: String = printable(&report.corpus.name)
        .chars()
        .map(escaped)
        .collect();
    let mut lines: Vec<_> = cells(report)
        .map(|cells| format!("| {} |", cells.join(" | ")))
        .collect();
    lines.insert(1, format!("|---|{}", "--:|".repeat(7)));
    let findings: Vec<_> = findings(report)
        .iter()
        .map(|finding| format!("- {finding}"))
        .collect();
    paragraphs([
        "# What a gate does to training".into(),
        format!("Data: {name}. {}", setting(report)),
        lines.join("\n"),
        format!("![Rows trained on, memory and accuracy behind each gate]({chart})"),
        findings.join("\n"),
        format!(
            "The learner is a linear model with {} loss on hashed words, in one pass. Made by `bloomgate report`.\n",
            format!("{:?}", report.loss).to_lowercase()
        ),
    ])
}
