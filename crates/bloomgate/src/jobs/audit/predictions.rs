//! Scores a model's predictions on the leaked rows of the test split, and on the others.

use crate::engine::{Decision, Scan};
use crate::error::list;
use crate::key::Matcher;
use crate::levels::Match;
use crate::message::message;
use crate::plan::{Member, Part, Plan, Request, Role};
use crate::policy::leaks::Between;
use crate::read::{Header, Rows, Selector};
use crate::report::{Accuracy, Predictions};
use crate::spec::Audit;
use crate::{Dataset, Error, Hint, Key, Matching, Message, Result, Session};

const USUAL_NAMES: [&str; 7] = [
    "prediction",
    "predictions",
    "predicted",
    "pred",
    "predicted_label",
    "pred_label",
    "y_pred",
];

/// The normalised keys of the test rows, in order.
struct Aligned {
    predicted: Vec<Key>,
    labels: Vec<Key>,
}

/// The rows that were counted, and those of them that were predicted rightly.
#[derive(Default)]
struct Score {
    rows: u64,
    correct: u64,
}

impl Audit {
    /// The test split is the last. `leaks` has the matches between all splits.
    pub(super) fn score(
        &self,
        plan: &Plan,
        leaks: &[Match],
        session: &Session,
    ) -> Result<Option<Predictions>> {
        let Some(file) = &self.predictions else {
            return Ok(None);
        };
        let (Some(label), [_, .., test]) = (&plan.label, &plan.parts[..]) else {
            return Err(Error::options(message![
                Hint::Option("predictions"),
                " needs ",
                Hint::Option("label"),
                " and a test split"
            ]));
        };
        let request = Request {
            members: vec![Member::new(Role::ReadAgain, file)],
            fields: self.prediction_field.as_slice(),
            ..Request::default()
        };
        let file = Plan::resolve(&request, session)?.into_only_part().dataset;
        let aligned = self.align(&file, test, label, session)?;

        let test_in_train = Between {
            source: 0,
            target: plan.parts.len() - 1,
        };
        let mut is_leaked = vec![false; aligned.labels.len()];
        for leak in leaks
            .iter()
            .filter(|leak| Between::of(leak) == test_in_train)
        {
            is_leaked[leak.row.number() as usize] = true;
        }
        let mut leaked = Score::default();
        let mut clean = Score::default();
        for (row, label) in aligned.labels.iter().enumerate() {
            if *label != Key::NONE {
                let score = if is_leaked[row] {
                    &mut leaked
                } else {
                    &mut clean
                };
                score.rows += 1;
                score.correct += u64::from(aligned.predicted[row] == *label);
            }
        }
        Ok(Some(Predictions {
            split: test.name.clone(),
            all: Accuracy::new(leaked.correct + clean.correct, leaked.rows + clean.rows),
            leaked: Accuracy::new(leaked.correct, leaked.rows),
            clean: Accuracy::new(clean.correct, clean.rows),
        }))
    }

    /// Fails unless the predictions are of the test split's rows, in the same order.
    fn align(
        &self,
        file: &Dataset,
        test: &Part,
        label: &str,
        session: &Session,
    ) -> Result<Aligned> {
        let name = &test.name;
        let refuse = |problem: Message| Err(Error::data(&file.name(), None, problem));
        let source = file.describe(0, session)?;
        let columns = source.data_columns();
        let test_source = test.dataset.describe(0, session)?;
        let test_header = Header::new(&test_source.columns);
        let Some(field) =
            self.prediction_field
                .clone()
                .or(likely_field(columns, &test_header, label))
        else {
            return refuse(message![
                format!("say which of {} has the predictions with ", list(columns)),
                Hint::Option("prediction_field")
            ]);
        };

        // Any other column that both files have, such as an id, shows whether the rows are in the same order.
        let own_position = Header::new(columns).find(&field);
        let mut shared = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let is_a_name = !column.is_empty() && column.parse::<usize>().is_err();
            if own_position != Some(position) && is_a_name && test_header.find(column).is_some() {
                shared.push(column.as_str());
            }
        }
        let mut predicted_columns = read_keys(file, &shared, &field, session)?;
        let mut test_columns = read_keys(&test.dataset, &shared, label, session)?;
        let predicted = predicted_columns.pop().unwrap_or_default();
        let labels = test_columns.pop().unwrap_or_default();

        if predicted.len() != labels.len() {
            let counts = format!(
                "there are {} predictions, and {name} has {} rows",
                predicted.len(),
                labels.len()
            );
            return refuse(message![
                counts,
                "; a table needs a header, and a .txt file has none"
            ]);
        }
        if let Some(at) = (0..shared.len()).find(|&at| predicted_columns[at] != test_columns[at]) {
            let column = shared[at];
            return refuse(format!("its {column:?} differs from that of {name}; predictions must be in the order of its rows").into());
        }
        let classes: foldhash::HashSet<&Key> =
            labels.iter().filter(|label| **label != Key::NONE).collect();
        if !predicted
            .iter()
            .any(|prediction| classes.contains(prediction))
        {
            return refuse(
                format!(
                    "no prediction is a label of {name}; spell them as its field {label:?} does"
                )
                .into(),
            );
        }
        Ok(Aligned { predicted, labels })
    }
}

/// The normalised keys of each of the `shared` fields, and last those of the field `own`.
fn read_keys(
    dataset: &Dataset,
    shared: &[&str],
    own: &str,
    session: &Session,
) -> Result<Vec<Vec<Key>>> {
    let selectors: Vec<Selector> = shared
        .iter()
        .chain([&own])
        .map(|field| Selector::one(field))
        .collect();
    let mut columns = vec![Vec::new(); selectors.len()];
    let hash = |rows: &Rows, hasher: &mut Matcher| {
        Vec::from_fn(selectors.len(), |at| {
            rows.keys(at, Matching::Normalized, hasher)
        })
    };
    Scan::new(dataset, &selectors, session, "reading predictions").run(hash, |_, keys| {
        for (column, keys) in columns.iter_mut().zip(keys) {
            column.extend(keys);
        }
        Ok(Decision::Next)
    })?;
    Ok(columns)
}

/// The position of the field that holds the predictions.
fn likely_field(columns: &[String], test: &Header, label: &str) -> Option<String> {
    let header = Header::new(columns);
    let mut names = USUAL_NAMES.to_vec();
    // Beside a column of the model's own, a column with the label's name holds the true labels.
    if columns.iter().all(|name| !test.namesakes(name).is_empty()) {
        names.push(label);
    }
    let position = match names
        .into_iter()
        .find_map(|name| header.namesakes(name).pop())
    {
        Some(position) => position,
        None if columns.len() <= 1 => 0,
        None => return None,
    };
    Some((position + 1).to_string())
}
