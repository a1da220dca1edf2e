//! Waiting for another worker.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::lock;

/// How long a waiter stays awake. Most waits are shorter than falling asleep and being woken.
const STAY_AWAKE: Duration = Duration::from_micros(200);

/// State that workers wait on.
pub(super) struct Monitor<T> {
    state: Mutex<T>,
    /// The number of changes so far, which a waiter can watch without the lock.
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

    /// Wakes the waiters. Call this with the lock held, after a change.
    pub(super) fn notify(&self) {
        self.changes.fetch_add(1, SeqCst);
        self.changed.notify_all();
    }

    /// Gives up the lock until the next change.
    pub(super) fn wait<'a>(&'a self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let seen = self.changes.load(SeqCst);
        let start = Instant::now();
        let unchanged = || self.changes.load(SeqCst) == seen;
        drop(guard);
        while unchanged() && start.elapsed() < STAY_AWAKE {
            std::thread::yield_now();
        }
        self.changed
            .wait_while(self.lock(), |_| unchanged())
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// A value that chunks 0, 1, 2, … visit once each, in that order.
pub(super) struct Turnstile<T> {
    /// The chunk whose turn it is, or `None` once a worker has panicked and will never come.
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

    /// Waits for the turn of `chunk` and calls `visit`. Returns `None` if the turn will never come.
    pub(super) fn visit<R>(&self, chunk: u64, visit: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut next = self.next.lock();
        while (*next)? != chunk {
            next = self.next.wait(next);
        }
        drop(next);
        let result = visit(&mut lock(&self.value));
        let mut next = self.next.lock();
        if next.is_some() {
            *next = Some(chunk + 1);
        }
        self.next.notify();
        Some(result)
    }

    /// Turns away every chunk that is waiting or still to come.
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
