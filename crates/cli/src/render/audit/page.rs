//! An audit as one page that needs nothing else. The template escapes every value, and the page's
//! policy lets only its own script run.

use askama::Template;
use bloomgate::Key;
use bloomgate::jobs::{Excerpt, Gallery, Severity};

use super::AuditView;
use super::diff::{Piece, marked};
use crate::render::words::{count, percent, plural, short};
use crate::render::{printable, similar};

/// What the pairs may take of the page, which leaves a megabyte of five for the rest.
const PAIR_BYTES: usize = 3_800_000;
/// The splits in the matrix, and the rows of any other table.
const MOST_SPLITS: usize = 12;
const MOST_ROWS: usize = 60;

struct Bar {
    label: String,
    count: String,
    percent: u64,
}

struct Chart {
    title: &'static str,
    about: &'static str,
    bars: Vec<Bar>,
}

impl Chart {
    fn new(title: &'static str, about: &'static str, counts: Vec<(String, u64)>) -> Option<Self> {
        let most = counts
            .iter()
            .map(|(_, count)| *count)
            .max()
            .filter(|most| *most > 0)?;
        let bars = counts.into_iter().map(|(label, found)| Bar {
            label,
            count: count(found),
            percent: (100 * found).div_ceil(most),
        });
        Some(Self {
            title,
            about,
            bars: bars.collect(),
        })
    }
}

