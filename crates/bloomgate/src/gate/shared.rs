use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Gate, Stats};
use crate::{Key, Result};

/// A handle on a gate that several threads use. Exactly one of them is told that a key is new.
///
/// Give each thread a clone. Items are hashed before the lock is taken, and a batch takes it once.
#[derive(Debug)]
pub struct SharedGate<G>(Arc<Mutex<G>>);

impl<G> SharedGate<G> {
    /// Shares `gate`.
    pub fn new(gate: G) -> Self {
        Self(Arc::new(Mutex::new(gate)))
    }

    /// The gate itself, for as long as the guard lives.
    pub fn lock(&self) -> MutexGuard<'_, G> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<G> Clone for SharedGate<G> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<G: Gate> Gate for SharedGate<G> {
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        self.lock().offer_key(key)
    }

    fn peek_key(&mut self, key: Key) -> Result<bool> {
        self.lock().peek_key(key)
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.lock().offer_keys(keys)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.lock().peek_keys(keys)
    }

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        self.lock().offer_keys_at(keys, times)
    }

    fn peek_keys_within(&mut self, keys: &[Key], span: Duration) -> Result<Vec<bool>> {
        self.lock().peek_keys_within(keys, span)
    }

    fn stats(&self) -> Stats {
        self.lock().stats()
    }
}
