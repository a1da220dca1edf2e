//! One pass through a gate.

mod keeper;
mod one_pass;
mod open;
mod pass;
mod rows;
mod time;
mod two_passes;
mod waiting;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use keeper::{Gates, Keeper, RunGate};
use open::{Known, Opened};
use pass::Pass;
use rows::RowGuard;
use serde::Serialize;
pub use time::event_time;

use super::sizing::{DEFAULT_HEADROOM, with_headroom};
use super::{Inputs, Methods, Near};
use crate::engine::lock;
#[cfg(feature = "redis")]
use crate::gate::RedisOptions;
use crate::gate::{Capacity, GateOptions, Kind, MetricsServer};
use crate::plan::{Member, Part, Plan, Request, Role};
use crate::read::Selector;
use crate::write::{Output, Style};
use crate::{BloomGate, Dataset, Destination, Error, Gate, Result, Session, Stats};

const STYLE: Style = Style {
    terminate: true,
    mark: false,
};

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
        let mut options = GateOptions {
            event_time: Some(self.time_field.is_some()),
            ..self.gate.clone()
        };
        let mut reopened = self.reopen(&options)?;
        let known = self.known(reopened.as_mut())?;
        let (dataset, fields) = self.adopt(&known, dataset);
        if known.settings.is_none() {
            options.fields = Some(fields.clone());
        }

        let request = Request {
            members: vec![Member {
                write: &self.write,
                ..Member::new(Role::Stream, &dataset)
            }],
            fields: &fields,
            other_fields: self.time_field.as_slice(),
            matching: known
                .settings
                .as_ref()
                .map(|settings| settings.matching)
                .or(options.matching)
                .unwrap_or_default(),
            reads_words: self.is_near(),
            style: STYLE,
            // The runs of a stored gate add up to one result.
            adds_to_folder: self.is_stored(),
            other_outputs: self.state.as_deref().into_iter().collect(),
            ..Request::default()
        };
        let Part {
            dataset,
            output,
            needs_recording,
            ..
        } = Plan::resolve(&request, session)?.into_only_part();

        let Opened {
            gate,
            store,
            trial,
            created,
        } = match reopened {
            Some(opened) => opened,
            None => self.open(options, &dataset, session)?,
        };
        let settings = gate.settings().clone();
        let mut methods = Methods {
            near: None,
            semantic: None,
        };
        let mut sketcher = None;
        if let RunGate::Near(gate) = &gate {
            let near = gate.near();
            methods.near = near
                .shingle
                .map(|shingle| near.method(shingle, near.threshold));
            sketcher = Some(gate.sketcher().clone());
        }
        let keeper = Keeper::new(gate, store, trial);
        let _server = self.serve_metrics(&keeper)?;
        let guard = RowGuard {
            recorded: known.rows,
            may_record: settings.fields.is_some(),
            fields: fields.clone(),
            inputs_that_start_outputs: output.as_ref().map_or(0, Output::fresh_starts),
            checked: None,
        };
        let mut selectors = vec![Selector::of(&fields)];
        selectors.extend(self.time_field.as_deref().map(Selector::one));
        let pass = Pass {
            keeper: &keeper,
            selectors,
            matching: settings.matching,
            sketcher,
            guard: self.is_stored().then(|| Mutex::new(guard)),
            is_clocked: settings.window.is_some() && !settings.event_time,
            drains: dataset.has_pipe() && self.write != Destination::Nowhere,
            lease: self.lease(),
        };
        let (mut ledger, written) = match output {
            Some(output) if needs_recording || self.may_write_twice(&output) => {
                two_passes::run(&pass, &dataset, output, &self.write, session)?
            }
            output => one_pass::run(&pass, &dataset, output, session)?,
        };
        if pass.drains && session.check().is_err() {
            ledger
                .inputs
                .notes
                .push("a signal ended the input; the whole rows that had come were kept".into());
        }

        let judged = keeper.measure()?;
        let gates = keeper.lock();
        let dropped = gates.offered - gates.kept;
        Ok(DedupeReport {
            rows: ledger.rows,
            kept: ledger.rows - dropped,
            dropped,
            no_key: ledger.rows - gates.offered,
            gate: self.describe(&gates, judged)?,
            methods,
            created,
            written,
            inputs: ledger.inputs,
        })
    }

    /// The dataset as a stored gate needs it read, and the fields that keys are made of.
    fn adopt(&self, known: &Known, dataset: &Dataset) -> (Dataset, Vec<String>) {
        let stored_fields = known
            .settings
            .as_ref()
            .and_then(|settings| settings.fields.as_deref());
        let fields = match &self.gate.fields {
            Some(given) => given.clone(),
            None => rows::adopted_fields(
                stored_fields.unwrap_or_default(),
                known.rows.as_ref(),
                dataset,
            ),
        };
        let mut dataset = dataset.clone();
        if let Some(recorded) = &known.rows {
            rows::adopt_reading(&mut dataset, recorded, fields.is_empty());
        }
        (dataset, fields)
    }

    fn serve_metrics(&self, keeper: &Keeper) -> Result<Option<MetricsServer>> {
        let Some(address) = &self.metrics else {
            return Ok(None);
        };
        let gates = keeper.gates.clone();
        MetricsServer::start(address, move || lock(&gates).stats()).map(Some)
    }

    fn is_shared(&self) -> bool {
        cfg_select! {
            feature = "redis" => self.redis.is_some(),
            _ => false,
        }
    }

    fn lease(&self) -> Duration {
        #[cfg(feature = "redis")]
        if let Some(place) = &self.redis {
            return place.worker.clone().unwrap_or_default().lease;
        }
        Duration::ZERO
    }

    fn is_stored(&self) -> bool {
        self.state.is_some() || self.is_shared()
    }

    /// Whether a row that another worker has claimed could be added only by writing the file again.
    fn may_write_twice(&self, output: &Output) -> bool {
        self.is_shared() && !self.write.is_stream() && (!output.is_live() || output.is_converted())
    }

    /// A stored gate would not pass the same rows again, so their only copy must not be put at risk.
    fn check_state(&self, dataset: &Dataset) -> Result<()> {
        let problem = match &self.write {
            _ if !self.is_stored() => return Ok(()),
            _ if self.state.is_some() && self.is_shared() => "choose a file or Redis, not both".into(),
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

    fn describe(&self, gates: &Gates, judged: Stats) -> Result<GateReport> {
        let settings = gates.judge.settings();
        let confirmed = settings.kind == Kind::Exact;
        let filter = match &gates.trial {
            Some(trial) => Stats {
                false_positives: Some(gates.false_positives),
                ..trial.stats()
            },
            None if confirmed && !self.is_stored() && self.near.is_none() => {
                let capacity = Some(Capacity::Keys(with_headroom(judged.kept, self.headroom)?));
                let mut trial = BloomGate::with(&GateOptions {
                    capacity,
                    ..self.gate.clone()
                })?;
                for keys in gates.judge.exact_keys().chunks(1 << 16) {
                    trial.offer_keys(keys)?;
                }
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
        Ok(GateReport {
            confirmed,
            exact_bytes,
            target_error_rate: settings.error_rate,
            filter,
        })
    }
}
