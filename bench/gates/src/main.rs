//! Fills a filter sized for N keys at 1% with N distinct 32-byte keys, and prints one line of JSON:
//! the time for one key, hashing and page faults included, and how many keys were called new.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bloomgate::gate::{AnyGate, Capacity, Clock, GateOptions, Kind};
use bloomgate::{BloomGate, ExactSetGate, Gate};
use xxhash_rust::xxh3::xxh3_64;

const BATCH: usize = 4096;
const ERROR_RATE: f64 = 0.01;
/// What a split-block filter needs for 1%.
const SPLIT_BLOCK_BITS_PER_KEY: usize = 11;

/// The keys are made a batch at a time, off the clock, as if they had just been received.
fn time<F>(count: usize, new: impl Fn() -> F, offer: impl Fn(&mut F, &[&[u8]]) -> usize) {
    let rounds = (10_000_000 / count).max(1);
    let (mut nanos, mut kept, mut keys) = (0, 0, vec![[b'k'; 32]; BATCH]);
    for _ in 0..rounds {
        let start = Instant::now();
        let mut filter = new();
        nanos += start.elapsed().as_nanos();
        for first in (0..count).step_by(BATCH) {
            let keys = &mut keys[..BATCH.min(count - first)];
            keys.iter_mut()
                .zip(first..)
                .for_each(|(key, number)| key[..8].copy_from_slice(&(number as u64).to_le_bytes()));
            let keys: Vec<&[u8]> = keys.iter().map(|key| &key[..]).collect();
            let start = Instant::now();
            kept += offer(&mut filter, black_box(&keys));
            nanos += start.elapsed().as_nanos();
        }
    }
    println!(
        r#"{{"seconds": {:e}, "answer": {}}}"#,
        nanos as f64 * 1e-9 / (rounds * count) as f64,
        kept / rounds
    );
}

/// Sends `count` keys at an even pace through a two-minute window of 12 slices that holds `held`.
fn time_window(kind: Kind, held: usize, count: usize) {
    const WINDOW_MS: u64 = 120_000;
    let (capacity, window) = (
        Some(Capacity::Keys(held as u64)),
        Some(Duration::from_millis(WINDOW_MS)),
    );
    let new = || {
        let mut gate = GateOptions {
            kind: Some(kind),
            capacity,
            window,
            ..Default::default()
        }
        .build()
        .unwrap();
        let sent = Arc::new(AtomicI64::new(0));
        let seen = sent.clone();
        gate.set_clock(Clock::new(move || {
            seen.load(Relaxed) * WINDOW_MS as i64 / held as i64
        }));
        (gate, sent)
    };
    time(
        count,
        new,
        |(gate, sent): &mut (Box<dyn AnyGate>, _), keys| {
            sent.fetch_add(keys.len() as i64, Relaxed);
            count_new(gate.offer_many(keys))
        },
    );
}

fn count_new(verdicts: bloomgate::Result<Vec<bool>>) -> usize {
    verdicts.unwrap().iter().filter(|new| **new).count()
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let count: usize = args[2].parse().expect("usage: CONTENDER KEYS");
    let gate = || BloomGate::new(count as u64, ERROR_RATE).unwrap();
    match args[1].as_str() {
        "batch" => time(count, gate, |gate, keys| count_new(gate.offer_many(keys))),
        "exact-batch" => time(count, ExactSetGate::new, |gate, keys| {
            count_new(gate.offer_many(keys))
        }),
        // Five windows long, so that the ring is full for most of the time.
        "window" => time_window(Kind::Bloom, count, 5 * count),
        "exact-window" => time_window(Kind::Exact, count, 5 * count),
        "flow" => time_window(Kind::Bloom, 1_000_000, count),
        "single" => time(count, gate, |gate, keys| {
            keys.iter().filter(|key| gate.offer(key).unwrap()).count()
        }),
        "fastbloom" => time(
            count,
            || fastbloom::BloomFilter::with_false_pos(ERROR_RATE).expected_items(count),
            |filter, keys| {
                keys.iter()
                    .filter(|key| !filter.insert_hash(xxh3_64(key)))
                    .count()
            },
        ),
        "sbbf" => time(
            count,
            || sbbf_rs_safe::Filter::new(SPLIT_BLOCK_BITS_PER_KEY, count),
            |filter, keys| {
                keys.iter()
                    .filter(|key| !filter.insert_hash(xxh3_64(key)))
                    .count()
            },
        ),
        other => panic!("no contender is called {other}"),
    }
}
