//! The end of a job: its files take their names, unless an input has changed.

use super::Plan;
use crate::Result;
use crate::engine::Inputs;
use crate::write::{Evidence, Output, commit};

impl Plan {
    /// Fails if any input has changed. A pass checks only the dataset that it reads.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let datasets = self.parts.iter().map(|part| &part.dataset);
        for dataset in datasets.chain(&self.other_inputs) {
            dataset.check_unchanged()?;
            dataset.check_no_new_files()?;
        }
        Ok(())
    }

    /// Commits the job's files, and returns the names of those that hold the kept rows.
    /// `inputs` gains the plan's notes.
    pub(crate) fn commit(
        self,
        evidence: Option<Evidence>,
        inputs: &mut Inputs,
    ) -> Result<Vec<String>> {
        self.check_unchanged()?;
        inputs.notes.splice(0..0, self.notes);
        commit_outputs(
            self.parts.into_iter().filter_map(|part| part.output),
            evidence,
            inputs,
        )
    }
}

/// Commits all these files together, and returns the names of those that hold the kept rows.
/// `inputs` gains the name of the file to which malformed rows were set aside.
pub(crate) fn commit_outputs(
    outputs: impl IntoIterator<Item = Output>,
    evidence: Option<Evidence>,
    inputs: &mut Inputs,
) -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut to_stdout = Vec::new();
    let mut set_aside = Vec::new();
    for output in outputs {
        let has_name = output.paths().next().is_some();
        let (kept, bad_rows) = output.finish()?;
        if has_name {
            files.extend(kept);
        } else {
            to_stdout.extend(kept);
        }
        set_aside.extend(bad_rows);
    }
    let files_with_rows = files.len();
    let has_bad_rows = !set_aside.is_empty();
    files.extend(set_aside);
    if let Some(evidence) = evidence {
        files.push(evidence.finish()?);
    }
    commit(to_stdout)?;
    let mut written = commit(files)?;
    if has_bad_rows {
        inputs.bad_rows_file = Some(written[files_with_rows].clone());
    }
    written.truncate(files_with_rows);
    Ok(written)
}
