//! One suite for every gate, and then what sets each apart.

mod claims;
mod servers;

use std::cell::RefCell;
use std::collections::HashSet;

use bloomgate::gate::{Capacity, GateOptions, Kind};
use bloomgate::{
    BloomGate, ConfirmedGate, Error, ExactSetGate, Gate, Key, NullGate, OnFull, SharedGate,
};
use servers::Servers;

type AnyGate = Box<dyn Gate + Send>;

/// Small, so that they must grow, and strict, so that they make no mistake in these tests.
fn every_gate(servers: &Servers) -> Vec<AnyGate> {
    let bloom = |rate| BloomGate::new(100, rate).unwrap();
    let hour = GateOptions {
        window: Some(std::time::Duration::from_secs(3600)),
        ..bounded(100, OnFull::Grow)
    };
    let kinds = [
        bounded(100, OnFull::Grow),
        hour,
        bounded(20_000, OnFull::Rotate),
        bounded(20_000, OnFull::Error),
    ];
    let mut gates: Vec<AnyGate> = vec![
        Box::new(ConfirmedGate::new(bloom(0.3), ExactSetGate::new())),
        Box::new(SharedGate::new(bloom(1e-9))),
    ];
    gates.extend(
        kinds
            .iter()
            .flat_map(|options| everywhere(options, servers)),
    );
    gates
}

fn bounded(capacity: u64, on_full: OnFull) -> GateOptions {
    GateOptions {
        capacity: Some(Capacity::Keys(capacity)),
        error_rate: Some(1e-9),
        on_full: Some(on_full),
        ..Default::default()
    }
}

/// Exact and Bloom gates: in memory, and in both layouts on a server and on a Cluster.
fn everywhere(options: &GateOptions, servers: &Servers) -> Vec<AnyGate> {
    let mut gates: Vec<AnyGate> = vec![
        Box::new(ExactSetGate::with(options).unwrap()),
        Box::new(BloomGate::with(options).unwrap()),
    ];
    for kind in [Kind::Exact, Kind::Bloom] {
        let shared = servers.gates(&GateOptions {
            kind: Some(kind),
            ..options.clone()
        });
        gates.extend(shared.into_iter().map(|gate| Box::new(gate) as AnyGate));
    }
    gates
}

fn items(numbers: impl IntoIterator<Item = u64>) -> Vec<String> {
    numbers
        .into_iter()
        .map(|number| format!("item {number}"))
        .collect()
}

/// Repeats at all distances.
fn stream() -> Vec<String> {
    items((0..30_000u64).map(|step| step * step % 7919 + step / 4))
}

#[test]
fn gates_agree_with_a_set_in_batches_of_any_size() {
    let (mut seen, stream, servers) = (HashSet::new(), stream(), Servers::start());
    let expected: Vec<_> = stream.iter().map(|item| seen.insert(item)).collect();
    for mut gate in every_gate(&servers) {
        let (mut verdicts, mut rest) = (Vec::new(), &stream[..]);
        for size in [1, 7, 1, 1, 2]
            .repeat(30)
            .into_iter()
            .chain([5000, 1, 300])
            .chain([1; 100])
            .chain([usize::MAX])
        {
            match rest.split_off(..size.min(rest.len())).unwrap() {
                [item] => verdicts.push(gate.offer(item).unwrap()),
                items => verdicts.extend(gate.offer_many(items).unwrap()),
            }
        }
        assert!(verdicts == expected);
        let stats = gate.stats();
        assert_eq!(
            (stats.offered, stats.kept, stats.dropped),
            (30_000, seen.len() as u64, 30_000 - stats.kept)
        );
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
        assert!(gate.peek("new").unwrap() && !gate.peek("old").unwrap());
        assert_eq!(gate.stats().offered, 1);
        assert!(gate.offer("new").unwrap());
    }
}

#[test]
fn exactly_one_thread_wins_each_key() {
    let servers = Servers::start();
    for gate in every_gate(&servers) {
        let (gate, items) = (SharedGate::new(gate), &items(0..10_000));
        let wins: usize = std::thread::scope(|scope| {
            let race = |batch: usize| {
                let mut gate = gate.clone();
                scope.spawn(move || {
                    items
                        .chunks(batch)
                        .take(50)
                        .flat_map(|items| gate.offer_many(items).unwrap())
                        .filter(|new| *new)
                        .count()
                })
            };
            [1, 1, 2, 10, 100, 100, 999, 10_000]
                .map(race)
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum()
        });
        assert_eq!(wins, 10_000);
    }
}

#[test]
fn the_null_gate_passes_everything() {
    let mut gate = NullGate::default();
    assert_eq!(gate.offer_many(["a", "a"]).unwrap(), [true, true]);
    assert_eq!((gate.stats().kept, gate.stats().bytes), (2, 0));
}

#[test]
fn a_rotating_gate_keeps_its_recent_keys_in_fixed_memory() {
    let servers = Servers::start();
    for mut gate in everywhere(&bounded(1000, OnFull::Rotate), &servers) {
        gate.offer_many(items(0..2000)).unwrap();
        let bytes = gate.stats().bytes;
        for end in (2333..20_000).step_by(333) {
            gate.offer_many(items(end - 333..end)).unwrap();
            assert!(
                !gate
                    .peek_many(items(end - 1000..end))
                    .unwrap()
                    .contains(&true)
            );
            assert!(
                !gate
                    .peek_many(items(0..end - 2000))
                    .unwrap()
                    .contains(&false)
            );
            assert!(gate.stats().bytes <= bytes);
        }
        assert_eq!(gate.stats().rotations, 19);
    }
}

#[test]
fn a_full_gate_refuses_a_batch_whole() {
    let servers = Servers::start();
    for mut gate in everywhere(&bounded(10, OnFull::Error), &servers) {
        gate.offer_many(items(0..8)).unwrap();
        assert!(matches!(
            gate.offer_many(items(8..11)),
            Err(Error::Full { capacity: 10 })
        ));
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
    let (store, asked) = (RefCell::new(HashSet::new()), RefCell::new(0));
    let confirm = |key: Key| {
        *asked.borrow_mut() += 1;
        Ok(store.borrow().contains(&key))
    };
    let mut gate = ConfirmedGate::new(BloomGate::new(1000, 0.2).unwrap(), confirm);
    for item in items(0..1000) {
        assert_eq!(gate.offer_many([&item, &item]).unwrap(), [true, false]);
        store.borrow_mut().insert(Key::of(item));
    }
    assert!((1..200).contains(&*asked.borrow()));
    assert_eq!(gate.stats().false_positives, Some(*asked.borrow()));
    assert!(!gate.offer("item 5").unwrap());
}
