//! What a gate is asked about a batch.

use std::time::Duration;

use bloomgate::gate::Batch;
use bloomgate::{Gate, Key, Result};

#[derive(Clone, Copy)]
pub enum Question<'a> {
    Offer { times: Option<&'a [i64]> },
    Peek { within: Option<Duration> },
}

impl Question<'_> {
    /// An offer with no event times.
    pub const OFFER: Self = Self::Offer { times: None };

    pub fn ask(self, gate: &mut dyn Gate, batch: Batch) -> Result<Vec<bool>> {
        match self {
            Self::Offer { times } => gate.offer_batch(batch, times),
            Self::Peek { within } => gate.peek_batch(batch, within),
        }
    }

    /// Asks about the keys that are not [`Key::NONE`]. The others are always new.
    pub fn ask_about_keys(self, gate: &mut dyn Gate, keys: &[Key]) -> Result<Vec<bool>> {
        // `contains` would branch on every key.
        let has_blanks = keys
            .iter()
            .fold(false, |any, key| any | (*key == Key::NONE));
        if !has_blanks {
            return self.ask(gate, Batch::Keys(keys));
        }
        match self {
            Self::Offer { times } => {
                let keyed = Selection::of(keys, times, |_| true);
                let verdicts =
                    gate.offer_batch(Batch::Keys(&keyed.keys), keyed.times.as_deref())?;
                Ok(keyed.spread(verdicts))
            }
            Self::Peek { within } => {
                let keyed = Selection::of(keys, None, |_| true);
                let verdicts = gate.peek_batch(Batch::Keys(&keyed.keys), within)?;
                Ok(keyed.spread(verdicts))
            }
        }
    }
}

/// Some of a batch's keys, with their event times.
pub struct Selection {
    pub keys: Vec<Key>,
    pub times: Option<Vec<i64>>,
    /// The position of each key in the batch.
    positions: Vec<usize>,
    batch_size: usize,
}

impl Selection {
    /// The keys at the `wanted` positions, apart from [`Key::NONE`], which no gate is asked about.
    pub fn of(keys: &[Key], times: Option<&[i64]>, wanted: impl Fn(usize) -> bool) -> Self {
        let positions: Vec<_> = (0..keys.len())
            .filter(|&at| keys[at] != Key::NONE && wanted(at))
            .collect();
        Self {
            keys: positions.iter().map(|&at| keys[at]).collect(),
            times: times.map(|times| positions.iter().map(|&at| times[at]).collect()),
            positions,
            batch_size: keys.len(),
        }
    }

    /// The verdicts on the whole batch, in which the keys that were not selected are new.
    pub fn spread(&self, verdicts: Vec<bool>) -> Vec<bool> {
        let mut all = vec![true; self.batch_size];
        for (&position, is_new) in self.positions.iter().zip(verdicts) {
            all[position] = is_new;
        }
        all
    }
}
