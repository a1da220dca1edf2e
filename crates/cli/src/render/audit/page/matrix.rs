//! The matrix of how many rows of each split have a match in each other split.

use bloomgate::jobs::{AuditReport, Severity};

use super::split_name;
use crate::render::words::{count, percent};

/// The splits that the matrix has room for.
pub(super) const MOST_SPLITS: usize = 12;

/// A split, and its matches in each split.
pub(super) struct MatrixRow {
    pub(super) split: String,
    pub(super) cells: Vec<Cell>,
}

/// The rows of one split that have a match in another, or in itself.
pub(super) struct Cell {
    pub(super) count: String,
    pub(super) share: String,
    /// A class of the style sheet.
    pub(super) class: &'static str,
}

pub(super) fn rows(report: &AuditReport) -> Vec<MatrixRow> {
    let splits = report.splits.len().min(MOST_SPLITS);
    Vec::from_fn(splits, |target| MatrixRow {
        split: split_name(report, target),
        cells: Vec::from_fn(splits, |source| cell(report, source, target)),
    })
}

fn cell(report: &AuditReport, source: usize, target: usize) -> Cell {
    // A split is never checked against a later one.
    if source > target {
        return Cell {
            count: String::new(),
            share: String::new(),
            class: "unused",
        };
    }
    let matched = report
        .galleries
        .iter()
        .find(|gallery| gallery.source == source && gallery.target == target)
        .map_or(0, |gallery| gallery.total);
    let rows = report.splits[target].rows;
    let class = if matched == 0 {
        "none"
    } else if source == target {
        "own"
    } else {
        Severity::of_leak(matched, rows).name()
    };
    Cell {
        count: count(matched),
        share: percent(matched, rows),
        class,
    }
}
