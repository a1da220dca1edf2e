//! Gates answer "seen this before?". They hold hashes, never the items.

mod any;
mod batch;
mod clock;
mod confirmed;
mod local;
mod metrics;
mod near;
mod null;
mod options;
#[cfg(feature = "redis")]
mod redis;
mod row_kind;
mod settings;
mod shared;
mod stats;
mod store;

use std::time::Duration;

pub use any::AnyGate;
pub use batch::Batch;
pub use bloomgate_core::window::Window;
pub use clock::Clock;
pub(crate) use confirmed::count_false_positives;
pub use confirmed::{ConfirmedGate, Confirmer, History, settle_batch};
pub use local::{BloomGate, ExactSetGate, LocalGate};
pub use metrics::MetricsServer;
pub use near::{NearGate, Sketch, Sketcher};
pub use null::NullGate;
pub use options::{Capacity, GateOptions};
#[cfg(feature = "redis")]
pub use redis::{
    Layout, RedisGate, RedisOptions, RedisUrl, Verdict, WaitingOffer, Worker, check_log_snapshot,
};
pub(crate) use row_kind::{Column, RowKind, is_reordering};
pub use settings::{Kind, OnFull, Settings};
pub use shared::SharedGate;
pub use stats::Stats;
pub(crate) use store::Change;
pub use store::{
    Store, filter_from_bytes, filter_to_bytes, gate_from_bytes, gate_to_bytes, load, save,
};

use crate::{Error, Key, Result};

fn no_event_time() -> Error {
    Error::options("keys can have times only in a gate with a window on event time")
}

fn no_such_span() -> Error {
    Error::options("a span needs a gate with a window at least as long")
}

/// The interface of every gate. To use one from several threads, wrap it in a [`SharedGate`].
///
/// Every gate takes items, and a [`Batch`] that was made for it. Most gates compare the items'
/// keys, and so take keys too. A [`NearGate`] compares their sketches, and refuses keys.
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

    /// The maker of the gate's sketches, if the gate compares sketches and not keys.
    #[inline(always)]
    fn sketcher(&self) -> Option<&Sketcher> {
        None
    }

    /// Offers a batch in order. On event time, `times` has the time of each item.
    fn offer_batch(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Vec<bool>> {
        let keys = batch.into_keys()?;
        match times {
            Some(times) => self.offer_keys_at(keys, times),
            None => self.offer_keys(keys),
        }
    }

    /// Peeks at each item of a batch, over the whole window or only its last `span`.
    fn peek_batch(&mut self, batch: Batch, span: Option<Duration>) -> Result<Vec<bool>> {
        let keys = batch.into_keys()?;
        match span {
            Some(span) => self.peek_keys_within(keys, span),
            None => self.peek_keys(keys),
        }
    }

    /// Counts and measures the gate. For a filter this reads all of its bits.
    fn stats(&self) -> Stats;

    /// Says whether `item` is new, and remembers it.
    #[inline(always)]
    fn offer(&mut self, item: impl AsRef<[u8]>) -> Result<bool>
    where
        Self: Sized,
    {
        match self.sketcher() {
            Some(_) => Ok(self.offer_many([item])? == [true]),
            None => self.offer_key(Key::of(item)),
        }
    }

    /// What [`offer`](Self::offer) would say, without remembering.
    #[inline]
    fn peek(&mut self, item: impl AsRef<[u8]>) -> Result<bool>
    where
        Self: Sized,
    {
        match self.sketcher() {
            Some(_) => Ok(self.peek_many([item])? == [true]),
            None => self.peek_key(Key::of(item)),
        }
    }

    /// Offers `items` in order. Several times faster than one at a time on a large gate.
    fn offer_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>>
    where
        Self: Sized,
    {
        match self.sketcher() {
            Some(sketcher) => self.offer_batch(Batch::Sketches(sketcher.of_texts(items)), None),
            None => self.offer_keys(&keys_of(items)),
        }
    }

    /// Peeks at each of `items`.
    fn peek_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>>
    where
        Self: Sized,
    {
        match self.sketcher() {
            Some(sketcher) => self.peek_batch(Batch::Sketches(sketcher.of_texts(items)), None),
            None => self.peek_keys(&keys_of(items)),
        }
    }
}

fn keys_of(items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Key> {
    items.into_iter().map(Key::of).collect()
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

    fn sketcher(&self) -> Option<&Sketcher> {
        (**self).sketcher()
    }

    fn offer_batch(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Vec<bool>> {
        (**self).offer_batch(batch, times)
    }

    fn peek_batch(&mut self, batch: Batch, span: Option<Duration>) -> Result<Vec<bool>> {
        (**self).peek_batch(batch, span)
    }

    fn stats(&self) -> Stats {
        (**self).stats()
    }
}
