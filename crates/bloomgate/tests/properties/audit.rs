//! `audit`: each of its checks, and the clean splits that it writes.

use std::collections::{BTreeMap, BTreeSet};

use bloomgate::jobs::{
    Audit, AuditReport, Benchmark, Contamination, Cosine, Duplicates, Fingerprint, Keep, Near,
    Predictions, Subject,
};
use bloomgate::{Dataset, Session};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::folder::{Evidence, Folder, Place};
use crate::leakage::Splits;
use crate::reference::{self, Rule, cosines, nears};
use crate::rows::{Row, csv, rows, text_field};
use crate::sweep::{
    SPILLING_MEMORY, config, run_both_ways, search_sessions, sessions_for_many_rows,
};

/// The class that the model under test predicts for every row.
const PREDICTED: &str = "x";

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn every_check(
        rows in vec(rows(0..30), 1..4),
        near in option::of(nears()),
        cosine in option::of(cosines()),
        is_labelled in prop::bool::weighted(0.8),
        session in search_sessions(),
    ) {
        check_audit(rows, near, cosine, is_labelled, &session);
    }
}

proptest! {
    #![proptest_config(config(4))]

    /// There are more conflicts than a report shows, and the cap decides how they are partitioned.
    #[test]
    fn examples_of_conflicting_labels_are_the_same_in_any_session(
        rows in vec(rows(200..300), 3),
        session in sessions_for_many_rows(SPILLING_MEMORY),
    ) {
        let splits = Splits {
            rows,
            near: None,
            cosine: None,
            is_labelled: true,
            is_grouped: false,
        };
        let folder = Folder::new();
        let datasets = splits.datasets(&folder);
        let job = Audit { fields: text_field(), label: Some("label".into()), ..Audit::default() };
        run_both_ways(&folder, &session, |session| job.run(&datasets, session).unwrap());
    }
}

fn check_audit(
    rows: Vec<Vec<Row>>,
    near: Option<Near>,
    cosine: Option<Cosine>,
    is_labelled: bool,
    session: &Session,
) {
    let splits = Splits {
        rows,
        // An audit counts near-duplicates even if it is not to remove them.
        near: Some(near.unwrap_or_default()),
        cosine,
        is_labelled,
        is_grouped: false,
    };
    let folder = Folder::new();
    let datasets = splits.datasets(&folder);
    let job = Audit {
        fields: text_field(),
        label: is_labelled.then(|| "label".into()),
        near,
        cosine,
        contamination: Some(contamination(&folder)),
        predictions: predictions(&splits, &folder),
        write: Some(folder.output("clean")),
        pairs: 12,
        ..Audit::default()
    };
    let report = run_both_ways(&folder, session, |session| {
        job.run(&datasets, session).unwrap()
    });

    splits.check_pairs(&report.pairs);
    assert_eq!(report.duplicates.len(), splits.rows.len());
    for (duplicates, rows) in report.duplicates.iter().zip(&splits.rows) {
        check_duplicates(duplicates, rows, near.unwrap_or_default(), cosine);
    }
    assert_eq!(report.label_conflicts.is_some(), is_labelled);
    if let Some(conflicts) = &report.label_conflicts {
        let all = splits.rows.concat();
        assert_eq!(conflicts.exact, Rule::EXACT.label_conflicts(&all));
        assert_eq!(conflicts.normalized, Rule::NORMALIZED.label_conflicts(&all));
    }
    assert_eq!(report.predictions.is_some(), job.predictions.is_some());
    if let Some(predictions) = &report.predictions {
        check_predictions(predictions, &splits);
    }
    check_against_other_jobs(&report, &datasets, &folder);
    let removal_rule = near.map_or(Rule::EXACT, Rule::Near);
    check_clean_splits(&report, &splits.rows, removal_rule, &folder);
}

fn contamination(folder: &Folder) -> Contamination {
    let items = "text\nant bee cat dog\nkoi lynx mole newt yak\nyak yak yak\n";
    let benchmark = Benchmark {
        name: "quiz".into(),
        dataset: Dataset::open([folder.input("quiz.csv", items)]).unwrap(),
        ..Benchmark::default()
    };
    Contamination {
        fields: text_field(),
        benchmarks: vec![benchmark],
        ngram: 3,
        ..Contamination::default()
    }
}

/// A prediction for each row of the last split, unless an audit would refuse to score them.
fn predictions(splits: &Splits, folder: &Folder) -> Option<Dataset> {
    let [_, .., test] = &splits.rows[..] else {
        return None;
    };
    if !splits.is_labelled || test.iter().all(|row| row.label != PREDICTED) {
        return None;
    }
    let lines = format!("{PREDICTED}\n").repeat(test.len());
    Some(Dataset::open([folder.input("predictions.txt", &lines)]).unwrap())
}

