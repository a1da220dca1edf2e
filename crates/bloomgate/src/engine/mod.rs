//! How a job runs: chunks are parsed and hashed in parallel and decided in order, and keys that
//! must meet each other are grouped in partitions, which go to disk when memory is short.

mod entries;
mod feed;
mod inputs;
mod ledger;
mod locator;
mod partitions;
mod pass;
mod row_order;
mod scan;
mod spill;
mod spool;
mod threads;
mod turn;

pub(crate) use entries::Entries;
#[cfg(feature = "tables")]
pub(crate) use entries::retain;
pub use inputs::{BadRow, InputSummary, Inputs};
pub(crate) use ledger::Ledger;
pub(crate) use locator::Locator;
pub(crate) use partitions::Partitions;
pub(crate) use row_order::RowOrder;
pub(crate) use scan::{Decision, PendingWrite, RowSink, Scan};
pub(crate) use spool::Spool;
pub(crate) use threads::{lock, map_parallel, on_threads};
