//! Gates in files.

use std::assert_matches;
use std::fs;
use std::ops::Range;
use std::path::Path;

use bloomgate::gate::{self, AnyGate, Capacity, GateOptions, Kind, Store};
use bloomgate::jobs::Dedupe;
use bloomgate::{Dataset, Destination, Error, Gate, OnFull, Session};

fn items(numbers: Range<u32>) -> Vec<String> {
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
    let rotating = |kind| GateOptions {
        kind,
        on_full: Some(OnFull::Rotate),
        capacity: Some(Capacity::Keys(700)),
        ..GateOptions::default()
    };
    for options in [
        GateOptions::default(),
        bloom(100),
        rotating(Some(Kind::Bloom)),
        rotating(None),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate");
        let mut never_restarted = options.build().unwrap();
        for start in [0, 300, 100, 2000, 1500, 0] {
            let items = items(start..start + 900);
            let expected = never_restarted.offer_many(&items).unwrap();
            assert_eq!(run(&path, &options, &items), expected);
        }
        assert_eq!(gate::load(&path).unwrap().stats(), never_restarted.stats());
    }
}

#[test]
fn a_log_is_added_to_until_a_snapshot_is_much_smaller() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate");
    let size_after = |numbers| {
        run(&path, &bloom(1_000_000), &items(numbers));
        fs::metadata(&path).unwrap().len()
    };
    let first_size = size_after(0..10);
    let size_with_more_log = size_after(10..20);
    assert!(size_with_more_log > first_size);
    assert!(size_with_more_log < first_size + 1000);
    let size_of_snapshot = size_after(20..800_000);
    assert!(size_of_snapshot < first_size);

    let mut gate = gate::load(&path).unwrap();
    let verdicts = gate.peek_many(items(0..800_000)).unwrap();
    assert!(verdicts.iter().all(|is_new| !is_new));
}

#[test]
fn a_torn_tail_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate");
    let options = bloom(20);
    run(&path, &options, &items(0..5));
    let whole = fs::read(&path).unwrap();
    run(&path, &options, &items(5..9));
    let tail = fs::read(&path).unwrap().split_off(whole.len());

    // A crash leaves the start of what was being added, or zeros in its place.
    let mut torn_tails: Vec<&[u8]> = vec![&[0; 99]];
    for length in (0..tail.len()).step_by(7) {
        torn_tails.push(&tail[..length]);
    }
    for torn in torn_tails {
        fs::write(&path, [&whole, torn].concat()).unwrap();
        assert_eq!(run(&path, &options, &items(4..6)), [false, true]);
        assert_eq!(run(&path, &options, &items(4..7)), [false, false, true]);
    }
}

#[test]
fn any_other_damage_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate");
    let options = bloom(20);
    run(&path, &options, &items(0..5));
    let whole = fs::read(&path).unwrap();
    for position in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[position] ^= 0x40;
        let cut_short = whole[..position].to_vec();
        for damaged in [flipped, cut_short] {
            fs::write(&path, &damaged).unwrap();
            let error = Store::open(&path, &options).err();
            assert_matches!(error, Some(Error::State { .. }), "at byte {position}");
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }
}

/// A Bloom gate that has seen the items with these `numbers`, saved and loaded again.
fn saved_gate(capacity: u64, numbers: Range<u32>) -> Box<dyn AnyGate> {
    let mut gate = bloom(capacity).build().unwrap();
    gate.offer_many(items(numbers)).unwrap();
    gate::gate_from_bytes(&gate::gate_to_bytes(&*gate)).unwrap()
}

#[test]
fn a_near_gate_is_stored_and_shared_like_any_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stories");
    let story = "Markets rally as the central bank cuts rates";
    let options = GateOptions::default();
    let shingle = "char:5".parse().ok();
    drop(gate::NearGate::open(&path, None, shingle, &options).unwrap());
    assert!(Store::open(&path, &options).is_err());

    let (mut store, mut stored) = Store::open_any(&path, &options).unwrap();
    assert!(stored.offer(story).unwrap());
    store.commit(&mut *stored).unwrap();

    let mut shared = gate::SharedGate::new(gate::load(&path).unwrap());
    let copy = format!("{story} - AP");
    assert_eq!(shared.offer_many([&copy, "other"]).unwrap(), [false, true]);
    assert!(shared.offer_key(bloomgate::Key::of(story)).is_err());
}

#[test]
fn a_saved_gate_merges_only_within_its_capacity() {
    let mut large = saved_gate(2000, 0..900);
    large.merge(&*saved_gate(2000, 900..1800)).unwrap();
    assert!(large.stats().keys.abs_diff(1800) < 40);

    let mut small = saved_gate(1000, 0..900);
    let before = small.stats();
    assert!(small.merge(&*saved_gate(1000, 900..1800)).is_err());
    assert!(small.merge(&*large).is_err());
    assert_eq!(small.stats(), before);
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
        let second_writer = Store::open(&path, &GateOptions::default());
        assert_matches!(second_writer.err(), Some(Error::State { .. }));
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
    assert_matches!(outcome, Err(Error::Data { line: Some(4), .. }));
    assert_eq!(fs::read_to_string(&output).unwrap(), "a,b\n1,x\n");
}
