//! The results of the experiment.

use serde::Serialize;

use crate::Loss;
use crate::corpus::Corpus;
use crate::statistics::{margin_of_mean, mean};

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
    /// Held-out rows whose text is also among the training rows.
    pub leaked: u64,
    /// The first seed.
    pub seed: u64,
    /// The learner's loss.
    pub loss: Loss,
    /// The runs with no gate, the exact set and the Bloom gate, in that order.
    pub runs: Vec<Run>,
    /// What a set of the distinct texts themselves would hold, without its table.
    pub text_bytes: u64,
    /// The rate that the Bloom gate was sized for.
    pub error_rate: f64,
    /// Held-out texts that are not in the stream. The Bloom gate was asked about each.
    pub probes: u64,
    /// The probes that the Bloom gate called seen.
    pub false_positives: u64,
    /// What the exact gate did to accuracy, if there are seeds enough to say.
    pub effect: Option<Effect>,
}

/// The learner behind one gate.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The gate: `none`, `exact` or `bloom`.
    pub gate: &'static str,
    /// Rows in the stream.
    pub offered: u64,
    /// Rows that reached the learner.
    pub trained: u64,
    /// Rows that the gate dropped.
    pub dropped: u64,
    /// The dropped rows' share of the stream.
    pub drop_rate: f64,
    /// The gate's memory.
    pub bytes: u64,
    /// The median time for gating and learning.
    pub seconds: f64,
    /// The mean of `accuracies`.
    pub accuracy: f64,
    /// The standard deviation of `accuracies`, if there are several.
    pub accuracy_sd: Option<f64>,
    /// The accuracy on the held-out rows, for each seed.
    pub accuracies: Vec<f64>,
}

/// The accuracy behind the exact gate less the accuracy with no gate, seed by seed.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Effect {
    /// The mean difference.
    pub mean: f64,
    /// Half the width of the mean's 95% interval.
    pub margin: f64,
}

impl Effect {
    /// The effect of going from one run to another, or `None` if there are too few seeds.
    pub(crate) fn between(before: &Run, after: &Run) -> Option<Self> {
        let pairs = before.accuracies.iter().zip(&after.accuracies);
        let changes: Vec<_> = pairs.map(|(before, after)| after - before).collect();
        Some(Self {
            mean: mean(&changes),
            margin: margin_of_mean(&changes)?,
        })
    }
}
