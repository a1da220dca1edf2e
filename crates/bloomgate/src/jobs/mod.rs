//! Jobs on datasets. Each is a set of options with a `run` method, returns a report that serialises
//! to the command's `--json`, and never prints.
//!
//! A job resolves a plan, has its rows matched, decides what the matches mean, and writes.

mod audit;
mod contamination;
mod dedupe;
mod evidence;
mod fingerprint;
mod inspect;
mod keys;
mod leakage;
mod prep;
mod sizing;
mod texts;

pub use audit::find_splits;
pub use dedupe::{Dedupe, DedupeReport, GateReport, event_time};
pub use fingerprint::{FingerprintPart, FingerprintReport, Relation, Subject, Verdict};
pub use keys::for_each_key;
pub use texts::texts;

pub use crate::engine::{BadRow, InputSummary, Inputs};
pub use crate::levels::{Methods, NearMethod, SemanticMethod};
pub use crate::read::Vectors;
pub use crate::report::*;
pub use crate::spec::*;
