//! What jobs return: their figures, examples, findings and verdicts. Nothing here prints.

mod audit;
mod contamination;
mod examples;
mod findings;
mod inspect;
mod leakage;
mod predictions;
mod prep;
mod survey;

pub use audit::{
    AuditReport, CleanSplit, Cluster, DatasetPrint, Duplicates, Gallery, LabelConflicts,
};
pub use contamination::{BenchmarkReport, ContaminatedItem, ContaminationReport, Occurrence};
pub use examples::{Excerpt, LabelConflict, SimilarPair};
pub(crate) use examples::{Finder, View, look_up_rows};
pub use findings::{Assessment, AuditVerdict, Finding, Fix, Problem, Severity};
pub use inspect::{InspectReport, NearLevel, Repeated, Sizing};
pub use leakage::{Leak, LeakageReport, LeakedRow, Levels, Overlap, Pair, Split};
pub use predictions::{Accuracy, Predictions};
pub use prep::{Dropped, PrepReport};

/// `part` as a share of `whole`, which may be zero.
pub(crate) fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
