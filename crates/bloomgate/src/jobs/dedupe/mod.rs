//! One pass through a gate.

mod keeper;
mod open;
mod pass;
mod repair;
mod time;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use keeper::Keeper;
use open::Opened;
use pass::{Gates, Pass};
use serde::Serialize;
pub use time::event_time;

use super::sizing::{DEFAULT_HEADROOM, with_headroom};
use super::{Inputs, Methods, Near, finish_output};
use crate::engine::lock;
#[cfg(feature = "redis")]
use crate::gate::RedisOptions;
use crate::gate::{Capacity, GateOptions, Kind, MetricsServer, Settings};
use crate::read::Selector;
use crate::write::{Output, Style, check_distinct};
use crate::{BloomGate, Dataset, Destination, Error, Gate, Result, Session, Stats};

/// The options of `dedupe`.
#[derive(Debug, Clone)]
pub struct Dedupe {
    /// The gate, and what its keys are made of. An exact gate, the default, loses no new row; the
    /// report then shows what a filter would have done. With no capacity, a file's is its distinct
    /// keys times `headroom`.
    pub gate: GateOptions,
    /// See `gate`.
    pub headroom: f64,
    /// Drop near-duplicates, through a [`NearGate`](crate::gate::NearGate). A stored one is used without this.
    pub near: Option<Near>,
    /// Take the window's time from this field, not from the clock.
    pub time_field: Option<String>,
    /// Keep the gate in this file between runs.
    pub state: Option<PathBuf>,
    /// Share the gate through Redis. The run is always a worker: keys are pending until their rows are written.
    #[cfg(feature = "redis")]
    pub redis: Option<RedisOptions>,
    /// Serve Prometheus metrics at this address while the job runs.
    pub metrics: Option<String>,
    /// Where the new rows go.
    pub write: Destination,
}

impl Default for Dedupe {
    fn default() -> Self {
        Self {
            gate: GateOptions::default(),
            headroom: DEFAULT_HEADROOM,
            near: None,
            time_field: None,
            state: None,
            #[cfg(feature = "redis")]
            redis: None,
            metrics: None,
            write: Destination::Nowhere,
        }
    }
}

/// What `dedupe` did. `rows` is `kept` + `dropped`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DedupeReport {
    /// All rows.
    pub rows: u64,
    /// Rows passed on, those with no key among them.
    pub kept: u64,
    /// Rows that the gate had seen.
    pub dropped: u64,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// The gate.
    pub gate: GateReport,
    /// How a near gate compares.
    #[serde(flatten)]
    pub methods: Methods,
    /// Whether this run made its gate in Redis.
    pub created: bool,
    /// The files written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

/// What the filter did, or in a confirmed run, what it would have done alone.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// Whether an exact set had the last word.
    pub confirmed: bool,
    /// The memory of that exact set.
    pub exact_bytes: Option<u64>,
    /// The rate that the filter was sized for.
    pub target_error_rate: f64,
    /// The filter's own figures; its false positives are known only in a confirmed run. A stored
    /// exact gate has no filter beside it, and these are then its own, over all its runs.
    #[serde(flatten)]
    pub filter: Stats,
}

impl Dedupe {
    /// Passes on each row that the gate has not seen. From a pipe to a pipe, that happens at once.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<DedupeReport> {
        with_headroom(1, self.headroom)?;
        self.check_state(dataset)?;
        let mut options = GateOptions { event_time: Some(self.time_field.is_some()), ..self.gate.clone() };
        let stored = self.reopen(&options)?;
        let known = stored.as_ref().map(|stored| stored.settings.clone());
        #[cfg(feature = "redis")]
        let known = self.redis.as_ref().map_or(Ok(known), RedisOptions::settings)?;
        let fields =
            options.fields.get_or_insert_with(|| known.and_then(|known| known.fields).unwrap_or_default()).clone();