/// A cell of the matrix: a figure, its share, and its style.
struct Cell(String, String, &'static str);

/// A titled table whose first row is its header.
struct Table {
    title: &'static str,
    rows: Vec<Vec<String>>,
    /// The columns that hold figures.
    figures: std::ops::Range<usize>,
    left_out: usize,
}

impl Table {
    fn new(
        title: &'static str,
        header: &[&str],
        figures: std::ops::Range<usize>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Option<Self> {
        let mut rows: Vec<_> = [header.iter().map(|name| name.to_string()).collect()]
            .into_iter()
            .chain(rows)
            .collect();
        let left_out = rows.len().saturating_sub(MOST_ROWS + 1);
        rows.truncate(MOST_ROWS + 1);
        (rows.len() > 1).then_some(Self {
            title,
            rows,
            figures,
            left_out,
        })
    }

    fn class(&self, column: &usize) -> &str {
        if self.figures.contains(column) {
            "figure"
        } else {
            ""
        }
    }
}

#[derive(Template)]
#[template(path = "pair.html", whitespace = "suppress")]
struct PairView {
    group: usize,
    is_equal: bool,
    similarity: String,
    sides: [(String, Vec<Piece>); 2],
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'a> {
    view: &'a AuditView<'a>,
    severity: &'static str,
    nonce: String,
    names: Vec<String>,
    matrix: Vec<(String, Vec<Cell>)>,
    charts: Vec<Chart>,
    tables: Vec<Table>,
    groups: Vec<(usize, String)>,
    /// Already rendered, and so escaped.
    pairs: Vec<String>,
    coverage: String,
    notes: Vec<String>,
}

fn cut(text: &str) -> String {
    let end = text.floor_char_boundary(300);
    printable(&text[..end].replace(['\n', '\r', '\t'], " "))
        + if end < text.len() { "…" } else { "" }
}

fn spot(shown: &Excerpt) -> String {
    let file = shown
        .file
        .rsplit(std::path::is_separator)
        .next()
        .unwrap_or_default();
    format!(
        "{} {}",
        short(file),
        shown
            .line
            .map_or(format!("row {}", shown.row), |line| format!("line {line}"))
    )
}

impl AuditView<'_> {
    fn name(&self, split: usize) -> String {
        short(&self.report.splits[split].name)
    }

    fn matrix(&self) -> Vec<(String, Vec<Cell>)> {
        let splits = 0..self.report.splits.len().min(MOST_SPLITS);
        let cell = |source: usize, target: usize| {
            let gallery = self
                .report
                .galleries
                .iter()
                .find(|gallery| (gallery.source, gallery.target) == (source, target));
            let (found, rows) = (
                gallery.map_or(0, |gallery| gallery.total),
                self.report.splits[target].rows,
            );
            let style = match source.cmp(&target) {
                std::cmp::Ordering::Greater => return Cell(String::new(), String::new(), "unused"),
                _ if found == 0 => "none",
                std::cmp::Ordering::Equal => "own",
                std::cmp::Ordering::Less => Severity::of_leak(found, rows).name(),
            };
            Cell(count(found), percent(found, rows), style)
        };
        splits
            .clone()
            .map(|target| {
                (
                    self.name(target),
                    splits.clone().map(|source| cell(source, target)).collect(),
                )
            })
            .collect()
    }

    fn charts(&self) -> Vec<Chart> {
        let sizes = [
            (2, 2, "2"),
            (3, 3, "3"),
            (4, 5, "4–5"),
            (6, 10, "6–10"),
            (11, 100, "11–100"),
            (101, u64::MAX, "over 100"),
        ];
        let clusters = |(least, most, label): (u64, u64, &str)| {
            (
                label.into(),
                self.report
                    .duplicates
                    .iter()
                    .flat_map(|found| found.cluster_sizes.range(least..=most))
                    .map(|(_, count)| count)
                    .sum(),
            )
        };
        let all = || {
            self.report
                .galleries
                .iter()
                .flat_map(|gallery| &gallery.similarities)
        };
        let lowest = all()
            .map(|(percent, _)| percent / 5)
            .min()
            .unwrap_or(20)
            .min(16);
        let alike = |step: u8| {
            let label = if step == 20 {
                "1".into()
            } else {
                format!(
                    "{:.2}–{:.2}",
                    f64::from(step) / 20.0,
                    f64::from(5 * step + 4) / 100.0
                )
            };
            (
                label,
                all()
                    .filter(|(percent, _)| **percent / 5 == step)
                    .map(|(_, count)| count)
                    .sum(),
            )
        };
        let charts = [
            Chart::new(
                "Cluster sizes",
                "Clusters within a split, by their number of rows",
                sizes.map(clusters).into(),
            ),
            Chart::new(
                "Similarity",
                "Matched rows, by their similarity to the match",
                (lowest..=20).map(alike).collect(),
            ),
        ];
        charts.into_iter().flatten().collect()
    }

    fn tables(&self) -> Vec<Table> {
        let report = self.report;
        let header = self.match_count_header();
        let counts = self.match_counts();
        let mut clusters: Vec<_> = report
            .duplicates
            .iter()
            .flat_map(|found| &found.clusters)
            .collect();
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.size));
        let clusters = clusters.iter().take(10).map(|cluster| {
            vec![
                count(cluster.size),
                cut(&cluster.first.value),
                spot(&cluster.first),
            ]
        });
        let conflicts = report
            .label_conflicts
            .iter()
            .flat_map(|found| &found.examples)
            .flat_map(|found| [&found.first, &found.other]);
        let conflicts = conflicts.map(|shown| {
            vec![
                cut(&shown.value),
                short(shown.label.as_deref().unwrap_or_default()),
                spot(shown),
            ]
        });
        let items = report
            .contamination
            .iter()
            .flat_map(|found| &found.benchmarks)
            .flat_map(|benchmark| &benchmark.matches);
        let items = items.map(|found| {
            vec![
                format!("{:.0}%", 100.0 * found.coverage),
                cut(&found.item.value),
                spot(&found.item),
                spot(&found.first_document),
            ]
        });
        let prints = report.fingerprints.iter().map(|print| {
            vec![
                short(&print.name),
                print.rows_digest.clone().unwrap_or_default(),
            ]
        });
        let tables = [
            Table::new(
                "Accuracy of the predictions",
                &["test rows", "count", "accuracy", "95% interval"],
                1..4,
                self.accuracies(),
            ),
            Table::new(
                "Matches at each level",
                &header.iter().map(String::as_str).collect::<Vec<_>>(),
                1..6,
                counts,
            ),
            Table::new(
                "Largest clusters",
                &["rows", "text", "first at"],
                0..1,
                clusters,
            ),
            Table::new(
                "Some conflicting labels",
                &["text", "label", "at"],
                0..0,
                conflicts,
            ),
            Table::new(
                "Contaminated benchmark items",
                &["covered", "item", "at", "first found in"],
                0..1,
                items,
            ),
            Table::new(
                "Fingerprints",
                &["split", "digest of its rows"],
                0..0,
                prints,
            ),
        ];
        tables.into_iter().flatten().collect()
    }

    /// Takes a pair from each gallery in turn, for as long as there is room.
    fn pairs(&self) -> Vec<String> {
        let (galleries, mut room, mut shown) = (&self.report.galleries, PAIR_BYTES, Vec::new());
        let turns = (0..galleries
            .iter()
            .map(|gallery| gallery.pairs.len())
            .max()
            .unwrap_or(0))
            .flat_map(|nth| (0..galleries.len()).map(move |group| (group, nth)));
        for (group, nth) in turns {
            let Gallery {
                source,
                target,
                pairs,
                ..
            } = &galleries[group];
            let Some(pair) = pairs.get(nth) else { continue };
            let [later, earlier] = marked([&pair.target.value, &pair.source.value]);
            let side = |split: usize, shown: &Excerpt, pieces| {
                (format!("{} · {}", self.name(split), spot(shown)), pieces)
            };
            let similarity = format!("{:.2}", (pair.similarity * 100.0 + 1e-9).floor() / 100.0);
            let sides = [
                side(*target, &pair.target, later),
                side(*source, &pair.source, earlier),
            ];
            let html = PairView {
                group,
                is_equal: pair.similarity == 1.0,
                similarity,
                sides,
            }
            .to_string();
            let Some(left) = room.checked_sub(html.len()) else {
                break;
            };
            room = left;
            shown.push((group, html));
        }
        shown.sort_by_key(|(group, _)| *group);
        shown.into_iter().map(|(_, html)| html).collect()
    }

    /// The page.
    pub fn page(&self) -> String {
        let (report, pairs) = (self.report, self.pairs());
        let group = |(at, gallery): (usize, &Gallery)| match gallery.source == gallery.target {
            true => (at, format!("within {}", self.name(gallery.target))),
            false => (
                at,
                format!(
                    "{} in {}",
                    self.name(gallery.target),
                    self.name(gallery.source)
                ),
            ),
        };
        let total: u64 = report.galleries.iter().map(|gallery| gallery.total).sum();
        let coverage = match total - pairs.len() as u64 {
            0 => format!("All {} are here.", plural(total, "pair")),
            rest => format!(
                "{} of {} pairs are here, and {} were left out; --matches and --dropped list them all.",
                count(pairs.len() as u64),
                count(total),
                count(rest)
            ),
        };
        let mut notes = vec![self.setting() + ".", similar::methods(&report.methods)];
        notes.extend(
            (report.splits.len() > MOST_SPLITS)
                .then(|| format!("The matrix has only the first {MOST_SPLITS} splits.")),
        );
        notes.extend(crate::render::notes(&report.inputs).lines().map(cut));
        Page {
            view: self,
            severity: self
                .findings
                .first()
                .map_or("none", |finding| finding.severity.name()),
            // No text in the data can hold the hash of all of it.
            nonce: format!(
                "{:?}",
                Key::of(format!("{:?}{}", report.fingerprints, pairs.concat()))
            ),
            names: (0..report.splits.len().min(MOST_SPLITS))
                .map(|split| self.name(split))
                .collect(),
            matrix: self.matrix(),
            charts: self.charts(),
            tables: self.tables(),
            groups: report
                .galleries
                .iter()
                .enumerate()
                .filter(|(_, gallery)| !gallery.pairs.is_empty())
                .map(group)
                .collect(),
            pairs,
            coverage,
            notes,
        }
        .to_string()
    }
}
