//! One pass through a gate.

mod held;
mod keeper;
mod one_pass;
mod open;
mod pass;
mod report;
mod rows;
mod run_gate;
mod time;
mod two_passes;
mod waiting;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use keeper::Keeper;
use open::{Known, Opened};
use pass::{Outcome, Pass};
pub use report::{DedupeReport, GateReport};
use rows::RowGuard;
pub use time::event_time;

use super::sizing::{DEFAULT_HEADROOM, with_headroom};
use super::{Methods, Near};
#[cfg(feature = "redis")]
use crate::gate::RedisOptions;
use crate::gate::{GateOptions, Sketcher};
use crate::message::message;
use crate::plan::{Member, Part, Plan, Request, Role};
use crate::read::{Compression, Selector};
use crate::spec::Level;
use crate::write::{Output, Style};
use crate::{Dataset, Destination, Error, Hint, Message, Result, Session};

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
    /// The factor between a file's distinct keys and the capacity of its filter.
    pub headroom: f64,
    /// Drop near-duplicates, through a [`NearGate`](crate::gate::NearGate). A stored near gate is
    /// used without this option.
    pub near: Option<Near>,
    /// Take the window's time from this field, not from the clock.
    pub time_field: Option<String>,
    /// Keep the gate in this file between runs.
    pub state: Option<PathBuf>,
    /// Share the gate through Redis. The run is always a worker: keys are pending until their rows
    /// are written.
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

/// How a gate with this sketcher compares rows, for the report.
fn methods_of(sketcher: Option<&Sketcher>) -> Methods {
    let Some(sketcher) = sketcher else {
        return Methods::default();
    };
    let near = sketcher.near();
    Methods {
        near: Some(near.method(sketcher.shingle(), near.threshold)),
        searched: vec![Level::Near],
        ..Methods::default()
    }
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

        let Part {
            dataset,
            output,
            needs_recording,
            ..
        } = self.plan(&dataset, &fields, &known, session)?;

        let opened = match reopened {
            Some(gate) => Opened::new(gate),
            None => self.open(options, &dataset, session)?,
        };
        let settings = opened.gate.settings().clone();
        let sketcher = opened.gate.gate().sketcher().cloned();
        let methods = methods_of(sketcher.as_ref());
        let keeper = Keeper::new(opened.gate, opened.trial);
        let _server = match &self.metrics {
            Some(address) => Some(keeper.serve_metrics(address)?),
            None => None,
        };
        let guard = RowGuard {
            recorded: known.rows,
            may_record: settings.fields.is_some(),
            fields: fields.clone(),
            inputs_that_start_outputs: output.as_ref().map_or(0, Output::fresh_starts),
            checked_input: None,
        };
        let pass = Pass {
            keeper: &keeper,
            selectors: self.selectors(&fields),
            matching: settings.matching,
            sketcher,
            guard: self.is_stored().then(|| Mutex::new(guard)),
            is_clocked: settings.window.is_some() && !settings.event_time,
            drains: dataset.has_pipe() && self.write != Destination::Nowhere,
            lease: self.lease(),
        };
        let Outcome {
            mut ledger,
            written,
        } = match output {
            Some(output) if needs_recording || self.may_write_twice(&output) => {
                two_passes::run(&pass, &dataset, output, &self.write, session)?
            }
            output => one_pass::run(&pass, &dataset, output, session)?,
        };
        if pass.drains && session.check().is_err() {
            let note = "a signal ended the input; the whole rows that had come were kept";
            ledger.inputs.notes.push(note.into());
        }

        let gates = keeper.lock();
        let dropped = gates.offered - gates.kept;
        Ok(DedupeReport {
            rows: ledger.rows,
            kept: ledger.rows - dropped,
            dropped,
            no_key: ledger.rows - gates.offered,
            gate: self.describe(&gates)?,
            methods,
            created: opened.created,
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

    /// Checks the dataset, and prepares it and the output.
    fn plan(
        &self,
        dataset: &Dataset,
        fields: &[String],
        known: &Known,
        session: &Session,
    ) -> Result<Part> {
        let matching = match &known.settings {
            Some(settings) => settings.matching,
            None => self.gate.matching.unwrap_or_default(),
        };
        let request = Request {
            members: vec![Member {
                write: &self.write,
                ..Member::new(Role::Stream, dataset)
            }],
            fields,
            other_fields: self.time_field.as_slice(),
            matching,
            reads_words: self.near.is_some() || known.is_near,
            style: STYLE,
            // The runs of a stored gate add up to one result.
            adds_to_folder: self.is_stored(),
            other_outputs: self.state.as_deref().into_iter().collect(),
            ..Request::default()
        };
        Ok(Plan::resolve(&request, session)?.into_only_part())
    }

    /// The selector of the key, and then that of the time if rows have one.
    fn selectors(&self, fields: &[String]) -> Vec<Selector> {
        let mut selectors = vec![Selector::of(fields)];
        if let Some(time_field) = &self.time_field {
            selectors.push(Selector::one(time_field));
        }
        selectors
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

    /// Whether a row that another worker has claimed could be added only by writing the file
    /// again.
    fn may_write_twice(&self, output: &Output) -> bool {
        self.is_shared() && !self.write.is_stream() && (!output.is_live() || output.is_converted())
    }

    /// A stored gate would not pass the same rows again, so their only copy must not be at risk.
    fn check_state(&self, dataset: &Dataset) -> Result<()> {
        if self.is_stored()
            && let Some(problem) = self.problem_with_state(dataset)?
        {
            return Err(Error::options(message!["with a stored gate, ", problem]));
        }
        Ok(())
    }

    fn problem_with_state(&self, dataset: &Dataset) -> Result<Option<Message>> {
        if self.state.is_some() && self.is_shared() {
            return Ok(Some("choose a file or Redis, not both".into()));
        }
        if matches!(self.write, Destination::Nowhere | Destination::Beside) {
            return Ok(Some("name the output".into()));
        }
        if let Destination::Append(path) = &self.write
            && Compression::of_name(&path.to_string_lossy()).is_some()
        {
            return Ok(Some(message![
                "a crash would leave a compressed file unreadable; append to a plain one, or \
                 write a new file each run"
            ]));
        }
        let Some(replaced) = self.write.replaced(dataset)? else {
            return Ok(None);
        };
        Ok(Some(message![
            replaced.display().to_string(),
            " holds an earlier run's rows and is never replaced; pass ",
            Hint::Switch("append"),
            " or another name",
        ]))
    }
}
