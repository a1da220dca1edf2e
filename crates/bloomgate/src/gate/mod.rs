//! Gates answer "seen this before?". They hold hashes, never the items.

mod clock;
mod confirmed;
mod local;
mod metrics;
mod near;
mod null;
#[cfg(feature = "redis")]
mod redis;
mod row_kind;
mod settings;
mod shared;
mod store;

use std::time::Duration;

pub use bloomgate_core::window::Window;
pub use clock::Clock;
pub use confirmed::{ConfirmedGate, History, settle_batch};
pub use local::{BloomGate, ExactSetGate, LocalGate};
pub use metrics::MetricsServer;
pub use near::{NearGate, Sketch, Sketcher};
pub use null::NullGate;
#[cfg(feature = "redis")]
pub use redis::{
    Layout, RedisGate, RedisOptions, RedisUrl, Verdict, WaitingOffer, Worker, check_log_snapshot,
};
pub(crate) use row_kind::{Column, RowKind, is_reordering};
use serde::Serialize;
pub use settings::{Capacity, GateOptions, Kind, OnFull, Settings};
pub use shared::SharedGate;
pub use store::{
    AnyGate, Store, filter_from_bytes, filter_to_bytes, gate_from_bytes, gate_to_bytes, load, save,
};
pub(crate) use store::{Change, Stored};

use crate::{Error, Key, Result};

fn no_event_time() -> Error {
    Error::options("keys can have times only in a gate with a window on event time")
}

fn no_such_span() -> Error {
    Error::options("a span needs a gate with a window at least as long")
}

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

    /// Offers keys with their event times, in milliseconds since 1970.
    fn offer_keys_at(&mut self, _keys: &[Key], _times: &[i64]) -> Result<Vec<bool>> {
        Err(no_event_time())
    }

    /// Peeks at only the last `span` of the window, or up to one slice more.
    fn peek_keys_within(&mut self, _keys: &[Key], _span: Duration) -> Result<Vec<bool>> {
        Err(no_such_span())
    }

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

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        (**self).offer_keys_at(keys, times)
    }

    fn peek_keys_within(&mut self, keys: &[Key], span: Duration) -> Result<Vec<bool>> {
        (**self).peek_keys_within(keys, span)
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
    /// The layers that its filters have added.
    pub growths: u64,
    /// How often the gate started a new generation or slice.
    pub rotations: u64,
    /// With event time: keys that came so late that some or all of their window was forgotten.
    pub late: u64,
    /// With event time: keys dated more than a window ahead of those around them.
    pub stray: u64,
    /// For a confirmed gate: new keys that its filter alone would have dropped.
    pub false_positives: Option<u64>,
}
