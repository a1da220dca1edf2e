//! `inspect`: its counts, its most repeated values and its table of thresholds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bloomgate::Session;
use bloomgate::jobs::{Inspect, InspectReport, Near};
use proptest::prelude::*;

use crate::folder::Folder;
use crate::reference::{Rule, matchings, nears};
use crate::rows::{Row, rows, text_field};
use crate::sweep::{config, run_both_ways, search_sessions, sessions};

#[derive(Debug, PartialEq)]
struct Repeated {
    count: u64,
    text: String,
}

/// The texts that occur more than once, from the commonest, and between equals from the first.
fn most_repeated(rows: &[Row], rule: Rule) -> Vec<Repeated> {
    let mut counts_by_first_row = BTreeMap::new();
    for copy in rule.copies(rows) {
        *counts_by_first_row.entry(copy.matched).or_insert(1) += 1;
    }
    let mut repeated = Vec::new();
    for (first_row, count) in counts_by_first_row {
        let text = rows[first_row].text.clone();
        repeated.push(Repeated { count, text });
    }
    repeated.sort_by_key(|repeated| Reverse(repeated.count));
    repeated
}

fn run(job: &Inspect, rows: &[Row], session: &Session) -> InspectReport {
    let folder = Folder::new();
    let dataset = folder.dataset("data", rows);
    run_both_ways(&folder, session, |session| {
        job.run(&dataset, session).unwrap()
    })
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn by_equality(rows in rows(0..200), matching in matchings(), session in sessions()) {
        let job = Inspect { fields: text_field(), matching, ..Inspect::default() };
        let report = run(&job, &rows, &session);

        let rule = Rule::Equal(matching);
        let keyed = rows.len() as u64 - rule.no_key(&rows);
        prop_assert_eq!(report.no_key, rule.no_key(&rows));
        prop_assert_eq!(report.distinct, rule.distinct(&rows));
        prop_assert_eq!(report.duplicates, keyed - rule.distinct(&rows));
        prop_assert_eq!(report.duplicates_normalized, keyed - Rule::NORMALIZED.distinct(&rows));

        let mut expected_top = most_repeated(&rows, rule);
        expected_top.truncate(10);
        let mut top = Vec::new();
        for repeated in report.top {
            top.push(Repeated { count: repeated.count, text: repeated.first.value });
        }
        prop_assert_eq!(top, expected_top);
    }
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn by_shingles(rows in rows(0..50), near in nears(), session in search_sessions()) {
        let job = Inspect { fields: text_field(), near: Some(near), ..Inspect::default() };
        let report = run(&job, &rows, &session);

        let dropped_at = |threshold| {
            let rule = Rule::Near(Near { threshold, ..near });
            rule.copies(&rows).len() as u64
        };
        prop_assert_eq!(report.duplicates_near, Some(dropped_at(near.threshold)));
        let thresholds: Vec<f64> = report.thresholds.iter().map(|level| level.threshold).collect();
        prop_assert_eq!(thresholds, [1.0, 0.9, 0.8, 0.7, 0.6]);
        for level in &report.thresholds {
            prop_assert_eq!(level.dropped, dropped_at(level.threshold));
        }
    }
}
