//! Each job against the plainest way to compute its answer.

use std::collections::HashSet;
use std::path::Path;

use bloomgate::gate::{GateOptions, Kind};
use bloomgate::jobs::{Dedupe, Inspect, Keep, Leakage, Prep};
use bloomgate::{Dataset, Destination, Matching};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{config, json_lines, read, sessions, write};

const HEADER: &str = "text,label,score\n";

#[derive(Debug, Clone)]
struct Row {
    text: String,
    label: String,
    score: Option<i32>,
}

impl Row {
    fn key(&self, matching: Matching) -> Option<String> {
        let normalised = self
            .text
            .to_lowercase()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        (!normalised.is_empty()).then(|| {
            if matching == Matching::Exact {
                self.text.clone()
            } else {
                normalised
            }
        })
    }

    fn matches(&self, other: &Self, matching: Matching) -> bool {
        self.key(matching).is_some() && self.key(matching) == other.key(matching)
    }
}

fn rows(most: usize) -> impl Strategy<Value = Vec<Row>> {
    let row = ("[abA ]{0,3}|[c-z]{2}", "[xy]?", prop::option::of(-3..3))
        .prop_map(|(text, label, score)| Row { text, label, score });
    vec(row, 0..most)
}

fn levels() -> impl Strategy<Value = Matching> {
    prop::sample::select(vec![Matching::Exact, Matching::Normalized])
}

/// The last column is never empty, so no row is blank.
fn csv<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        format!(
            "{},{},{}\n",
            row.text,
            row.label,
            row.score.map_or("NaN".into(), |score| score.to_string())
        )
    };
    rows.into_iter()
        .map(line)
        .fold(HEADER.into(), |text, line| text + &line)
}

fn dataset(folder: &Path, name: &str, rows: &[Row]) -> Dataset {
    Dataset::open([write(folder, name, &csv(rows))]).unwrap()
}

fn distinct<'a>(rows: impl IntoIterator<Item = &'a Row>, matching: Matching) -> u64 {
    rows.into_iter()
        .filter_map(|row| row.key(matching))
        .collect::<HashSet<_>>()
        .len() as u64
}

fn conflicts(rows: &[Row], matching: Matching) -> u64 {
    let labelled = || rows.iter().filter(|row| !row.label.is_empty());
    distinct(
        labelled().filter(|row| {
            labelled().any(|other| row.label != other.label && row.matches(other, matching))
        }),
        matching,
    )
}

