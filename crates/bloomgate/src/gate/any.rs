//! A gate in this process whose kind is chosen at run time.

use super::store::Stored;
use super::{BloomGate, Clock, ExactSetGate, Gate, GateOptions, Kind, Settings};
use crate::Result;

/// A [`BloomGate`], an [`ExactSetGate`] or a [`NearGate`](super::NearGate): any gate that a file
/// can keep. See [`GateOptions::build`], [`Store`](super::Store) and [`load`](super::load).
#[allow(private_bounds, reason = "only this crate's gates can be stored")]
pub trait AnyGate: Gate + Stored + Send {
    /// The settings that the gate was made with.
    fn settings(&self) -> &Settings;

    /// Gives a windowed gate another clock than the machine's.
    fn set_clock(&mut self, clock: Clock);

    /// Adds the keys of a gate with the same settings. On an error nothing changes.
    ///
    /// Filters merge only while their union fits their capacity, so size each part for the total.
    /// Near gates do not merge.
    fn merge(&mut self, other: &dyn AnyGate) -> Result<()>;

    /// Forgets every item and count.
    fn clear(&mut self) -> Result<()>;

    /// The gate, if it is an exact one.
    fn as_exact(&self) -> Option<&ExactSetGate> {
        None
    }

    /// The gate, if it is a Bloom gate.
    fn as_bloom(&self) -> Option<&BloomGate> {
        None
    }
}

impl AnyGate for ExactSetGate {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    fn merge(&mut self, other: &dyn AnyGate) -> Result<()> {
        self.add_keys_of(other.as_exact())
    }

    fn clear(&mut self) -> Result<()> {
        self.forget_all()
    }

    fn as_exact(&self) -> Option<&ExactSetGate> {
        Some(self)
    }
}

impl AnyGate for BloomGate {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    fn merge(&mut self, other: &dyn AnyGate) -> Result<()> {
        self.add_keys_of(other.as_bloom())
    }

    fn clear(&mut self) -> Result<()> {
        self.forget_all()
    }

    fn as_bloom(&self) -> Option<&BloomGate> {
        Some(self)
    }
}

impl GateOptions {
    /// A new gate in memory.
    pub fn build(&self) -> Result<Box<dyn AnyGate>> {
        self.settings()?.build()
    }
}

impl Settings {
    pub(super) fn build(&self) -> Result<Box<dyn AnyGate>> {
        Ok(match self.kind {
            Kind::Exact => Box::new(ExactSetGate::empty(self.clone())),
            Kind::Bloom => Box::new(BloomGate::empty(self.clone())?),
        })
    }
}
