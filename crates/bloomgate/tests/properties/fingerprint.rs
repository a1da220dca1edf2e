//! `fingerprint` against pairing off the rows of two datasets one by one.

use bloomgate::jobs::{Fingerprint, FingerprintReport, Subject, Verdict};
use bloomgate::{Dataset, ReadOptions, Session};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::folder::Folder;
use crate::reference::Similarity;
use crate::sweep::{SPILLING_MEMORY, config, run_both_ways, sessions, sessions_for_many_rows};

/// A row that normalising leaves as it is, so that no looser comparison finds more.
#[derive(Debug, Clone, PartialEq)]
struct Row {
    text: String,
    label: String,
}

fn row() -> impl Strategy<Value = Row> {
    ("[a-c]{1,3}", "[xy]").prop_map(|(text, label)| Row { text, label })
}

/// No rows half of the time, and otherwise fewer than `limit`.
fn rows(limit: usize) -> impl Strategy<Value = Vec<Row>> {
    prop_oneof![Just(Vec::new()), vec(row(), 1..limit)]
}

/// Two datasets that have rows, and are made of a common part and a part of their own.
fn pairs() -> impl Strategy<Value = (Vec<Row>, Vec<Row>)> {
    (rows(60), rows(8), rows(8))
        .prop_flat_map(|(common, only_a, only_b)| {
            let a = [common.clone(), only_a].concat();
            let b = [common, only_b].concat();
            (Just(a), Just(b).prop_shuffle())
        })
        .prop_filter("a dataset is empty", |(a, b)| {
            !a.is_empty() && !b.is_empty()
        })
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn by_rows((a, b) in pairs(), shard_rows in 10..70usize, session in sessions()) {
        check(&a, &b, shard_rows, &session);
    }
}

proptest! {
    #![proptest_config(config(2))]

    #[test]
    fn with_keys_on_disk(
        a in vec(row(), 1000..1500),
        b in vec(row(), 1000..1500),
        session in sessions_for_many_rows(SPILLING_MEMORY),
    ) {
        let shard_rows = 500;
        check(&a, &b, shard_rows, &session);
    }
}

fn table(rows: &[Row]) -> String {
    let mut table = String::from("text,label\n");
    for Row { text, label } in rows {
        table += &format!("{text},{label}\n");
    }
    table
}

/// The rows as shards of JSON, with their columns in the other order than [`table`] has.
fn json_shards(rows: &[Row], shard_rows: usize, folder: &Folder) -> Dataset {
    let mut paths = Vec::new();
    for (number, shard) in rows.chunks(shard_rows).enumerate() {
        let mut lines = String::new();
        for Row { text, label } in shard {
            lines += &format!("{{\"label\":{label:?},\"text\":{text:?}}}\n");
        }
        paths.push(folder.input(&format!("b-{number}.jsonl"), &lines));
    }
    Dataset::open(paths).unwrap()
}

fn check(a: &[Row], b: &[Row], shard_rows: usize, session: &Session) {
    let folder = Folder::new();
    let a_table = table(a);
    let a_path = folder.input("a.csv", &a_table);
    let a_subject = Subject::new("a", Dataset::open([a_path]).unwrap());
    let b_subject = Subject::new("b", json_shards(b, shard_rows, &folder));
    let job = Fingerprint {
        save: Some(folder.output("a.bloomprint")),
        ..Fingerprint::default()
    };
    let saved = run_both_ways(&folder, session, |session| {
        job.run(std::slice::from_ref(&a_subject), session).unwrap()
    });
    let digest = blake3::hash(a_table.as_bytes()).to_string();
    assert_eq!(saved.datasets.first().unwrap().digest, Some(digest));

    // A saved sample holds every row of a dataset this small, so it gives the same answers.
    let mut a_forms = Subject::open(&job.save.unwrap(), &ReadOptions::default()).unwrap();
    folder.clear_outputs();
    a_forms.push(a_subject);
    for a_form in a_forms {
        let subjects = [a_form, b_subject.clone()];
        let report = run_both_ways(&folder, session, |session| {
            Fingerprint::default().run(&subjects, session).unwrap()
        });
        check_report(&report, a, b);
    }
}

fn check_report(report: &FingerprintReport, a: &[Row], b: &[Row]) {
    let [a_print, b_print] = &report.datasets[..] else {
        panic!("there are not two datasets in {report:?}");
    };
    let [relation] = &report.pairs[..] else {
        panic!("there is not one pair in {report:?}");
    };
    let shared = shared_rows(a, b);
    let verdict = verdict(shared, a.len(), b.len());
    assert_eq!(a_print.rows, Some(a.len() as u64));
    assert_eq!(b_print.rows, Some(b.len() as u64));
    let has_same_digest = a_print.rows_digest == b_print.rows_digest;
    assert_eq!(has_same_digest, verdict == Verdict::SameRows);

    assert_eq!(relation.verdict, verdict);
    let a_in_b = Similarity::new(relation.a_in_b.unwrap());
    let b_in_a = Similarity::new(relation.b_in_a.unwrap());
    assert_eq!(a_in_b, Similarity::share(shared, a.len()));
    assert_eq!(b_in_a, Similarity::share(shared, b.len()));
    assert_eq!(relation.error, 0.0);
    assert!(!relation.normalized);
    assert!(!relation.renamed);
}

/// How many rows of `a` can each be paired with an equal row of `b`.
fn shared_rows(a: &[Row], b: &[Row]) -> usize {
    let mut unpaired = b.to_vec();
    for row in a {
        if let Some(position) = unpaired.iter().position(|other| other == row) {
            unpaired.swap_remove(position);
        }
    }
    b.len() - unpaired.len()
}

fn verdict(shared: usize, a_rows: usize, b_rows: usize) -> Verdict {
    if shared == a_rows && shared == b_rows {
        Verdict::SameRows
    } else if shared == a_rows {
        Verdict::Subset
    } else if shared == b_rows {
        Verdict::Superset
    } else if shared > 0 {
        Verdict::Overlapping
    } else {
        Verdict::Unrelated
    }
}
