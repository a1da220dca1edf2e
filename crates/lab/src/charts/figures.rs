//! The charts that need no data. Dots are measured here and now.

use bloomgate::{
    BloomFilter, BloomGate, ExactSetGate, Gate, GrowingFilter, Key, Result, Session, Shape,
};
use plotters::prelude::SeriesLabelPosition::{LowerRight, UpperLeft};

use super::plot::{Axis, Series, bytes, count, line_chart, percent};

const CAPACITY: u64 = 20_000;
const PROBES: u64 = 1 << 20;

fn keys(numbers: std::ops::Range<u64>) -> Vec<Key> {
    numbers
        .map(|number| Key::of(number.to_le_bytes()))
        .collect()
}

fn measured(name: &str, colour: usize, points: Vec<(f64, f64)>) -> Series {
    Series {
        name: name.into(),
        colour,
        is_measured: true,
        points,
    }
}

fn formula(name: &str, colour: usize, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
    Series {
        name: name.into(),
        colour,
        is_measured: false,
        points: points.into_iter().collect(),
    }
}

fn error_axis(range: std::ops::Range<f64>) -> Axis {
    Axis {
        title: "new keys called seen",
        range,
        is_log: true,
        label: percent,
    }
}

/// Keys that no filter here is given.
struct Probes(Vec<Key>);

impl Probes {
    fn rate(&self, filter: &BloomFilter) -> f64 {
        self.0.iter().filter(|key| filter.contains(**key)).count() as f64 / PROBES as f64
    }

    /// A fixed filter for 1% is given each of these numbers of keys in turn.
    fn filling<T>(
        &self,
        counts: impl Iterator<Item = u64>,
        point: impl Fn(u64, &BloomFilter, f64) -> T,
    ) -> Result<Vec<T>> {
        let (mut filter, mut held) = (BloomFilter::new(CAPACITY, 0.01)?, 0);
        let fill = |count| {
            keys(std::mem::replace(&mut held, count)..count)
                .into_iter()
                .for_each(|key| _ = filter.insert(key));
            point(count, &filter, self.rate(&filter))
        };
        Ok(counts.map(fill).collect())
    }

    fn against_fill(&self) -> Result<String> {
        let (shape, counts) = (
            Shape::new(CAPACITY, 0.01)?,
            (4..=40).step_by(2).map(|tenths| tenths * CAPACITY / 10),
        );
        let dots = self.filling(counts, |_, filter, rate| (filter.fill_ratio(), rate))?;
        let fills = (10..100).map(|fill| f64::from(fill) / 100.0);
        let line = fills.map(|fill| (fill, shape.error_rate(shape.keys_at_fill(fill) as u64)));
        let fill = Axis {
            title: "bits that are set",
            range: 0.0..1.0,
            is_log: false,
            label: percent,
        };
        let series = [formula("formula", 0, line), measured("measured", 1, dots)];
        Ok(line_chart(
            "A filter errs more as it fills",
            (fill, error_axis(-5.0..0.0)),
            UpperLeft,
            &series,
        ))
    }

    fn against_theory(&self) -> Result<String> {
        let shape = |bits: u64| Shape {
            lines: bits * CAPACITY / 512,
            lines_per_key: 1,
        };
        let dot = |bits| {
            let mut filter = BloomFilter::with_shape(shape(bits), CAPACITY)?;
            keys(0..CAPACITY)
                .into_iter()
                .for_each(|key| _ = filter.insert(key));
            Ok((bits as f64, self.rate(&filter)))
        };
        let ideal =
            (4..=24).map(|bits| (bits.into(), (-f64::from(bits) * 2f64.ln().powi(2)).exp()));
        let series = [
            formula(
                "formula, one cache line a key",
                0,
                (4..=24).map(|bits| (bits as f64, shape(bits).error_rate(CAPACITY))),
            ),
            measured(
                "measured",
                1,
                (4..=24).step_by(2).map(dot).collect::<Result<_>>()?,
            ),
            formula("textbook filter, best number of hashes", 3, ideal),
        ];
        let bits = Axis {
            title: "bits for each key",
            range: 4.0..24.0,
            is_log: false,
            label: count,
        };
        let legend = plotters::prelude::SeriesLabelPosition::UpperRight;
        Ok(line_chart(
            "Theory and measurement agree",
            (bits, error_axis(-6.0..0.0)),
            legend,
            &series,
        ))
    }

    fn overfilling(&self) -> Result<String> {
        let counts = || (1..=20).map(|halves| halves * CAPACITY / 2);
        let load = |count: u64| count as f64 / CAPACITY as f64;
        let (mut gate, mut grown) = (BloomGate::new(CAPACITY, 0.01)?, Vec::new());
        for count in counts() {
            gate.offer_keys(&keys(count - CAPACITY / 2..count))?;
            grown.push((
                load(count),
                gate.peek_keys(&self.0)?.iter().filter(|new| !**new).count() as f64 / PROBES as f64,
            ));
        }
        let series = [
            measured(
                "a filter of fixed size",
                1,
                self.filling(counts(), |count, _, rate| (load(count), rate))?,
            ),
            measured("a gate, which grows", 0, grown),
            formula("the 1% that was asked for", 3, [(0.0, 0.01), (10.5, 0.01)]),
        ];
        let load = Axis {
            title: "keys, as a multiple of the capacity",
            range: 0.0..10.5,
            is_log: false,
            label: count,
        };
        Ok(line_chart(
            "Past its capacity, a gate keeps its error rate",
            (load, error_axis(-4.0..0.1)),
            LowerRight,
            &series,
        ))
    }
}

fn memory() -> Result<String> {
    let sizes = || (3..=9).map(|power| 10u64.pow(power));
    let filter = |rate| {
        sizes().map(move |keys| {
            Ok((
                keys as f64,
                GrowingFilter::first_shape(keys, rate)?.bytes() as f64,
            ))
        })
    };
    let exact = |count: u64| {
        let mut gate = ExactSetGate::new();
        gate.offer_keys(&keys(0..count))
            .map(|_| (count as f64, gate.stats().bytes as f64))
    };
    let series = [
        formula(
            "the texts themselves, at 2 kB each",
            3,
            sizes().map(|keys| (keys as f64, 2e3 * keys as f64)),
        ),
        measured(
            "exact gate",
            1,
            [1, 3, 10, 30, 100, 300, 1000]
                .map(|thousands| exact(1000 * thousands))
                .into_iter()
                .collect::<Result<_>>()?,
        ),
        formula(
            "Bloom gate at one in a million",
            2,
            filter(1e-6).collect::<Result<Vec<_>>>()?,
        ),
        formula(
            "Bloom gate at 1%",
            0,
            filter(0.01).collect::<Result<Vec<_>>>()?,
        ),
    ];
    let items = Axis {
        title: "distinct items",
        range: 3.0..9.0,
        is_log: true,
        label: count,
    };
    let memory = Axis {
        title: "memory",
        range: 3.0..13.0,
        is_log: true,
        label: bytes,
    };
    Ok(line_chart(
        "Memory against items",
        (items, memory),
        UpperLeft,
        &series,
    ))
}

/// Each chart's file name and SVG.
pub fn figures(session: &Session) -> Result<Vec<(&'static str, String)>> {
    session.progress.begin("measuring", None);
    let probes = Probes(keys(1 << 40..(1 << 40) + PROBES));
    let charts = vec![
        ("error-against-fill.svg", probes.against_fill()?),
        ("theory-against-measurement.svg", probes.against_theory()?),
        ("memory-against-items.svg", memory()?),
        ("overfilling.svg", probes.overfilling()?),
    ];
    session.check().map(|()| charts)
}
