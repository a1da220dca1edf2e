//! Windowed gates against a map of timestamps, stored and reopened at random moments.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use bloomgate::gate::{Capacity, Clock, GateOptions, Kind, Store};
use bloomgate::{Gate, Key};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::config;

fn windows() -> impl Strategy<Value = GateOptions> {
    (1..60u64, 1..20u64, any::<bool>(), any::<bool>()).prop_map(
        |(length, resolution, exact, refresh)| GateOptions {
            kind: Some(if exact { Kind::Exact } else { Kind::Bloom }),
            capacity: Some(Capacity::Keys(4)),
            error_rate: Some(1e-12),
            window: Some(Duration::from_millis(length)),
            resolution: Some(Duration::from_millis(resolution.min(length))),
            refresh: Some(refresh),
            ..GateOptions::default()
        },
    )
}

fn key(number: u8) -> Key {
    Key::of([number])
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_key_lives_for_the_window_and_at_most_a_slice_more(
        options in windows(),
        event_time in any::<bool>(),
        steps in vec((prop_oneof![9 => 0..8i64, 1 => 0..200i64], vec(0..12u8, 1..4), 0..20u8), 0..120),
    ) {
        let options = GateOptions { event_time: Some(event_time), ..options };
        let [length, resolution] = [options.window, options.resolution].map(|span| span.unwrap().as_millis() as i64);
        let (folder, now) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(-50)));
        let open = || {
            let ((store, mut gate), now) = (Store::open(folder.path().join("gate"), &options).unwrap(), now.clone());
            gate.set_clock(Clock::new(move || now.load(Relaxed)));
            (store, gate)
        };
        let ((mut store, mut gate), mut since) = (open(), HashMap::new());
        for (pause, numbers, luck) in steps {
            let time = now.fetch_add(pause, Relaxed) + pause;
            let keys: Vec<_> = numbers.iter().copied().map(key).collect();
            let verdicts = if event_time { gate.offer_keys_at(&keys, &vec![time; keys.len()]) } else { gate.offer_keys(&keys) };
            for (number, new) in numbers.into_iter().zip(verdicts.unwrap()) {
                let age = since.get(&number).map_or(i64::MAX, |since| time - since);
                prop_assert!(if new { age > length } else { age < length + resolution }, "new: {new} at age {age}");
                if new || options.refresh == Some(true) {
                    since.insert(number, time);
                }
            }
            let span = length / 2;
            let age = since.get(&0).map_or(i64::MAX, |since| time - since);
            let absent = gate.peek_keys_within(&[key(0)], Duration::from_millis(span as u64)).unwrap()[0];
            prop_assert!(if absent { age > span } else { age < span + resolution }, "absent: {absent} at age {age}");
            if luck == 0 {
                store.commit(&mut *gate).unwrap();
                drop(store);
                (store, gate) = open();
            }
        }
    }

    #[test]
    fn disorder_hides_no_repeat_and_batches_change_nothing(
        options in windows(),
        rows in vec((0..3i64, prop_oneof![30 => -6..1i64, 1 => Just(1i64 << 40)], 0..30u8), 0..300),
        batch in 1..50usize,
    ) {
        let options = GateOptions { event_time: Some(true), ..options };
        let (keys, mut clock): (Vec<_>, _) = (rows.iter().map(|row| key(row.2)).collect(), 0);
        let times: Vec<_> = rows.iter().map(|(pause, shift, _)| { clock += pause; clock + shift }).collect();
        let verdicts = options.build().unwrap().offer_keys_at(&keys, &times).unwrap();
        let mut gate = options.build().unwrap();
        let batched = keys.chunks(batch).zip(times.chunks(batch)).flat_map(|(keys, times)| gate.offer_keys_at(keys, times).unwrap());
        prop_assert_eq!(batched.collect::<Vec<_>>(), verdicts.clone());

        // A late row counts as arriving now, so its first copy must be within the window of the latest time.
        let (length, mut latest) = (options.window.unwrap().as_millis() as i64, i64::MIN);
        for at in (0..rows.len()).filter(|&at| times[at] < 1 << 40) {
            latest = latest.max(times[at]);
            let is_recent = |first: &usize| times[*first] >= latest - length && times[*first] <= times[at] + length;
            let repeats = (0..at).filter(is_recent).any(|first| verdicts[first] && keys[first] == keys[at]);
            prop_assert!(!(repeats && verdicts[at]), "row {at} was missed");
        }
    }
}
