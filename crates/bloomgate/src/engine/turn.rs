//! Waiting for another worker.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::lock;

/// State that workers wait on. Most waits are shorter than falling asleep and being woken, so a
/// waiter first stays awake for a moment.
pub(super) struct Monitor<T> {
    state: Mutex<T>,
    changes: AtomicU64,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub(super) fn new(state: T) -> Self {
        Self {
            state: Mutex::new(state),
            changes: AtomicU64::new(0),
            changed: Condvar::new(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.state)
    }

    /// Call with the lock held, after a change.
    pub(super) fn notify(&self) {
        self.changes.fetch_add(1, SeqCst);
        self.changed.notify_all();
    }

    /// Gives up the lock until the next change.
    pub(super) fn wait<'a>(&'a self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let (seen, start) = (self.changes.load(SeqCst), Instant::now());
        let unchanged = || self.changes.load(SeqCst) == seen;
        drop(guard);
        while unchanged() && start.elapsed() < Duration::from_micros(200) {
            std::thread::yield_now();
        }
        self.changed
            .wait_while(self.lock(), |_| unchanged())
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// A value that chunks 0, 1, 2, … visit once each, in that order.
pub(super) struct Turnstile<T> {
    /// `None` once a worker has panicked and will never come.
    next: Monitor<Option<u64>>,
    value: Mutex<T>,
}

impl<T> Turnstile<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            next: Monitor::new(Some(0)),
            value: Mutex::new(value),
        }
    }

    pub(super) fn visit<R>(&self, chunk: u64, visit: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut next = self.next.lock();
        while (*next)? != chunk {
            next = self.next.wait(next);
        }
        drop(next);
        let result = visit(&mut lock(&self.value));
        let mut next = self.next.lock();
        *next = next.map(|_| chunk + 1);
        self.next.notify();
        Some(result)
    }

    pub(super) fn abandon(&self) {
        let mut next = self.next.lock();
        *next = None;
        self.next.notify();
    }

    pub(super) fn into_inner(self) -> T {
        self.value
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
