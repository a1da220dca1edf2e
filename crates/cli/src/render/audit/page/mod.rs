//! An audit as one page that needs nothing else. The template escapes every value, and the page's
//! policy lets only its own script run.

mod charts;
mod diff;
mod matrix;
mod pairs;
mod tables;

use askama::Template;
use bloomgate::Key;
use bloomgate::jobs::{AuditReport, Excerpt};

use self::charts::Chart;
use self::matrix::{MOST_SPLITS, MatrixRow};
use self::pairs::Pairs;
use self::tables::Table;
use super::AuditView;
use crate::render::words::{printable, short};
use crate::render::{line_or_row, notes, similar};

/// The most findings, and the most rows of a table.
const MOST_ROWS: usize = 60;
/// The most bytes shown of a text in a table or a note.
const MOST_TEXT_BYTES: usize = 300;

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'a> {
    view: &'a AuditView<'a>,
    /// The worst finding's severity, which colours the header.
    severity: &'static str,
    /// The mark of the one script that may run.
    nonce: String,
    matrix: Vec<MatrixRow>,
    charts: Vec<Chart>,
    tables: Vec<Table>,
    pairs: Pairs,
    footnotes: Vec<String>,
}

impl AuditView<'_> {
    /// The audit as HTML.
    pub fn page(&self) -> String {
        let pairs = Pairs::of(self.report);
        let worst = self.findings.first();
        let page = Page {
            view: self,
            severity: worst.map_or("none", |finding| finding.severity.name()),
            nonce: nonce(self.report, &pairs),
            matrix: matrix::rows(self.report),
            charts: charts::all(self.report),
            tables: tables::all(self),
            pairs,
            footnotes: self.footnotes(),
        };
        page.to_string()
    }

    fn footnotes(&self) -> Vec<String> {
        let mut footnotes = vec![self.setting() + ".", similar::methods(&self.report.methods)];
        if self.report.splits.len() > MOST_SPLITS {
            footnotes.push(format!(
                "The matrix has only the first {MOST_SPLITS} splits."
            ));
        }
        footnotes.extend(notes(&self.report.inputs).lines().map(clipped));
        footnotes
    }
}

/// A hash of the data. No text in the data can hold the hash of all of it, so no text can pose as
/// the page's script.
fn nonce(report: &AuditReport, pairs: &Pairs) -> String {
    let data = format!("{:?}{}", report.fingerprints, pairs.items.concat());
    format!("{:?}", Key::of(data))
}

fn split_name(report: &AuditReport, split: usize) -> String {
    short(&report.splits[split].name)
}

/// `text` as one printable line.
fn on_one_line(text: &str) -> String {
    printable(&text.replace(['\n', '\r', '\t'], " "))
}

/// The start of `text`, on one line.
fn clipped(text: &str) -> String {
    let end = text.floor_char_boundary(MOST_TEXT_BYTES);
    let mut shown = on_one_line(&text[..end]);
    if end < text.len() {
        shown.push('…');
    }
    shown
}

/// Where a row is, as in `train.csv line 7`. The file's folder is left out.
fn file_and_line(excerpt: &Excerpt) -> String {
    let file = excerpt.file.rsplit(std::path::is_separator).next();
    format!(
        "{} {}",
        short(file.unwrap_or_default()),
        line_or_row(excerpt)
    )
}
