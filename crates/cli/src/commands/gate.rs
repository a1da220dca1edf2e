use std::path::{Path, PathBuf};

use bloomgate::gate::{
    self, AnyGate, GateOptions, Layout, NearGate, RedisGate, RedisOptions, Settings, Store,
};
use bloomgate::{Error, Result, Stats};

use super::Outcome;
use crate::flags::RedisFlags;
use crate::render::{Summary, describe_gate, printable};

/// Look after stored gates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate gate stats --state seen.bloomgate
  bloomgate gate merge shard-*.bloomgate --state all.bloomgate
  bloomgate gate clear --redis redis://cache:6379 --name orders")]
pub struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a gate's settings and counts, even while it is in use
    Stats(Place),
    /// Add the keys of other gates with the same settings, making the gate if need be
    Merge {
        /// The gates to add. They are not changed
        #[arg(required = true, value_name = "GATE")]
        parts: Vec<PathBuf>,
        /// The gate's file
        #[arg(long, value_name = "FILE")]
        state: PathBuf,
    },
    /// Forget every key, and keep the settings
    Clear(Place),
    /// Keep a gate in Redis that has lost writes, as after a failover. The lost keys pass once more
    AcceptLoss {
        /// The Redis that holds the gate
        #[arg(long, value_name = "URL")]
        redis: String,
        /// The gate's name
        #[arg(long)]
        name: String,
    },
    /// Remove a gate from Redis, settings and all
    Delete {
        /// The Redis that holds the gate
        #[arg(long, value_name = "URL")]
        redis: String,
        /// The gate's name
        #[arg(long)]
        name: String,
    },
}

#[derive(clap::Args)]
struct Place {
    /// The gate's file
    #[arg(long, value_name = "FILE", required_unless_present = "redis")]
    state: Option<PathBuf>,
    #[command(flatten)]
    redis: RedisFlags,
}

#[derive(serde::Serialize)]
struct Report {
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<Layout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    near: Option<NearSettings>,
    settings: Settings,
    #[serde(flatten)]
    stats: Stats,
}

#[derive(serde::Serialize)]
struct NearSettings {
    threshold: f64,
    shingle: String,
}

impl Report {
    fn of_near(path: &Path, gate: NearGate) -> Self {
        let shingle = gate
            .near()
            .shingle
            .map(|shingle| shingle.to_string())
            .unwrap_or_default();
        let near = Some(NearSettings {
            threshold: gate.near().threshold,
            shingle,
        });
        Self {
            state: path.display().to_string(),
            layout: None,
            near,
            settings: gate.settings().clone(),
            stats: gate.stats(),
        }
    }

    fn of_file(path: &Path, gate: Box<dyn AnyGate>) -> Self {
        Self {
            state: path.display().to_string(),
            layout: None,
            near: None,
            settings: gate.settings().clone(),
            stats: gate.stats(),
        }
    }

    fn of_redis(place: RedisOptions) -> Result<Self> {
        let gate = RedisGate::open(
            &RedisOptions {
                must_exist: true,
                ..place
            },
            &GateOptions::default(),
        )?;
        let (state, layout, settings) = (
            gate.label().into(),
            Some(gate.layout()),
            gate.settings().clone(),
        );
        Ok(Self {
            state,
            layout,
            near: None,
            settings,
            stats: gate.try_stats()?,
        })
    }
}

impl Summary for Report {
    fn summary(&self) -> String {
        let layout = self
            .layout
            .map(|layout| format!(" ({} layout)", layout.name()))
            .unwrap_or_default();
        let near = self
            .near
            .as_ref()
            .map(|near| format!("a near gate at {} on {}", near.threshold, near.shingle));
        describe_gate(
            &format!("{}{layout}", self.state),
            near,
            &self.settings,
            &self.stats,
        )
    }
}

#[derive(serde::Serialize)]
struct Deleted {
    deleted: String,
}

impl Summary for Deleted {
    fn summary(&self) -> String {
        printable(&format!("Deleted the gate {:?}", self.deleted))
    }
}

fn change(
    path: &Path,
    change: impl FnOnce(&mut dyn AnyGate) -> Result<()>,
) -> Result<Box<dyn AnyGate>> {
    path.metadata().map_err(|source| Error::Io {
        name: path.display().to_string(),
        source,
    })?;
    let (mut store, mut gate) = Store::open(path, &GateOptions::default())?;
    change(&mut *gate)?;
    store.commit(&mut *gate).map(|()| gate)
}

fn merge(gate: &mut dyn AnyGate, parts: &[PathBuf]) -> Result<()> {
    parts.iter().try_for_each(|part| {
        gate.merge(&*gate::load(part)?)
            .map_err(|error| Error::State {
                file: part.display().to_string(),
                problem: error.to_string(),
            })
    })
}

impl Flags {
    pub fn run(&self) -> Result<Outcome> {
        let report = match &self.action {
            Action::Stats(at) if let Some(place) = at.redis.options()? => Report::of_redis(place)?,
            Action::Clear(at) if let Some(place) = at.redis.options()? => {
                place.clear().and_then(|()| Report::of_redis(place))?
            }
            Action::Stats(at) if NearGate::is_stored_at(at.file()) => {
                Report::of_near(at.file(), NearGate::load(at.file())?)
            }
            Action::Clear(at) if NearGate::is_stored_at(at.file()) => {
                let (mut store, mut gate) =
                    NearGate::open(at.file(), None, None, &GateOptions::default())?;
                gate.clear();
                gate.commit(&mut store)
                    .map(|()| Report::of_near(at.file(), gate))?
            }
            Action::Stats(at) => Report::of_file(at.file(), gate::load(at.file())?),
            Action::Clear(at) => {
                Report::of_file(at.file(), change(at.file(), |gate| gate.clear())?)
            }
            Action::Merge { parts, state } if state.exists() => {
                Report::of_file(state, change(state, |gate| merge(gate, parts))?)
            }
            Action::Merge { parts, state } => {
                let mut gate = gate::load(&parts[0])?;
                merge(&mut *gate, &parts[1..])?;
                gate::save(&*gate, state)?;
                Report::of_file(state, gate)
            }
            Action::AcceptLoss { redis, name } => {
                let place = RedisOptions::new(redis, name)?;
                place.accept_loss()?;
                Report::of_redis(place)?
            }
            Action::Delete { redis, name } => {
                RedisOptions::new(redis, name)?.delete()?;
                return Ok(Outcome::new(
                    &Deleted {
                        deleted: name.clone(),
                    },
                    false,
                ));
            }
        };
        Ok(Outcome::new(&report, false))
    }
}

impl Place {
    fn file(&self) -> &Path {
        self.state
            .as_ref()
            .expect("the flags require a file or Redis")
    }
}
