//! How a job runs: chunks are parsed and hashed in parallel and decided in order, and keys that
//! must meet each other are grouped in partitions, which go to disk when memory is short.

mod feed;
mod inputs;
mod ledger;
mod partitions;
mod scan;
mod spool;
mod turn;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use inputs::{BadRow, InputSummary, Inputs};
pub(crate) use ledger::{Ledger, Locator};
#[cfg(feature = "tables")]
pub(crate) use partitions::retain;
pub(crate) use partitions::{Entries, Partitions, RowOrder};
pub(crate) use scan::{Decision, Scan};
pub(crate) use spool::Spool;

/// A panic in one worker reaches the caller when it is joined; the others only need to finish.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on `threads` threads, this one among them. There is no pool, so `fork` is safe.
pub(crate) fn on_threads(threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // With fewer threads than asked for, the job is slower and the result the same.
            let _ = std::thread::Builder::new().spawn_scoped(scope, &work);
        }
        work();
    });
}

/// Calls `task` for 0, 1, … `count` − 1 in parallel, and returns the results in that order.
pub(crate) fn map_parallel<T: Send>(
    count: usize,
    session: &crate::Session,
    task: impl Fn(usize) -> crate::Result<T> + Sync,
) -> crate::Result<Vec<T>> {
    let (waiting, done) = (Mutex::new(0..count), Mutex::new(Vec::with_capacity(count)));
    on_threads(session.thread_count().min(count), || {
        while let Some(number) = { lock(&waiting).next() } {
            let result = session.check().and_then(|()| task(number));
            if result.is_err() {
                *lock(&waiting) = 0..0;
            }
            lock(&done).push((number, result));
        }
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_by_key(|(number, _)| *number);
    done.into_iter().map(|(_, result)| result).collect()
}
