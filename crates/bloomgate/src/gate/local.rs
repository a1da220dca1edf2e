//! Gates in this process's memory, and what they do when they are full.

use bloomgate_core::{KeyIndex, KeySet, Ring, count_flags};
use serde::{Deserialize, Serialize};

use super::{Gate, Stats};
use crate::{Error, GrowingFilter, Key, Result};

/// A gate on a Bloom filter: about 10 bits a key at 1%, and that share of new keys is called seen.
pub type BloomGate = LocalGate<GrowingFilter>;

/// A gate on a set of 128-bit fingerprints: never wrong, at 16 bytes a key plus the table.
pub type ExactSetGate = LocalGate<KeyIndex>;

/// What a gate does with a new key once it holds its capacity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Take more memory. A filter keeps its error rate.
    #[default]
    Grow,
    /// Keep two generations of that size, so the last `capacity` new keys are always remembered.
    Rotate,
    /// Refuse with [`Error::Full`].
    Error,
}

impl OnFull {
    /// How many generations share a gate's memory and error rate.
    pub(crate) fn generations(self) -> u32 {
        if self == Self::Rotate { 2 } else { 1 }
    }
}

impl std::str::FromStr for OnFull {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "grow" => Ok(Self::Grow),
            "rotate" => Ok(Self::Rotate),
            "error" => Ok(Self::Error),
            _ => Err(Error::options(format!("a full gate can grow, rotate or error, not {name:?}"))),
        }
    }
}

/// The gate behind [`BloomGate`] and [`ExactSetGate`].
#[derive(Clone)]
pub struct LocalGate<S> {
    ring: Ring<S>,
    capacity: Option<u64>,
    on_full: OnFull,
    /// The value of `kept` at which `on_full` applies.
    full_at: u64,
    offered: u64,
    kept: u64,
    rotations: u64,
}

impl BloomGate {
    /// A gate that calls at most `error_rate` of new keys seen, and grows past `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self> {
        Self::bounded(capacity, error_rate, OnFull::Grow)
    }

    /// As [`new`](Self::new), with a choice of what happens past the capacity.
    pub fn bounded(capacity: u64, error_rate: f64, on_full: OnFull) -> Result<Self> {
        crate::Shape::check_rate(error_rate)?;
        let generations = f64::from(on_full.generations());
        Ok(Self::over(GrowingFilter::new(capacity, error_rate / generations)?, Some(capacity), on_full))
    }

    /// The filter that takes new keys.
    pub fn filter(&self) -> &GrowingFilter {
        self.ring.newest()
    }
}

impl ExactSetGate {
    /// A gate that grows as long as there is memory.
    pub fn new() -> Self {
        Self::over(KeyIndex::default(), None, OnFull::Grow)
    }

    /// A gate that rotates or stops at `capacity` keys.
    pub fn bounded(capacity: u64, on_full: OnFull) -> Result<Self> {
        if capacity == 0 {
            return Err(bloomgate_core::Error::ZeroCapacity.into());
        }
        Ok(Self::over(KeyIndex::default(), Some(capacity), on_full))
    }

    /// The keys of the newest generation, in order of arrival.
    pub(crate) fn newest_keys(&self) -> &[Key] {
        self.ring.newest().keys()
    }
}

impl Default for ExactSetGate {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: KeySet> LocalGate<S> {
    fn over(set: S, capacity: Option<u64>, on_full: OnFull) -> Self {
        let full_at = capacity.filter(|_| on_full != OnFull::Grow).unwrap_or(u64::MAX);
        Self { ring: Ring::new(set), capacity, on_full, full_at, offered: 0, kept: 0, rotations: 0 }
    }

    fn room(&self) -> u64 {
        self.full_at - self.kept
    }

    fn full(&self) -> Error {
        Error::Full { capacity: self.capacity.unwrap_or(u64::MAX) }
    }

    /// `new` comes in all true.
    fn decide(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        if keys.len() as u64 > self.room() {
            return keys.iter().zip(new).try_for_each(|(&key, new)| self.offer_key(key).map(|verdict| *new = verdict));
        }
        self.ring.insert_flagged(keys, new)?;
        self.offered += keys.len() as u64;
        self.kept += count_flags(new);
        Ok(())
    }

    /// Makes room if `key` is new. A repeat never fills or rotates a gate.
    #[cold]
    fn make_room_for(&mut self, key: Key) -> Result<()> {
        match (self.on_full, self.capacity) {
            _ if self.ring.contains(key) => Ok(()),
            (OnFull::Rotate, Some(capacity)) => {
                self.ring.rotate(1)?;
                self.rotations += 1;
                self.full_at = self.kept + capacity;
                Ok(())
            }
            _ => Err(self.full()),
        }
    }

    /// Refuses a batch whole, because a caller who gets an error gets no verdicts either.
    fn check_room_for(&self, keys: &[Key]) -> Result<()> {
        let mut new = vec![true; keys.len()];
        self.ring.unflag_present(keys, &mut new);
        KeyIndex::default().insert_flagged(keys, &mut new)?;
        if count_flags(&new) > self.room() { Err(self.full()) } else { Ok(()) }
    }
}

impl<S: KeySet> Gate for LocalGate<S> {
    #[inline(always)]
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        if self.kept == self.full_at {
            self.make_room_for(key)?;
        }
        self.offered += 1;
        let new = self.ring.insert(key)?;
        self.kept += u64::from(new);
        Ok(new)
    }

    #[inline]
    fn peek_key(&mut self, key: Key) -> Result<bool> {
        Ok(!self.ring.contains(key))
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        const STRIDE: usize = 4096;
        if self.on_full == OnFull::Error && keys.len() as u64 > self.room() {
            self.check_room_for(keys)?;
        }
        let mut verdicts = vec![true; keys.len()];
        keys.chunks(STRIDE).zip(verdicts.chunks_mut(STRIDE)).try_for_each(|(keys, new)| self.decide(keys, new))?;
        Ok(verdicts)
    }

    /// Hashes a few keys at a time, so that their memory arrives while the next are hashed.
    fn offer_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>> {
        const STRIDE: usize = 256;
        let mut items = items.into_iter().fuse();
        if self.on_full == OnFull::Error {
            return self.offer_keys(&items.map(Key::of).collect::<Vec<_>>());
        }
        let (mut keys, mut verdicts) = ([Key::NONE; STRIDE], Vec::with_capacity(items.size_hint().0));
        loop {
            let (mut count, done) = (0, verdicts.len());
            for (key, item) in keys.iter_mut().zip(&mut items) {
                *key = Key::of(item);
                self.ring.prefetch(*key);
                count += 1;
            }
            verdicts.resize(done + count, true);
            self.decide(&keys[..count], &mut verdicts[done..])?;
            if count < STRIDE {
                return Ok(verdicts);
            }
        }
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let mut new = vec![true; keys.len()];
        self.ring.unflag_present(keys, &mut new);
        Ok(new)
    }

    fn stats(&self) -> Stats {
        Stats {
            offered: self.offered,
            kept: self.kept,
            dropped: self.offered - self.kept,
            keys: self.ring.count(),
            capacity: self.capacity,
            bytes: self.ring.bytes(),
            fill_ratio: self.ring.fill_ratio(),
            error_rate: self.ring.error_rate(),
            growths: self.ring.growths(),
            rotations: self.rotations,
            false_positives: None,
        }
    }
}
