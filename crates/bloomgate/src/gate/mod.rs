//! Gates answer "seen this before?". They hold hashes, never the items.

mod confirmed;
mod local;
mod null;
mod shared;

pub use confirmed::{ConfirmedGate, History};
pub use local::{BloomGate, ExactSetGate, LocalGate, OnFull};
pub use null::NullGate;
use serde::Serialize;
pub use shared::SharedGate;

use crate::{Key, Result};

/// The interface of every gate. To use one from several threads, wrap it in a [`SharedGate`].
pub trait Gate {
    /// Says whether `key` is new, and remembers it.
    fn offer_key(&mut self, key: Key) -> Result<bool>;

    /// What [`offer_key`](Self::offer_key) would say, without remembering.
    fn peek_key(&mut self, key: Key) -> Result<bool>;

    /// Offers `keys` in order, so of two equal keys only the first can be new.
    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>>;

    /// Peeks at each of `keys`.
    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>>;

    /// Counts and measures the gate. For a filter this reads all of its bits.
    fn stats(&self) -> Stats;

    /// Says whether `item` is new, and remembers it.
    #[inline(always)]
    fn offer(&mut self, item: impl AsRef<[u8]>) -> Result<bool>
    where
        Self: Sized,
    {
        self.offer_key(Key::of(item))
    }

    /// What [`offer`](Self::offer) would say, without remembering.
    #[inline]
    fn peek(&mut self, item: impl AsRef<[u8]>) -> Result<bool>
    where
        Self: Sized,
    {
        self.peek_key(Key::of(item))
    }

    /// Offers `items` in order. Several times faster than one at a time on a large gate.
    fn offer_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>>
    where
        Self: Sized,
    {
        self.offer_keys(&items.into_iter().map(Key::of).collect::<Vec<_>>())
    }

    /// Peeks at each of `items`.
    fn peek_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>>
    where
        Self: Sized,
    {
        self.peek_keys(&items.into_iter().map(Key::of).collect::<Vec<_>>())
    }
}

impl<G: Gate + ?Sized> Gate for Box<G> {
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        (**self).offer_key(key)
    }

    fn peek_key(&mut self, key: Key) -> Result<bool> {
        (**self).peek_key(key)
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        (**self).offer_keys(keys)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        (**self).peek_keys(keys)
    }

    fn stats(&self) -> Stats {
        (**self).stats()
    }
}

/// What a gate has done and what it holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Keys offered.
    pub offered: u64,
    /// Keys called new.
    pub kept: u64,
    /// Keys called seen.
    pub dropped: u64,
    /// Keys remembered now.
    pub keys: u64,
    /// The number of keys that the gate was sized for, if it was.
    pub capacity: Option<u64>,
    /// The memory held.
    pub bytes: u64,
    /// The share of a filter's bits that are set.
    pub fill_ratio: Option<f64>,
    /// The chance, right now, that a new key is called seen.
    pub error_rate: f64,
    /// How often the filter added a layer.
    pub growths: u64,
    /// How often the gate started a new generation.
    pub rotations: u64,
    /// For a confirmed gate: new keys that its filter alone would have dropped.
    pub false_positives: Option<u64>,
}
