//! Reports as text for people. This file has the phrases that several reports share.

mod audit;
mod compare;
mod contamination;
mod dedupe;
mod fingerprint;
mod gate;
mod inspect;
mod lab;
mod layout;
mod leakage;
mod prep;
mod similar;
mod words;

use bloomgate::Format;
use bloomgate::jobs::{Excerpt, Inputs};

pub use self::audit::{AuditView, PAGE_PAIRS};
pub(crate) use self::compare::{chart_title, results_page};
pub(crate) use self::gate::{NearSettings, describe_gate};
pub(crate) use self::inspect::sizing_table;
use self::layout::{lines, paragraphs, row, section, table};
pub use self::words::printable;
use self::words::{count, percent, plural, short};

/// The notes that a summary has room for.
const MOST_NOTES: usize = 5;

/// A report that can be shown in a terminal.
pub trait Summary {
    /// Several lines, with no line break at the end.
    fn summary(&self) -> String;
}

/// What was read: `train.csv` or `12 files`.
fn read_from(inputs: &Inputs) -> String {
    match &inputs.files[..] {
        [only] => printable(&only.file),
        files => plural(files.len() as u64, "file"),
    }
}

/// What was written: `Wrote clean.csv`, `Wrote 12 files`, or nothing.
fn wrote(written: &[String]) -> String {
    match written {
        [] => String::new(),
        [only] => format!("Wrote {}", printable(only)),
        files => format!("Wrote {}", plural(files.len() as u64, "file")),
    }
}

/// What was compared: `title, column 2` or `whole rows`.
fn compared(fields: &[String]) -> String {
    if fields.is_empty() {
        return "whole rows".into();
    }
    let mut names = Vec::new();
    for field in fields {
        let is_position = field.parse::<usize>().is_ok();
        if is_position {
            names.push(format!("column {field}"));
        } else {
            names.push(field.clone());
        }
    }
    short(&names.join(", "))
}

/// Where a row is. The file is left out if there is only one.
fn place(excerpt: &Excerpt, inputs: &Inputs) -> String {
    let first_file = inputs.files.first();
    let rows_are_files = first_file.is_some_and(|file| file.format == Format::Files);
    if rows_are_files {
        printable(&excerpt.file)
    } else if inputs.files.len() > 1 {
        format!("{} {}", printable(&excerpt.file), line_or_row(excerpt))
    } else {
        line_or_row(excerpt)
    }
}

/// Where a row is in its file: `line 7`, or `row 6` if the file has no lines.
fn line_or_row(excerpt: &Excerpt) -> String {
    match excerpt.line {
        Some(line) => format!("line {line}"),
        None => format!("row {}", excerpt.row),
    }
}

/// A row's label, or nothing.
fn label_of(excerpt: &Excerpt) -> String {
    excerpt.label.as_deref().map_or_default(short)
}

/// A table's row for `part` of `whole`: a name, the count and its share.
fn share_row(name: &str, part: u64, whole: u64) -> Vec<String> {
    row([&name, &count(part), &percent(part, whole)])
}

/// A table's row for the blank rows of a dataset, if there are any.
fn no_key_row(no_key: u64) -> Option<Vec<String>> {
    if no_key == 0 {
        return None;
    }
    Some(row([
        &"no key",
        &count(no_key),
        &"blank, so they match nothing",
    ]))
}

/// What the readers noticed, and the rows that they skipped.
fn notes(inputs: &Inputs) -> String {
    let mut notes = Vec::new();
    for note in inputs.notes.iter().take(MOST_NOTES) {
        notes.push(format!("Note: {note}"));
    }
    if inputs.notes.len() > MOST_NOTES {
        let more = plural((inputs.notes.len() - MOST_NOTES) as u64, "more note");
        notes.push(format!("… and {more}; --json has them all"));
    }
    if inputs.bad_rows > 0 {
        notes.extend(skipped_rows(inputs));
    }
    lines(notes.iter().map(|note| printable(note)))
}

/// A line that counts the malformed rows, and a line for each example.
fn skipped_rows(inputs: &Inputs) -> Vec<String> {
    let skipped = plural(inputs.bad_rows, "malformed row");
    let title = match &inputs.bad_rows_file {
        Some(file) => format!("Skipped {skipped}, set aside in {file}:"),
        None => format!("Skipped {skipped}:"),
    };
    let mut lines = vec![title];
    for bad in &inputs.bad_row_examples {
        let line = bad.line.unwrap_or(0);
        lines.push(format!("  {}, line {line}: {}", bad.file, bad.problem));
    }
    lines
}
