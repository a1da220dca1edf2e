//! What a gate does to training, measured: an online learner, a stream with planted duplicates, and
//! charts.
//!
//! ```
//! use bloomgate::{ExactSetGate, Gate};
//! use bloomgate_lab::{Classifier, Loss};
//!
//! let rows = [
//!     ("late goal wins", "sport"),
//!     ("probe in orbit", "space"),
//!     ("late goal wins", "sport"),
//! ];
//! let mut gate = ExactSetGate::new();
//! let mut model = Classifier::new(Loss::Log);
//! for (text, label) in rows {
//!     if gate.offer(text)? {
//!         model.observe(text, &label)?;
//!     }
//! }
//! assert_eq!(model.observed(), 2);
//! assert_eq!(model.predict("a new orbit"), Some(&"space"));
//! # Ok::<(), bloomgate::Error>(())
//! ```

pub mod charts;
mod classifier;
mod compare;
mod comparison;
pub mod corpus;
mod demo;
mod doctor;
mod random;
mod speed;
mod statistics;
mod vectorizer;

pub use classifier::{Classifier, Loss};
pub use compare::Compare;
pub use comparison::{Comparison, Effect, Run};
pub use demo::{Demo, Insertion};
pub use doctor::{Check, Diagnosis, Health, diagnose};
pub use speed::{Speed, SpeedReport, measure_speed};
pub use vectorizer::{FEATURES, Features, Vectorizer};
