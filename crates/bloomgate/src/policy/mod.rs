//! What jobs make of matches: the rows to drop, the copies in a dataset, and the leaks between splits.

pub(crate) mod copies;
pub(crate) mod drops;
pub(crate) mod leaks;
