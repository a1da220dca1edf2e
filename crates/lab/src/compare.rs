//! The experiment: one stream, and a learner behind no gate, an exact one and a Bloom gate.

use std::collections::HashSet;
use std::time::Instant;

use bloomgate::jobs::Size;
use bloomgate::{BloomGate, Error, ExactSetGate, Gate, Key, NullGate, Result, Session};
use serde::Serialize;

use crate::corpus::{Corpus, Row, Source};
use crate::{Classifier, Loss, draw};

const GATES: [&str; 3] = ["none", "exact", "bloom"];

/// The options of `compare`.
#[derive(Debug, Clone)]
pub struct Compare {
    /// The rows.
    pub source: Source,
    /// Copies to plant for each training row: 0.3 by default, and none in the user's own rows.
    pub duplicate_rate: Option<f64>,
    /// The Bloom gate's.
    pub error_rate: f64,
    /// Its capacity, as a factor of the distinct texts.
    pub headroom: f64,
    /// Chooses the copies and the order. Counts are those of this seed.
    pub seed: u64,
    /// Accuracy is the mean over this many seeds, from `seed` up.
    pub seeds: u64,
    /// The learner's.
    pub loss: Loss,
}

impl Default for Compare {
    fn default() -> Self {
        let (source, loss) = Default::default();
        Self {
            source,
            duplicate_rate: None,
            error_rate: 0.01,
            headroom: 1.0,
            seed: 0,
            seeds: 30,
            loss,
        }
    }
}

/// What `compare` found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the rows were.
    #[serde(flatten)]
    pub corpus: Corpus,
    /// Training rows, before any were planted.
    pub rows: u64,
    /// Copies that were pasted into the stream.
    pub planted: u64,
    /// Rows to test on.
    pub held_out: u64,
    /// Those whose text is also among the training rows.
    pub leaked: u64,
    /// The first seed.
    pub seed: u64,
    /// The learner's loss.
    pub loss: Loss,
    /// No gate, the exact set and the Bloom gate.
    pub runs: Vec<Run>,
    /// What a set of the distinct texts themselves would hold, without its table.
    pub text_bytes: u64,
    /// The rate that the Bloom gate was sized for.
    pub error_rate: f64,
    /// Held-out texts that are not in the stream. The Bloom gate was asked about each.
    pub probes: u64,
    /// Those that it called seen.
    pub false_positives: u64,
    /// What the exact gate did to accuracy, if there are seeds enough to say.
    pub effect: Option<Effect>,
}

/// The learner behind one gate.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// `none`, `exact` or `bloom`.
    pub gate: &'static str,
    /// Rows in the stream.
    pub offered: u64,
    /// Rows that reached the learner.
    pub trained: u64,
    /// Rows that did not.
    pub dropped: u64,
    /// Their share of the stream.
    pub drop_rate: f64,
    /// The gate's memory.
    pub bytes: u64,
    /// The median time for gating and learning.
    pub seconds: f64,
    /// The mean of `accuracies`.
    pub accuracy: f64,
    /// Their standard deviation, if there are several.
    pub accuracy_sd: Option<f64>,
    /// On the held-out rows, for each seed.
    pub accuracies: Vec<f64>,
}

/// Accuracy behind the exact gate less that with none, seed by seed.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Effect {
    /// The mean.
    pub mean: f64,
    /// Half the width of its 95% interval.
    pub margin: f64,
}

fn mean_and_sd(values: &[f64]) -> (f64, Option<f64>) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        (count > 1.0).then(|| {
            (values
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / (count - 1.0))
                .sqrt()
        }),
    )
}

impl Effect {
    fn between(without: &[f64], with: &[f64]) -> Option<Self> {
        let (mean, sd) = mean_and_sd(
            &with
                .iter()
                .zip(without)
                .map(|(with, without)| with - without)
                .collect::<Vec<_>>(),
        );
        // Student's t, by its series in 1/degrees, which is within 1% from five seeds.
        let degrees = Some(with.len() as f64 - 1.0).filter(|degrees| *degrees >= 4.0)?;
        let t = 1.96 + 2.372 / degrees + 2.823 / degrees.powi(2) + 2.556 / degrees.powi(3);
        Some(Self {
            mean,
            margin: t * sd? / (degrees + 1.0).sqrt(),
        })
    }
}

/// The rows and `planted` copies of some, shuffled.
fn stream(rows: &[Row], planted: u64, seed: u64) -> Vec<&Row> {
    let mut stream: Vec<_> = rows
        .iter()
        .chain((0..planted).map(|nth| &rows[draw(seed, nth, rows.len())]))
        .collect();
    (1..stream.len()).for_each(|at| stream.swap(at, draw(seed, planted + at as u64, at + 1)));
    stream
}

