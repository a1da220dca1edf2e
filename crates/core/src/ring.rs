use std::collections::VecDeque;

use crate::{Error, Key, KeySet};

/// Generations of keys. New keys join the newest; forgetting drops the oldest whole.
#[derive(Clone)]
pub struct Ring<S> {
    older: VecDeque<S>,
    newest: S,
}

impl<S: KeySet> Ring<S> {
    /// A ring of one generation.
    pub fn new(first: S) -> Self {
        Self { older: VecDeque::new(), newest: first }
    }

    /// The generation that takes new keys.
    pub fn newest(&self) -> &S {
        &self.newest
    }

    /// Every generation, oldest first.
    pub fn generations(&self) -> impl Iterator<Item = &S> {
        self.older.iter().chain([&self.newest])
    }

    #[inline(never)]
    fn older_contain(&self, key: Key) -> bool {
        self.older.iter().any(|set| set.contains(key))
    }

    /// Starts a generation, and forgets all but the `keep` before it.
    pub fn rotate(&mut self, keep: usize) -> Result<(), Error> {
        let fresh = self.newest.fresh()?;
        self.older.push_back(std::mem::replace(&mut self.newest, fresh));
        self.older.drain(..self.older.len().saturating_sub(keep));
        Ok(())
    }
}

impl<S: KeySet> KeySet for Ring<S> {
    #[inline(always)]
    fn insert(&mut self, key: Key) -> Result<bool, Error> {
        if !self.older.is_empty() && self.older_contain(key) {
            return Ok(false);
        }
        self.newest.insert(key)
    }

    #[inline(always)]
    fn prefetch(&self, key: Key) {
        self.newest.prefetch(key);
    }

    fn contains(&self, key: Key) -> bool {
        self.generations().any(|set| set.contains(key))
    }

    fn insert_flagged(&mut self, keys: &[Key], new: &mut [bool]) -> Result<(), Error> {
        self.older.iter().for_each(|set| set.unflag_present(keys, new));
        self.newest.insert_flagged(keys, new)
    }

    fn unflag_present(&self, keys: &[Key], new: &mut [bool]) {
        self.generations().for_each(|set| set.unflag_present(keys, new));
    }

    fn count(&self) -> u64 {
        self.generations().map(S::count).sum()
    }

    fn bytes(&self) -> u64 {
        self.generations().map(S::bytes).sum()
    }

    fn error_rate(&self) -> f64 {
        crate::bloom::any_of(self.generations().map(S::error_rate))
    }

    fn fill_ratio(&self) -> Option<f64> {
        let set = self.generations().map(|set| Some(set.fill_ratio()? * set.bytes() as f64));
        Some(set.sum::<Option<f64>>()? / self.bytes() as f64)
    }

    fn growths(&self) -> u64 {
        self.generations().map(S::growths).sum()
    }

    fn fresh(&self) -> Result<Self, Error> {
        self.newest.fresh().map(Self::new)
    }
}
