//! The charts that need no data. Dots are measured here and now.

use std::f64::consts::LN_2;
use std::ops::Range;

use bloomgate::{
    BloomFilter, BloomGate, ExactSetGate, Gate, GrowingFilter, Key, Result, Session, Shape,
};
use plotters::prelude::SeriesLabelPosition::{LowerRight, UpperLeft, UpperRight};

use super::labels;
use super::line_chart::{Axis, LineChart, Point, Series};
use super::style::{GREY, JADE, OCEAN, VERMILION};

/// The keys that each filter is sized for.
const CAPACITY: u64 = 20_000;
const ERROR_RATE: f64 = 0.01;
/// The keys with which an error rate is measured.
const PROBES: u64 = 1 << 20;
/// The number of the first of those keys, far beyond the keys that any filter here is given.
const FIRST_PROBE: u64 = 1 << 40;
const LINE_BITS: u64 = 512;

/// Each chart's file name and SVG.
pub fn figures(session: &Session) -> Result<Vec<(&'static str, String)>> {
    session.progress.begin("measuring", None);
    let probes = keys(FIRST_PROBE..FIRST_PROBE + PROBES);
    let charts = [
        ("error-against-fill.svg", against_fill(&probes)?),
        ("theory-against-measurement.svg", against_theory(&probes)?),
        ("memory-against-items.svg", memory()?),
        ("overfilling.svg", overfilling(&probes)?),
    ];
    session.check()?;
    Ok(charts.map(|(name, chart)| (name, chart.to_svg())).into())
}

fn keys(numbers: Range<u64>) -> Vec<Key> {
    numbers
        .map(|number| Key::of(number.to_le_bytes()))
        .collect()
}

fn insert(filter: &mut BloomFilter, numbers: Range<u64>) {
    for key in keys(numbers) {
        filter.insert(key);
    }
}

/// The share of `probes`, which `filter` was never given, that it calls present.
fn measured_rate(filter: &BloomFilter, probes: &[Key]) -> f64 {
    let mistakes = probes.iter().filter(|key| filter.contains(**key)).count();
    mistakes as f64 / probes.len() as f64
}

fn error_axis(powers_of_ten: Range<f64>) -> Axis {
    Axis {
        title: "new keys called seen",
        range: powers_of_ten,
        is_log: true,
        label: labels::percent,
    }
}

/// The error rate of one filter as it fills to four times its capacity.
fn against_fill(probes: &[Key]) -> Result<LineChart> {
    let mut filter = BloomFilter::new(CAPACITY, ERROR_RATE)?;
    let mut held = 0;
    let mut measured = Vec::new();
    for tenths in (4..=40).step_by(2) {
        let count = tenths * CAPACITY / 10;
        insert(&mut filter, held..count);
        held = count;
        measured.push(Point {
            x: filter.fill_ratio(),
            y: measured_rate(&filter, probes),
        });
    }

    let shape = filter.shape();
    let formula = (10..100).map(|percent| {
        let fill = f64::from(percent) / 100.0;
        Point {
            x: fill,
            y: shape.error_rate(shape.keys_at_fill(fill) as u64),
        }
    });
    Ok(LineChart {
        title: "A filter errs more as it fills",
        x: Axis {
            title: "bits that are set",
            range: 0.0..1.0,
            is_log: false,
            label: labels::percent,
        },
        y: error_axis(-5.0..0.0),
        legend: UpperLeft,
        series: vec![
            Series::formula("formula", OCEAN, formula.collect()),
            Series::measured("measured", VERMILION, measured),
        ],
    })
}

/// The error rate of full filters of several sizes, beside the formula and the textbook's filter.
fn against_theory(probes: &[Key]) -> Result<LineChart> {
    let mut formula = Vec::new();
    let mut textbook = Vec::new();
    let mut measured = Vec::new();
    for bits_per_key in 4..=24 {
        let x = bits_per_key as f64;
        let shape = Shape {
            lines: bits_per_key * CAPACITY / LINE_BITS,
            lines_per_key: 1,
        };
        formula.push(Point {
            x,
            y: shape.error_rate(CAPACITY),
        });
        textbook.push(Point {
            x,
            y: (-x * LN_2.powi(2)).exp(),
        });
        if bits_per_key.is_multiple_of(2) {
            let mut filter = BloomFilter::with_shape(shape, CAPACITY)?;
            insert(&mut filter, 0..CAPACITY);
            measured.push(Point {
                x,
                y: measured_rate(&filter, probes),
            });
        }
    }
    Ok(LineChart {
        title: "Theory and measurement agree",
        x: Axis {
            title: "bits for each key",
            range: 4.0..24.0,
            is_log: false,
            label: labels::count,
        },
        y: error_axis(-6.0..0.0),
        legend: UpperRight,
        series: vec![
            Series::formula("formula, one cache line a key", OCEAN, formula),
            Series::measured("measured", VERMILION, measured),
            Series::formula("textbook filter, best number of hashes", GREY, textbook),
        ],
    })
}

