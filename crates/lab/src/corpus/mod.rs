//! Labelled texts to train and test on.

mod download;
mod newsgroups;
mod synthetic;

use std::collections::HashSet;
use std::path::PathBuf;

use bloomgate::key::Matcher;
use bloomgate::{Dataset, Error, Key, Matching, Result, Session, jobs};
pub use download::{Download, cache_folder};
use serde::Serialize;

/// A text and its class.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Row {
    pub text: String,
    pub label: String,
}

/// Where rows come from.
#[derive(Debug, Clone, Default)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Source {
    /// Three of the 20 Newsgroups, downloaded once into the user's cache.
    #[default]
    Newsgroups,
    /// The same, from an archive or a folder.
    NewsgroupsAt(PathBuf),
    /// Made-up texts, which need no data.
    Synthetic,
    /// The user's own rows.
    Own {
        /// The rows to train on.
        train: Dataset,
        /// By default a quarter of the distinct texts is held out, with all their copies.
        test: Option<Dataset>,
        /// The text's fields.
        fields: Vec<String>,
        /// The class's field.
        label: String,
    },
}

/// Rows to train on, and rows held out.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Corpus {
    /// What reports call it.
    #[serde(rename = "data")]
    pub name: String,
    /// Whether the texts are made up.
    pub synthetic: bool,
    /// In their own order.
    #[serde(skip)]
    pub train: Vec<Row>,
    /// Never trained on.
    #[serde(skip)]
    pub test: Vec<Row>,
    /// Rows with no text or no label, which were left out.
    pub skipped: u64,
}

/// So that `1.0` is `1`, and `Spam` is `spam`.
fn normal(label: &str) -> String {
    Matcher::default()
        .scalar(label.as_bytes(), Matching::Normalized)
        .to_string()
}

impl Source {
    /// Reads, downloads or makes the rows.
    pub fn load(&self, session: &Session) -> Result<Corpus> {
        match self {
            Self::Newsgroups => newsgroups::read(&Download::newsgroups()?.fetch(session)?, session),
            Self::NewsgroupsAt(path) => newsgroups::read(path, session),
            Self::Synthetic => Ok(synthetic::corpus()),
            Self::Own {
                train,
                test,
                fields,
                label,
            } => {
                let mut corpus = Corpus {
                    name: train.name(),
                    ..Corpus::default()
                };
                let mut read = |dataset| {
                    let rows =
                        jobs::texts(dataset, &[fields, std::slice::from_ref(label)], session)?;
                    let [texts, labels] = <[_; 2]>::try_from(rows).expect("two were asked for");
                    let rows = texts.into_iter().zip(labels).map(|(text, label)| Row {
                        text,
                        label: normal(&label),
                    });
                    let (rows, blank): (Vec<_>, Vec<_>) =
                        rows.partition(|row| !row.text.trim().is_empty() && !row.label.is_empty());
                    corpus.skipped += blank.len() as u64;
                    Ok::<_, Error>(rows)
                };
                (corpus.train, corpus.test) = match test {
                    Some(test) => (read(train)?, read(test)?),
                    None => read(train)?
                        .into_iter()
                        .partition(|row| Key::of(&row.text).shard(4) > 0),
                };
                if corpus.train.is_empty() || corpus.test.is_empty() {
                    return Err(Error::Options(
                        format!(
                            "{} has too few labelled texts to train and test",
                            corpus.name
                        )
                        .into(),
                    ));
                }
                let classes: HashSet<_> = corpus.train.iter().map(|row| &row.label).collect();
                if classes.len() < 2 || !corpus.test.iter().any(|row| classes.contains(&row.label))
                {
                    return Err(Error::Options(
                        "training needs two or more labels, and the test rows some of the same"
                            .into(),
                    ));
                }
                Ok(corpus)
            }
        }
    }
}
