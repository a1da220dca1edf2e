//! `prep` at every level, with `against`, `keep` and `label` together.

use std::ops::Range;

use bloomgate::jobs::{Keep, Prep, PrepReport};
use bloomgate::{Destination, Matching, Session};
use proptest::prelude::*;
use proptest::sample::select;

use crate::folder::{Evidence, Folder, Place, Shards};
use crate::reference::{self, Dropped, Match, Rule, Similarity, cosines, matchings, nears};
use crate::rows::{Row, csv, rows, text_field};
use crate::sweep::{
    SPILLING_MEMORY, config, run_both_ways, search_sessions, sessions, sessions_for_many_rows,
};

#[derive(Debug)]
struct Case {
    rows: Vec<Row>,
    shards: Shards,
    against: Option<Vec<Row>>,
    keep: Keep,
    /// Whether the job names each dropped row's match. Some routes are shorter if it need not.
    gives_evidence: bool,
    is_labelled: bool,
}

prop_compose! {
    fn cases(row_count: Range<usize>)(
        rows in rows(row_count),
        shard_count in 1..4usize,
        against in prop::option::of(rows(0..10)),
        keep in select(&["first", "first", "last", "max:score", "min:score"]),
        gives_evidence in prop::bool::weighted(0.8),
        is_labelled in prop::bool::weighted(0.8),
    ) -> Case {
        let shards = Shards::new(shard_count, &rows);
        let keep = keep.parse().unwrap();
        Case { rows, shards, against, keep, gives_evidence, is_labelled }
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn by_equality(case in cases(0..150), matching in matchings(), session in sessions()) {
        case.check(Rule::Equal(matching), &session);
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn by_shingles(case in cases(0..70), near in nears(), session in search_sessions()) {
        case.check(Rule::Near(near), &session);
    }

    #[test]
    fn by_embeddings(case in cases(0..70), cosine in cosines(), session in search_sessions()) {
        case.check(Rule::Cosine(cosine), &session);
    }
}

proptest! {
    #![proptest_config(config(6))]

    /// A partition goes to the temporary file a page at a time, which takes many rows.
    #[test]
    fn with_keys_on_disk(
        case in cases(2000..2500),
        matching in matchings(),
        session in sessions_for_many_rows(SPILLING_MEMORY),
    ) {
        let rule = Rule::Equal(matching);
        case.check(rule, &session);
        prop_assert!(case.spills(rule, &session));
    }
}

impl Case {
    fn job(&self, rule: Rule, folder: &Folder) -> Prep {
        let mut job = Prep {
            fields: text_field(),
            keep: self.keep.clone(),
            write: Destination::Path(folder.output("clean.csv")),
            ..Prep::default()
        };
        match rule {
            Rule::Equal(matching) => job.matching = matching,
            Rule::Near(near) => job.near = Some(near),
            Rule::Cosine(cosine) => job.cosine = Some(cosine),
        }
        if let Some(against) = &self.against {
            job.against = Some(folder.dataset("against", against));
        }
        if self.is_labelled {
            job.label = Some("label".into());
        }
        if self.gives_evidence {
            job.dropped = Some(folder.output("dropped.jsonl"));
            job.list_dropped = true;
        }
        job
    }

    fn check(&self, rule: Rule, session: &Session) {
        let folder = Folder::new();
        let dataset = folder.sharded_dataset("data", &self.rows, self.shards);
        let job = self.job(rule, &folder);
        let report = run_both_ways(&folder, session, |session| {
            let mut report = job.run(&dataset, session).unwrap();
            // This field alone is about the session.
            report.spilled = false;
            report
        });

        let against = self.against.as_deref().unwrap_or_default();
        let dropped = reference::dropped(&self.rows, against, rule, &self.keep);
        let kept = reference::without(&self.rows, dropped.iter().map(|gone| gone.found.row));
        assert_eq!(folder.read("clean.csv"), csv(&kept));
        assert_eq!(report.rows, self.rows.len() as u64);
        assert_eq!(report.kept, kept.len() as u64);
        assert_eq!(report.dropped, dropped.len() as u64);
        assert_eq!(report.no_key, rule.no_key(&self.rows));
        let leaks = dropped.iter().filter(|gone| gone.is_leak);
        assert_eq!(report.dropped_against, leaks.count() as u64);
        assert_eq!(report.label_conflicts, self.label_conflicts(job.matching));

        if self.gives_evidence {
            assert_eq!(listed(&report), dropped);
            let lines = dropped.iter().map(|gone| self.evidence(*gone, rule));
            assert_eq!(folder.evidence("dropped.jsonl"), Vec::from_iter(lines));
        }
    }

    fn spills(&self, rule: Rule, session: &Session) -> bool {
        let folder = Folder::new();
        let dataset = folder.sharded_dataset("data", &self.rows, self.shards);
        let report = self.job(rule, &folder).run(&dataset, session).unwrap();
        report.spilled
    }

    /// Labels conflict between equal texts, even in a search by similarity.
    fn label_conflicts(&self, matching: Matching) -> Option<u64> {
        let conflicts = Rule::Equal(matching).label_conflicts(&self.rows);
        self.is_labelled.then_some(conflicts)
    }

    fn evidence(&self, dropped: Dropped, rule: Rule) -> Evidence {
        let mut evidence = Evidence {
            row: self.shards.place("data", dropped.found.row),
            matched: self.shards.place("data", dropped.found.matched),
            reason: rule.reason().into(),
            similarity: dropped.found.similarity,
        };
        if dropped.is_leak {
            evidence.matched = Place::new("against", dropped.found.matched);
            evidence.reason = rule.across_datasets().reason().into();
        }
        evidence
    }
}

/// The rows that the report lists as dropped, in the terms of the reference.
fn listed(report: &PrepReport) -> Vec<Dropped> {
    let mut listed = Vec::new();
    for dropped in &report.dropped_rows {
        let found = Match {
            row: dropped.row as usize,
            matched: dropped.matched as usize,
            similarity: Similarity::new(dropped.similarity),
        };
        let is_leak = dropped.against;
        listed.push(Dropped { found, is_leak });
    }
    listed
}
