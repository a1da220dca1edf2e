//! One suite for every gate, and then what sets each apart.

mod claims;
mod servers;

use std::assert_matches;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use bloomgate::gate::{Capacity, GateOptions, Kind};
use bloomgate::{
    BloomGate, ConfirmedGate, Error, ExactSetGate, Gate, Key, NullGate, OnFull, SharedGate,
};
use servers::Servers;

type BoxedGate = Box<dyn Gate + Send>;

const HOUR: Duration = Duration::from_secs(3600);

/// An error rate at which a filter makes no mistake in these tests.
const STRICT_RATE: f64 = 1e-9;

/// A capacity that a gate must grow past in these tests.
const SMALL_CAPACITY: u64 = 100;

fn bounded(capacity: u64, on_full: OnFull) -> GateOptions {
    GateOptions {
        capacity: Some(Capacity::Keys(capacity)),
        error_rate: Some(STRICT_RATE),
        on_full: Some(on_full),
        ..Default::default()
    }
}

/// A gate that grows, one with a window, and two of `fixed_capacity` that rotate and that stop.
fn every_way_to_fill(fixed_capacity: u64) -> [GateOptions; 4] {
    let growing = bounded(SMALL_CAPACITY, OnFull::Grow);
    let windowed = GateOptions {
        window: Some(HOUR),
        ..growing.clone()
    };
    let rotating = bounded(fixed_capacity, OnFull::Rotate);
    let stopping = bounded(fixed_capacity, OnFull::Error);
    [growing, windowed, rotating, stopping]
}

/// The options for an exact gate, and for a Bloom gate.
fn both_kinds(options: &GateOptions) -> [GateOptions; 2] {
    [Kind::Exact, Kind::Bloom].map(|kind| GateOptions {
        kind: Some(kind),
        ..options.clone()
    })
}

/// Exact and Bloom gates: in memory, and in both layouts on a server and on a Cluster.
fn everywhere(options: &GateOptions, servers: &Servers) -> Vec<BoxedGate> {
    let mut gates: Vec<BoxedGate> = vec![
        Box::new(ExactSetGate::with(options).unwrap()),
        Box::new(BloomGate::with(options).unwrap()),
    ];
    for options in both_kinds(options) {
        for gate in servers.gates(&options) {
            gates.push(Box::new(gate));
        }
    }
    gates
}

/// Every gate that gives the verdicts of a set, for up to 20,000 keys.
fn every_gate(servers: &Servers) -> Vec<BoxedGate> {
    let loose_filter = BloomGate::new(SMALL_CAPACITY, 0.3).unwrap();
    let strict_filter = BloomGate::new(SMALL_CAPACITY, STRICT_RATE).unwrap();
    let mut gates: Vec<BoxedGate> = vec![
        Box::new(ConfirmedGate::new(loose_filter, ExactSetGate::new())),
        Box::new(SharedGate::new(strict_filter)),
    ];
    for options in every_way_to_fill(20_000) {
        gates.extend(everywhere(&options, servers));
    }
    gates
}

fn items(numbers: impl IntoIterator<Item = u64>) -> Vec<String> {
    numbers
        .into_iter()
        .map(|number| format!("item {number}"))
        .collect()
}

/// Items that repeat at all distances.
fn stream() -> Vec<String> {
    const PRIME: u64 = 7919;
    items((0..30_000).map(|step| step * step % PRIME + step / 4))
}

/// The stream in batches: small ones, large ones, single items, and then all the rest.
fn batches(mut stream: &[String]) -> Vec<&[String]> {
    let mut sizes = [1, 7, 1, 1, 2].repeat(30);
    sizes.extend([5000, 1, 300]);
    sizes.extend([1; 100]);
    let mut batches = Vec::new();
    for size in sizes {
        batches.push(stream.split_off(..size).unwrap());
    }
    batches.push(stream);
    batches
}

#[test]
fn gates_agree_with_a_set_in_batches_of_any_size() {
    let servers = Servers::start();
    let stream = stream();
    let mut seen = HashSet::new();
    let expected: Vec<_> = stream.iter().map(|item| seen.insert(item)).collect();
    for mut gate in every_gate(&servers) {
        let mut verdicts = Vec::new();
        for batch in batches(&stream) {
            match batch {
                [item] => verdicts.push(gate.offer(item).unwrap()),
                items => verdicts.extend(gate.offer_many(items).unwrap()),
            }
        }
        // `assert_eq!` would print both lists.
        assert!(verdicts == expected);
        let stats = gate.stats();
        assert_eq!(stats.offered, stream.len() as u64);
        assert_eq!(stats.kept, seen.len() as u64);
        assert_eq!(stats.dropped, stats.offered - stats.kept);
    }
}