fn text() -> Vec<String> {
    vec!["text".into()]
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn prep(
        rows in rows(150),
        shards in 1..4usize,
        against in prop::option::of(rows(10)),
        matching in levels(),
        keep in prop::sample::select(vec!["first", "first", "last", "max:score", "min:score"]),
        session in sessions(),
    ) {
        let per_shard = rows.len().div_ceil(shards).max(1);
        let cause = |(at, row): (usize, &Row)| {
            if let Some(leak) = against.iter().flatten().position(|other| row.matches(other, Matching::Normalized)) {
                return Some((at, "against.csv".to_string(), leak));
            }
            let winner = (0..rows.len()).filter(|&other| row.matches(&rows[other], matching)).rev().max_by_key(|&other| match keep {
                "first" => None,
                "last" => Some(other as i32),
                "max:score" => rows[other].score,
                _ => rows[other].score.map(|score| -score),
            })?;
            (winner != at).then(|| (at, format!("{}.csv", winner / per_shard), winner % per_shard))
        };
        let expected: Vec<_> = rows.iter().enumerate().filter_map(cause).collect();

        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let shard = |number| write(folder, &format!("{number}.csv"), &csv(rows.iter().skip(number * per_shard).take(per_shard)));
        let job = Prep {
            fields: text(),
            matching,
            keep: keep.parse::<Keep>().unwrap(),
            against: against.as_ref().map(|rows| dataset(folder, "against.csv", rows)),
            label: Some("label".into()),
            write: Destination::Path(folder.join("out.csv")),
            dropped: Some(folder.join("dropped")),
            ..Prep::default()
        };
        let report = job.run(&Dataset::open((0..shards).map(shard)).unwrap(), &session).unwrap();

        let kept = rows.iter().enumerate().filter(|(at, _)| expected.iter().all(|dropped| dropped.0 != *at));
        prop_assert_eq!(read(&folder.join("out.csv")), csv(kept.map(|(_, row)| row)));
        let evidence = json_lines(&folder.join("dropped")).into_iter().map(|line| {
            let name = |key: &str| Path::new(line[key].as_str().unwrap()).file_name().unwrap().to_str().unwrap().to_string();
            let number = |key: &str| line[key].as_u64().unwrap() as usize;
            (name("file")[..1].parse::<usize>().unwrap() * per_shard + number("row"), name("match_file"), number("match_row"))
        });
        prop_assert_eq!(evidence.collect::<Vec<_>>(), expected.clone());
        prop_assert_eq!((report.rows, report.dropped), (rows.len() as u64, expected.len() as u64));
        prop_assert_eq!(report.no_key, rows.iter().filter(|row| row.key(matching).is_none()).count() as u64);
        prop_assert_eq!(report.label_conflicts, Some(conflicts(&rows, matching)));
    }

    #[test]
    fn inspect_and_dedupe(rows in rows(200), matching in levels(), capacity in prop::option::of("[1-9]"), session in sessions()) {
        let folder = tempfile::tempdir().unwrap();
        let data = dataset(folder.path(), "data.csv", &rows);
        let keyed = rows.iter().filter(|row| row.key(matching).is_some()).count() as u64;
        let report = Inspect { fields: text(), matching, ..Inspect::default() }.run(&data, &session).unwrap();
        prop_assert_eq!((report.distinct, report.duplicates), (distinct(&rows, matching), keyed - distinct(&rows, matching)));
        prop_assert_eq!(report.duplicates_normalized, keyed - distinct(&rows, Matching::Normalized));

        let is_first = |at: &usize| !rows[..*at].iter().any(|other| other.matches(&rows[*at], matching));
        let copies = |at: usize| rows.iter().filter(|other| other.matches(&rows[at], matching)).count() as u64;
        let mut top: Vec<_> = (0..rows.len()).filter(is_first).map(|at| (copies(at), &rows[at].text)).filter(|top| top.0 > 1).collect();
        top.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        top.truncate(10);
        prop_assert_eq!(report.top.iter().map(|top| (top.count, &top.first.value)).collect::<Vec<_>>(), top);

        let (output, capacity) = (folder.path().join("out.csv"), capacity.map(|capacity| capacity.parse().unwrap()));
        let gate = GateOptions { fields: Some(text()), matching: Some(matching), capacity, error_rate: Some(0.5), ..Default::default() };
        let job = Dedupe { gate: gate.clone(), write: Destination::Path(output.clone()), ..Dedupe::default() };
        let confirmed = job.run(&data, &session).unwrap();
        prop_assert_eq!(read(&output), csv((0..rows.len()).filter(is_first).map(|at| &rows[at])));
        let alone = Dedupe { gate: GateOptions { kind: Some(Kind::Bloom), ..gate }, ..job }.run(&data, &session).unwrap();
        prop_assert_eq!(confirmed.gate.filter.false_positives, Some(alone.dropped - confirmed.dropped));
        prop_assert_eq!(confirmed.gate.filter.fill_ratio, alone.gate.filter.fill_ratio);
    }

    #[test]
    fn leakage(splits in vec(rows(60), 2..5), labelled in any::<bool>(), session in sessions()) {
        let folder = tempfile::tempdir().unwrap();
        let named = |(at, rows): (usize, &Vec<Row>)| (at.to_string(), dataset(folder.path(), &format!("{at}.csv"), rows));
        let job = Leakage {
            fields: text(),
            label: labelled.then(|| "label".into()),
            group: Some("score".into()),
            matches: Some(folder.path().join("matches")),
            ..Leakage::default()
        };
        let report = job.run(&splits.iter().enumerate().map(named).collect::<Vec<_>>(), &session).unwrap();
        prop_assert_eq!(report.pairs.len(), splits.len() * (splits.len() - 1) / 2);

        let mut expected = Vec::new();
        for pair in &report.pairs {
            let (source, target): (usize, usize) = (pair.source.parse().unwrap(), pair.target.parse().unwrap());
            let find = |row: &Row, matching| splits[source].iter().position(|other| row.matches(other, matching));
            for (matching, overlap) in [(Matching::Exact, pair.exact), (Matching::Normalized, pair.normalized)] {
                let leaked: Vec<_> = splits[target].iter().filter(|row| find(row, matching).is_some()).collect();
                prop_assert_eq!((overlap.rows, overlap.distinct), (leaked.len() as u64, distinct(leaked, matching)));
            }
            let grouped = splits[target].iter().filter(|row| splits[source].iter().any(|other| other.score == row.score));
            prop_assert_eq!(pair.group.unwrap().rows, grouped.count() as u64);
            for (at, row) in splits[target].iter().enumerate() {
                let closest = [Matching::Exact, Matching::Normalized].into_iter().find_map(|level| Some((find(row, level)?, level.name())));
                expected.extend(closest.map(|(matched, reason)| (target, at, source, matched, reason)));
            }
        }
        expected.sort();
        let lines = json_lines(&folder.path().join("matches"));
        let found = lines.iter().map(|line| {
            let split = |key: &str| Path::new(line[key].as_str().unwrap()).file_stem().unwrap().to_str().unwrap().parse().unwrap();
            let number = |key: &str| line[key].as_u64().unwrap() as usize;
            (split("file"), number("row"), split("match_file"), number("match_row"), line["reason"].as_str().unwrap())
        });
        prop_assert_eq!(found.collect::<Vec<_>>(), expected);
        let all = splits.concat();
        let both = (conflicts(&all, Matching::Exact), conflicts(&all, Matching::Normalized));
        prop_assert_eq!(report.label_conflicts.map(|texts| (texts.exact, texts.normalized)), labelled.then_some(both));
    }
}
