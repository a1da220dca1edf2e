//! The experiment: one stream, and a learner behind no gate, an exact one and a Bloom gate.

use std::collections::HashSet;
use std::time::Instant;

use bloomgate::jobs::Size;
use bloomgate::{BloomGate, Error, ExactSetGate, Gate, Key, NullGate, Result, Session};

use crate::corpus::{Corpus, Row, Source};
use crate::random::draw;
use crate::statistics::{mean, median, standard_deviation};
use crate::{Classifier, Comparison, Effect, Loss, Run};

/// The copies that are planted for each training row, unless the rows are the user's own.
const USUAL_DUPLICATE_RATE: f64 = 0.3;
/// An allowance for rounding, so that 0.29 of 100 rows is 29 and not 28.
const ROUNDING: f64 = 1e-9;

/// The options of `compare`.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    /// The rows.
    #[serde(skip)]
    pub source: Source,
    /// Copies to plant for each training row: 0.3 by default, and none in the user's own rows.
    pub duplicate_rate: Option<f64>,
    /// The Bloom gate's error rate.
    pub error_rate: f64,
    /// The Bloom gate's capacity, as a factor of the distinct texts.
    pub headroom: f64,
    /// The first seed. A seed chooses the copies and the order, and the counts come from this one.
    pub seed: u64,
    /// The number of seeds, from `seed` up, over which accuracy is averaged.
    pub seeds: u64,
    /// The learner's loss.
    #[serde(deserialize_with = "loss_by_name")]
    pub loss: Loss,
}

/// Reads `loss` as the command reads its flag.
fn loss_by_name<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Loss, D::Error> {
    let name: String = serde::Deserialize::deserialize(value)?;
    name.parse().map_err(serde::de::Error::custom)
}

impl Default for Compare {
    fn default() -> Self {
        Self {
            source: Source::default(),
            duplicate_rate: None,
            error_rate: 0.01,
            headroom: 1.0,
            seed: 0,
            seeds: 30,
            loss: Loss::default(),
        }
    }
}

impl Compare {
    /// Trains three learners for each seed.
    pub fn run(&self, session: &Session) -> Result<Comparison> {
        self.check()?;
        let corpus = self.source.load(session)?;
        let planted = (self.copies_per_row() * corpus.train.len() as f64 + ROUNDING) as u64;
        let trained_texts: HashSet<&str> = corpus.train.iter().map(|row| &*row.text).collect();
        let capacity = self.capacity_for(trained_texts.len() as u64)?;
        let (leaked, unseen): (Vec<&Row>, Vec<&Row>) = corpus
            .test
            .iter()
            .partition(|row| trained_texts.contains(&*row.text));

        session.progress.begin("training", None);
        let experiment = Experiment {
            options: self,
            corpus: &corpus,
            planted,
            session,
        };
        let none = experiment.train("none", || Ok(NullGate::default()))?;
        let exact = experiment.train("exact", || Ok(ExactSetGate::new()))?;
        let mut bloom = experiment.train("bloom", || BloomGate::new(capacity, self.error_rate))?;

        let probes = distinct_keys(&unseen);
        let verdicts = bloom.gate.peek_keys(&probes)?;
        Ok(Comparison {
            rows: corpus.train.len() as u64,
            planted,
            held_out: corpus.test.len() as u64,
            leaked: leaked.len() as u64,
            seed: self.seed,
            loss: self.loss,
            text_bytes: trained_texts.iter().map(|text| text.len() as u64).sum(),
            error_rate: self.error_rate,
            probes: probes.len() as u64,
            false_positives: verdicts.iter().filter(|new| !**new).count() as u64,
            effect: Effect::between(&none.run, &exact.run),
            runs: vec![none.run, exact.run, bloom.run],
            corpus,
        })
    }

    /// Refuses wrong options before anything is downloaded or read.
    fn check(&self) -> Result<()> {
        let rate = self.copies_per_row();
        if !(0.0..=10.0).contains(&rate) {
            let problem = format!("the duplicate rate is from 0 to 10 (0.3 is 30%), not {rate}");
            return Err(Error::Options(problem.into()));
        }
        if !(1..=10_000).contains(&self.seeds) {
            return Err(Error::Options("there are 1 to 10,000 seeds".into()));
        }
        // Sizing any gate checks the error rate and the headroom.
        self.capacity_for(1)?;
        Ok(())
    }

