//! Fills a filter sized for N keys at 1% with N distinct 32-byte keys, and prints one line of JSON:
//! the time for one key, hashing and page faults included, and how many keys were called new.
//!
//! Usage: CONTENDER N

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bloomgate::gate::{AnyGate, Capacity, Clock, GateOptions, Kind};
use bloomgate::{BloomGate, ExactSetGate, Gate};
use xxhash_rust::xxh3::xxh3_64;

const USAGE: &str = "usage: CONTENDER KEYS";

const KEY_BYTES: usize = 32;
const BATCH: usize = 4096;
const ERROR_RATE: f64 = 0.01;
/// A smaller filter is filled again and again, until about this many keys have been timed.
const KEYS_TO_TIME: usize = 10_000_000;
/// What a split-block filter needs for 1%.
const SPLIT_BLOCK_BITS_PER_KEY: usize = 11;

const WINDOW_MS: u64 = 120_000;
/// The length of a windowed run, in windows, so that the ring is full for most of the time.
const WINDOWS: usize = 5;
/// The keys in the window of the contender `flow`, however many keys pass through.
const FLOW_WINDOW_KEYS: usize = 1_000_000;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [contender, count] = &args[..] else {
        panic!("{USAGE}");
    };
    let count: usize = count.parse().expect(USAGE);

    let bloom_gate = || BloomGate::new(count as u64, ERROR_RATE).unwrap();
    let fastbloom = || fastbloom::BloomFilter::with_false_pos(ERROR_RATE).expected_items(count);
    let split_block = || sbbf_rs_safe::Filter::new(SPLIT_BLOCK_BITS_PER_KEY, count);
    match contender.as_str() {
        "batch" => time(count, bloom_gate, |gate, keys| {
            count_new(gate.offer_many(keys))
        }),
        "exact-batch" => time(count, ExactSetGate::new, |gate, keys| {
            count_new(gate.offer_many(keys))
        }),
        "window" => time_window(Kind::Bloom, count, WINDOWS * count),
        "exact-window" => time_window(Kind::Exact, count, WINDOWS * count),
        "flow" => time_window(Kind::Bloom, FLOW_WINDOW_KEYS, count),
        "single" => time(count, bloom_gate, |gate, keys| {
            keys.iter().filter(|key| gate.offer(key).unwrap()).count()
        }),
        "fastbloom" => time(count, fastbloom, |filter, keys| {
            keys.iter()
                .filter(|key| !filter.insert_hash(xxh3_64(key)))
                .count()
        }),
        "sbbf" => time(count, split_block, |filter, keys| {
            keys.iter()
                .filter(|key| !filter.insert_hash(xxh3_64(key)))
                .count()
        }),
        other => panic!("no contender is called {other}"),
    }
}

/// Times a new filter with `count` keys, and prints the result. `offer` takes a batch of keys, and
/// returns how many the filter called new.
///
/// The keys are made a batch at a time, off the clock, as if they had just been received.
fn time<F>(count: usize, new_filter: impl Fn() -> F, offer: impl Fn(&mut F, &[&[u8]]) -> usize) {
    let rounds = (KEYS_TO_TIME / count).max(1);
    let mut spent = Duration::ZERO;
    let mut called_new = 0;
    let mut buffer = vec![[b'k'; KEY_BYTES]; BATCH];
    for _ in 0..rounds {
        let start = Instant::now();
        let mut filter = new_filter();
        spent += start.elapsed();
        for first in (0..count).step_by(BATCH) {
            let keys = number_keys(&mut buffer[..BATCH.min(count - first)], first as u64);
            let start = Instant::now();
            called_new += offer(&mut filter, black_box(&keys));
            spent += start.elapsed();
        }
    }
    let seconds = spent.as_secs_f64() / (rounds * count) as f64;
    let answer = called_new / rounds;
    println!(r#"{{"seconds": {seconds:e}, "answer": {answer}}}"#);
}

/// Makes `keys` distinct by starting each with its number, counted from `first`.
fn number_keys(keys: &mut [[u8; KEY_BYTES]], first: u64) -> Vec<&[u8]> {
    for (key, number) in keys.iter_mut().zip(first..) {
        key[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
    }
    keys.iter().map(|key| key.as_slice()).collect()
}

/// Sends `count` keys at an even pace through a two-minute window of 12 slices that holds `held`.
fn time_window(kind: Kind, held: usize, count: usize) {
    let new_gate = || PacedGate::new(kind, held);
    time(count, new_gate, PacedGate::offer);
}

/// A windowed gate whose clock is moved by the keys that the gate is sent.
struct PacedGate {
    gate: Box<dyn AnyGate>,
    sent: Arc<AtomicI64>,
}

impl PacedGate {
    /// A gate in which `held` keys take as long as the window.
    fn new(kind: Kind, held: usize) -> Self {
        let options = GateOptions {
            kind: Some(kind),
            capacity: Some(Capacity::Keys(held as u64)),
            window: Some(Duration::from_millis(WINDOW_MS)),
            ..Default::default()
        };
        let mut gate = options.build().unwrap();
        let sent = Arc::new(AtomicI64::new(0));
        let sent_for_clock = Arc::clone(&sent);
        let now = move || sent_for_clock.load(Relaxed) * WINDOW_MS as i64 / held as i64;
        gate.set_clock(Clock::new(now));
        Self { gate, sent }
    }

    fn offer(&mut self, keys: &[&[u8]]) -> usize {
        self.sent.fetch_add(keys.len() as i64, Relaxed);
        count_new(self.gate.offer_many(keys))
    }
}

fn count_new(verdicts: bloomgate::Result<Vec<bool>>) -> usize {
    verdicts.unwrap().iter().filter(|new| **new).count()
}
