//! `dedupe` on a file, with a filter so small that it makes mistakes.

use bloomgate::Destination;
use bloomgate::gate::{Capacity, GateOptions, Kind};
use bloomgate::jobs::Dedupe;
use proptest::prelude::*;

use crate::folder::Folder;
use crate::reference::{Rule, matchings, without};
use crate::rows::{csv, rows, text_field};
use crate::sweep::{config, sessions};

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_confirmed_run_keeps_first_copies_and_counts_what_its_filter_would_lose(
        rows in rows(0..200),
        matching in matchings(),
        capacity in prop::option::of(1..10u64),
        session in sessions(),
    ) {
        let folder = Folder::new();
        let dataset = folder.dataset("data", &rows);
        let gate = GateOptions {
            fields: Some(text_field()),
            matching: Some(matching),
            capacity: capacity.map(Capacity::Keys),
            error_rate: Some(0.5),
            ..GateOptions::default()
        };
        let write = Destination::Path(folder.output("new.csv"));
        let mut job = Dedupe { gate, write, ..Dedupe::default() };
        let confirmed = job.run(&dataset, &session).unwrap();
        let copies = Rule::Equal(matching).copies(&rows);
        let first_copies = without(&rows, copies.iter().map(|copy| copy.row));
        prop_assert_eq!(folder.read("new.csv"), csv(&first_copies));

        job.gate.kind = Some(Kind::Bloom);
        let filter_alone = job.run(&dataset, &session).unwrap();
        let lost = filter_alone.dropped - confirmed.dropped;
        prop_assert_eq!(confirmed.gate.filter.false_positives, Some(lost));
        prop_assert_eq!(confirmed.gate.filter.fill_ratio, filter_alone.gate.filter.fill_ratio);
    }
}
