//! Jobs on datasets. Each is a set of options with a `run` method, returns a report that serialises
//! to the command's `--json`, and never prints.

mod audit;
mod columns;
mod conflicts;
mod contamination;
mod dedupe;
mod excerpt;
mod fingerprint;
mod inspect;
mod keys;
mod leakage;
mod limit;
mod prep;
mod similar;
mod sizing;
mod texts;

pub use audit::{
    Accuracy, Audit, AuditReport, CleanSplit, Cluster, Duplicates, Gallery, LabelConflicts, Predictions, find_splits,
};
pub use conflicts::LabelConflict;
pub use contamination::{Benchmark, BenchmarkReport, ContaminatedItem, Contamination, ContaminationReport, Occurrence};
pub use dedupe::{Dedupe, DedupeReport, GateReport, event_time};
pub use excerpt::Excerpt;
pub use fingerprint::{DatasetPrint, Fingerprint, FingerprintPart, FingerprintReport, Relation, Subject, Verdict};
pub use inspect::{Inspect, InspectReport, NearLevel, Repeated};
pub use keys::for_each_key;
pub use leakage::{Leak, Leakage, LeakageReport, LeakedRow, Levels, Overlap, Pair, Split};
pub use limit::Limit;
pub use prep::{Dropped, Keep, Prep, PrepReport};
use serde::Serialize;
pub use similar::{Cosine, Methods, Near, NearMethod, SemanticMethod, SimilarPair, Vectors};
pub use sizing::{Size, Sizing};
pub use texts::texts;

use crate::Format;

/// How many examples a report shows.
const EXAMPLES: usize = 5;

/// What was read.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Inputs {
    /// Each file, in order.
    pub files: Vec<InputSummary>,
    /// Empty lines and rows of bare separators. They are not rows, and are copied to the output.
    pub blank_rows: u64,
    /// Malformed rows that were skipped on request.
    pub bad_rows: u64,
    /// The first few of those.
    pub bad_row_examples: Vec<BadRow>,
    /// Where they were set aside, if rows were written.
    pub bad_rows_file: Option<String>,
    /// What was decided on the user's behalf, such as that a line is a title.
    pub notes: Vec<String>,
}

impl Inputs {
    fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.blank_rows += other.blank_rows;
        self.bad_rows += other.bad_rows;
        self.bad_row_examples.extend(other.bad_row_examples);
        self.notes.extend(other.notes);
    }
}

/// One file that was read.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct InputSummary {
    /// Its name.
    pub file: String,
    /// The format that it was read as.
    pub format: Format,
    /// Its rows.
    pub rows: u64,
    /// The number of its first row in its dataset.
    pub first_row: u64,
}

/// A malformed row.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BadRow {
    /// The file.
    pub file: String,
    /// Its line, from 1.
    pub line: Option<u64>,
    /// What is wrong with it.
    pub problem: String,
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Keeps the `count` smallest of `items`, sorted.
fn keep_smallest<T: Ord>(items: &mut Vec<T>, count: usize) {
    items.sort_unstable();
    items.truncate(count);
}

/// Fails if a file of any of `datasets` has changed. A pass checks only the dataset that it reads, so a job
/// with several calls this last, before it commits or reports anything.
fn check_unchanged<'a>(datasets: impl IntoIterator<Item = &'a crate::Dataset>) -> crate::Result<()> {
    for dataset in datasets {
        dataset.check_unchanged()?;
        dataset.check_no_new_files()?;
    }
    Ok(())
}

/// Commits a job's files, and returns the names of those that hold the kept rows.
fn finish_output(
    outputs: impl IntoIterator<Item = crate::write::Output>,
    evidence: Option<crate::write::Evidence>,
    inputs: &mut Inputs,
) -> crate::Result<Vec<String>> {
    let (mut files, mut to_stdout, mut set_aside) = (Vec::new(), None, Vec::new());
    for output in outputs {
        to_stdout = to_stdout.or(output.paths().next().is_none().then_some(files.len()));
        let (kept, bad_rows) = output.finish()?;
        files.extend(kept);
        set_aside.extend(bad_rows);
    }
    let (with_rows, has_bad_rows) = (files.len(), !set_aside.is_empty());
    files.extend(set_aside.into_iter().chain(evidence.map(|evidence| evidence.finish()).transpose()?));
    let written = crate::write::commit(files)?;
    inputs.bad_rows_file = has_bad_rows.then(|| written[with_rows].clone());
    let named = written.into_iter().take(with_rows).enumerate().filter(|(at, _)| to_stdout != Some(*at));
    Ok(named.map(|(_, name)| name).collect())
}
