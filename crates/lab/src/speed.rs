//! The gates' throughput and memory on this machine.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bloomgate::gate::{Capacity, GateOptions, Kind};
use bloomgate::{BloomGate, Error, ExactSetGate, Gate, Result, Session};
use serde::Serialize;

const RUNS: usize = 5;
const BATCH: u64 = 4096;

/// One gate at one size.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Speed {
    /// Which.
    pub gate: &'static str,
    /// The distinct keys that it was given.
    pub keys: u64,
    /// Keys a second, offered one by one.
    pub single: f64,
    /// And in batches.
    pub batched: f64,
    /// Its memory at the end.
    pub bytes: u64,
}

/// What `bench` measured: medians of five runs on one core, with 32-byte keys, hashing included.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SpeedReport {
    /// The vector instructions in use.
    pub vectors: &'static str,
    /// The filters'.
    pub error_rate: f64,
    /// Each gate at each size.
    pub gates: Vec<Speed>,
}

fn measure<G: Gate>(
    gate: &'static str,
    keys: u64,
    new: impl Fn() -> Result<G>,
    session: &Session,
) -> Result<Speed> {
    let (mut rates, mut bytes) = ([[0.0; RUNS]; 2], 0);
    for (is_batched, rate) in [false, true]
        .into_iter()
        .zip(&mut rates)
        .flat_map(|(way, rates)| rates.iter_mut().map(move |rate| (way, rate)))
    {
        let (mut gate, mut spent) = (new()?, Duration::ZERO);
        for first in (0..keys).step_by(BATCH as usize) {
            session.check()?;
            let item = |number: u64| [number.to_le_bytes(); 4];
            let items: Vec<_> = (first..keys.min(first + BATCH)).map(item).collect();
            let (mut items, start) = (items.iter().map(|item| item.as_flattened()), Instant::now());
            match is_batched {
                true => drop(black_box(gate.offer_many(items)?)),
                false => items.try_for_each(|item| gate.offer(item).map(black_box).map(drop))?,
            }
            spent += start.elapsed();
        }
        (*rate, bytes) = (keys as f64 / spent.as_secs_f64(), gate.stats().bytes);
    }
    let [single, batched] =
        rates.map(|mut rates| *rates.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
    Ok(Speed {
        gate,
        keys,
        single,
        batched,
        bytes,
    })
}

/// Fills each kind of gate with each of these numbers of keys.
pub fn measure_speed(sizes: &[u64], error_rate: f64, session: &Session) -> Result<SpeedReport> {
    if sizes.iter().any(|keys| !(1..=200_000_000).contains(keys)) {
        return Err(Error::Options("a benchmark takes 1 to 200M keys".into()));
    }
    session.progress.begin("measuring", None);
    let mut gates = Vec::new();
    for &keys in sizes {
        let (capacity, error_rate) = (Some(Capacity::Keys(keys)), Some(error_rate));
        let sized = GateOptions {
            kind: Some(Kind::Bloom),
            capacity,
            error_rate,
            ..GateOptions::default()
        };
        let undersized = GateOptions {
            capacity: Some(Capacity::Keys(keys.div_ceil(10))),
            ..sized.clone()
        };
        gates.push(measure("bloom", keys, || BloomGate::with(&sized), session)?);
        gates.push(measure(
            "bloom, grown tenfold",
            keys,
            || BloomGate::with(&undersized),
            session,
        )?);
        gates.push(measure("exact", keys, || Ok(ExactSetGate::new()), session)?);
    }
    Ok(SpeedReport {
        vectors: crate::doctor::vector_instructions().unwrap_or("none"),
        error_rate,
        gates,
    })
}
