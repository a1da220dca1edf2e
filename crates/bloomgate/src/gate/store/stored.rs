//! What a file needs from a gate, and how each kind of gate is read back.

use std::io::{self, Write};

use super::codec::Bounded;
use super::format::Content;
use crate::gate::{AnyGate, NearGate, RowKind, local};

/// A gate that a [`Store`](super::Store) can keep.
pub(crate) trait Stored {
    fn content(&self) -> Content;

    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()>;

    /// About the number of bytes that `write_snapshot` writes.
    fn snapshot_size(&self) -> u64;

    /// The changes since the last call, as a record for the log. `None` if only a snapshot will do.
    /// The gate need not note the coming changes once they take more than `next_budget` bytes.
    fn take_record(&mut self, next_budget: u64) -> Option<Vec<u8>>;

    /// Makes the changes that a record describes.
    fn replay(&mut self, record: &mut Bounded) -> io::Result<()>;

    /// The number of items that the gate was offered.
    fn offered(&self) -> u64;

    /// The gate's record of what a row is. A change to the record is stored with the next commit.
    fn row_kind(&mut self) -> &mut Option<RowKind>;

    /// Peeks as at the time `now`, and leaves the gate's own time where it was.
    #[cfg(feature = "redis")]
    fn peek_at(
        &mut self,
        keys: &[crate::Key],
        now: i64,
        span: Option<std::time::Duration>,
    ) -> crate::Result<Vec<bool>>;
}

/// The files that a caller accepts, and the function that reads their snapshots.
pub(in crate::gate) struct Decoder<G: ?Sized> {
    pub(super) accepted: &'static [Content],
    pub(super) read_snapshot: fn(Content, &mut Bounded) -> io::Result<Box<G>>,
}

pub(super) const ANY_GATE: Decoder<dyn AnyGate> = Decoder {
    accepted: &[Content::KeyGate, Content::NearGate],
    read_snapshot: read_any_snapshot,
};

pub(super) const KEY_GATE: Decoder<dyn AnyGate> = Decoder {
    accepted: &[Content::KeyGate],
    read_snapshot: read_any_snapshot,
};

pub(in crate::gate) const NEAR_GATE: Decoder<NearGate> = Decoder {
    accepted: &[Content::NearGate],
    read_snapshot: |_, bytes| NearGate::read_snapshot(bytes),
};

fn read_any_snapshot(content: Content, bytes: &mut Bounded) -> io::Result<Box<dyn AnyGate>> {
    if content == Content::NearGate {
        return Ok(NearGate::read_snapshot(bytes)?);
    }
    local::read_snapshot(bytes)
}
