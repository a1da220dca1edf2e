//! Finds or makes the gate of a run.

use super::Dedupe;
use super::keeper::RunGate;
use crate::gate::{Capacity, GateOptions, Kind, NearGate, RowKind, Settings, Store};
#[cfg(feature = "redis")]
use crate::gate::{RedisGate, RedisOptions};
use crate::jobs::inspect;
use crate::jobs::sizing::with_headroom;
use crate::{BloomGate, Dataset, Error, OnFull, Result, Session};

/// A run's gate, its file, and the filter that is tried beside it.
pub(super) struct Opened {
    pub(super) gate: RunGate,
    pub(super) store: Option<Store>,
    pub(super) trial: Option<BloomGate>,
    /// Whether this run made its gate in Redis.
    pub(super) created: bool,
}

impl Opened {
    fn new(gate: RunGate, store: Option<Store>) -> Self {
        Self {
            gate,
            store,
            trial: None,
            created: false,
        }
    }

    fn in_file(path: &std::path::Path, options: &GateOptions) -> Result<Self> {
        let (store, gate) = Store::open(path, options)?;
        Ok(Self::new(RunGate::Keys(gate), Some(store)))
    }
}

/// What a stored gate says about its keys.
#[derive(Default)]
pub(super) struct Known {
    pub(super) settings: Option<Settings>,
    pub(super) rows: Option<RowKind>,
}

impl Dedupe {
    pub(super) fn is_near(&self) -> bool {
        self.near.is_some() || self.state.as_ref().is_some_and(NearGate::is_stored_at)
    }

    /// The gate that the state file has, if there is one.
    pub(super) fn reopen(&self, options: &GateOptions) -> Result<Option<Opened>> {
        match &self.state {
            Some(path) if path.exists() && self.is_near() => self.open_near(options).map(Some),
            Some(path) if path.exists() => Opened::in_file(path, options).map(Some),
            _ => Ok(None),
        }
    }

    /// Asks the gate that was reopened, or Redis. A gate in Redis is not made until the run is known to be sound.
    pub(super) fn known(&self, reopened: Option<&mut Opened>) -> Result<Known> {
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis
            && let Some(settings) = place.settings()?
        {
            let rows = place
                .row_record()?
                .map(|json| RowKind::from_json(&json, &place.name))
                .transpose()?;
            return Ok(Known {
                settings: Some(settings),
                rows,
            });
        }
        let Some(Opened { gate, .. }) = reopened else {
            return Ok(Known::default());
        };
        let rows = gate.local().and_then(|gate| gate.row_kind().clone());
        Ok(Known {
            settings: Some(gate.settings().clone()),
            rows,
        })
    }

    fn open_near(&self, options: &GateOptions) -> Result<Opened> {
        let Some(path) = &self.state else {
            if self.is_stored() {
                return Err(Error::options(
                    "a near gate cannot be shared through Redis; use --state",
                ));
            }
            let gate = NearGate::new(self.near.unwrap_or_default(), options)?;
            return Ok(Opened::new(RunGate::Near(Box::new(gate)), None));
        };
        let threshold = self.near.map(|near| near.threshold);
        let shingle = self.near.and_then(|near| near.shingle);
        let (store, gate) = NearGate::open(path, threshold, shingle, options)?;
        Ok(Opened::new(RunGate::Near(Box::new(gate)), Some(store)))
    }

    /// Any gate but one that a file already has.
    pub(super) fn open(
        &self,
        mut options: GateOptions,
        dataset: &Dataset,
        session: &Session,
    ) -> Result<Opened> {
        if self.is_near() {
            return self.open_near(&options);
        }
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis {
            let place = RedisOptions {
                worker: Some(place.worker.clone().unwrap_or_default()),
                ..place.clone()
            };
            let gate = RedisGate::open_in(&place, &options, session)?;
            if gate.settings().kind == Kind::Bloom && options.kind.is_none() {
                session.tell(
                    "this is a Bloom gate, so some new rows may be dropped; --confirm refuses it",
                );
            }
            return Ok(Opened {
                created: gate.is_new(),
                ..Opened::new(RunGate::Redis(Box::new(gate)), None)
            });
        }
        let settings = options.settings()?;
        let unsized_file = options.capacity.is_none() && dataset.bytes().is_some();
        // A stored gate is there for the rows to come, and a window holds only some of these.
        let fits_file = unsized_file && self.state.is_none() && settings.window.is_none();
        match settings.kind {
            Kind::Bloom if fits_file => {
                options.capacity = Some(Capacity::Keys(with_headroom(
                    count_distinct(&options, dataset, session)?,
                    self.headroom,
                )?));
            }
            // The exact set is also the count, so its filter is sized and tried afterwards.
            Kind::Exact if fits_file => options.on_full = Some(OnFull::Grow),
            _ => {}
        }
        if let Some(path) = &self.state {
            return Opened::in_file(path, &options);
        }
        let mut opened = Opened::new(RunGate::Keys(options.build()?), None);
        if settings.kind == Kind::Exact && !fits_file {
            opened.trial = Some(BloomGate::with(&options)?);
        }
        Ok(opened)
    }
}

fn count_distinct(options: &GateOptions, dataset: &Dataset, session: &Session) -> Result<u64> {
    // Whoever runs the filter alone wants to save memory.
    let session = &Session {
        memory: Some(session.memory_cap().min(32 << 20)),
        ..session.clone()
    };
    let fields = options.fields.as_deref().unwrap_or_default();
    inspect::count_distinct(
        dataset,
        fields,
        options.matching.unwrap_or_default(),
        session,
    )
}
