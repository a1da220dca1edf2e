//! `leakage` on several splits, with labels, groups and its listing of the leaked rows.

use std::collections::BTreeMap;

use bloomgate::jobs::{Cosine, Leakage, LeakageReport, Near, Overlap, Pair};
use bloomgate::{Dataset, Session};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::folder::{Evidence, Folder, Place};
use crate::reference::{Rule, Similarity, cosines, nears};
use crate::rows::{Row, rows, text_field};
use crate::sweep::{
    SPILLING_MEMORY, config, run_both_ways, search_sessions, sessions, sessions_for_many_rows,
};

/// Some splits, and what is asked about them. Each split's name is its position.
#[derive(Debug)]
pub struct Splits {
    pub rows: Vec<Vec<Row>>,
    pub near: Option<Near>,
    pub cosine: Option<Cosine>,
    pub is_labelled: bool,
    pub is_grouped: bool,
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn by_equality(
        rows in vec(rows(0..60), 2..5),
        is_labelled in any::<bool>(),
        is_grouped in prop::bool::weighted(0.8),
        session in sessions(),
    ) {
        let splits = Splits { rows, near: None, cosine: None, is_labelled, is_grouped };
        splits.check_leakage(&session);
    }
}

proptest! {
    #![proptest_config(config(50))]

    #[test]
    fn at_every_level(
        rows in vec(rows(0..30), 3),
        near in option::weighted(0.8, nears()),
        cosine in option::of(cosines()),
        is_labelled in prop::bool::weighted(0.8),
        is_grouped in prop::bool::weighted(0.8),
        session in search_sessions(),
    ) {
        let splits = Splits { rows, near, cosine, is_labelled, is_grouped };
        splits.check_leakage(&session);
    }
}

proptest! {
    #![proptest_config(config(3))]

    #[test]
    fn with_keys_on_disk(
        rows in vec(rows(600..800), 3),
        is_labelled in any::<bool>(),
        session in sessions_for_many_rows(SPILLING_MEMORY),
    ) {
        let splits = Splits { rows, near: None, cosine: None, is_labelled, is_grouped: true };
        splits.check_leakage(&session);
    }
}

impl Splits {
    /// Writes each split to a file with its name.
    pub fn datasets(&self, folder: &Folder) -> Vec<(String, Dataset)> {
        let mut datasets = Vec::new();
        for (position, rows) in self.rows.iter().enumerate() {
            let name = position.to_string();
            let dataset = folder.dataset(&name, rows);
            datasets.push((name, dataset));
        }
        datasets
    }

