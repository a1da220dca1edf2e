//! Rows with equal keys: exact, normalised or as addresses.
//!
//! [`Comparison`](comparison::Comparison) is the one rule. An [`EqualIndex`] applies it to each
//! partition of the keys, and [`match_while_reading`] to all rows as they come.

mod comparison;
mod conflicts;
mod index;
mod one_pass;
mod rules;

pub(crate) use conflicts::{Conflict, Conflicts};
pub(crate) use index::EqualIndex;
pub(crate) use one_pass::match_while_reading;
pub(crate) use rules::{KeyColumn, Rules, ranks};
