//! What the user asks for. Each option is written here once, for Rust, the command, Python and Spark.

mod audit;
mod contamination;
mod cosine;
mod fingerprint;
mod inspect;
mod keep;
mod leakage;
mod level;
mod limit;
mod near;
mod prep;
mod size;

pub use audit::Audit;
pub use contamination::{Benchmark, Contamination};
pub use cosine::Cosine;
pub use fingerprint::Fingerprint;
pub use inspect::Inspect;
pub use keep::Keep;
pub use leakage::Leakage;
pub use level::Level;
pub use limit::Limit;
pub use near::Near;
pub use prep::Prep;
pub use size::Size;