/// The error rates of a fixed filter and of a gate, as both fill to ten times their capacity.
fn overfilling(probes: &[Key]) -> Result<LineChart> {
    const STEP: u64 = CAPACITY / 2;
    const END_OF_AXIS: f64 = 10.5;
    let mut filter = BloomFilter::new(CAPACITY, ERROR_RATE)?;
    let mut gate = BloomGate::new(CAPACITY, ERROR_RATE)?;
    let mut fixed = Vec::new();
    let mut growing = Vec::new();
    for steps in 1..=20 {
        let count = steps * STEP;
        let load = count as f64 / CAPACITY as f64;

        insert(&mut filter, count - STEP..count);
        fixed.push(Point {
            x: load,
            y: measured_rate(&filter, probes),
        });

        gate.offer_keys(&keys(count - STEP..count))?;
        let mistakes = gate.peek_keys(probes)?.iter().filter(|new| !**new).count();
        growing.push(Point {
            x: load,
            y: mistakes as f64 / probes.len() as f64,
        });
    }
    let promised = [0.0, END_OF_AXIS].map(|x| Point { x, y: ERROR_RATE });
    Ok(LineChart {
        title: "Past its capacity, a gate keeps its error rate",
        x: Axis {
            title: "keys, as a multiple of the capacity",
            range: 0.0..END_OF_AXIS,
            is_log: false,
            label: labels::count,
        },
        y: error_axis(-4.0..0.1),
        legend: LowerRight,
        series: vec![
            Series::measured("a filter of fixed size", VERMILION, fixed),
            Series::measured("a gate, which grows", OCEAN, growing),
            Series::formula("the 1% that was asked for", GREY, promised.into()),
        ],
    })
}

/// The memory that each way of remembering takes, from a thousand items to a billion.
fn memory() -> Result<LineChart> {
    const TEXT_BYTES: u64 = 2000;
    let formula_counts = [3, 4, 5, 6, 7, 8, 9].map(|power| 10u64.pow(power));
    let measured_counts = [1, 3, 10, 30, 100, 300, 1000].map(|thousands| 1000 * thousands);

    let texts = sizes(&formula_counts, |count| Ok(count * TEXT_BYTES))?;
    let exact = sizes(&measured_counts, exact_gate_bytes)?;
    let strict = sizes(&formula_counts, |count| bloom_gate_bytes(count, 1e-6))?;
    let usual = sizes(&formula_counts, |count| bloom_gate_bytes(count, ERROR_RATE))?;
    Ok(LineChart {
        title: "Memory against items",
        x: Axis {
            title: "distinct items",
            range: 3.0..9.0,
            is_log: true,
            label: labels::count,
        },
        y: Axis {
            title: "memory",
            range: 3.0..13.0,
            is_log: true,
            label: labels::bytes,
        },
        legend: UpperLeft,
        series: vec![
            Series::formula("the texts themselves, at 2 kB each", GREY, texts),
            Series::measured("exact gate", VERMILION, exact),
            Series::formula("Bloom gate at one in a million", JADE, strict),
            Series::formula("Bloom gate at 1%", OCEAN, usual),
        ],
    })
}

/// A point for each count of items, and the bytes that so many items take.
fn sizes(counts: &[u64], bytes_for: impl Fn(u64) -> Result<u64>) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for &count in counts {
        points.push(Point {
            x: count as f64,
            y: bytes_for(count)? as f64,
        });
    }
    Ok(points)
}

fn exact_gate_bytes(count: u64) -> Result<u64> {
    let mut gate = ExactSetGate::new();
    gate.offer_keys(&keys(0..count))?;
    Ok(gate.stats().bytes)
}

fn bloom_gate_bytes(count: u64, error_rate: f64) -> Result<u64> {
    Ok(GrowingFilter::first_shape(count, error_rate)?.bytes())
}
