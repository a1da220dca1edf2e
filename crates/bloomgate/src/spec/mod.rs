//! What the user asks for. Each option is written here once, for Rust, the command, Python and
//! Spark.
//!
//! The options of each job implement `Deserialize` under the keywords that users type in Python.
//! Datasets are skipped, and the caller sets them. A keyword that no field reads is an error.
//!
//! Keywords that only make sense together, such as `near` and `shingle`, are read by one function
//! beside their type, which a job names in `#[serde(flatten, deserialize_with = "…")]`.

mod audit;
mod contamination;
mod cosine;
mod counts;
mod destination;
mod fields;
mod fingerprint;
mod inspect;
mod keep;
mod leakage;
mod level;
mod limit;
mod near;
mod prep;
mod size;
#[cfg(test)]
mod tests;

pub use audit::Audit;
pub use contamination::{Benchmark, Contamination};
pub use cosine::Cosine;
pub use counts::Counts;
pub use fields::FieldNames;
pub use fingerprint::Fingerprint;
pub use inspect::Inspect;
pub use keep::Keep;
pub use leakage::Leakage;
pub(crate) use level::Criterion;
pub use level::Level;
pub use limit::Limit;
pub use near::Near;
pub use prep::Prep;
pub use size::Size;
