//! Writing rows: as they came in unless the user converts them, into files that appear whole or
//! not at all.
//!
//! A [`Destination`] is what the user asked for, and gives one target for each file to be written.
//! An [`Output`] encodes each chunk into a piece, on any thread, and hands the pieces in order to
//! the target's writer. The files that are [`Finished`] take their names together, in [`commit`].

mod append;
mod destination;
mod evidence;
mod file;
mod finished;
mod guards;
mod method;
mod naming;
mod outlet;
mod output;
mod pack;
#[cfg(feature = "tables")]
mod table;
mod target;
mod text;

pub use destination::Destination;
pub(crate) use evidence::{Evidence, Proof};
pub use file::save_files;
pub(crate) use finished::{Finished, commit};
pub(crate) use guards::check_distinct;
pub(crate) use outlet::Outlet;
pub(crate) use output::Output;

use crate::read::Header;
use crate::{Error, Result};

/// The column that `--mark` adds.
const MARK_COLUMN: &str = "is_duplicate";

/// How rows are written.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Style {
    /// Write every row, with a column that says whether the row would be dropped.
    pub(crate) mark: bool,
    /// End the last row with a line break even if it had none.
    pub(crate) terminate: bool,
}

/// Fails if the mark's column would repeat one of the `columns` of `file`.
fn check_markable(file: &str, columns: &[String]) -> Result<()> {
    if Header::new(columns).find(MARK_COLUMN).is_some() {
        let problem = format!("it already has a column {MARK_COLUMN:?}; remove or rename it");
        return Err(Error::data(file, None, problem));
    }
    Ok(())
}

/// The text of a row's mark.
fn mark_text(is_kept: bool) -> &'static [u8] {
    if is_kept { b"false" } else { b"true" }
}
