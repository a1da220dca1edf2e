//! What a gate does to training, measured: an online learner, a stream with planted duplicates, and charts.
//!
//! ```
//! use bloomgate::{ExactSetGate, Gate};
//! use bloomgate_lab::{Classifier, Loss};
//!
//! let (mut gate, mut model) = (ExactSetGate::new(), Classifier::new(Loss::Log));
//! for (text, label) in [("late goal wins", "sport"), ("probe in orbit", "space"), ("late goal wins", "sport")] {
//!     if gate.offer(text)? {
//!         model.observe(text, &label)?;
//!     }
//! }
//! assert_eq!((model.observed(), model.predict("a new orbit")), (2, Some(&"space")));
//! # Ok::<(), bloomgate::Error>(())
//! ```

pub mod charts;
mod classifier;
mod compare;
pub mod corpus;
mod demo;
mod doctor;
mod speed;
mod vectorizer;

pub use classifier::{Classifier, Loss};
pub use compare::{Compare, Comparison, Effect, Run};
pub use demo::{Demo, Insertion};
pub use doctor::{Check, Diagnosis, Health, diagnose};
pub use speed::{Speed, SpeedReport, measure_speed};
pub use vectorizer::{FEATURES, Features, Vectorizer};

/// The `nth` random number of a seed, below `bound`. It is a hash, so it is the same everywhere.
fn draw(seed: u64, nth: u64, bound: usize) -> usize {
    bloomgate::Key::of((u128::from(seed) << 64 | u128::from(nth)).to_le_bytes()).shard(bound as u64)
        as usize
}
