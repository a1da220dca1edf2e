//! Running work on several threads. There is no pool, so `fork` is safe.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Result, Session};

/// Locks `mutex` even if it is poisoned. A panic in one worker reaches the caller when that worker
/// is joined, and the other workers only need to finish.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on `threads` threads, the calling thread among them.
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
/// No task starts after one has failed.
pub(crate) fn map_parallel<T: Send>(
    count: usize,
    session: &Session,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let waiting = Mutex::new(0..count);
    let done = Mutex::new(Vec::with_capacity(count));
    let next_number = || lock(&waiting).next();
    let run = |number| {
        session.check()?;
        task(number)
    };
    on_threads(session.thread_count().min(count), || {
        while let Some(number) = next_number() {
            let result = run(number);
            if result.is_err() {
                *lock(&waiting) = 0..0;
            }
            lock(&done).push((number, result));
        }
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|(number, _)| *number);
    done.into_iter().map(|(_, result)| result).collect()
}
