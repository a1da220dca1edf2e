use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Batch, Gate, Sketcher, Stats};
use crate::{Key, Result};

/// A handle on a gate that several threads use. Exactly one of them is told that a key is new.
///
/// Give each thread a clone. Items are hashed before the lock is taken, and a batch takes it once.
#[derive(Debug)]
pub struct SharedGate<G> {
    gate: Arc<Mutex<G>>,
    /// A copy of the gate's sketcher, so that texts too are made ready outside the lock.
    sketcher: Option<Sketcher>,
}

impl<G: Gate> SharedGate<G> {
    /// Shares `gate`.
    pub fn new(gate: G) -> Self {
        Self {
            sketcher: gate.sketcher().cloned(),
            gate: Arc::new(Mutex::new(gate)),
        }
    }

    /// The gate itself, for as long as the guard lives.
    pub fn lock(&self) -> MutexGuard<'_, G> {
        self.gate.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<G> Clone for SharedGate<G> {
    fn clone(&self) -> Self {
        Self {
            gate: Arc::clone(&self.gate),
            sketcher: self.sketcher.clone(),
        }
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

    fn sketcher(&self) -> Option<&Sketcher> {
        self.sketcher.as_ref()
    }

    fn offer_batch(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Vec<bool>> {
        self.lock().offer_batch(batch, times)
    }

    fn peek_batch(&mut self, batch: Batch, span: Option<Duration>) -> Result<Vec<bool>> {
        self.lock().peek_batch(batch, span)
    }

    fn stats(&self) -> Stats {
        self.lock().stats()
    }
}
