//! Changes to a whole gate: merging and clearing.

use bloomgate_core::KeySet;

use super::{LocalGate, State, ring_of};
use crate::gate::{OnFull, Settings};
use crate::{Error, Result};

fn other_settings() -> Error {
    Error::options("only gates with the same settings can be merged")
}

/// Whether a gate with the settings `theirs` can be added to a gate with the settings `own`.
fn are_alike(own: &Settings, theirs: &Settings) -> bool {
    let mut theirs = theirs.clone();
    // A gate that a program made records no fields, and may be merged with any.
    if own.fields.is_none() || theirs.fields.is_none() {
        theirs.fields.clone_from(&own.fields);
    }
    *own == theirs
}

impl<S: KeySet + Clone> LocalGate<S> {
    /// Merges `other` into this gate. `None` stands for a gate of another kind.
    pub(in crate::gate) fn add_keys_of(&mut self, other: Option<&Self>) -> Result<()> {
        let other = other.ok_or_else(other_settings)?;
        self.check_mergeable(other)?;
        // The work is done on a copy, so that an error changes nothing.
        let mut merged = self.clone();
        if merged.state.rows.is_none() {
            merged.state.rows.clone_from(&other.state.rows);
        }
        merged.state.timeline.tick(other.state.timeline.watermark());
        for slice in other.ring.slices() {
            if slice.set.count() > 0 {
                merged.move_to(slice.number)?;
                merged.ring.open_set().union(&slice.set)?;
            }
        }
        if self.settings.on_full == OnFull::Error
            && let Some(capacity) = self.settings.capacity
            && merged.ring.sum(S::count) > capacity
        {
            return Err(Error::Full { capacity });
        }
        merged.state.offered += other.state.offered;
        merged.state.kept += other.state.kept;
        merged.require_snapshot();
        *self = merged;
        Ok(())
    }

    fn check_mergeable(&self, other: &Self) -> Result<()> {
        if !are_alike(&self.settings, &other.settings) {
            return Err(other_settings());
        }
        if self.settings.on_full == OnFull::Rotate {
            return Err(Error::options(
                "gates that rotate by count cannot be merged, since their generations do not \
                 line up",
            ));
        }
        if let Some(own_rows) = &self.state.rows
            && let Some(their_rows) = &other.state.rows
            && !own_rows.can_merge_with(their_rows)
        {
            return Err(Error::options(
                "these gates were made from different kinds of rows or different columns",
            ));
        }
        Ok(())
    }

    pub(in crate::gate) fn forget_all(&mut self) -> Result<()> {
        self.ring = ring_of(self.ring.open().set.fresh()?);
        self.state = State::default();
        self.require_snapshot();
        Ok(())
    }

    /// Makes the next commit write the whole gate.
    fn require_snapshot(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.give_up();
        }
        self.note_change();
    }
}
