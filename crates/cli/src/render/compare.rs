//! The experiment's results, for a terminal and as a Markdown page.

use bloomgate_lab::{Comparison, Effect, Run};

use super::words::{bytes, count, percent, plural, rate, short};
use super::{Summary, lines, paragraphs, printable, row, table};

/// The signs that Markdown, or GitHub's kind of it, would act on.
const MARKDOWN_SIGNS: &str = r"\`*_[]<>&|~$!#:@";

impl Summary for Comparison {
    fn summary(&self) -> String {
        let title = format!("Data: {}\n{}", printable(&self.corpus.name), setting(self));
        let mut rows = vec![header()];
        rows.extend(self.runs.iter().map(run_row));
        paragraphs([title, table("lrrrrrrr", rows), lines(findings(self))])
    }
}

/// The title of the results' chart.
pub(crate) fn chart_title(report: &Comparison) -> String {
    let planted = plural(report.planted, "duplicate");
    format!("{}, {planted} planted", short(&report.corpus.name))
}

/// The results in Markdown. `chart` is the name of the chart's file.
pub(crate) fn results_page(report: &Comparison, chart: &str) -> String {
    let corpus = escape_markdown(&printable(&report.corpus.name));
    let findings = findings(report);
    let loss = format!("{:?}", report.loss).to_lowercase();
    paragraphs([
        "# What a gate does to training".into(),
        format!("Data: {corpus}. {}", setting(report)),
        markdown_table(report),
        format!("![Rows trained on, memory and accuracy behind each gate]({chart})"),
        lines(findings.iter().map(|finding| format!("- {finding}"))),
        format!(
            "The learner is a linear model with {loss} loss on hashed words, in one pass. \
             Made by `bloomgate report`.\n"
        ),
    ])
}

/// Keeps a file's name from becoming markup.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for sign in text.chars() {
        if MARKDOWN_SIGNS.contains(sign) {
            escaped.push('\\');
        }
        escaped.push(sign);
    }
    escaped
}

fn markdown_table(report: &Comparison) -> String {
    let markdown_row = |cells: &[String]| format!("| {} |", cells.join(" | "));
    let header = header();
    let alignment = format!("|---|{}", "--:|".repeat(header.len() - 1));
    let mut rows = vec![markdown_row(&header), alignment];
    for run in &report.runs {
        rows.push(markdown_row(&run_row(run)));
    }
    lines(rows)
}

fn header() -> Vec<String> {
    row([
        &"gate",
        &"offered",
        &"trained on",
        &"dropped",
        &"drop rate",
        &"memory",
        &"time",
        &"accuracy",
    ])
}

fn run_row(run: &Run) -> Vec<String> {
    let mut accuracy = format!("{:.3}", run.accuracy);
    if let Some(deviation) = run.accuracy_sd {
        accuracy += &format!(" ± {deviation:.3}");
    }
    vec![
        run.gate.to_string(),
        count(run.offered),
        count(run.trained),
        count(run.dropped),
        percent(run.dropped, run.offered),
        bytes(run.bytes),
        format!("{:.1} ms", 1e3 * run.seconds),
        accuracy,
    ]
}

/// A sentence on the rows that were trained on and held out.
fn setting(report: &Comparison) -> String {
    let planted = match report.planted {
        0 => "no duplicates planted".into(),
        copies => format!("{} planted on purpose", plural(copies, "duplicate")),
    };
    let mut text = format!(
        "{} to train on, with {planted}; {} held out",
        plural(report.rows, "row"),
        count(report.held_out)
    );
    if report.leaked > 0 {
        let leaked = count(report.leaked);
        text += &format!(", but {leaked} of those are also in training");
    }
    if report.corpus.skipped > 0 {
        let skipped = count(report.corpus.skipped);
        text += &format!("; {skipped} with no text or label left out");
    }
    text + "."
}

/// Sentences that claim only what the figures support.
fn findings(report: &Comparison) -> Vec<String> {
    let [_ungated, exact, bloom] = &report.runs[..] else {
        return Vec::new();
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
        measured_error_rate(report),
        format!(
            "Counts are for seed {}. Accuracy is the mean over {}, with its standard deviation \
             if there is one.",
            report.seed,
            plural(exact.accuracies.len() as u64, "seed")
        ),
        effect_on_accuracy(report),
    ]
}

fn measured_error_rate(report: &Comparison) -> String {
    if report.probes == 0 {
        return "Its error rate was not measured, since no held-out text is new to it.".into();
    }
    format!(
        "Of {} that it had never seen, it called {} seen ({}; it was sized for {}).",
        plural(report.probes, "held-out text"),
        count(report.false_positives),
        percent(report.false_positives, report.probes),
        rate(report.error_rate)
    )
}

fn effect_on_accuracy(report: &Comparison) -> String {
    let Some(Effect { mean, margin }) = report.effect else {
        return "That is too few seeds to say whether the gate changed accuracy.".into();
    };
    let meaning = if mean.abs() <= margin {
        "no change that these runs can show"
    } else if mean < 0.0 {
        "lower on this stream"
    } else {
        "higher on this stream"
    };
    format!(
        "The exact gate changed accuracy by {mean:+.4} ± {margin:.4} (95% interval): {meaning}."
    )
}
