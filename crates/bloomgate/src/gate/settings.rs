//! The settings of a gate, as its store records them.

use std::time::Duration;

use bloomgate_core::window::{MOST_SLICES, Window};
use serde::{Deserialize, Serialize};

use super::{no_event_time, no_such_span};
use crate::{Error, Matching, Result, Shape};

/// Where a filter starts when nothing says how many keys will come.
pub(super) const DEFAULT_CAPACITY: u64 = 1_000_000;
/// A window's slice has one spare place for this many keys of its share, so that a slightly busy
/// moment does not grow it.
const KEYS_PER_SPARE: u64 = 10;
/// The number of generations that a rotating gate keeps.
const GENERATIONS: u64 = 2;

/// What a gate remembers with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// 128-bit fingerprints.
    #[default]
    Exact,
    /// A Bloom filter.
    Bloom,
}

/// What a gate does with a new key once it holds its capacity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Take more memory. A filter keeps its error rate.
    #[default]
    Grow,
    /// Keep two generations of that size, so the last `capacity` new keys are always remembered.
    Rotate,
    /// Refuse with [`Error::Full`].
    Error,
}

impl std::str::FromStr for OnFull {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "grow" => Ok(Self::Grow),
            "rotate" => Ok(Self::Rotate),
            "error" => Ok(Self::Error),
            _ => Err(Error::options(format!(
                "a full gate can grow, rotate or error, not {name:?}"
            ))),
        }
    }
}

/// What a gate is. See [`GateOptions`](super::GateOptions) for each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Settings {
    pub kind: Kind,
    /// An exact gate that grows needs none.
    pub capacity: Option<u64>,
    pub error_rate: f64,
    pub on_full: OnFull,
    pub window: Option<Window>,
    pub refresh: bool,
    pub event_time: bool,
    pub matching: Matching,
    pub fields: Option<Vec<String>>,
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        Shape::check_rate(self.error_rate)?;
        if self.capacity == Some(0) {
            return Err(bloomgate_core::Error::ZeroCapacity.into());
        }
        let Some(window) = self.window else {
            return Ok(());
        };
        if !window.is_valid() {
            return Err(Error::options(format!(
                "the resolution must be at least 1 ms, at most the window, and cut it into at \
                 most {MOST_SLICES} slices"
            )));
        }
        if self.on_full != OnFull::Grow {
            return Err(Error::options(
                "a windowed gate forgets by time and grows in a burst; it cannot rotate or stop",
            ));
        }
        Ok(())
    }

    /// Fails if keys must come with their times.
    pub(super) fn check_clocked(&self) -> Result<()> {
        if self.event_time {
            return Err(Error::options(
                "this gate runs on event time, so each key needs its time",
            ));
        }
        Ok(())
    }

    /// The window, if this many keys can be offered with these times.
    pub(super) fn window_for(&self, keys: usize, times: &[i64]) -> Result<Window> {
        let window = match self.window {
            Some(window) if self.event_time => window,
            _ => return Err(no_event_time()),
        };
        if keys != times.len() {
            return Err(Error::options(format!(
                "there are {keys} keys and {} times",
                times.len()
            )));
        }
        Ok(window)
    }

    /// The window and `span` in milliseconds, if the window is that long.
    pub(super) fn window_over(&self, span: Duration) -> Result<(Window, u64)> {
        let span = span.as_micros().div_ceil(1000);
        match self.window {
            Some(window) if span <= window.length.into() => Ok((window, span as u64)),
            _ => Err(no_such_span()),
        }
    }

    /// How many slices share the memory and the error rate.
    pub(super) fn slices(&self) -> u64 {
        match self.window {
            Some(window) => window.steps() + 1,
            None if self.on_full == OnFull::Rotate => GENERATIONS,
            None => 1,
        }
    }

    pub(super) fn slice_rate(&self) -> f64 {
        self.error_rate / self.slices() as f64
    }

    /// The number of keys that each slice is sized for.
    pub(super) fn slice_capacity(&self) -> u64 {
        let capacity = self.capacity.unwrap_or(DEFAULT_CAPACITY);
        let Some(window) = self.window else {
            return capacity;
        };
        let with_spares = capacity.saturating_add(capacity / KEYS_PER_SPARE);
        with_spares.div_ceil(window.steps())
    }

    /// The inverse of [`slice_capacity`](Self::slice_capacity).
    pub(super) fn capacity_with_slices_of(&self, slice_capacity: u64) -> u64 {
        let Some(window) = self.window else {
            return slice_capacity;
        };
        let with_spares = slice_capacity.saturating_mul(window.steps());
        with_spares / (KEYS_PER_SPARE + 1) * KEYS_PER_SPARE
    }
}