    /// The levels that are asked for, from the closest.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = vec![Rule::EXACT, Rule::NORMALIZED];
        rules.extend(self.near.map(Rule::Near));
        rules.extend(self.cosine.map(Rule::Cosine));
        rules
    }

    fn check_leakage(&self, session: &Session) {
        let folder = Folder::new();
        let datasets = self.datasets(&folder);
        let job = Leakage {
            fields: text_field(),
            near: self.near,
            cosine: self.cosine,
            label: self.is_labelled.then(|| "label".into()),
            group: self.is_grouped.then(|| "user".into()),
            matches: Some(folder.output("matches.jsonl")),
            list_matches: true,
            ..Leakage::default()
        };
        let report = run_both_ways(&folder, session, |session| {
            job.run(&datasets, session).unwrap()
        });

        self.check_pairs(&report.pairs);
        assert_eq!(report.splits.len(), self.rows.len());
        for (split, rows) in report.splits.iter().zip(&self.rows) {
            assert_eq!(split.rows, rows.len() as u64);
            assert_eq!(split.no_key, Rule::EXACT.no_key(rows));
        }

        let listing = self.listing();
        assert_eq!(folder.evidence("matches.jsonl"), listing);
        assert_eq!(listed(&report), listing);

        assert_eq!(report.label_conflicts.is_some(), self.is_labelled);
        if let Some(conflicts) = report.label_conflicts {
            let all = self.rows.concat();
            assert_eq!(conflicts.exact, Rule::EXACT.label_conflicts(&all));
            assert_eq!(conflicts.normalized, Rule::NORMALIZED.label_conflicts(&all));
        }
    }

    /// Checks the figures for each split against each earlier one.
    pub fn check_pairs(&self, pairs: &[Pair]) {
        let mut pairs = pairs.iter();
        for source in 0..self.rows.len() {
            for target in source + 1..self.rows.len() {
                let pair = pairs.next().unwrap();
                assert_eq!(pair.source, source.to_string());
                assert_eq!(pair.target, target.to_string());
                self.check_pair(pair, &self.rows[source], &self.rows[target]);
            }
        }
        assert_eq!(pairs.next(), None);
    }

    fn check_pair(&self, pair: &Pair, source: &[Row], target: &[Row]) {
        let at = |rule| overlap(rule, source, target);
        assert_eq!(pair.target_rows, target.len() as u64);
        assert_eq!(pair.exact, at(Rule::EXACT));
        assert_eq!(pair.normalized, at(Rule::NORMALIZED));
        assert_eq!(pair.near, self.near.map(Rule::Near).map(at));
        assert_eq!(pair.semantic, self.cosine.map(Rule::Cosine).map(at));

        let groups = overlap(Rule::NORMALIZED, &users(source), &users(target));
        assert_eq!(pair.group, self.is_grouped.then_some(groups));
        let relabelled = relabelled_leaks(source, target);
        assert_eq!(pair.label_conflicts, self.is_labelled.then_some(relabelled));
    }

    /// Each leaked row's closest match in each earlier split, in the order of the rows.
    fn listing(&self) -> Vec<Evidence> {
        let mut listing = Vec::new();
        for (target, target_rows) in self.rows.iter().enumerate() {
            for (source, source_rows) in self.rows[..target].iter().enumerate() {
                let mut closest_by_row = BTreeMap::new();
                for rule in self.rules() {
                    for leak in rule.leaks(source_rows, target_rows) {
                        closest_by_row.entry(leak.row).or_insert(Evidence {
                            row: Place::new(&target.to_string(), leak.row),
                            matched: Place::new(&source.to_string(), leak.matched),
                            reason: rule.reason().into(),
                            similarity: leak.similarity,
                        });
                    }
                }
                listing.extend(closest_by_row.into_values());
            }
        }
        listing.sort_by_key(|line| line.row.clone());
        listing
    }
}

fn overlap(rule: Rule, source: &[Row], target: &[Row]) -> Overlap {
    let leaks = rule.leaks(source, target);
    Overlap {
        rows: leaks.len() as u64,
        distinct: rule.distinct(leaks.iter().map(|leak| &target[leak.row])),
        share: leaks.len() as f64 / target.len().max(1) as f64,
    }
}

/// The rows with each one's user as its text, since groups are compared as texts are.
fn users(rows: &[Row]) -> Vec<Row> {
    let mut rows = rows.to_vec();
    for row in &mut rows {
        row.text.clone_from(&row.user);
    }
    rows
}

/// How many leaked rows have another label than the closest equal row of `source`.
fn relabelled_leaks(source: &[Row], target: &[Row]) -> u64 {
    let exact_leaks = Rule::EXACT.leaks(source, target);
    let mut relabelled = 0;
    for leak in Rule::NORMALIZED.leaks(source, target) {
        let exact = exact_leaks.iter().find(|exact| exact.row == leak.row);
        let label = &target[leak.row].label;
        let source_label = &source[exact.unwrap_or(&leak).matched].label;
        if !label.is_empty() && !source_label.is_empty() && label != source_label {
            relabelled += 1;
        }
    }
    relabelled
}

/// The rows that the report lists as leaked, in the form of evidence.
fn listed(report: &LeakageReport) -> Vec<Evidence> {
    let mut listed = Vec::new();
    for leak in &report.leaked_rows {
        listed.push(Evidence {
            row: Place::new(&leak.target.to_string(), leak.row as usize),
            matched: Place::new(&leak.source.to_string(), leak.source_row as usize),
            reason: leak.reason.into(),
            similarity: Similarity::new(leak.similarity),
        });
    }
    listed
}
