//! Windowed gates against a map of timestamps, stored and reopened at random moments.
//!
//! All times and spans are in milliseconds.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use bloomgate::gate::{AnyGate, Capacity, Clock, GateOptions, Kind, Store};
use bloomgate::{Gate, Key};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::sweep::config;

/// How far ahead of its neighbours a stray time is.
const STRAY: i64 = 1 << 40;

#[derive(Debug, Clone, Copy)]
struct Window {
    length: i64,
    resolution: i64,
    kind: Kind,
    refreshes: bool,
}

impl Window {
    /// A gate so small that it must grow, and so strict that a filter makes no mistake.
    fn options(self, event_time: bool) -> GateOptions {
        GateOptions {
            kind: Some(self.kind),
            capacity: Some(Capacity::Keys(4)),
            error_rate: Some(1e-12),
            window: Some(duration(self.length)),
            resolution: Some(duration(self.resolution)),
            refresh: Some(self.refreshes),
            event_time: Some(event_time),
            ..GateOptions::default()
        }
    }

    /// A key is remembered for at least `span`, and for less than one resolution longer.
    #[track_caller]
    fn check_verdict(self, is_new: bool, age: i64, span: i64) {
        if is_new {
            assert!(age > span, "a key was new at age {age}");
        } else {
            assert!(age < span + self.resolution, "a key was seen at age {age}");
        }
    }
}

fn duration(span: i64) -> Duration {
    Duration::from_millis(span as u64)
}

fn key(number: u8) -> Key {
    Key::of([number])
}

prop_compose! {
    fn windows()(
        length in 1..60i64,
        resolution in 1..20i64,
        kind in select(&[Kind::Exact, Kind::Bloom]),
        refreshes in any::<bool>(),
    ) -> Window {
        Window { length, resolution: resolution.min(length), kind, refreshes }
    }
}

/// A batch of keys that is offered after a pause.
#[derive(Debug)]
struct Step {
    pause: i64,
    keys: Vec<Key>,
    /// Whether the gate is then committed, closed and opened again.
    restarts: bool,
}

prop_compose! {
    fn steps()(
        pause in prop_oneof![9 => 0..8i64, 1 => 0..200i64],
        keys in vec((0..12u8).prop_map(key), 1..4),
        restarts in prop::bool::weighted(0.05),
    ) -> Step {
        Step { pause, keys, restarts }
    }
}

/// A stored gate that goes by a clock which the test moves.
struct StoredGate {
    store: Store,
    gate: Box<dyn AnyGate>,
}

impl StoredGate {
    fn open(path: &Path, options: &GateOptions, clock: Arc<AtomicI64>) -> Self {
        let (store, mut gate) = Store::open(path, options).unwrap();
        gate.set_clock(Clock::new(move || clock.load(Relaxed)));
        Self { store, gate }
    }

    fn close(mut self) {
        self.store.commit(&mut *self.gate).unwrap();
    }
}

fn check_lifetimes(window: Window, event_time: bool, steps: &[Step]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gate");
    let options = window.options(event_time);
    let clock = Arc::new(AtomicI64::new(-50));
    let mut stored = StoredGate::open(&path, &options, clock.clone());
    let mut remembered_since = HashMap::new();
    for step in steps {
        let now = clock.fetch_add(step.pause, Relaxed) + step.pause;
        let age = |since: Option<&i64>| since.map_or(i64::MAX, |since| now - since);
        let gate = &mut stored.gate;
        let verdicts = if event_time {
            gate.offer_keys_at(&step.keys, &vec![now; step.keys.len()])
        } else {
            gate.offer_keys(&step.keys)
        };
        for (key, is_new) in step.keys.iter().zip(verdicts.unwrap()) {
            window.check_verdict(is_new, age(remembered_since.get(key)), window.length);
            if is_new || window.refreshes {
                remembered_since.insert(*key, now);
            }
        }

        let watched = key(0);
        let half = window.length / 2;
        let verdicts = gate.peek_keys_within(&[watched], duration(half)).unwrap();
        let is_new = *verdicts.first().unwrap();
        window.check_verdict(is_new, age(remembered_since.get(&watched)), half);

        if step.restarts {
            stored.close();
            stored = StoredGate::open(&path, &options, clock.clone());
        }
    }
}

/// A row of a stream that is not quite in order.
#[derive(Debug)]
struct Event {
    /// How far the stream's time moves before this row.
    pause: i64,
    /// How far the row's own time is from the stream's: a little behind, or a stray.
    shift: i64,
    key: Key,
}

prop_compose! {
    fn events()(
        pause in 0..3i64,
        shift in prop_oneof![30 => -6..1i64, 1 => Just(STRAY)],
        key in (0..30u8).prop_map(key),
    ) -> Event {
        Event { pause, shift, key }
    }
}

fn check_disorder(window: Window, events: &[Event], batch: usize) {
    let mut keys = Vec::new();
    let mut times = Vec::new();
    let mut stream_time = 0;
    for event in events {
        stream_time += event.pause;
        keys.push(event.key);
        times.push(stream_time + event.shift);
    }

    let options = window.options(true);
    let mut gate = options.build().unwrap();
    let is_new = gate.offer_keys_at(&keys, &times).unwrap();
    let mut gate = options.build().unwrap();
    let mut is_new_in_batches = Vec::new();
    for (keys, times) in keys.chunks(batch).zip(times.chunks(batch)) {
        is_new_in_batches.extend(gate.offer_keys_at(keys, times).unwrap());
    }
    assert_eq!(is_new_in_batches, is_new);

    // A gate forgets what is a window behind the latest time, so only a kept copy since then is
    // sure to be found.
    let mut latest = i64::MIN;
    for row in 0..events.len() {
        if times[row] >= STRAY {
            continue;
        }
        latest = latest.max(times[row]);
        let remembered = latest - window.length..=times[row] + window.length;
        let repeats = (0..row).any(|earlier| {
            is_new[earlier] && keys[earlier] == keys[row] && remembered.contains(&times[earlier])
        });
        assert!(!(repeats && is_new[row]), "row {row} was missed");
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_key_lives_for_the_window_and_at_most_a_slice_more(
        window in windows(),
        event_time in any::<bool>(),
        steps in vec(steps(), 0..120),
    ) {
        check_lifetimes(window, event_time, &steps);
    }

    #[test]
    fn disorder_hides_no_repeat_and_batches_change_nothing(
        window in windows(),
        events in vec(events(), 0..300),
        batch in 1..50usize,
    ) {
        check_disorder(window, &events, batch);
    }
}