#[test]
fn peeking_remembers_nothing() {
    let servers = Servers::start();
    for mut gate in every_gate(&servers) {
        gate.offer("old").unwrap();
        assert_eq!(
            gate.peek_many(["old", "new", "new"]).unwrap(),
            [false, true, true]
        );
        assert!(gate.peek("new").unwrap());
        assert!(!gate.peek("old").unwrap());
        assert_eq!(gate.stats().offered, 1);
        assert!(gate.offer("new").unwrap());
    }
}

/// Offers the first 50 batches of `items`, and counts those that were new.
fn count_wins(mut gate: impl Gate, items: &[String], batch_size: usize) -> usize {
    let mut wins = 0;
    for batch in items.chunks(batch_size).take(50) {
        for is_new in gate.offer_many(batch).unwrap() {
            wins += usize::from(is_new);
        }
    }
    wins
}

#[test]
fn exactly_one_thread_wins_each_key() {
    let servers = Servers::start();
    let items = &items(0..10_000);
    for gate in every_gate(&servers) {
        let gate = SharedGate::new(gate);
        let wins: usize = std::thread::scope(|scope| {
            let mut racers = Vec::new();
            for batch_size in [1, 1, 2, 10, 100, 100, 999, 10_000] {
                let gate = gate.clone();
                racers.push(scope.spawn(move || count_wins(gate, items, batch_size)));
            }
            racers.into_iter().map(|racer| racer.join().unwrap()).sum()
        });
        assert_eq!(wins, items.len());
    }
}

#[test]
fn the_null_gate_passes_everything() {
    let mut gate = NullGate::default();
    assert_eq!(gate.offer_many(["a", "a"]).unwrap(), [true, true]);
    assert_eq!(gate.stats().kept, 2);
    assert_eq!(gate.stats().bytes, 0);
}

#[test]
fn a_rotating_gate_keeps_its_recent_keys_in_fixed_memory() {
    const CAPACITY: u64 = 1000;
    const BOTH_GENERATIONS: u64 = 2 * CAPACITY;
    const BATCH: u64 = 333;
    let servers = Servers::start();
    for mut gate in everywhere(&bounded(CAPACITY, OnFull::Rotate), &servers) {
        gate.offer_many(items(0..BOTH_GENERATIONS)).unwrap();
        let bytes_when_full = gate.stats().bytes;
        for end in (BOTH_GENERATIONS + BATCH..20_000).step_by(BATCH as usize) {
            gate.offer_many(items(end - BATCH..end)).unwrap();
            let recent = gate.peek_many(items(end - CAPACITY..end)).unwrap();
            assert!(recent.iter().all(|is_new| !is_new));
            let old = gate.peek_many(items(0..end - BOTH_GENERATIONS)).unwrap();
            assert!(old.iter().all(|is_new| *is_new));
            assert!(gate.stats().bytes <= bytes_when_full);
        }
        assert_eq!(gate.stats().rotations, 19);
    }
}

#[test]
fn a_full_gate_refuses_a_batch_whole() {
    let servers = Servers::start();
    for mut gate in everywhere(&bounded(10, OnFull::Error), &servers) {
        gate.offer_many(items(0..8)).unwrap();
        assert_matches!(
            gate.offer_many(items(8..11)),
            Err(Error::Full { capacity: 10 })
        );
        assert_eq!(
            gate.offer_many(items([8, 9, 9, 0])).unwrap(),
            [true, true, false, false]
        );
        assert!(!gate.offer("item 3").unwrap());
        assert!(gate.offer("another").is_err());
    }
}

#[test]
fn a_store_is_asked_only_when_the_filter_says_seen() {
    let store = RefCell::new(HashSet::new());
    let questions = Cell::new(0);
    let confirm = |key: Key| {
        questions.update(|count| count + 1);
        Ok(store.borrow().contains(&key))
    };
    let mut gate = ConfirmedGate::new(BloomGate::new(1000, 0.2).unwrap(), confirm);
    for item in items(0..1000) {
        assert_eq!(gate.offer_many([&item, &item]).unwrap(), [true, false]);
        store.borrow_mut().insert(Key::of(item));
    }
    assert!((1..200).contains(&questions.get()));
    assert_eq!(gate.stats().false_positives, Some(questions.get()));
    assert!(!gate.offer("item 5").unwrap());
}
