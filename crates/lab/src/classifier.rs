//! A linear model that learns one row at a time.

use bloomgate::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{FEATURES, Features, Vectorizer};

/// The strength of the L2 penalty.
const ALPHA: f64 = 1e-4;
/// The steps that count as taken at the start: step t has the size
/// 1 / (`ALPHA` × (`HEAD_START` + t)).
const HEAD_START: f64 = 1000.0;
/// The intercept's share of a step. The intercept is in every row, and a word in few.
const INTERCEPT_PACE: f64 = 0.01;
/// The most classes of a classifier. Each class takes a megabyte.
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

/// Stores weights as pairs of feature and weight, without the zeros, which most weights are.
mod sparse {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::FEATURES;

    pub(super) fn serialize<S: Serializer>(
        weights: &[f32; FEATURES],
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let pairs = weights.iter().enumerate();
        out.collect_seq(pairs.filter(|(_, weight)| **weight != 0.0))
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(
        pairs: D,
    ) -> Result<Box<[f32; FEATURES]>, D::Error> {
        let mut weights = super::no_weights();
        for (feature, weight) in Vec::<(usize, f32)>::deserialize(pairs)? {
            if feature >= FEATURES {
                return Err(D::Error::custom("a feature is out of range"));
            }
            weights[feature] = weight;
        }
        Ok(weights)
    }
}

fn no_weights() -> Box<[f32; FEATURES]> {
    vec![0.0; FEATURES]
        .try_into()
        .expect("a weight for each feature")
}

// In both methods, the remainder by `FEATURES` changes nothing and spares a bounds check.
impl<L> Class<L> {
    /// The class's score for a text, where `scale` is the factor on all weights.
    fn score(&self, features: &Features, scale: f64) -> f64 {
        // Several sums, so that each addition need not wait for the last.
        const SUMS: usize = 4;
        let product =
            |&(feature, value): &(u32, f32)| self.weights[feature as usize % FEATURES] * value;
        let (groups, rest) = features.as_chunks::<SUMS>();
        let mut sums = [0.0; SUMS];
        for group in groups {
            for at in 0..SUMS {
                sums[at] += product(&group[at]);
            }
        }
        let total: f32 = sums.into_iter().chain(rest.iter().map(product)).sum();
        f64::from(total) * scale + self.intercept
    }

    /// Adds `features`, times `factor`, to the weights.
    fn add_to_weights(&mut self, features: &Features, factor: f32) {
        for &(feature, value) in features {
            self.weights[feature as usize % FEATURES] += factor * value;
        }
    }
}

/// A text classifier that takes the steps of scikit-learn's `SGDClassifier` on [`Vectorizer`]'s
/// features.
#[derive(Serialize, Deserialize)]
pub struct Classifier<L> {
    loss: Loss,
    #[serde(skip)]
    vectorizer: Vectorizer,
    classes: Vec<Class<L>>,
    /// A factor on all weights, so that the penalty can shrink them all in one multiplication.
    scale: f64,
    observed: u64,
}

impl<L: PartialEq + Clone> Classifier<L> {
    /// A classifier that knows no class yet.
    pub fn new(loss: Loss) -> Self {
        Self {
            loss,
            vectorizer: Vectorizer::default(),
            classes: Vec::new(),
            scale: 1.0,
            observed: 0,
        }
    }

    /// Makes a class known before its first row. Otherwise the class learns only from there on.
    pub fn add_class(&mut self, label: &L) -> Result<()> {
        if self.classes.iter().any(|class| class.label == *label) {
            return Ok(());
        }
        if self.classes.len() == MOST_CLASSES {
            let problem = format!("a classifier has at most {MOST_CLASSES} classes");
            return Err(Error::Options(problem.into()));
        }
        self.classes.push(Class {
            label: label.clone(),
            weights: no_weights(),
            intercept: 0.0,
        });
        Ok(())
    }

    /// Learns from one row.
    pub fn observe(&mut self, text: &str, label: &L) -> Result<()> {
        self.add_class(label)?;
        let features = self.vectorizer.features(text);
        let step = 1.0 / (ALPHA * (HEAD_START + self.observed as f64));
        let next_scale = self.scale * (1.0 - step * ALPHA);
        for class in &mut self.classes {
            let sign = if class.label == *label { 1.0 } else { -1.0 };
            let margin = sign * class.score(features, self.scale);
            let change = sign * step * self.loss.push(margin);
            class.intercept += change * INTERCEPT_PACE;
            class.add_to_weights(features, (change / next_scale) as f32);
        }
        self.scale = next_scale;
        self.observed += 1;
        Ok(())
    }

    /// Each class's score for `text`, in the order in which the classes became known.
    pub fn scores(&mut self, text: &str) -> impl Iterator<Item = (&L, f64)> {
        let features = self.vectorizer.features(text);
        let scale = self.scale;
        self.classes
            .iter()
            .map(move |class| (&class.label, class.score(features, scale)))
    }

    /// The likeliest class, or `None` if no class is known. The earliest class wins a tie.
    pub fn predict(&mut self, text: &str) -> Option<&L> {
        let mut scores = self.scores(text);
        let (mut best_label, mut best_score) = scores.next()?;
        for (label, score) in scores {
            if score > best_score {
                best_label = label;
                best_score = score;
            }
        }
        Some(best_label)
    }

    /// The share of `rows` whose label is predicted rightly, or `None` if there are no rows.
    pub fn score<'a>(&mut self, rows: impl IntoIterator<Item = (&'a str, &'a L)>) -> Option<f64>
    where
        L: 'a,
    {
        let mut right = 0u64;
        let mut all = 0u64;
        for (text, label) in rows {
            right += u64::from(self.predict(text) == Some(label));
            all += 1;
        }
        (all > 0).then(|| right as f64 / all as f64)
    }

    /// The rows that the classifier has learnt from.
    pub fn observed(&self) -> u64 {
        self.observed
    }
}
