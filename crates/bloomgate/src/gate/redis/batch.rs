//! Keys on their way to a gate, with their event times if the gate runs on event time.

use std::ops::Range;

use crate::Key;

/// A batch that owns its keys and times.
#[derive(Default)]
pub(super) struct OwnedBatch {
    pub(super) keys: Vec<Key>,
    pub(super) times: Vec<i64>,
}

impl OwnedBatch {
    pub(super) fn as_batch(&self) -> Batch<'_> {
        Batch {
            keys: &self.keys,
            times: &self.times,
        }
    }
}

/// Keys and their event times.
#[derive(Clone, Copy, Default)]
pub(super) struct Batch<'a> {
    pub(super) keys: &'a [Key],
    /// One time for each key, or none at all if the gate does not run on event time.
    pub(super) times: &'a [i64],
}

impl<'a> Batch<'a> {
    pub(super) fn untimed(keys: &'a [Key]) -> Self {
        Self { keys, times: &[] }
    }

    pub(super) fn len(self) -> usize {
        self.keys.len()
    }

    pub(super) fn time(self, position: usize) -> Option<i64> {
        self.times.get(position).copied()
    }

    /// The next `most` keys after the first `done`, or as many as there are.
    pub(super) fn next_part(self, done: usize, most: usize) -> Self {
        let part: Range<usize> = done..self.len().min(done + most);
        Self {
            keys: &self.keys[part.clone()],
            times: self.times.get(part).unwrap_or_default(),
        }
    }

    /// The keys at `positions`, with their times.
    pub(super) fn select(self, positions: impl IntoIterator<Item = usize>) -> OwnedBatch {
        let mut selected = OwnedBatch::default();
        for position in positions {
            selected.keys.push(self.keys[position]);
            if let Some(time) = self.time(position) {
                selected.times.push(time);
            }
        }
        selected
    }

    pub(super) fn to_owned_batch(self) -> OwnedBatch {
        OwnedBatch {
            keys: self.keys.into(),
            times: self.times.into(),
        }
    }
}

/// The positions at which `items` has `wanted`.
pub(super) fn positions_of<T: PartialEq>(items: &[T], wanted: T) -> Vec<usize> {
    (0..items.len())
        .filter(|position| items[*position] == wanted)
        .collect()
}
