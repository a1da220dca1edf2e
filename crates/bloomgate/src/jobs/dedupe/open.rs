//! Finds or makes the gate of a run.

use super::Dedupe;
use super::keeper::{Keeper, Local};
use crate::engine::{Decision, Entries, Partitions, Scan};
use crate::gate::{AnyGate, Capacity, GateOptions, Kind, NearGate, Settings, Sketcher, Store};
#[cfg(feature = "redis")]
use crate::gate::{RedisGate, RedisOptions};
use crate::jobs::sizing::with_headroom;
use crate::jobs::{Near, NearMethod, inspect};
use crate::read::Selector;
use crate::{BloomGate, Dataset, Error, OnFull, Result, Session};

/// A run's gate, and the filter that is tried beside it.
pub(super) struct Opened {
    pub(super) keeper: Box<dyn Keeper>,
    pub(super) settings: Settings,
    pub(super) trial: Option<BloomGate>,
    pub(super) near: Option<(Sketcher, NearMethod)>,
    pub(super) created: bool,
}

impl Opened {
    fn local(gate: Box<dyn AnyGate>, store: Option<Store>, trial: Option<BloomGate>) -> Self {
        Self { settings: gate.settings().clone(), keeper: Local::new(gate, store), trial, near: None, created: false }
    }
}

impl Dedupe {
    fn is_near(&self) -> bool {
        self.near.is_some() || self.state.as_ref().is_some_and(NearGate::is_stored_at)
    }

    /// The gate that the state file has, if there is one.
    pub(super) fn reopen(&self, options: &GateOptions) -> Result<Option<Opened>> {
        let reopen = |path| match self.is_near() {
            true => self.open_near(options),
            false => Store::open(path, options).map(|(store, gate)| Opened::local(gate, Some(store), None)),
        };
        self.state.as_ref().filter(|path| path.exists()).map(reopen).transpose()
    }

    fn open_near(&self, options: &GateOptions) -> Result<Opened> {
        let (store, gate) = match &self.state {
            Some(path) => {
                let (threshold, shingle) =
                    (self.near.map(|near| near.threshold), self.near.and_then(|near| near.shingle));
                NearGate::open(path, threshold, shingle, options).map(|(store, gate)| (Some(store), gate))?
            }
            None if self.is_stored() => {
                return Err(Error::options("a near gate cannot be shared through Redis; use --state"));
            }
            None => (None, NearGate::new(self.near.unwrap_or_default(), options)?),
        };
        let Near { threshold, shingle } = gate.near();
        let near = shingle.map(|shingle| (gate.sketcher().clone(), gate.near().method(shingle, threshold)));
        Ok(Opened {
            settings: gate.settings().clone(),
            keeper: Local::new(Box::new(gate), store),
            trial: None,
            near,
            created: false,
        })
    }

    /// Any gate but one that a file already has.
    pub(super) fn open(&self, mut options: GateOptions, dataset: &Dataset, session: &Session) -> Result<Opened> {
        if self.is_near() {
            return self.open_near(&options);
        }
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis {
            let place = RedisOptions { worker: Some(place.worker.clone().unwrap_or_default()), ..place.clone() };
            let gate = RedisGate::open_in(&place, &options, session)?;
            let (settings, created) = (gate.settings().clone(), gate.is_new());
            if settings.kind == Kind::Bloom && options.kind.is_none() {
                session.tell("this is a Bloom gate, so some new rows may be dropped; --confirm refuses it");
            }
            return Ok(Opened {
                keeper: Box::new(crate::SharedGate::new(gate)),
                settings,
                trial: None,
                near: None,
                created,
            });
        }
        let settings = options.settings()?;
        let unsized_file = options.capacity.is_none() && dataset.bytes().is_some();
        // A stored gate is there for the rows to come, and a window holds only some of these.
        let fits_file = unsized_file && self.state.is_none() && settings.window.is_none();
        match settings.kind {
            Kind::Bloom if fits_file => {
                options.capacity =
                    Some(Capacity::Keys(with_headroom(count_distinct(&options, dataset, session)?, self.headroom)?));
            }
            // The exact set is also the count, so its filter is sized and tried afterwards.
            Kind::Exact if fits_file => options.on_full = Some(OnFull::Grow),
            _ => {}
        }
        let tried = settings.kind == Kind::Exact && self.state.is_none() && !fits_file;
        let trial = tried.then(|| BloomGate::with(&options)).transpose()?;
        Ok(match &self.state {
            Some(path) => Store::open(path, &options).map(|(store, gate)| Opened::local(gate, Some(store), trial))?,
            None => Opened::local(options.build()?, None, trial),
        })
    }
}

fn count_distinct(options: &GateOptions, dataset: &Dataset, session: &Session) -> Result<u64> {
    // Whoever runs the filter alone wants to save memory.
    let session = &Session { memory: Some(session.memory_cap().min(32 << 20)), ..session.clone() };
    let mut keys = Partitions::for_keys(dataset.bytes(), 0.5, session);
    Scan::new(dataset, &[Selector::of(options.fields.as_deref().unwrap_or_default())], session, "counting").run(
        |rows, matcher| Entries::keyed([rows.keys(0, options.matching.unwrap_or_default(), matcher)]),
        |_, entries| keys.add(&entries, 0).map(|()| Decision::Next),
    )?;
    Ok(inspect::tally(&keys, 0, session)?.distinct)
}
