//! A filter's "seen", checked against an exact record.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bloomgate_core::count_flags;

use super::{ExactSetGate, Gate, Stats};
use crate::{Key, Result};

/// The exact record that a [`ConfirmedGate`] checks its filter against.
///
/// A closure `FnMut(Key) -> Result<bool>` is a history: it says whether your own store has the key.
/// Put each new key in that store before its next copy is offered.
pub trait History {
    /// Whether `key` was really seen.
    fn contains(&mut self, key: Key) -> Result<bool>;

    /// Corrects the filter's verdicts on a batch that is being offered.
    fn settle(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        settle_batch(keys, new, |position| self.contains(keys[position]))
    }

    /// The memory that the record holds in this process.
    fn bytes(&self) -> u64 {
        0
    }
}

/// Corrects a filter's verdicts on a batch. `is_stored` gets the position of each key that was
/// called seen, except for the repeats within the batch, which the caller has had no chance to
/// store.
pub fn settle_batch<E>(
    keys: &[Key],
    new: &mut [bool],
    mut is_stored: impl FnMut(usize) -> Result<bool, E>,
) -> Result<(), E> {
    let mut met = HashSet::with_capacity(keys.len());
    for (position, (key, is_new)) in keys.iter().zip(new).enumerate() {
        let is_first = met.insert(key);
        if is_first && !*is_new {
            *is_new = !is_stored(position)?;
        }
    }
    Ok(())
}

/// The number of keys that are `new` but did not pass the filter.
pub(crate) fn count_false_positives(new: &[bool], passed: &[bool]) -> u64 {
    let verdicts = new.iter().zip(passed);
    verdicts.filter(|&(new, passed)| new & !passed).count() as u64
}

impl<F: FnMut(Key) -> Result<bool>> History for F {
    fn contains(&mut self, key: Key) -> Result<bool> {
        self(key)
    }
}

/// An exact gate keeps the record itself, so it has the last word on every key.
impl History for ExactSetGate {
    fn contains(&mut self, key: Key) -> Result<bool> {
        Ok(!self.peek_key(key)?)
    }

    fn settle(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        new.copy_from_slice(&self.offer_keys(keys)?);
        Ok(())
    }

    fn bytes(&self) -> u64 {
        self.stats().bytes
    }
}

/// The rules of a [`ConfirmedGate`] without its filter and its history, for a caller who must not
/// hold the filter's lock while the history is asked. Threads may share a confirmer.
#[derive(Debug, Default)]
pub struct Confirmer {
    false_positives: AtomicU64,
}

impl Confirmer {
    /// A confirmer that has found this many false positives already.
    pub fn resume(false_positives: u64) -> Self {
        Self {
            false_positives: AtomicU64::new(false_positives),
        }
    }

    /// The number of new keys that the filter alone would have dropped.
    pub fn false_positives(&self) -> u64 {
        self.false_positives.load(Relaxed)
    }

    /// The verdicts on an offer, from the filter's (`passed`) as `settle` corrects them; see
    /// [`settle_batch`]. If `settle` fails, nothing is counted.
    pub fn confirm_offer<E>(
        &self,
        passed: &[bool],
        settle: impl FnOnce(&mut [bool]) -> Result<(), E>,
    ) -> Result<Vec<bool>, E> {
        let mut new = passed.to_vec();
        settle(&mut new)?;
        let found = count_false_positives(&new, passed);
        self.false_positives.fetch_add(found, Relaxed);
        Ok(new)
    }

    /// The verdicts on a peek, from the filter's (`passed`). `is_stored` gets the position of each
    /// key that was called seen.
    pub fn confirm_peek<E>(
        &self,
        passed: &[bool],
        mut is_stored: impl FnMut(usize) -> Result<bool, E>,
    ) -> Result<Vec<bool>, E> {
        let mut new = Vec::with_capacity(passed.len());
        for (position, &has_passed) in passed.iter().enumerate() {
            new.push(has_passed || !is_stored(position)?);
        }
        Ok(new)
    }

    /// The filter's figures, with its false positives counted as kept.
    pub fn correct(&self, filter: Stats) -> Stats {
        let false_positives = self.false_positives();
        Stats {
            kept: filter.kept + false_positives,
            dropped: filter.dropped.saturating_sub(false_positives),
            false_positives: Some(false_positives),
            ..filter
        }
    }
}

impl Clone for Confirmer {
    fn clone(&self) -> Self {
        Self::resume(self.false_positives())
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
    confirmer: Confirmer,
    /// The gate's own counts. The filter's also have the keys that it knew beforehand.
    offered: u64,
    kept: u64,
}

impl<G: Gate, H: History> ConfirmedGate<G, H> {
    /// Confirms the verdicts of `filter`, which must know every key that `history` already has.
    pub fn new(filter: G, history: H) -> Self {
        Self {
            filter,
            history,
            confirmer: Confirmer::default(),
            offered: 0,
            kept: 0,
        }
    }

    /// The gate whose verdicts are confirmed.
    pub fn filter(&self) -> &G {
        &self.filter
    }
}

impl<G: Gate, H: History> Gate for ConfirmedGate<G, H> {
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.offer_keys(&[key])? == [true])
    }

    fn peek_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.filter.peek_key(key)? || !self.history.contains(key)?)
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let passed = self.filter.offer_keys(keys)?;
        let settle = |new: &mut [bool]| self.history.settle(keys, new);
        let new = self.confirmer.confirm_offer(&passed, settle)?;
        self.offered += keys.len() as u64;
        self.kept += count_flags(&new);
        Ok(new)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let passed = self.filter.peek_keys(keys)?;
        let is_stored = |position: usize| self.history.contains(keys[position]);
        self.confirmer.confirm_peek(&passed, is_stored)
    }

    fn stats(&self) -> Stats {
        let filter = self.confirmer.correct(self.filter.stats());
        Stats {
            offered: self.offered,
            kept: self.kept,
            dropped: self.offered - self.kept,
            bytes: filter.bytes + self.history.bytes(),
            error_rate: 0.0,
            ..filter
        }
    }
}
