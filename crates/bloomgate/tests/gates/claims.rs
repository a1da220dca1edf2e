//! What a worker is told of the keys that another worker has claimed.

use std::ops::Range;
use std::time::Duration;

use bloomgate::gate::Verdict::{Claimed, New, Seen};
use bloomgate::gate::{GateOptions, Layout, RedisGate, RedisOptions, Worker};
use bloomgate::{Gate, Key, OnFull, Session};

use crate::servers::Servers;
use crate::{HOUR, both_kinds, bounded, every_way_to_fill};

fn keys(numbers: Range<usize>) -> Vec<Key> {
    numbers.map(|number| Key::of(number.to_string())).collect()
}

/// Joins the gate as a worker whose lease outlasts the test. Dropping it releases its claims.
fn worker(place: &RedisOptions, options: &GateOptions) -> RedisGate {
    let mut place = place.clone();
    place.worker = Some(Worker {
        name: None,
        lease: HOUR,
    });
    RedisGate::open(&place, options).unwrap()
}

#[test]
fn a_claimed_key_is_seen_once_final_and_new_once_released() {
    let servers = Servers::start();
    let committed = Key::of("committed");
    let released = Key::of("released");
    let own = Key::of("own");
    for options in every_way_to_fill(1000).iter().flat_map(both_kinds) {
        for place in servers.places() {
            let mut first = worker(&place, &options);
            let mut second = worker(&place, &options);
            let mut third = worker(&place, &options);
            assert_eq!(first.claim_keys(&[committed], None).unwrap(), [New]);
            assert_eq!(
                second
                    .claim_keys(&[committed, own, own, committed], None)
                    .unwrap(),
                [Claimed, New, Seen, Claimed]
            );
            assert_eq!(second.reclaim_keys(&[committed], None).unwrap(), [Claimed]);

            first.commit().unwrap();
            assert_eq!(first.claim_keys(&[released], None).unwrap(), [New]);
            assert_eq!(
                second.claim_keys(&[released, own], None).unwrap(),
                [Claimed, Seen]
            );
            assert_eq!(third.claim_keys(&[released], None).unwrap(), [Claimed]);
            assert_eq!(
                second.reclaim_keys(&[committed, released], None).unwrap(),
                [Seen, Claimed]
            );

            drop(first);
            assert_eq!(
                second
                    .reclaim_keys(&[released, committed, released], None)
                    .unwrap(),
                [New, Seen, Seen]
            );
            assert_eq!(third.reclaim_keys(&[released], None).unwrap(), [Claimed]);
            drop(second);
            assert_eq!(third.reclaim_keys(&[released], None).unwrap(), [New]);
            assert_eq!(third.stats().offered, 9);
        }
    }
}

#[test]
fn many_claims_are_found_and_freed() {
    let servers = Servers::start();
    const COUNT: usize = 50_000;
    let all = keys(0..COUNT);
    let last = *all.last().unwrap();
    for place in servers.places() {
        let mut first = worker(&place, &GateOptions::default());
        let mut second = worker(&place, &GateOptions::default());
        first.claim_keys(&all, None).unwrap();
        assert_eq!(second.claim_keys(&[last], None).unwrap(), [Claimed]);
        assert!(second.claim_keys(&all, None).unwrap() == [Claimed; COUNT]);
        drop(first);
        assert!(second.reclaim_keys(&all, None).unwrap() == [New; COUNT]);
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
            let verdict = if is_committed { Seen } else { New };
            assert_eq!(second.reclaim_keys(&held, None).unwrap(), [verdict]);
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
    let a_minute_later = Some(&[60_000; 100][..]);
    let mut places = servers.places();
    places.retain(|place| place.layout == Some(Layout::Log));
    for place in &places {
        let mut first = worker(place, &options);
        let mut second = worker(place, &options);
        first.claim_keys(&held, early).unwrap();
        assert_eq!(second.claim_keys(&held, early).unwrap(), [Claimed; 100]);
        second.claim_keys(&keys(100..200), a_minute_later).unwrap();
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
