//! How much a leak flatters a model's score.

use serde::Serialize;

use super::share;

/// A model's accuracy on the labelled rows of the test split.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Predictions {
    /// The split.
    pub split: String,
    /// On all of them.
    pub all: Accuracy,
    /// On those that have a match in the training split, at any level.
    pub leaked: Accuracy,
    /// On the others.
    pub clean: Accuracy,
}

/// The accuracy on some rows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Accuracy {
    /// The rows.
    pub rows: u64,
    /// Those that were predicted rightly.
    pub correct: u64,
    /// Their share, if there are any rows.
    pub accuracy: Option<f64>,
    /// Wilson's 95% interval.
    pub interval: Option<[f64; 2]>,
}

impl Accuracy {
    pub(crate) fn new(correct: u64, rows: u64) -> Self {
        let mut measured = Self {
            rows,
            correct,
            accuracy: None,
            interval: None,
        };
        if rows > 0 {
            let accuracy = share(correct, rows);
            measured.accuracy = Some(accuracy);
            measured.interval = Some(wilson_interval(accuracy, rows as f64));
        }
        measured
    }
}

/// The 95% interval of a share that was measured on `count` rows.
fn wilson_interval(share: f64, count: f64) -> [f64; 2] {
    const Z: f64 = 1.96;
    let middle = share + Z * Z / (2.0 * count);
    let half = Z * (share * (1.0 - share) / count + (Z / (2.0 * count)).powi(2)).sqrt();
    let scaled = |end: f64| (end / (1.0 + Z * Z / count)).clamp(0.0, 1.0);
    [scaled(middle - half), scaled(middle + half)]
}
