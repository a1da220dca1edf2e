//! How much a leak flatters a model's score.

use serde::Serialize;

use super::{Audit, Splits};
use crate::engine::{Decision, Scan};
use crate::error::list;
use crate::jobs::{LeakageReport, share};
use crate::read::{Header, Rows, Selector};
use crate::{Dataset, Error, Key, Matching, Result, Session};

const USUAL_NAMES: [&str; 7] = [
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "predicted_label",
    "pred_label",
    "y_pred",
];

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
    fn of(verdicts: impl Iterator<Item = bool>) -> Self {
        const Z: f64 = 1.96;
        let (correct, rows) = verdicts.fold((0, 0), |(correct, rows), is_right| {
            (correct + u64::from(is_right), rows + 1)
        });
        let (accuracy, count) = ((rows > 0).then(|| share(correct, rows)), rows as f64);
        let interval = accuracy.map(|p| {
            let (middle, half) = (
                p + Z * Z / (2.0 * count),
                Z * (p * (1.0 - p) / count + (Z / (2.0 * count)).powi(2)).sqrt(),
            );
            [middle - half, middle + half].map(|end| (end / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
        });
        Self {
            rows,
            correct,
            accuracy,
            interval,
        }
    }
}

/// The normalised keys of each field.
fn read(dataset: &Dataset, fields: &[&String], session: &Session) -> Result<Vec<Vec<Key>>> {
    let (selectors, mut columns) = (
        fields
            .iter()
            .map(|field| Selector::one(field))
            .collect::<Vec<_>>(),
        vec![Vec::new(); fields.len()],
    );
    let keys = |rows: &Rows, matcher: &mut _| {
        (0..fields.len())
            .map(|at| rows.keys(at, Matching::Normalized, matcher))
            .collect::<Vec<_>>()
    };
    Scan::new(dataset, &selectors, session, "reading predictions").run(keys, |_, keys| {
        columns
            .iter_mut()
            .zip(keys)
            .for_each(|(column, keys)| column.extend(keys));
        Ok(Decision::Next)
    })?;
    Ok(columns)
}

/// The field that holds the predictions, by its position unless the user named it.
fn likely_field(columns: &[String], test: &Header, label: &str) -> Option<String> {
    let header = Header::new(columns);
    // Beside a column of the model's own, one with the label's name holds the true labels.
    let only_test_columns = columns.iter().all(|name| !test.namesakes(name).is_empty());
    let mut names = USUAL_NAMES
        .into_iter()
        .chain(only_test_columns.then_some(label));
    let usual = names.find_map(|name| header.namesakes(name).pop());
    usual
        .or((columns.len() <= 1).then_some(0))
        .map(|at| (at + 1).to_string())
}

impl Audit {
    /// The prediction and the label of each test row. Fails unless they are of the same rows in the same order.
    fn aligned(
        &self,
        file: &Dataset,
        (name, test): &(String, Dataset),
        label: &String,
        session: &Session,
    ) -> Result<(Vec<Key>, Vec<Key>)> {
        let refuse = |problem: String| Error::data(&file.name(), None, problem);
        let (source, test_source) = (file.describe(0, session)?, test.describe(0, session)?);
        let (columns, test_header) = (source.data_columns(), Header::new(&test_source.columns));
        let field = self
            .prediction_field
            .clone()
            .or(likely_field(columns, &test_header, label))
            .ok_or_else(|| {
                refuse(format!(
                    "say which of {} has the predictions with --prediction-field",
                    list(columns)
                ))
            })?;
        // Any other column that both files have, such as an id, shows whether the rows are in the same order.
        let own = Header::new(columns).find(&field);
        let others = columns
            .iter()
            .enumerate()
            .filter(|(at, _)| own != Some(*at))
            .map(|(_, name)| name);
        let is_shared = |name: &&String| {
            !name.is_empty() && name.parse::<usize>().is_err() && test_header.find(name).is_some()
        };
        let shared: Vec<_> = others.filter(is_shared).collect();
        let [predicted, truth] = [(file, &field), (test, label)]
            .map(|(dataset, own)| read(dataset, &[&[own][..], &shared].concat(), session));
        let (mut predicted, mut truth) = (predicted?, truth?);
        if predicted[0].len() != truth[0].len() {
            let counts = format!(
                "there are {} predictions, and {name} has {} rows",
                predicted[0].len(),
                truth[0].len()
            );
            return Err(refuse(
                counts + "; a table needs a header, and a .txt file has none",
            ));
        }
        if let Some(at) = (1..truth.len()).find(|at| predicted[*at] != truth[*at]) {
            return Err(refuse(format!(
                "its {:?} differs from that of {name}; predictions must be in the order of its rows",
                shared[at - 1]
            )));
        }
        let classes: foldhash::HashSet<_> = truth[0]
            .iter()
            .filter(|label| **label != Key::NONE)
            .collect();
        if !predicted[0]
            .iter()
            .any(|prediction| classes.contains(prediction))
        {
            return Err(refuse(format!(
                "no prediction is a label of {name}; spell them as its field {label:?} does"
            )));
        }
        Ok((predicted.swap_remove(0), truth.swap_remove(0)))
    }

    /// The test split is the last.
    pub(super) fn score(
        &self,
        splits: &Splits,
        label: Option<&String>,
        leakage: &LeakageReport,
        session: &Session,
    ) -> Result<Option<Predictions>> {
        let Some(file) = &self.predictions else {
            return Ok(None);
        };
        let (file, target) = (
            file.expecting(&self.prediction_field).rereadable(session)?,
            splits.len() - 1,
        );
        let label = label
            .filter(|_| target > 0)
            .ok_or_else(|| Error::options("--predictions needs --label and a test split"))?;
        let (predicted, truth) = self.aligned(&file, &splits[target], label, session)?;

        let mut leaked = vec![false; truth.len()];
        let leaks = leakage
            .leaked_rows
            .iter()
            .filter(|leak| (leak.source, leak.target) == (0, target));
        leaks.for_each(|leak| leaked[leak.row as usize] = true);
        let on = |wanted: &[bool]| {
            let rows = (0..truth.len())
                .filter(|row| truth[*row] != Key::NONE && wanted.contains(&leaked[*row]));
            Accuracy::of(rows.map(|row| predicted[row] == truth[row]))
        };
        let split = splits[target].0.clone();
        Ok(Some(Predictions {
            split,
            all: on(&[false, true]),
            leaked: on(&[true]),
            clean: on(&[false]),
        }))
    }
}
