//! Duplicate detection for ML pipelines.
//!
//! For streams, a [`Gate`] answers "seen this before?":
//!
//! ```
//! use bloomgate::{BloomGate, Gate};
//!
//! let mut gate = BloomGate::new(1_000_000, 0.01)?;
//! assert!(gate.offer("Markets rally")?);
//! assert!(!gate.offer("Markets rally")?);
//! # Ok::<(), bloomgate::Error>(())
//! ```
//!
//! For datasets, each of the [`jobs`] takes options and returns a report:
//!
//! ```
//! use bloomgate::jobs::Prep;
//! use bloomgate::{Dataset, Session};
//!
//! let data = Dataset::open(["../../samples/train.csv"])?;
//! let prep = Prep { fields: vec!["text".into()], ..Prep::default() };
//! let report = prep.run(&data, &Session::default())?;
//! assert_eq!((report.rows, report.dropped), (24, 3));
//! # Ok::<(), bloomgate::Error>(())
//! ```

mod engine;
mod error;
pub mod gate;
pub mod jobs;
pub mod kernels;
mod keywords;
mod levels;
mod message;
mod plan;
mod policy;
pub mod read;
mod report;
mod session;
mod spec;
mod staging;
mod system;
pub mod units;
mod write;

pub use bloomgate_core::bloom::{BloomFilter, GrowingFilter, Shape};
pub use bloomgate_core::key::{self, Key, Matching};
#[doc(hidden)]
pub use bloomgate_core::reserve_large;
pub use bloomgate_core::text::Shingle;
pub use error::{Error, Result};
pub use gate::{BloomGate, ConfirmedGate, ExactSetGate, Gate, NullGate, OnFull, SharedGate, Stats};
pub use message::{Hint, Message, Spelling};
pub use read::{Dataset, Format, Quoting, ReadOptions};
pub use session::{Progress, Session};
pub use write::{Destination, save_files};
