use std::collections::HashSet;

use bloomgate_core::count_flags;

use super::{ExactSetGate, Gate, Stats};
use crate::{Key, Result};

/// The exact record that a [`ConfirmedGate`] checks its filter against.
///
/// A closure `FnMut(Key) -> Result<bool>` is one: it says whether your own store has the key. Put
/// each new key in that store before its next copy is offered.
pub trait History {
    /// Whether `key` was really seen.
    fn contains(&mut self, key: Key) -> Result<bool>;

    /// Corrects the filter's verdicts on a batch that is being offered.
    fn settle(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        settle_batch(keys, new, |position| self.contains(keys[position]))
    }

    /// The memory that it holds in this process.
    fn bytes(&self) -> u64 {
        0
    }
}

/// Corrects a filter's verdicts on a batch. `is_stored` gets the position of each key that was called
/// seen, except for the repeats within the batch, which the caller has had no chance to store.
pub fn settle_batch<E>(
    keys: &[Key],
    new: &mut [bool],
    mut is_stored: impl FnMut(usize) -> Result<bool, E>,
) -> Result<(), E> {
    let mut met = HashSet::with_capacity(keys.len());
    for (position, (key, new)) in keys.iter().zip(new).enumerate() {
        let is_first = met.insert(key);
        *new = *new || (is_first && !is_stored(position)?);
    }
    Ok(())
}

impl<F: FnMut(Key) -> Result<bool>> History for F {
    fn contains(&mut self, key: Key) -> Result<bool> {
        self(key)
    }
}

/// An exact gate keeps the record itself, so it has the last word on every key.
impl History for ExactSetGate {
    fn contains(&mut self, key: Key) -> Result<bool> {
        self.peek_key(key).map(|new| !new)
    }

    fn settle(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        new.copy_from_slice(&self.offer_keys(keys)?);
        Ok(())
    }

    fn bytes(&self) -> u64 {
        self.stats().bytes
    }
}

/// A filter whose "seen" is checked against a [`History`], so that no new key is lost.
///
/// ```
/// use bloomgate::{BloomGate, ConfirmedGate, ExactSetGate, Gate};
///
/// let mut gate = ConfirmedGate::new(BloomGate::new(1000, 0.2)?, ExactSetGate::new());
/// gate.offer_many((0..1000).map(|number| number.to_string()))?;
/// assert_eq!(gate.stats().kept, 1000);
/// assert!(gate.stats().false_positives > Some(0));
/// # Ok::<(), bloomgate::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ConfirmedGate<G, H> {
    filter: G,
    history: H,
    offered: u64,
    kept: u64,
    false_positives: u64,
}

impl<G: Gate, H: History> ConfirmedGate<G, H> {
    /// Confirms the verdicts of `filter`, which must know every key that `history` already has.
    pub fn new(filter: G, history: H) -> Self {
        Self {
            filter,
            history,
            offered: 0,
            kept: 0,
            false_positives: 0,
        }
    }

    /// The gate whose verdicts are confirmed.
    pub fn filter(&self) -> &G {
        &self.filter
    }
}

impl<G: Gate, H: History> Gate for ConfirmedGate<G, H> {
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.offer_keys(&[key])?[0])
    }

    fn peek_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.filter.peek_key(key)? || !self.history.contains(key)?)
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let filtered = self.filter.offer_keys(keys)?;
        let mut new = filtered.clone();
        self.history.settle(keys, &mut new)?;
        self.offered += keys.len() as u64;
        self.kept += count_flags(&new);
        self.false_positives += new
            .iter()
            .zip(filtered)
            .filter(|(new, passed)| **new & !passed)
            .count() as u64;
        Ok(new)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let filtered = self.filter.peek_keys(keys)?;
        keys.iter()
            .zip(filtered)
            .map(|(&key, new)| Ok(new || !self.history.contains(key)?))
            .collect()
    }

    fn stats(&self) -> Stats {
        let filter = self.filter.stats();
        Stats {
            offered: self.offered,
            kept: self.kept,
            dropped: self.offered - self.kept,
            bytes: filter.bytes + self.history.bytes(),
            error_rate: 0.0,
            false_positives: Some(self.false_positives),
            ..filter
        }
    }
}