fn check_duplicates(duplicates: &Duplicates, rows: &[Row], near: Near, cosine: Option<Cosine>) {
    let count = |rule: Rule| rule.copies(rows).len() as u64;
    assert_eq!(duplicates.rows, rows.len() as u64);
    assert_eq!(duplicates.exact, count(Rule::EXACT));
    assert_eq!(duplicates.normalized, count(Rule::NORMALIZED));
    assert_eq!(duplicates.near, count(Rule::Near(near)));
    assert_eq!(duplicates.semantic, cosine.map(Rule::Cosine).map(count));

    let mut sizes_by_kept_row = BTreeMap::new();
    for copy in Rule::Near(near).copies(rows) {
        *sizes_by_kept_row.entry(copy.matched).or_insert(1) += 1;
    }
    let mut clusters_by_size = BTreeMap::new();
    for size in sizes_by_kept_row.into_values() {
        *clusters_by_size.entry(size).or_insert(0) += 1;
    }
    assert_eq!(duplicates.cluster_sizes, clusters_by_size);
}

/// A test row is leaked if it has a match in the training split at any level.
fn check_predictions(predictions: &Predictions, splits: &Splits) {
    let train = splits.rows.first().unwrap();
    let test = splits.rows.last().unwrap();
    let mut leaked = BTreeSet::new();
    for rule in splits.rules() {
        leaked.extend(rule.leaks(train, test).iter().map(|leak| leak.row));
    }
    let clean = reference::without(test, leaked);

    let labelled = |rows: &[Row]| rows.iter().filter(|row| !row.label.is_empty()).count() as u64;
    let correct = |rows: &[Row]| rows.iter().filter(|row| row.label == PREDICTED).count() as u64;
    assert_eq!(predictions.all.rows, labelled(test));
    assert_eq!(predictions.all.correct, correct(test));
    assert_eq!(predictions.clean.rows, labelled(&clean));
    assert_eq!(predictions.clean.correct, correct(&clean));
    assert_eq!(predictions.leaked.rows, labelled(test) - labelled(&clean));
    assert_eq!(predictions.leaked.correct, correct(test) - correct(&clean));
}

/// The sections on contamination and fingerprints are what those jobs report by themselves.
fn check_against_other_jobs(report: &AuditReport, splits: &[(String, Dataset)], folder: &Folder) {
    let session = Session::default();
    let (_, train) = splits.first().unwrap();
    let alone = contamination(folder).run(train, &session).unwrap();
    assert_eq!(report.contamination, Some(alone));

    let fingerprint = Fingerprint {
        rows: true,
        ..Fingerprint::default()
    };
    let mut prints = Vec::new();
    for (name, dataset) in splits {
        let subject = Subject::new(name, dataset.clone());
        prints.extend(fingerprint.run(&[subject], &session).unwrap().datasets);
    }
    assert_eq!(report.fingerprints, prints);
}

/// Each split loses its copies, and its rows that a later split has kept.
fn check_clean_splits(report: &AuditReport, splits: &[Vec<Row>], rule: Rule, folder: &Folder) {
    let mut later_rows = Vec::new();
    let mut later_places: Vec<Place> = Vec::new();
    for (split, rows) in splits.iter().enumerate().rev() {
        let name = split.to_string();
        let dropped = reference::dropped(rows, &later_rows, rule, &Keep::First);
        let kept = reference::without(rows, dropped.iter().map(|gone| gone.found.row));
        assert_eq!(folder.read(&format!("clean/{name}.csv")), csv(&kept));

        let leaks = dropped.iter().filter(|gone| gone.is_leak).count();
        let written = &report.written[split];
        assert_eq!(written.kept, kept.len() as u64);
        assert_eq!(written.leaks, leaks as u64);
        assert_eq!(written.duplicates, (dropped.len() - leaks) as u64);

        let mut evidence = Vec::new();
        for gone in dropped {
            let mut line = Evidence {
                row: Place::new(&name, gone.found.row),
                matched: Place::new(&name, gone.found.matched),
                reason: rule.reason().into(),
                similarity: gone.found.similarity,
            };
            if gone.is_leak {
                line.matched = later_places[gone.found.matched].clone();
                line.reason = rule.across_datasets().reason().into();
            }
            evidence.push(line);
        }
        let evidence_file = format!("clean/removed/{name}.jsonl");
        assert_eq!(folder.evidence(&evidence_file), evidence);

        later_places.splice(..0, (0..kept.len()).map(|row| Place::new(&name, row)));
        later_rows.splice(..0, kept);
    }
}
