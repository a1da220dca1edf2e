use std::path::{Path, PathBuf};

use bloomgate::gate::{
    self, AnyGate, GateOptions, Layout, RedisGate, RedisOptions, Settings, Store,
};
use bloomgate::{Error, Result, Stats};

use super::Outcome;
use crate::flags::RedisFlags;
use crate::render::{NearSettings, Summary, describe_gate, printable};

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

impl Report {
    fn of_file(path: &Path, gate: &dyn AnyGate) -> Self {
        Self {
            state: path.display().to_string(),
            layout: None,
            near: gate.sketcher().map(NearSettings::of),
            settings: gate.settings().clone(),
            stats: gate.stats(),
        }
    }

    fn of_redis(place: RedisOptions) -> Result<Self> {
        let existing = RedisOptions {
            must_exist: true,
            ..place
        };
        let gate = RedisGate::open(&existing, &GateOptions::default())?;
        Ok(Self {
            state: gate.label().into(),
            layout: Some(gate.layout()),
            near: None,
            settings: gate.settings().clone(),
            stats: gate.try_stats()?,
        })
    }
}

impl Summary for Report {
    fn summary(&self) -> String {
        let name = match self.layout {
            Some(layout) => format!("{} ({} layout)", self.state, layout.name()),
            None => self.state.clone(),
        };
        describe_gate(&name, self.near.as_ref(), &self.settings, &self.stats)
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

fn stats(place: &Place) -> Result<Report> {
    if let Some(in_redis) = place.redis.options()? {
        return Report::of_redis(in_redis);
    }
    let gate = gate::load(place.file())?;
    Ok(Report::of_file(place.file(), &*gate))
}

fn clear(place: &Place) -> Result<Report> {
    if let Some(in_redis) = place.redis.options()? {
        in_redis.clear()?;
        return Report::of_redis(in_redis);
    }
    let path = place.file();
    // Opening would make a gate where there is none.
    path.metadata().map_err(|source| Error::Io {
        name: path.display().to_string(),
        source,
    })?;
    let (mut store, mut gate) = Store::open_any(path, &GateOptions::default())?;
    gate.clear()?;
    store.commit(&mut *gate)?;
    Ok(Report::of_file(path, &*gate))
}

fn merge(parts: &[PathBuf], state: &Path) -> Result<Report> {
    if state.exists() {
        let (mut store, mut gate) = Store::open(state, &GateOptions::default())?;
        add_parts(&mut *gate, parts)?;
        store.commit(&mut *gate)?;
        return Ok(Report::of_file(state, &*gate));
    }
    let (first, others) = parts.split_first().expect("the flags require a part");
    let mut gate = gate::load(first)?;
    add_parts(&mut *gate, others)?;
    gate::save(&*gate, state)?;
    Ok(Report::of_file(state, &*gate))
}

fn add_parts(gate: &mut dyn AnyGate, parts: &[PathBuf]) -> Result<()> {
    for path in parts {
        let part = gate::load(path)?;
        gate.merge(&*part).map_err(|error| Error::State {
            file: path.display().to_string(),
            problem: error.to_string(),
        })?;
    }
    Ok(())
}

impl Flags {
    pub fn run(&self) -> Result<Outcome> {
        let report = match &self.action {
            Action::Stats(place) => stats(place)?,
            Action::Clear(place) => clear(place)?,
            Action::Merge { parts, state } => merge(parts, state)?,
            Action::AcceptLoss { redis, name } => {
                let place = RedisOptions::new(redis, name)?;
                place.accept_loss()?;
                Report::of_redis(place)?
            }
            Action::Delete { redis, name } => {
                RedisOptions::new(redis, name)?.delete()?;
                let report = Deleted {
                    deleted: name.clone(),
                };
                return Ok(Outcome::new(&report, false));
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
