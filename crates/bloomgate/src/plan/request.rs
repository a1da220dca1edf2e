//! What a job asks the resolver for.

use std::path::Path;

use crate::spec::{Criterion, Keep};
use crate::write::Style;
use crate::{Dataset, Destination, Error, Matching, Result};

/// What a dataset is to a job. The role decides how its fields are chosen and which guards apply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Its rows are matched with each other. With no fields, whole rows are compared.
    Subject,
    /// The subject's rows are looked up in it. It comes before the subject.
    Reference,
    /// One of several splits. With no fields, the likely inputs that all splits share are compared.
    Split,
    /// A subject that is judged while it is read, so a pipe is not saved first.
    Stream,
    /// Documents to search. A pipe is saved only if its rows are converted.
    Corpus,
    /// Items to look for in the corpus.
    Benchmark,
    /// Read once, and matched with nothing.
    ReadOnce,
    /// Read several times, and matched with nothing.
    ReadAgain,
}

/// One of a job's datasets.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    /// What reports call a split or a benchmark.
    pub(crate) name: &'a str,
    pub(crate) dataset: &'a Dataset,
    pub(crate) role: Role,
    /// Where its kept rows go.
    pub(crate) write: &'a Destination,
}

impl<'a> Member<'a> {
    /// A dataset that needs no name, and is not written.
    pub(crate) fn new(role: Role, dataset: &'a Dataset) -> Self {
        Self {
            name: "",
            dataset,
            role,
            write: &Destination::Nowhere,
        }
    }

    /// The named splits, of which there must be at least `least`.
    pub(crate) fn splits(splits: &'a [(String, Dataset)], least: usize) -> Result<Vec<Self>> {
        const MOST_SPLITS: usize = 256;
        if !(least..=MOST_SPLITS).contains(&splits.len()) {
            return Err(Error::options(format!(
                "leakage compares {least} to {MOST_SPLITS} splits, such as train=train.csv test=test.csv"
            )));
        }
        let mut members: Vec<Self> = Vec::new();
        for (name, dataset) in splits {
            if members.iter().any(|earlier| earlier.name == name) {
                return Err(Error::options(format!(
                    "two splits are called {name:?}; name them as NAME=FILE"
                )));
            }
            members.push(Self {
                name,
                ..Self::new(Role::Split, dataset)
            });
        }
        Ok(members)
    }
}

/// A job's datasets and options, before anything has been read.
#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(crate) members: Vec<Member<'a>>,
    /// What to compare. If there are none, each member's role decides.
    pub(crate) fields: &'a [String],
    /// What to look for of a benchmark's items.
    pub(crate) benchmark_fields: &'a [String],
    /// Whether the job looks at labels. If so, a file's folder is its label.
    pub(crate) has_labels: bool,
    pub(crate) label: Option<&'a str>,
    pub(crate) group: Option<&'a str>,
    pub(crate) keep: Keep,
    /// Further fields that the user named, which help to find a table's header.
    pub(crate) other_fields: &'a [String],

    /// How equal keys are made.
    pub(crate) matching: Matching,
    pub(crate) criteria: Vec<Criterion>,
    /// The searches are also asked about thresholds down to this one.
    pub(crate) lowest_threshold: Option<f64>,
    /// Whether the job itself reads the words of the fields, as some searches do.
    pub(crate) reads_words: bool,
    /// Whether the pass also reads each whole row, for the job's own use.
    pub(crate) reads_whole_rows: bool,

    pub(crate) style: Style,
    /// Where a line is written for each match.
    pub(crate) evidence: Option<&'a Path>,
    /// Whether the job writes clean splits, so that no field may be guessed.
    pub(crate) writes_splits: bool,
    /// Whether an output folder may hold the files of earlier runs.
    pub(crate) adds_to_folder: bool,
    /// Further files that the job writes.
    pub(crate) other_outputs: Vec<&'a Path>,
    /// Further datasets that the job reads, under plans of their own.
    pub(crate) other_inputs: Vec<&'a Dataset>,
}

impl Request<'_> {
    pub(super) fn has(&self, role: Role) -> bool {
        self.members.iter().any(|member| member.role == role)
    }
}
