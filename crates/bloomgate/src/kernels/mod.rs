//! The steps of the jobs, for an engine that does its own shuffling. Each takes one batch.

mod buckets;
mod components;
mod verify;

pub use buckets::{Banded, Membership, band_keys, scatter, shared_buckets};
pub use components::Components;
pub use verify::{choose, link, pack};

use crate::engine::{Decision, Scan};
pub use crate::jobs::FingerprintPart;
use crate::key::{Matcher, Value};
use crate::read::{Rows, Selector};
use crate::{Dataset, Result, Session};

/// Gives `take` the value of each row of `batch`, in order and on this thread. A field that no row has
/// is null, since other batches may have it.
pub fn for_each_value(
    batch: &Dataset,
    fields: &[String],
    mut take: impl FnMut(&[Value], &mut Matcher) + Send,
) -> Result<()> {
    let selectors = [Selector {
        optional: true,
        ..Selector::of(fields)
    }];
    let session = Session {
        threads: Some(1),
        ..Session::default()
    };
    let mut matcher = Matcher::default();
    let give = |rows: &Rows, ()| {
        take(&rows.values[0], &mut matcher);
        Ok(Decision::Next)
    };
    Scan::new(batch, &selectors, &session, "reading").run(|_, _| (), give)?;
    Ok(())
}
