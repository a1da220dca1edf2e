use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use pyo3::prelude::*;

use crate::errors::named;

/// A value that a thread takes out while it holds the GIL, and puts back when it is done.
pub struct Lendable<T> {
    value: Cell<Option<Box<T>>>,
    /// The process whose thread has it for long. After a fork, that thread does not exist.
    borrower: Cell<u32>,
}

// SAFETY: the cells are reached only by methods that take a `Python` token, and the module declares
// that it needs the GIL, so no two threads are in them at once.
unsafe impl<T: Send> Sync for Lendable<T> {}

impl<T: Send> Lendable<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Cell::new(Some(Box::new(value))),
            borrower: Cell::new(0),
        }
    }

    /// `None` if another thread has the value.
    #[inline(always)]
    pub fn if_free<R>(&self, _: Python, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.value.take().map(|value| self.lend(value, work))
    }

    #[inline(always)]
    pub fn briefly<R>(&self, py: Python, work: impl FnOnce(&mut T) -> R) -> PyResult<R> {
        Ok(self.lend(self.value.take().map_or_else(|| self.wait(py), Ok)?, work))
    }

    #[inline(always)]
    fn lend<R>(&self, mut value: Box<T>, work: impl FnOnce(&mut T) -> R) -> R {
        let result = work(&mut value);
        // The cell is empty, so there is nothing to drop.
        std::mem::forget(self.value.replace(Some(value)));
        result
    }

    pub fn without_gil<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> R + Send,
    ) -> PyResult<R> {
        self.briefly(py, |value| {
            self.borrower.set(std::process::id());
            // After a panic the value must still come back, or every later call would wait for it.
            let result = py.detach(|| catch_unwind(AssertUnwindSafe(|| work(value))));
            self.borrower.set(0);
            result
        })
        .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    #[cold]
    fn wait(&self, py: Python) -> PyResult<Box<T>> {
        while self.borrower.get() == std::process::id() {
            py.detach(|| std::thread::sleep(Duration::from_micros(100)));
            py.check_signals()?;
        }
        self.value.take().ok_or_else(|| {
            named(
                "StateError",
                "another thread was using this gate when the process forked".into(),
            )
        })
    }
}
