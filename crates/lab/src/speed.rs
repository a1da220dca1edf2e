//! The gates' throughput and memory on this machine.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bloomgate::gate::{Capacity, GateOptions, Kind};
use bloomgate::{BloomGate, Error, ExactSetGate, Gate, Result, Session};
use serde::Serialize;

use crate::doctor::vector_instructions;
use crate::statistics::median;

/// The runs of which each figure is the median.
const RUNS: usize = 5;
/// The keys that are made together, off the clock.
const BATCH: u64 = 4096;
const MOST_KEYS: u64 = 200_000_000;

/// One gate at one size.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Speed {
    /// The gate's name.
    pub gate: &'static str,
    /// The distinct keys that the gate was given.
    pub keys: u64,
    /// Keys a second, offered one by one.
    pub single: f64,
    /// Keys a second, offered in batches.
    pub batched: f64,
    /// The gate's memory at the end.
    pub bytes: u64,
}

/// What `bench` measured: medians of five runs on one core, with 32-byte keys, hashing included.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SpeedReport {
    /// The vector instructions in use.
    pub vectors: &'static str,
    /// The error rate of the Bloom gates.
    pub error_rate: f64,
    /// Each gate at each size.
    pub gates: Vec<Speed>,
}

/// How keys are handed to a gate.
#[derive(Clone, Copy)]
enum Offering {
    OneByOne,
    InBatches,
}

/// Offers so many distinct keys to `gate`, and returns the time that the gate took.
fn fill(
    gate: &mut impl Gate,
    keys: u64,
    offering: Offering,
    session: &Session,
) -> Result<Duration> {
    let item_of = |number: u64| [number.to_le_bytes(); 4];
    let mut spent = Duration::ZERO;
    for first in (0..keys).step_by(BATCH as usize) {
        session.check()?;
        let batch: Vec<_> = (first..keys.min(first + BATCH)).map(item_of).collect();
        let items = batch.iter().map(|item| item.as_flattened());
        let start = Instant::now();
        match offering {
            Offering::OneByOne => {
                for item in items {
                    black_box(gate.offer(item)?);
                }
            }
            Offering::InBatches => {
                black_box(gate.offer_many(items)?);
            }
        }
        spent += start.elapsed();
    }
    Ok(spent)
}

/// Measures one kind of gate at one size, with a new gate for each run.
fn measure<G: Gate>(
    name: &'static str,
    keys: u64,
    new_gate: impl Fn() -> Result<G>,
    session: &Session,
) -> Result<Speed> {
    let mut bytes = 0;
    let mut median_rate = |offering| -> Result<f64> {
        let mut rates = Vec::new();
        for _ in 0..RUNS {
            let mut gate = new_gate()?;
            let spent = fill(&mut gate, keys, offering, session)?;
            rates.push(keys as f64 / spent.as_secs_f64());
            bytes = gate.stats().bytes;
        }
        Ok(median(rates))
    };
    Ok(Speed {
        gate: name,
        keys,
        single: median_rate(Offering::OneByOne)?,
        batched: median_rate(Offering::InBatches)?,
        bytes,
    })
}

/// Fills each kind of gate with each of these numbers of keys.
pub fn measure_speed(sizes: &[u64], error_rate: f64, session: &Session) -> Result<SpeedReport> {
    if sizes.iter().any(|keys| !(1..=MOST_KEYS).contains(keys)) {
        return Err(Error::Options("a benchmark takes 1 to 200M keys".into()));
    }
    session.progress.begin("measuring", None);
    let bloom_gate = |capacity| {
        BloomGate::with(&GateOptions {
            kind: Some(Kind::Bloom),
            capacity: Some(Capacity::Keys(capacity)),
            error_rate: Some(error_rate),
            ..GateOptions::default()
        })
    };
    let mut gates = Vec::new();
    for &keys in sizes {
        let sized = || bloom_gate(keys);
        let undersized = || bloom_gate(keys.div_ceil(10));
        let exact = || Ok(ExactSetGate::new());
        gates.push(measure("bloom", keys, sized, session)?);
        gates.push(measure("bloom, grown tenfold", keys, undersized, session)?);
        gates.push(measure("exact", keys, exact, session)?);
    }
    Ok(SpeedReport {
        vectors: vector_instructions().unwrap_or("none"),
        error_rate,
        gates,
    })
}