        dataset.check_whole_rows(&fields)?;
        let mut dataset = dataset.expecting(fields.iter().chain(&self.time_field));
        if self.write.copies_lines(&dataset)? {
            dataset.allow_growth()?;
        }
        let dataset = &if self.write.converts(&dataset) { dataset.rereadable(session)? } else { dataset };
        let output = Output::new(dataset, &self.write, Style { terminate: true, mark: false }, session)?;
        let outputs = output.iter().flat_map(Output::paths).chain(self.state.as_deref());
        check_distinct(outputs, self.write == Destination::Stdout, &[dataset])?;
        let Opened { keeper, settings, trial, near, created } =
            stored.map_or_else(|| self.open(options, dataset, session), Ok)?;
        let (sketcher, near) = near.unzip();
        dataset.check_comparable(&fields, settings.matching)?;
        if near.is_some() {
            dataset.check_searchable(&fields)?;
        }
        // The runs of a stored gate add up to one result, so they may share a folder.
        if !self.is_stored() {
            let paths: Vec<_> = output.iter().flat_map(Output::paths).collect();
            self.write.check_no_stale_files(dataset, &paths, &[dataset])?;
        }

        let appending = match &self.write {
            Destination::Append(path) if self.is_stored() => {
                Some(repair::Appending::begin(self.state.as_ref().unwrap_or(path), path)?)
            }
            _ => None,
        };
        let selectors =
            [Selector::of(&fields)].into_iter().chain(self.time_field.as_deref().map(Selector::one)).collect();
        let gates = Arc::new(Mutex::new(Gates::new(keeper.judge(), trial)));
        let watched = gates.clone();
        let _server = self
            .metrics
            .as_ref()
            .map(|address| MetricsServer::start(address, move || lock(&watched).stats()))
            .transpose()?;
        let pass = Pass {
            gates: gates.clone(),
            selectors,
            matching: settings.matching,
            sketcher,
            output: output.as_ref(),
            keeper: self.is_stored().then_some(&*keeper),
            appending: appending.as_ref(),
        };
        let mut ledger = pass.run(dataset, session)?;

        let written = finish_output(output, None, &mut ledger.inputs)?;
        let (after, gates) = (keeper.finish()?, &*lock(&gates));
        drop(appending);
        let dropped = gates.offered - gates.kept;
        Ok(DedupeReport {
            rows: ledger.rows,
            kept: ledger.rows - dropped,
            dropped,
            no_key: ledger.rows - gates.offered,
            gate: self.describe(gates, &*keeper, &settings, after)?,
            methods: Methods { near, semantic: None },
            created,
            written,
            inputs: ledger.inputs,
        })
    }

    fn is_stored(&self) -> bool {
        #[cfg(feature = "redis")]
        if self.redis.is_some() {
            return true;
        }
        self.state.is_some()
    }

    /// A stored gate would not pass the same rows again, so their only copy must not be put at risk.
    fn check_state(&self, dataset: &Dataset) -> Result<()> {
        let problem = match &self.write {
            _ if !self.is_stored() => return Ok(()),
            #[cfg(feature = "redis")]
            _ if self.state.is_some() && self.redis.is_some() => "choose a file or Redis, not both".into(),
            Destination::Nowhere | Destination::Beside => "name the output".into(),
            Destination::Append(path) if crate::read::Compression::of_name(&path.to_string_lossy()).is_some() => {
                "a crash would leave a compressed file unreadable; append to a plain one, or write a new file each run"
                    .into()
            }
            replacing => match replacing.replaced(dataset)? {
                Some(path) => format!(
                    "{} holds an earlier run's rows and is never replaced; pass --append or another name",
                    path.display()
                ),
                None => return Ok(()),
            },
        };
        Err(Error::options(format!("with a stored gate, {problem}")))
    }

    fn describe(&self, gates: &Gates, keeper: &dyn Keeper, settings: &Settings, judged: Stats) -> Result<GateReport> {
        let confirmed = settings.kind == Kind::Exact;
        let filter = match &gates.trial {
            Some(trial) => Stats { false_positives: Some(gates.false_positives), ..trial.stats() },
            None if confirmed && !self.is_stored() && self.near.is_none() => {
                let capacity = Some(Capacity::Keys(with_headroom(judged.kept, self.headroom)?));
                let mut trial = BloomGate::with(&GateOptions { capacity, ..self.gate.clone() })?;
                keeper.visit_keys(&mut |keys| trial.offer_keys(keys).map(drop))?;
                let alone = trial.stats();
                Stats {
                    offered: judged.offered,
                    dropped: alone.dropped + judged.dropped,
                    false_positives: Some(alone.dropped),
                    ..alone
                }
            }
            None => judged.clone(),
        };
        let exact_bytes = confirmed.then_some(judged.bytes);
        Ok(GateReport { confirmed, exact_bytes, target_error_rate: settings.error_rate, filter })
    }
}
