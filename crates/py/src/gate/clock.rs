//! A Python function as a gate's clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bloomgate::gate::Clock;
use pyo3::prelude::*;

/// The caller's clock. The function may use the gate, so it is called before the gate is locked,
/// and the gate sees its last reading.
pub struct CallerClock {
    /// Gives the time in seconds.
    pub function: Py<PyAny>,
    /// In milliseconds.
    reading: Arc<AtomicI64>,
}

impl CallerClock {
    pub fn new(function: Py<PyAny>) -> Self {
        Self {
            function,
            reading: Arc::default(),
        }
    }

    /// A clock for the gate that gives the last reading.
    pub fn for_gate(&self) -> Clock {
        let reading = Arc::clone(&self.reading);
        Clock::new(move || reading.load(Relaxed))
    }

    /// Takes a new reading.
    pub fn read(&self, py: Python) -> PyResult<()> {
        let before = self.reading.load(Relaxed);
        let seconds: f64 = self.function.call0(py)?.extract(py)?;
        // The time is rounded to the microsecond, so that 0.007 is not a hair under 7 ms.
        let micros = (seconds * 1e6).round();
        let now = (micros / 1e3).floor() as i64;
        let has_stepped_back = now < before;
        if has_stepped_back {
            self.reading.store(now, Relaxed);
        } else {
            // Another thread may have stored a later reading meanwhile.
            self.reading.fetch_max(now, Relaxed);
        }
        Ok(())
    }
}
