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
mod prep;
mod similar;
mod sizing;
mod texts;

pub use audit::{
    Accuracy, AuditReport, CleanSplit, Cluster, Duplicates, Gallery, LabelConflicts, Predictions,
    find_splits,
};
pub use conflicts::LabelConflict;
pub use contamination::{BenchmarkReport, ContaminatedItem, ContaminationReport, Occurrence};
pub use dedupe::{Dedupe, DedupeReport, GateReport, event_time};
pub use excerpt::Excerpt;
pub use fingerprint::{
    DatasetPrint, FingerprintPart, FingerprintReport, Relation, Subject, Verdict,
};
pub use inspect::{InspectReport, NearLevel, Repeated};
pub use keys::for_each_key;
pub use leakage::{Leak, LeakageReport, LeakedRow, Levels, Overlap, Pair, Split};
pub use prep::{Dropped, PrepReport};
pub use similar::{Methods, NearMethod, SemanticMethod, SimilarPair};
pub use sizing::Sizing;
pub use texts::texts;

pub use crate::engine::{BadRow, InputSummary, Inputs};
pub use crate::read::Vectors;
pub use crate::report::*;
pub use crate::spec::*;

/// How many examples a report shows.
const EXAMPLES: usize = 5;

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
fn check_unchanged<'a>(
    datasets: impl IntoIterator<Item = &'a crate::Dataset>,
) -> crate::Result<()> {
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
    files.extend(
        set_aside
            .into_iter()
            .chain(evidence.map(|evidence| evidence.finish()).transpose()?),
    );
    let written = crate::write::commit(files)?;
    inputs.bad_rows_file = has_bad_rows.then(|| written[with_rows].clone());
    let named = written
        .into_iter()
        .take(with_rows)
        .enumerate()
        .filter(|(at, _)| to_stdout != Some(*at));
    Ok(named.map(|(_, name)| name).collect())
}
