//! A mutex for values that Python's threads share, with or without the GIL.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::errors::named;

/// No process has this id.
const NOBODY: u32 = 0;

/// A mutex whose waiters let go of the GIL, stop on Ctrl-C, and notice a fork.
///
/// A holder must run no Python code, since that code could ask for the same lock.
///
/// Waiters poll and never block on the mutex, as PyO3's `lock_py_attached` would. A blocked thread
/// handles no signal, and in a forked child it would wait for ever for a thread that is not there.
pub struct Lock<T> {
    value: Mutex<T>,
    /// The process whose thread holds the mutex while it is detached from Python. Python forks only
    /// when no other thread is attached, so no other holder can be lost in a fork.
    detached_holder: AtomicU32,
}

impl<T: Send> Lock<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Mutex::new(value),
            detached_holder: AtomicU32::new(NOBODY),
        }
    }

    /// The value, for short work. `None` if another thread has it.
    #[inline(always)]
    pub fn try_lock(&self, _: Python) -> Option<MutexGuard<'_, T>> {
        match self.value.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The value, for short work.
    #[inline(always)]
    pub fn lock(&self, py: Python) -> PyResult<MutexGuard<'_, T>> {
        match self.try_lock(py) {
            Some(guard) => Ok(guard),
            None => self.wait(py),
        }
    }

    /// Does long work on the value, while Python's other threads run.
    pub fn detached<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> R + Send,
    ) -> PyResult<R> {
        let mut guard = self.lock(py)?;
        let value = &mut *guard;
        self.detached_holder.store(std::process::id(), Relaxed);
        let result = py.detach(|| work(value));
        self.detached_holder.store(NOBODY, Relaxed);
        Ok(result)
    }

    #[cold]
    fn wait(&self, py: Python) -> PyResult<MutexGuard<'_, T>> {
        // Without the GIL, the holder is most often in a single offer, which a few tries outlast.
        const TRIES_PER_PAUSE: usize = 64;
        const PAUSE: Duration = Duration::from_micros(100);
        loop {
            for _ in 0..TRIES_PER_PAUSE {
                std::hint::spin_loop();
                if let Some(guard) = self.try_lock(py) {
                    return Ok(guard);
                }
            }
            let holder = self.detached_holder.load(Relaxed);
            if holder != NOBODY && holder != std::process::id() {
                let problem = "another thread was using this gate when the process forked";
                return Err(named("StateError", problem.into()));
            }
            py.detach(|| std::thread::sleep(PAUSE));
            py.check_signals()?;
        }
    }
}
