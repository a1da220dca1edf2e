//! The keys that a stored gate has taken since its last commit.

use std::io::{self, Write};

use crate::Key;
use crate::gate::store::codec::{put, put_keys};

/// The bytes before the keys of a run: its slice's number and its count.
const RUN_HEAD_BYTES: u64 = 16;

/// Keys that went into one slice, one after the other.
#[derive(Debug, Clone)]
struct Run {
    slice: i64,
    keys: Vec<Key>,
}

/// The keys for the next record of a gate's log.
#[derive(Debug, Clone)]
pub(super) struct Journal {
    runs: Vec<Run>,
    bytes: u64,
    /// Past this size a snapshot is smaller than the log would be, so keys are no longer noted.
    budget: u64,
}

impl Journal {
    pub(super) fn new(budget: u64) -> Self {
        Self {
            runs: Vec::new(),
            bytes: 0,
            budget,
        }
    }

    /// The number of bytes that [`write`](Self::write) writes.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether the journal describes every change to the gate.
    pub(super) fn is_complete(&self) -> bool {
        self.bytes <= self.budget
    }

    /// Marks the journal as incomplete, after a change that a list of keys cannot describe.
    pub(super) fn give_up(&mut self) {
        self.bytes = u64::MAX;
    }

    pub(super) fn add_all(&mut self, slice: i64, keys: &[Key]) {
        let Some(noted) = self.keys_of_run(slice) else {
            return;
        };
        noted.extend_from_slice(keys);
        self.bytes += size_of_val(keys) as u64;
    }

    /// Adds the keys that are flagged in `new`.
    pub(super) fn add_new(&mut self, slice: i64, keys: &[Key], new: &[bool]) {
        let Some(noted) = self.keys_of_run(slice) else {
            return;
        };
        let start = noted.len();
        noted.extend_from_slice(keys);
        // The loop has no branch, since no predictor can guess the verdicts.
        let mut end = start;
        for (&key, &is_new) in keys.iter().zip(new) {
            noted[end] = key;
            end += usize::from(is_new);
        }
        noted.truncate(end);
        self.bytes += ((end - start) * size_of::<Key>()) as u64;
    }

    /// The list that takes the next keys of `slice`. `None` if keys are no longer noted.
    fn keys_of_run(&mut self, slice: i64) -> Option<&mut Vec<Key>> {
        if !self.is_complete() {
            self.runs.clear();
            return None;
        }
        if self.runs.last().is_none_or(|run| run.slice != slice) {
            self.runs.push(Run {
                slice,
                keys: Vec::new(),
            });
            self.bytes += RUN_HEAD_BYTES;
        }
        self.runs.last_mut().map(|run| &mut run.keys)
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for run in &self.runs {
            put(out, &[run.slice as u64])?;
            put_keys(out, &run.keys)?;
        }
        Ok(())
    }
}
