//! The user's own labelled rows.

use std::collections::HashSet;

use bloomgate::key::Matcher;
use bloomgate::{Dataset, Error, Key, Matching, Result, Session, jobs};

use super::{Corpus, Row};

/// With no test rows, the distinct texts are cut into this many parts, and one is held out.
const PARTS: u64 = 4;

/// Reads the rows of `train` and `test`, whose text is in `fields` and whose class is in `label`.
pub(super) fn read(
    train: &Dataset,
    test: Option<&Dataset>,
    fields: &[String],
    label: &str,
    session: &Session,
) -> Result<Corpus> {
    let mut corpus = Corpus {
        name: train.name(),
        train: read_rows(train, fields, label, session)?,
        ..Corpus::default()
    };
    corpus.test = match test {
        Some(test) => read_rows(test, fields, label, session)?,
        None => corpus
            .train
            .extract_if(.., |row| is_held_out(row))
            .collect(),
    };
    corpus.skipped = remove_blank(&mut corpus.train) + remove_blank(&mut corpus.test);
    check_usable(&corpus)?;
    Ok(corpus)
}

fn read_rows(
    dataset: &Dataset,
    fields: &[String],
    label: &str,
    session: &Session,
) -> Result<Vec<Row>> {
    let columns = jobs::texts(dataset, &[fields, &[label.to_string()]], session)?;
    let [texts, labels] = <[_; 2]>::try_from(columns).expect("two columns were asked for");
    let rows = texts.into_iter().zip(labels).map(|(text, label)| Row {
        text,
        label: normalized(&label),
    });
    Ok(rows.collect())
}

/// A label in the form in which it is compared, so that `1.0` is `1`, and `Spam` is `spam`.
fn normalized(label: &str) -> String {
    Matcher::default()
        .scalar(label.as_bytes(), Matching::Normalized)
        .to_string()
}

/// The text alone decides, so all copies of a text are on one side.
fn is_held_out(row: &Row) -> bool {
    Key::of(&row.text).shard(PARTS) == 0
}

/// Removes the rows with no text or no label, and returns how many there were.
fn remove_blank(rows: &mut Vec<Row>) -> u64 {
    let before = rows.len();
    rows.retain(|row| !row.text.trim().is_empty() && !row.label.is_empty());
    (before - rows.len()) as u64
}

/// Fails unless a learner could be trained and tested on `corpus`.
fn check_usable(corpus: &Corpus) -> Result<()> {
    if corpus.train.is_empty() || corpus.test.is_empty() {
        let problem = format!(
            "{} has too few labelled texts to train and test",
            corpus.name
        );
        return Err(Error::Options(problem.into()));
    }
    let classes: HashSet<_> = corpus.train.iter().map(|row| &row.label).collect();
    let tests_a_known_class = corpus.test.iter().any(|row| classes.contains(&row.label));
    if classes.len() < 2 || !tests_a_known_class {
        let problem = "training needs two or more labels, and the test rows some of the same";
        return Err(Error::Options(problem.into()));
    }
    Ok(())
}