impl Compare {
    /// Trains three learners for each seed.
    pub fn run(&self, session: &Session) -> Result<Comparison> {
        let rate = self
            .duplicate_rate
            .unwrap_or(if matches!(self.source, Source::Own { .. }) {
                0.0
            } else {
                0.3
            });
        if !(0.0..=10.0).contains(&rate) {
            return Err(Error::Options(
                format!("the duplicate rate is from 0 to 10 (0.3 is 30%), not {rate}").into(),
            ));
        }
        if !(1..=10_000).contains(&self.seeds) {
            return Err(Error::Options("there are 1 to 10,000 seeds".into()));
        }
        let size = Size {
            error_rates: vec![self.error_rate],
            headrooms: vec![self.headroom],
        };
        size.run(1)?;
        let corpus = self.source.load(session)?;
        let planted = (rate * corpus.train.len() as f64 + 1e-9) as u64;
        let distinct: HashSet<_> = corpus.train.iter().map(|row| row.text.as_str()).collect();
        let capacity = size.run(distinct.len() as u64)?[0].capacity;
        let unseen: HashSet<_> = corpus
            .test
            .iter()
            .filter(|row| !distinct.contains(&*row.text))
            .map(|row| Key::of(&row.text))
            .collect();
        let unseen: Vec<_> = unseen.into_iter().collect();

        session.progress.begin("training", None);
        let (mut runs, mut false_positives) = (Vec::new(), 0);
        for name in GATES {
            let new_gate = || -> Result<Box<dyn Gate>> {
                Ok(match name {
                    "none" => Box::new(NullGate::default()),
                    "exact" => Box::new(ExactSetGate::new()),
                    _ => Box::new(BloomGate::new(capacity, self.error_rate)?),
                })
            };
            let (run, mut gate) = self.train(name, new_gate, &corpus, planted, session)?;
            false_positives += gate.peek_keys(&unseen)?.iter().filter(|new| !**new).count() as u64;
            runs.push(run);
        }
        Ok(Comparison {
            rows: corpus.train.len() as u64,
            planted,
            held_out: corpus.test.len() as u64,
            leaked: corpus
                .test
                .iter()
                .filter(|row| distinct.contains(&*row.text))
                .count() as u64,
            seed: self.seed,
            loss: self.loss,
            text_bytes: distinct.iter().map(|text| text.len() as u64).sum(),
            error_rate: self.error_rate,
            probes: unseen.len() as u64,
            false_positives,
            effect: Effect::between(&runs[0].accuracies, &runs[1].accuracies),
            runs,
            corpus,
        })
    }

    /// Also returns the gate of the first seed.
    fn train(
        &self,
        name: &'static str,
        new_gate: impl Fn() -> Result<Box<dyn Gate>>,
        corpus: &Corpus,
        planted: u64,
        session: &Session,
    ) -> Result<(Run, Box<dyn Gate>)> {
        let (mut first, mut times, mut accuracies) = (None, Vec::new(), Vec::new());
        for seed in (0..self.seeds).map(|nth| self.seed.wrapping_add(nth)) {
            let (stream, mut model) = (
                stream(&corpus.train, planted, seed),
                Classifier::new(self.loss),
            );
            corpus
                .train
                .iter()
                .try_for_each(|row| model.add_class(&row.label))?;
            let (start, mut gate) = (Instant::now(), new_gate()?);
            for Row { text, label } in stream {
                session.check()?;
                if gate.offer(text)? {
                    model.observe(text, label)?;
                }
            }
            times.push(start.elapsed().as_secs_f64());
            accuracies.extend(model.score(corpus.test.iter().map(|row| (&*row.text, &row.label))));
            first.get_or_insert(gate);
        }
        times.sort_by(f64::total_cmp);
        let (gate, (accuracy, accuracy_sd)) =
            (first.expect("there is a seed"), mean_and_sd(&accuracies));
        let bloomgate::Stats {
            offered,
            kept: trained,
            dropped,
            bytes,
            ..
        } = gate.stats();
        let (drop_rate, seconds) = (dropped as f64 / offered as f64, times[times.len() / 2]);
        Ok((
            Run {
                gate: name,
                offered,
                trained,
                dropped,
                drop_rate,
                bytes,
                seconds,
                accuracy,
                accuracy_sd,
                accuracies,
            },
            gate,
        ))
    }
}
