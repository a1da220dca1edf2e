//! Gates in files.

use std::fs;
use std::path::Path;

use bloomgate::gate::{self, Capacity, GateOptions, Kind, Store};
use bloomgate::jobs::Dedupe;
use bloomgate::{Dataset, Destination, Error, Gate, OnFull, Session};

fn items(numbers: std::ops::Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("item {number}")).collect()
}

fn bloom(capacity: u64) -> GateOptions {
    GateOptions {
        kind: Some(Kind::Bloom),
        capacity: Some(Capacity::Keys(capacity)),
        ..GateOptions::default()
    }
}

/// One run: opens the gate, offers `items` and commits.
fn run(path: &Path, options: &GateOptions, items: &[String]) -> Vec<bool> {
    let (mut store, mut gate) = Store::open(path, options).unwrap();
    let verdicts = gate.offer_many(items).unwrap();
    store.commit(&mut *gate).unwrap();
    verdicts
}

#[test]
fn restarts_change_no_verdict() {
    let rotating = |options| GateOptions {
        on_full: Some(OnFull::Rotate),
        capacity: Some(Capacity::Keys(700)),
        ..options
    };
    for options in [
        GateOptions::default(),
        bloom(100),
        rotating(bloom(1)),
        rotating(GateOptions::default()),
    ] {
        let (folder, mut unbroken) = (tempfile::tempdir().unwrap(), options.build().unwrap());
        let path = folder.path().join("gate");
        for start in [0, 300, 100, 2000, 1500, 0] {
            assert_eq!(
                run(&path, &options, &items(start..start + 900)),
                unbroken.offer_many(items(start..start + 900)).unwrap()
            );
        }
        assert_eq!(gate::load(&path).unwrap().stats(), unbroken.stats());
    }
}

#[test]
fn a_log_is_added_to_until_a_snapshot_is_much_smaller() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("gate"), bloom(1_000_000));
    let sizes = [0..10, 10..20, 20..800_000].map(|numbers| {
        run(&path, &options, &items(numbers));
        fs::metadata(&path).unwrap().len()
    });
    assert!(sizes[0] < sizes[1] && sizes[1] < sizes[0] + 1000 && sizes[2] < sizes[0]);
    assert!(
        !gate::load(&path)
            .unwrap()
            .peek_many(items(0..800_000))
            .unwrap()
            .contains(&true)
    );
}

#[test]
fn a_torn_tail_recovers_and_any_other_damage_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("gate"), bloom(20));
    run(&path, &options, &items(0..5));
    let whole = fs::read(&path).unwrap();
    run(&path, &options, &items(5..9));
    let tail = fs::read(&path).unwrap().split_off(whole.len());
    for torn in (0..tail.len())
        .step_by(7)
        .map(|length| &tail[..length])
        .chain([&[0; 99][..]])
    {
        fs::write(&path, [&whole, torn].concat()).unwrap();
        assert_eq!(run(&path, &options, &items(4..6)), [false, true]);
        assert_eq!(run(&path, &options, &items(4..7)), [false, false, true]);
    }
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x40;
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&path, damaged).unwrap();
            assert!(
                matches!(Store::open(&path, &options), Err(Error::State { .. })),
                "at {at}"
            );
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }
}

#[test]
fn a_saved_gate_merges_only_within_its_capacity() {
    let filled = |capacity, start| {
        let mut gate = bloom(capacity).build().unwrap();
        gate.offer_many(items(start..start + 900)).unwrap();
        gate::gate_from_bytes(&gate::gate_to_bytes(&*gate)).unwrap()
    };
    let mut merged = filled(2000, 0);
    merged.merge(&*filled(2000, 900)).unwrap();
    assert!(merged.stats().keys.abs_diff(1800) < 40);
    let mut small = filled(1000, 0);
    assert!(small.merge(&*filled(1000, 900)).is_err() && small.merge(&*merged).is_err());
    assert_eq!(small.stats(), filled(1000, 0).stats());
}

#[test]
fn a_gate_that_is_open_can_be_read_and_rewritten_and_has_one_writer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate");
    let (mut store, mut gate) = Store::open(&path, &GateOptions::default()).unwrap();
    for count in [3, 2] {
        // Clearing makes the next commit replace the file.
        gate.clear().unwrap();
        gate.offer_many(items(0..count)).unwrap();
        store.commit(&mut *gate).unwrap();
        assert_eq!(gate::load(&path).unwrap().stats().keys, u64::from(count));
        assert!(matches!(
            Store::open(&path, &GateOptions::default()),
            Err(Error::State { .. })
        ));
    }
}

#[test]
fn a_failed_run_takes_back_what_it_appended() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.csv");
    let output = folder.path().join("out.csv");
    fs::write(&input, "a,b\n2,y\n3,z\noops\n").unwrap();
    fs::write(&output, "a,b\n1,x\n").unwrap();
    let job = Dedupe {
        write: Destination::Append(output.clone()),
        ..Dedupe::default()
    };
    let row_by_row = Session {
        chunk_bytes: Some(4),
        ..Session::default()
    };
    let outcome = job.run(&Dataset::open([&input]).unwrap(), &row_by_row);
    assert!(matches!(outcome, Err(Error::Data { line: Some(4), .. })));
    assert_eq!(fs::read_to_string(&output).unwrap(), "a,b\n1,x\n");
}
