//! A linear model that learns one row at a time.

use bloomgate::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{FEATURES, Features, Vectorizer};

/// The strength of the L2 penalty.
const ALPHA: f64 = 1e-4;
/// Step t has the size 1 / (`ALPHA` × (`HEAD_START` + t)).
const HEAD_START: f64 = 1000.0;
/// The intercept is in every row and a word in few, so it takes smaller steps.
const INTERCEPT_PACE: f64 = 0.01;
/// Each takes a megabyte.
const MOST_CLASSES: usize = 1024;

/// What a mistake costs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// Logistic regression.
    #[default]
    Log,
    /// A support vector machine.
    Hinge,
}

impl Loss {
    /// How hard to push a score that agrees with its label by `margin`.
    fn push(self, margin: f64) -> f64 {
        match self {
            Self::Log => 1.0 / (1.0 + libm::exp(margin)),
            Self::Hinge => f64::from(u8::from(margin <= 1.0)),
        }
    }
}

impl std::str::FromStr for Loss {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "log" | "log_loss" => Ok(Self::Log),
            "hinge" => Ok(Self::Hinge),
            _ => Err(Error::Options(
                format!("a loss is log or hinge, not {name:?}").into(),
            )),
        }
    }
}

/// One class against the rest.
#[derive(Serialize, Deserialize)]
struct Class<L> {
    label: L,
    #[serde(with = "sparse")]
    weights: Box<[f32; FEATURES]>,
    intercept: f64,
}

/// Most weights are zero.
mod sparse {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::FEATURES;

    pub(super) fn serialize<S: Serializer>(
        weights: &[f32; FEATURES],
        out: S,
    ) -> Result<S::Ok, S::Error> {
        out.collect_seq(
            weights
                .iter()
                .enumerate()
                .filter(|(_, weight)| **weight != 0.0),
        )
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(
        pairs: D,
    ) -> Result<Box<[f32; FEATURES]>, D::Error> {
        let mut weights = super::no_weights();
        for (feature, weight) in Vec::<(usize, f32)>::deserialize(pairs)? {
            *weights
                .get_mut(feature)
                .ok_or_else(|| D::Error::custom("a feature is out of range"))? = weight;
        }
        Ok(weights)
    }
}

fn no_weights() -> Box<[f32; FEATURES]> {
    vec![0.0; FEATURES].try_into().expect("that many")
}

impl<L> Class<L> {
    fn score(&self, features: &Features, scale: f64) -> f64 {
        let product =
            |&(feature, value): &(u32, f32)| self.weights[feature as usize % FEATURES] * value;
        // Four sums, so that each addition need not wait for the last.
        let (fours, rest) = features.as_chunks::<4>();
        let sums = fours.iter().fold([0.0; 4], |sums, four| {
            std::array::from_fn(|at| sums[at] + product(&four[at]))
        });
        f64::from(
            sums.into_iter()
                .chain(rest.iter().map(product))
                .sum::<f32>(),
        ) * scale
            + self.intercept
    }
}

/// A text classifier that takes the steps of scikit-learn's `SGDClassifier` on [`Vectorizer`]'s features.
#[derive(Serialize, Deserialize)]
pub struct Classifier<L> {
    loss: Loss,
    #[serde(skip)]
    vectorizer: Vectorizer,
    classes: Vec<Class<L>>,
    /// The penalty shrinks every weight at each step, so it is kept as one factor.
    scale: f64,
    observed: u64,
}

impl<L: PartialEq + Clone> Classifier<L> {
    /// One that knows no class yet.
    pub fn new(loss: Loss) -> Self {
        Self {
            loss,
            vectorizer: Vectorizer::default(),
            classes: Vec::new(),
            scale: 1.0,
            observed: 0,
        }
    }

    /// Makes a class known before its first row. Otherwise it learns only from there on.
    pub fn add_class(&mut self, label: &L) -> Result<()> {
        if !self.classes.iter().any(|class| class.label == *label) {
            if self.classes.len() == MOST_CLASSES {
                return Err(Error::Options(
                    format!("a classifier has at most {MOST_CLASSES} classes").into(),
                ));
            }
            self.classes.push(Class {
                label: label.clone(),
                weights: no_weights(),
                intercept: 0.0,
            });
        }
        Ok(())
    }

    /// Learns from one row.
    pub fn observe(&mut self, text: &str, label: &L) -> Result<()> {
        self.add_class(label)?;
        let features = self.vectorizer.features(text);
        let step = 1.0 / (ALPHA * (HEAD_START + self.observed as f64));
        let shrunk = self.scale * (1.0 - step * ALPHA);
        for class in &mut self.classes {
            let sign = if class.label == *label { 1.0 } else { -1.0 };
            let change = sign * step * self.loss.push(sign * class.score(features, self.scale));
            class.intercept += change * INTERCEPT_PACE;
            let change = (change / shrunk) as f32;
            features.iter().for_each(|&(feature, value)| {
                class.weights[feature as usize % FEATURES] += change * value
            });
        }
        (self.scale, self.observed) = (shrunk, self.observed + 1);
        Ok(())
    }

    /// Each class's score for `text`, in the order in which they became known.
    pub fn scores(&mut self, text: &str) -> impl Iterator<Item = (&L, f64)> {
        let (features, scale) = (self.vectorizer.features(text), self.scale);
        self.classes
            .iter()
            .map(move |class| (&class.label, class.score(features, scale)))
    }

    /// The likeliest class, or `None` if none is known.
    pub fn predict(&mut self, text: &str) -> Option<&L> {
        self.scores(text)
            .reduce(|best, other| if other.1 > best.1 { other } else { best })
            .map(|(label, _)| label)
    }

    /// The share of `rows` that it predicts rightly; `None` if there are none.
    pub fn score<'a>(&mut self, rows: impl IntoIterator<Item = (&'a str, &'a L)>) -> Option<f64>
    where
        L: 'a,
    {
        let verdicts = rows
            .into_iter()
            .map(|(text, label)| self.predict(text) == Some(label));
        let (right, all) = verdicts.fold((0u64, 0u64), |(right, all), is_right| {
            (right + u64::from(is_right), all + 1)
        });
        (all > 0).then(|| right as f64 / all as f64)
    }

    /// The rows that it has learnt from.
    pub fn observed(&self) -> u64 {
        self.observed
    }
}
