//! The matched pairs, side by side.

use askama::Template;
use bloomgate::jobs::{AuditReport, Excerpt, Gallery, SimilarPair};

use super::diff::{self, Piece};
use super::{file_and_line, split_name};
use crate::render::words::{count, plural, similarity};

/// What the pairs may take of the page, which leaves a megabyte of five for the rest.
const MOST_BYTES: usize = 3_800_000;

/// The page's section of pairs.
pub(super) struct Pairs {
    /// The HTML of each pair. The pair's own template has escaped it.
    pub(super) items: Vec<String>,
    /// The choices of the filter by splits.
    pub(super) groups: Vec<Group>,
    /// A sentence on how many of all the pairs are shown.
    pub(super) coverage: String,
}

/// The pairs of one gallery.
pub(super) struct Group {
    /// The gallery's position in the report.
    pub(super) number: usize,
    pub(super) name: String,
}

#[derive(Template)]
#[template(path = "pair.html", whitespace = "suppress")]
struct PairView {
    /// The number of the pair's [`Group`].
    group: usize,
    is_equal: bool,
    similarity: String,
    sides: [Side; 2],
}

/// One row of a pair.
struct Side {
    place: String,
    pieces: Vec<Piece>,
}

impl Pairs {
    pub(super) fn of(report: &AuditReport) -> Self {
        let items = items_that_fit(report).concat();
        let total = report.galleries.iter().map(|gallery| gallery.total).sum();
        Self {
            coverage: coverage(items.len() as u64, total),
            groups: groups(report),
            items,
        }
    }
}

/// The HTML of the pairs of each gallery. The galleries take turns until the room runs out, so that
/// a large one does not crowd out the others.
fn items_that_fit(report: &AuditReport) -> Vec<Vec<String>> {
    let galleries = &report.galleries;
    let turns = galleries.iter().map(|gallery| gallery.pairs.len()).max();
    let mut items = vec![Vec::new(); galleries.len()];
    let mut bytes = 0;
    for turn in 0..turns.unwrap_or(0) {
        for (group, gallery) in galleries.iter().enumerate() {
            let Some(pair) = gallery.pairs.get(turn) else {
                continue;
            };
            let html = PairView::new(report, group, pair).to_string();
            bytes += html.len();
            if bytes > MOST_BYTES {
                return items;
            }
            items[group].push(html);
        }
    }
    items
}

impl PairView {
    fn new(report: &AuditReport, group: usize, pair: &SimilarPair) -> Self {
        let gallery = &report.galleries[group];
        let marked = diff::mark(&pair.target.value, &pair.source.value);
        let place = |split: usize, excerpt: &Excerpt| {
            format!("{} · {}", split_name(report, split), file_and_line(excerpt))
        };
        let target = Side {
            place: place(gallery.target, &pair.target),
            pieces: marked.left,
        };
        let source = Side {
            place: place(gallery.source, &pair.source),
            pieces: marked.right,
        };
        Self {
            group,
            is_equal: pair.similarity == 1.0,
            similarity: similarity(pair.similarity),
            sides: [target, source],
        }
    }
}

fn groups(report: &AuditReport) -> Vec<Group> {
    let mut groups = Vec::new();
    for (number, gallery) in report.galleries.iter().enumerate() {
        if !gallery.pairs.is_empty() {
            let name = group_name(report, gallery);
            groups.push(Group { number, name });
        }
    }
    groups
}

fn group_name(report: &AuditReport, gallery: &Gallery) -> String {
    let target = split_name(report, gallery.target);
    if gallery.source == gallery.target {
        format!("within {target}")
    } else {
        format!("{target} in {}", split_name(report, gallery.source))
    }
}

fn coverage(shown: u64, total: u64) -> String {
    if shown == total {
        return format!("All {} are here.", plural(total, "pair"));
    }
    format!(
        "{} of {} pairs are here, and {} were left out; --matches and --dropped list them all.",
        count(shown),
        count(total),
        count(total - shown)
    )
}