    fn copies_per_row(&self) -> f64 {
        let usual = match self.source {
            Source::Own { .. } => 0.0,
            _ => USUAL_DUPLICATE_RATE,
        };
        self.duplicate_rate.unwrap_or(usual)
    }

    /// The capacity of the Bloom gate for so many distinct texts.
    fn capacity_for(&self, texts: u64) -> Result<u64> {
        let size = Size {
            error_rates: vec![self.error_rate],
            headrooms: vec![self.headroom],
        };
        let table = size.run(texts)?;
        let sizing = table.first().expect("one rate and one headroom give a row");
        Ok(sizing.capacity)
    }
}

fn distinct_keys(rows: &[&Row]) -> Vec<Key> {
    let keys: HashSet<_> = rows.iter().map(|row| Key::of(&row.text)).collect();
    keys.into_iter().collect()
}

/// What the runs behind all three gates have in common.
struct Experiment<'a> {
    options: &'a Compare,
    corpus: &'a Corpus,
    /// The copies that are pasted into each stream.
    planted: u64,
    session: &'a Session,
}

/// The run behind one kind of gate, and the gate of its first seed.
struct Trained<G> {
    run: Run,
    gate: G,
}

/// One learner's pass over one stream.
struct Trial<G> {
    gate: G,
    seconds: f64,
    accuracy: f64,
}

impl Experiment<'_> {
    /// Trains a learner behind a new gate for each seed.
    fn train<G: Gate>(
        &self,
        name: &'static str,
        new_gate: impl Fn() -> Result<G>,
    ) -> Result<Trained<G>> {
        let first = self.trial(self.options.seed, &new_gate)?;
        let mut times = vec![first.seconds];
        let mut accuracies = vec![first.accuracy];
        for nth in 1..self.options.seeds {
            let trial = self.trial(self.options.seed.wrapping_add(nth), &new_gate)?;
            times.push(trial.seconds);
            accuracies.push(trial.accuracy);
        }

        let stats = first.gate.stats();
        let run = Run {
            gate: name,
            offered: stats.offered,
            trained: stats.kept,
            dropped: stats.dropped,
            drop_rate: stats.dropped as f64 / stats.offered as f64,
            bytes: stats.bytes,
            seconds: median(times),
            accuracy: mean(&accuracies),
            accuracy_sd: standard_deviation(&accuracies),
            accuracies,
        };
        Ok(Trained {
            run,
            gate: first.gate,
        })
    }

    fn trial<G: Gate>(&self, seed: u64, new_gate: impl Fn() -> Result<G>) -> Result<Trial<G>> {
        let stream = self.stream(seed);
        let mut model = Classifier::new(self.options.loss);
        for row in &self.corpus.train {
            model.add_class(&row.label)?;
        }

        let start = Instant::now();
        let mut gate = new_gate()?;
        for Row { text, label } in stream {
            self.session.check()?;
            if gate.offer(text)? {
                model.observe(text, label)?;
            }
        }
        let seconds = start.elapsed().as_secs_f64();

        let held_out = self.corpus.test.iter().map(|row| (&*row.text, &row.label));
        Ok(Trial {
            gate,
            seconds,
            accuracy: model.score(held_out).expect("every corpus holds rows out"),
        })
    }

    /// The training rows and the planted copies, shuffled.
    fn stream(&self, seed: u64) -> Vec<&Row> {
        let rows = &self.corpus.train;
        let copies = (0..self.planted).map(|nth| &rows[draw(seed, nth, rows.len())]);
        let mut stream: Vec<_> = rows.iter().chain(copies).collect();
        // A Fisher–Yates shuffle, with the random numbers that follow those of the copies.
        for at in 1..stream.len() {
            let other = draw(seed, self.planted + at as u64, at + 1);
            stream.swap(at, other);
        }
        stream
    }
}
