//! Writes the clean dataset.

mod judge;
mod passes;
mod recorder;
mod similar;

use serde::Serialize;

use super::{
    Excerpt, InputSummary, Inputs, Keep, LabelConflict, Limit, Methods, Prep, SimilarPair,
};
use crate::write::{Evidence, Output, Style, check_distinct};
use crate::{Dataset, Destination, Error, Matching, Result, Session};

/// A dropped row and its match. Both numbers count through all files of their dataset.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dropped {
    /// The row.
    pub row: u64,
    /// The line that it starts on, if the format has lines.
    pub line: Option<std::num::NonZeroU64>,
    /// The row that it matched.
    pub matched: u64,
    /// Whether that row is in the `against` dataset.
    pub against: bool,
    /// 1, unless the search was by similarity.
    pub similarity: f64,
}

/// What `prep` did. `rows` is `kept` + `dropped`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PrepReport {
    /// All rows.
    pub rows: u64,
    /// Rows kept, those with no key among them.
    pub kept: u64,
    /// Rows dropped, or marked.
    pub dropped: u64,
    /// Of those, the rows that are in the `against` dataset.
    pub dropped_against: u64,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// Texts with more than one label, if a label was named.
    pub label_conflicts: Option<u64>,
    /// The first few of those.
    pub label_conflict_examples: Vec<LabelConflict>,
    /// The first few dropped rows.
    pub examples: Vec<Excerpt>,
    /// The fields that were compared; empty for the whole row.
    pub fields: Vec<String>,
    /// The level that they were compared at.
    pub matching: Matching,
    /// How a search by similarity was made.
    #[serde(flatten)]
    pub methods: Methods,
    /// The first few rows that it dropped, with their matches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub similar_examples: Vec<SimilarPair>,
    /// Set if it dropped an extreme share of the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Whether hashes went to a temporary file.
    pub spilled: bool,
    /// Each dropped row, in order, if `list_dropped` asked for it.
    #[serde(skip)]
    pub dropped_rows: Vec<Dropped>,
    /// The files of the `against` dataset.
    pub against: Vec<InputSummary>,
    /// The files written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl PrepReport {
    /// The `reason` for the rows that were dropped as copies, or for being in the `against` dataset.
    pub fn reason(&self, against: bool) -> &'static str {
        match self.methods {
            Methods { near: Some(_), .. } => "near",
            Methods {
                semantic: Some(_), ..
            } => "semantic",
            _ if against => self.matching.across_splits().name(),
            _ => self.matching.name(),
        }
    }

    /// Whether the dropped rows go over `limit`.
    pub fn exceeds(&self, limit: Limit) -> bool {
        limit.is_exceeded(self.dropped, self.rows)
    }
}

impl Prep {
    /// Finds the rows to drop and writes the others. After an error, no file has changed.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<PrepReport> {
        if self.label.is_none() && dataset.own_label().is_some() {
            return Self {
                label: dataset.own_label(),
                ..self.clone()
            }
            .run(dataset, session);
        }
        super::similar::check_matching(self.matching, self.near)?;
        if self.near.is_some() && self.cosine.is_some() {
            return Err(Error::options(
                "drop by --near or by --vectors, not both at once",
            ));
        }
        dataset.check_whole_rows(&self.fields)?;
        let rank = self.keep.field().map(String::from);
        let dataset = &dataset
            .expecting(self.fields.iter().chain(&self.label).chain(&rank))
            .rereadable(session)?;
        let against = self
            .against
            .as_ref()
            .map(|against| against.expecting(&self.fields).rereadable(session))
            .transpose()?;
        dataset.check_comparable(&self.fields, self.matching)?;
        if let Some(against) = &against {
            for side in [dataset, against] {
                side.check_comparable(&self.fields, self.matching.across_splits())?;
            }
            Dataset::check_positions(&[against, dataset], session)?;
        }
        let fields = match &against {
            Some(against) if self.fields.is_empty() && self.cosine.is_none() => {
                sole_column(dataset, against, session)?
            }
            _ => self.fields.clone(),
        };
        let output = Output::new(
            dataset,
            &self.write,
            Style {
                mark: self.mark,
                terminate: false,
            },
            session,
        )?;
        let outputs: Vec<_> = output
            .iter()
            .flat_map(Output::paths)
            .chain(self.dropped.as_deref())
            .collect();
        let inputs: Vec<_> = [dataset].into_iter().chain(&against).collect();
        check_distinct(
            outputs.iter().copied(),
            self.write == Destination::Stdout,
            &inputs,
        )?;
        self.write
            .check_no_stale_files(dataset, &outputs, &inputs)?;
        let mut evidence = self.dropped.as_deref().map(Evidence::create).transpose()?;

        let passes = passes::Passes::new(
            self,
            &fields,
            dataset,
            against.as_ref(),
            output.as_ref(),
            session,
        );
        let is_similar = self.near.is_some() || self.cosine.is_some();
        let mut report = if is_similar {
            passes.run_similar(evidence.as_mut())
        } else {
            passes.run(evidence.as_mut())
        }?;
        super::check_unchanged(inputs)?;
        report.written = super::finish_output(output, evidence, &mut report.inputs)?;
        Ok(PrepReport {
            fields: self.fields.clone(),
            matching: self.matching,
            ..report
        })
    }
}

/// Whole rows would miss a leak whose id or label differs, and nothing is deleted on a guess.
fn sole_column(dataset: &Dataset, against: &Dataset, session: &Session) -> Result<Vec<String>> {
    for dataset in [dataset, against] {
        for input in 0..dataset.inputs.len() {
            let source = dataset.describe(input, session)?;
            // Any row of JSON may bring another key.
            if source.data_columns().len() > 1 || source.format.is_json() {
                let columns = crate::error::list(&source.columns);
                return Err(Error::options(format!(
                    "--against needs --fields to say what to compare; {} has {columns}",
                    source.name
                )));
            }
        }
    }
    Ok(vec!["1".into()])
}
