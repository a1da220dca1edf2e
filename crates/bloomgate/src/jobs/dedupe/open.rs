//! Finds or makes the gate of a run.

use std::path::Path;

use super::Dedupe;
use super::run_gate::{OwnGate, RunGate};
use crate::gate::{Capacity, GateOptions, Kind, NearGate, RowKind, Settings, Store};
#[cfg(feature = "redis")]
use crate::gate::{RedisGate, RedisOptions};
use crate::jobs::inspect;
use crate::jobs::sizing::with_headroom;
use crate::message::message;
use crate::{BloomGate, Dataset, Error, Hint, OnFull, Result, Session};

/// A run's gate, and the filter that is tried beside it.
pub(super) struct Opened {
    pub(super) gate: Box<dyn RunGate>,
    pub(super) trial: Option<BloomGate>,
    /// Whether this run made its gate in Redis.
    pub(super) created: bool,
}

impl Opened {
    pub(super) fn new(gate: impl RunGate + 'static) -> Self {
        Self {
            gate: Box::new(gate),
            trial: None,
            created: false,
        }
    }
}

/// What a stored gate says about its keys.
#[derive(Default)]
pub(super) struct Known {
    pub(super) settings: Option<Settings>,
    pub(super) rows: Option<RowKind>,
    /// Whether the gate compares sketches, and so reads the words of its rows.
    pub(super) is_near: bool,
}

impl Dedupe {
    /// The gate that the state file has, if there is one.
    pub(super) fn reopen(&self, options: &GateOptions) -> Result<Option<OwnGate>> {
        match &self.state {
            Some(path) if path.exists() => self.open_in_file(path, options).map(Some),
            _ => Ok(None),
        }
    }

    /// Asks the gate that was reopened, or Redis. A gate in Redis is not made until the run is
    /// known to be sound.
    pub(super) fn known(&self, reopened: Option<&mut OwnGate>) -> Result<Known> {
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis {
            return known_in_redis(place);
        }
        Ok(reopened.map_or_default(|gate| Known {
            settings: Some(gate.settings().clone()),
            rows: gate.row_kind(),
            is_near: gate.gate().sketcher().is_some(),
        }))
    }

    /// Opens or makes any gate but one that a file already has.
    pub(super) fn open(
        &self,
        mut options: GateOptions,
        dataset: &Dataset,
        session: &Session,
    ) -> Result<Opened> {
        if self.near.is_some() && self.is_shared() {
            return Err(Error::options(message![
                "a near gate cannot be shared through Redis; use ",
                Hint::Option("state")
            ]));
        }
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis {
            return open_in_redis(place, &options, session);
        }
        if let Some(path) = &self.state {
            return self.open_in_file(path, &options).map(Opened::new);
        }
        if let Some(near) = self.near {
            let gate = NearGate::new(near, &options)?;
            return Ok(Opened::new(OwnGate::new(Box::new(gate), None)));
        }

        let settings = options.settings()?;
        // A pipe's rows cannot be counted beforehand, and a window holds only some of a file's.
        let is_sized_by_input =
            options.capacity.is_none() && dataset.bytes().is_some() && settings.window.is_none();
        let mut trial = None;
        match settings.kind {
            Kind::Bloom if is_sized_by_input => {
                let distinct = count_distinct(&options, dataset, session)?;
                options.capacity = Some(Capacity::Keys(with_headroom(distinct, self.headroom)?));
            }
            Kind::Bloom => {}
            // The exact set is also the count, so its filter is sized and tried afterwards.
            Kind::Exact if is_sized_by_input => options.on_full = Some(OnFull::Grow),
            Kind::Exact => trial = Some(BloomGate::with(&options)?),
        }
        Ok(Opened {
            trial,
            ..Opened::new(OwnGate::new(options.build()?, None))
        })
    }

    /// A stored gate is there for the rows to come, so it is never sized by this run's input.
    fn open_in_file(&self, path: &Path, options: &GateOptions) -> Result<OwnGate> {
        if let Some(near) = self.near {
            let (store, gate) = NearGate::open(path, Some(near.threshold), near.shingle, options)?;
            return Ok(OwnGate::new(Box::new(gate), Some(store)));
        }
        let (store, gate) = Store::open_any(path, options)?;
        Ok(OwnGate::new(gate, Some(store)))
    }
}

#[cfg(feature = "redis")]
fn known_in_redis(place: &RedisOptions) -> Result<Known> {
    let Some(settings) = place.settings()? else {
        return Ok(Known::default());
    };
    let rows = match place.row_record()? {
        Some(json) => Some(RowKind::from_json(&json, &place.name)?),
        None => None,
    };
    Ok(Known {
        settings: Some(settings),
        rows,
        is_near: false,
    })
}

#[cfg(feature = "redis")]
fn open_in_redis(place: &RedisOptions, options: &GateOptions, session: &Session) -> Result<Opened> {
    let as_worker = RedisOptions {
        worker: Some(place.worker.clone().unwrap_or_default()),
        ..place.clone()
    };
    let gate = RedisGate::open_in(&as_worker, options, session)?;
    if gate.settings().kind == Kind::Bloom && options.kind.is_none() {
        session.tell("this is a Bloom gate, so some new rows may be dropped; --confirm refuses it");
    }
    Ok(Opened {
        created: gate.is_new(),
        ..Opened::new(gate)
    })
}

fn count_distinct(options: &GateOptions, dataset: &Dataset, session: &Session) -> Result<u64> {
    /// Whoever runs the filter alone wants to save memory.
    const MOST_BYTES: u64 = 32 << 20;

    let session = &Session {
        memory: Some(session.memory_cap().min(MOST_BYTES)),
        ..session.clone()
    };
    let fields = options.fields.as_deref().unwrap_or_default();
    let matching = options.matching.unwrap_or_default();
    inspect::count_distinct(dataset, fields, matching, session)
}
