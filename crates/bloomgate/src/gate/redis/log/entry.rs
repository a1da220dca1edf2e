//! An entry of the log: a JSON head, and the bytes of a batch.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Key;
use crate::gate::redis::batch::{Batch, OwnedBatch};

/// An entry of the log, apart from its batch.
#[derive(Deserialize)]
pub(super) struct Head {
    pub(super) kind: EntryKind,
    pub(super) client: String,
    pub(super) sequence: u64,
    /// The server's time, in ms.
    pub(super) time: i64,
    /// The time of the entry before, which shows a log that has taken another course.
    pub(super) after: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum EntryKind {
    /// An offer whose new keys are final.
    Offer,
    /// An offer whose new keys are pending.
    Claim,
    /// An offer that wins only released keys. The gate, its counts and its time stay as they are.
    Retake,
    /// A retake whose new keys are pending.
    Reclaim,
    /// Keys to release, which the client won and has not used.
    Return,
    /// The client's claims up to this sequence number are final.
    Settle,
    /// The client's claims up to this sequence number are void.
    Release,
}

/// The bytes of a batch: its keys, followed by their event times if it has any.
pub(super) fn pack(batch: Batch<'_>) -> Cow<'_, [u8]> {
    let keys: &[u8] = bytemuck::cast_slice(batch.keys);
    if batch.times.is_empty() {
        return Cow::Borrowed(keys);
    }
    Cow::Owned([keys, bytemuck::cast_slice(batch.times)].concat())
}

pub(super) fn unpack(bytes: &[u8], has_times: bool) -> OwnedBatch {
    let time_bytes = if has_times { size_of::<i64>() } else { 0 };
    let count = bytes.len() / (size_of::<Key>() + time_bytes);
    let (keys, times) = bytes.split_at(count * size_of::<Key>());
    OwnedBatch {
        keys: bytemuck::pod_collect_to_vec(keys),
        times: bytemuck::pod_collect_to_vec(times),
    }
}
