//! Texts as words.

mod runs;

pub use runs::{PADDING, Runs};
