//! Labelled texts to train and test on.

mod download;
mod newsgroups;
mod own;
mod synthetic;

use std::path::PathBuf;

use bloomgate::{Dataset, Result, Session};
pub use download::{Download, cache_folder};
use serde::Serialize;

/// A text and its class.
#[derive(Debug, Clone)]
pub struct Row {
    /// The text to classify.
    pub text: String,
    /// The text's class.
    pub label: String,
}

/// Where rows come from.
#[derive(Debug, Clone, Default)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Source {
    /// Three of the 20 Newsgroups, downloaded once into the user's cache.
    #[default]
    Newsgroups,
    /// The same three groups, from an archive or a folder.
    NewsgroupsAt(PathBuf),
    /// Made-up texts, which need no data.
    Synthetic,
    /// The user's own rows.
    Own {
        /// The rows to train on.
        train: Dataset,
        /// The rows to test on. By default a quarter of the distinct texts is held out, with all
        /// their copies.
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
    /// What reports call the corpus.
    #[serde(rename = "data")]
    pub name: String,
    /// Whether the texts are made up.
    pub synthetic: bool,
    /// The rows to train on, in the order of their source.
    #[serde(skip)]
    pub train: Vec<Row>,
    /// The rows that are held out, and never trained on.
    #[serde(skip)]
    pub test: Vec<Row>,
    /// Rows with no text or no label, which were left out.
    pub skipped: u64,
}

impl Source {
    /// Reads, downloads or makes the rows.
    pub fn load(&self, session: &Session) -> Result<Corpus> {
        match self {
            Self::Newsgroups => {
                let archive = Download::newsgroups()?.fetch(session)?;
                newsgroups::read(&archive, session)
            }
            Self::NewsgroupsAt(path) => newsgroups::read(path, session),
            Self::Synthetic => Ok(synthetic::corpus()),
            Self::Own {
                train,
                test,
                fields,
                label,
            } => own::read(train, test.as_ref(), fields, label, session),
        }
    }
}
