//! What a worker is told of the keys that another worker has claimed.

use std::ops::Range;
use std::time::Duration;

use bloomgate::gate::Verdict::{Claimed, New, Seen};
use bloomgate::gate::{GateOptions, Kind, Layout, RedisGate, RedisOptions, Worker};
use bloomgate::{Gate, Key, OnFull, Session};

use crate::bounded;
use crate::servers::Servers;

fn keys(numbers: Range<u64>) -> Vec<Key> {
    numbers.map(|number| Key::of(number.to_string())).collect()
}

fn worker(place: &RedisOptions, options: &GateOptions) -> RedisGate {
    let worker = Worker {
        name: None,
        lease: Duration::from_secs(3600),
    };
    RedisGate::open(
        &RedisOptions {
            worker: Some(worker),
            ..place.clone()
        },
        options,
    )
    .unwrap()
}

fn every_kind() -> Vec<GateOptions> {
    let hour = GateOptions {
        window: Some(Duration::from_secs(3600)),
        ..bounded(100, OnFull::Grow)
    };
    let mut kinds = Vec::new();
    for options in [
        bounded(100, OnFull::Grow),
        hour,
        bounded(1000, OnFull::Rotate),
        bounded(1000, OnFull::Error),
    ] {
        for kind in [Kind::Exact, Kind::Bloom] {
            kinds.push(GateOptions {
                kind: Some(kind),
                ..options.clone()
            });
        }
    }
    kinds
}

#[test]
fn a_claimed_key_is_seen_once_final_and_new_once_released() {
    let servers = Servers::start();
    let [done, undone, own] = ["done", "undone", "own"].map(Key::of);
    for options in every_kind() {
        for place in servers.places() {
            let mut first = worker(&place, &options);
            let mut second = worker(&place, &options);
            let mut third = worker(&place, &options);
            assert_eq!(first.claim_keys(&[done], None).unwrap(), [New]);
            assert_eq!(
                second.claim_keys(&[done, own, own, done], None).unwrap(),
                [Claimed, New, Seen, Claimed]
            );
            assert_eq!(second.reclaim_keys(&[done], None).unwrap(), [Claimed]);

            first.commit().unwrap();
            assert_eq!(first.claim_keys(&[undone], None).unwrap(), [New]);
            assert_eq!(
                second.claim_keys(&[undone, own], None).unwrap(),
                [Claimed, Seen]
            );
            assert_eq!(third.claim_keys(&[undone], None).unwrap(), [Claimed]);
            assert_eq!(
                second.reclaim_keys(&[done, undone], None).unwrap(),
                [Seen, Claimed]
            );

            drop(first);
            assert_eq!(
                second.reclaim_keys(&[undone, done, undone], None).unwrap(),
                [New, Seen, Seen]
            );
            assert_eq!(third.reclaim_keys(&[undone], None).unwrap(), [Claimed]);
            drop(second);
            assert_eq!(third.reclaim_keys(&[undone], None).unwrap(), [New]);
            assert_eq!(third.stats().offered, 9);
        }
    }
}

#[test]
fn many_claims_are_found_and_freed() {
    let servers = Servers::start();
    let all = keys(0..50_000);
    for place in servers.places() {
        let mut first = worker(&place, &GateOptions::default());
        let mut second = worker(&place, &GateOptions::default());
        first.claim_keys(&all, None).unwrap();
        assert_eq!(second.claim_keys(&all[49_999..], None).unwrap(), [Claimed]);
        assert!(second.claim_keys(&all, None).unwrap() == [Claimed; 50_000]);
        drop(first);
        assert!(second.reclaim_keys(&all, None).unwrap() == [New; 50_000]);
    }
}

#[test]
fn a_claim_decides_a_held_key_even_after_the_gate_has_rotated_past_it() {
    let servers = Servers::start();
    let options = bounded(10, OnFull::Rotate);
    let held = [Key::of("held")];
    for is_committed in [true, false] {
        for place in servers.places() {
            let mut first = worker(&place, &options);
            let mut second = worker(&place, &options);
            first.claim_keys(&held, None).unwrap();
            assert_eq!(second.claim_keys(&held, None).unwrap(), [Claimed]);
            if is_committed {
                first.commit().unwrap();
            }
            drop(first);
            second.claim_keys(&keys(0..100), None).unwrap();
            assert_eq!(
                second.reclaim_keys(&held, None).unwrap(),
                [if is_committed { Seen } else { New }]
            );
        }
    }
}

#[test]
fn a_held_key_is_new_after_a_clearing() {
    let servers = Servers::start();
    let held = [Key::of("held")];
    for place in servers.places() {
        let mut first = worker(&place, &GateOptions::default());
        let mut second = worker(&place, &GateOptions::default());
        first.claim_keys(&held, None).unwrap();
        assert_eq!(second.claim_keys(&held, None).unwrap(), [Claimed]);
        place.clear().unwrap();
        assert_eq!(second.reclaim_keys(&held, None).unwrap(), [New]);
    }
}

#[test]
fn asking_again_leaves_event_time_alone() {
    let servers = Servers::start();
    let options = GateOptions {
        window: Some(Duration::from_secs(1)),
        event_time: Some(true),
        ..Default::default()
    };
    let held = keys(0..100);
    let early = Some(&[0; 100][..]);
    for place in servers
        .places()
        .iter()
        .filter(|place| place.layout == Some(Layout::Log))
    {
        let mut first = worker(place, &options);
        let mut second = worker(place, &options);
        first.claim_keys(&held, early).unwrap();
        assert_eq!(second.claim_keys(&held, early).unwrap(), [Claimed; 100]);
        second
            .claim_keys(&keys(100..200), Some(&[60_000; 100]))
            .unwrap();
        let before = second.stats();
        assert_eq!(second.reclaim_keys(&held, early).unwrap(), [Claimed; 100]);
        drop(first);
        assert_eq!(second.reclaim_keys(&held, early).unwrap(), [New; 100]);
        assert_eq!(second.stats(), before);
    }
}

#[test]
fn a_wait_for_silent_workers_ends_when_they_show_life() {
    let servers = Servers::start();
    for place in servers.places() {
        let mut first = worker(&place, &GateOptions::default());
        let mut second = worker(&place, &GateOptions::default());
        first.claim_keys(&keys(0..100), None).unwrap();
        second.claim_keys(&keys(100..200), None).unwrap();
        second.wait_for_silent_workers(&Session::default()).unwrap();
        assert_eq!(second.claim_keys(&keys(0..1), None).unwrap(), [Claimed]);
    }
}

#[test]
fn the_first_row_record_holds_until_the_gate_is_cleared() {
    let servers = Servers::start();
    for place in servers.places() {
        assert_eq!(place.row_record().unwrap(), None);
        let mut gate = RedisGate::open(&place, &GateOptions::default()).unwrap();
        assert_eq!(place.row_record().unwrap(), None);
        assert_eq!(gate.propose_row_record("[1]").unwrap(), "[1]");
        assert_eq!(gate.propose_row_record("[2]").unwrap(), "[1]");
        assert_eq!(place.row_record().unwrap().as_deref(), Some("[1]"));
        place.clear().unwrap();
        assert_eq!(gate.propose_row_record("[2]").unwrap(), "[2]");
        place.delete().unwrap();
        assert_eq!(place.row_record().unwrap(), None);
        assert!(gate.propose_row_record("[3]").is_err());
    }
}
