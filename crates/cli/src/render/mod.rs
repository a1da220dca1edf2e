//! Reports as text for people.

mod audit;
mod compare;
mod contamination;
mod dedupe;
mod fingerprint;
mod gate;
mod inspect;
mod lab;
mod leakage;
mod prep;
mod similar;
mod words;

pub use audit::{AuditView, PAGE_PAIRS};
use bloomgate::jobs::{Excerpt, Inputs};
use comfy_table::{CellAlignment, Table, presets};
pub(crate) use compare::{chart_title, results_page};
pub(crate) use gate::describe_gate;
pub(crate) use inspect::sizing_table;
pub use words::printable;
use words::{count, plural, short};

/// A report that can be shown in a terminal.
pub trait Summary {
    /// Several lines, with no line break at the end.
    fn summary(&self) -> String;
}

/// Indented columns. `alignment` has an `l` or an `r` for each.
fn table(alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (column, side) in table.column_iter_mut().zip(alignment.chars()) {
        column.set_padding((2, 0));
        column.set_cell_alignment(if side == 'r' {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table.trim_fmt()
}

/// A row of a [`table`].
fn row<const N: usize>(cells: [&dyn ToString; N]) -> Vec<String> {
    cells.iter().map(|cell| cell.to_string()).collect()
}

/// A titled table, or nothing if there are no rows.
fn section(title: &str, alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    if rows.is_empty() {
        String::new()
    } else {
        format!("{title}\n{}", table(alignment, rows))
    }
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// `train.csv` or `12 files`.
fn files<'a>(mut names: impl ExactSizeIterator<Item = &'a String>) -> String {
    match names.len() {
        1 => names.next().map(|name| printable(name)).unwrap_or_default(),
        many => plural(many as u64, "file"),
    }
}

fn read_from(inputs: &Inputs) -> String {
    files(inputs.files.iter().map(|file| &file.file))
}

fn compared(fields: &[String]) -> String {
    let named = fields.iter().map(|field| {
        if field.parse::<usize>().is_ok() {
            format!("column {field}")
        } else {
            field.clone()
        }
    });
    if fields.is_empty() {
        "whole rows".into()
    } else {
        short(&named.collect::<Vec<_>>().join(", "))
    }
}

/// Where a row is. The file is left out if there is only one.
fn place(excerpt: &Excerpt, inputs: &Inputs) -> String {
    if inputs
        .files
        .first()
        .is_some_and(|file| file.format == bloomgate::Format::Files)
    {
        return printable(&excerpt.file);
    }
    let spot = excerpt.line.map_or(format!("row {}", excerpt.row), |line| {
        format!("line {line}")
    });
    if inputs.files.len() > 1 {
        format!("{} {spot}", printable(&excerpt.file))
    } else {
        spot
    }
}

fn no_key_row(no_key: u64) -> Option<Vec<String>> {
    (no_key > 0).then(|| row([&"no key", &count(no_key), &"blank, so they match nothing"]))
}

fn notes(inputs: &Inputs) -> String {
    const SHOWN: usize = 5;
    let mut lines: Vec<_> = inputs
        .notes
        .iter()
        .take(SHOWN)
        .map(|note| format!("Note: {note}"))
        .collect();
    if inputs.notes.len() > SHOWN {
        lines.push(format!(
            "… and {}; --json has them all",
            plural((inputs.notes.len() - SHOWN) as u64, "more note")
        ));
    }
    if inputs.bad_rows > 0 {
        let aside = inputs
            .bad_rows_file
            .as_ref()
            .map(|file| format!(", set aside in {file}"))
            .unwrap_or_default();
        lines.push(format!(
            "Skipped {}{aside}:",
            plural(inputs.bad_rows, "malformed row")
        ));
        let examples = inputs.bad_row_examples.iter();
        lines.extend(examples.map(|bad| {
            format!(
                "  {}, line {}: {}",
                bad.file,
                bad.line.unwrap_or(0),
                bad.problem
            )
        }));
    }
    lines
        .iter()
        .map(|line| printable(line))
        .collect::<Vec<_>>()
        .join("\n")
}

fn wrote(written: &[String]) -> String {
    if written.is_empty() {
        String::new()
    } else {
        format!("Wrote {}", files(written.iter()))
    }
}
