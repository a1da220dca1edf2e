use std::path::{Path, PathBuf};

use bloomgate::gate::{self, AnyGate, GateOptions, Settings, Store};
use bloomgate::{Error, Result, Stats};

use super::Outcome;
use crate::render::{Summary, describe_gate};

/// Look after stored gates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate gate stats --state seen.bloomgate
  bloomgate gate merge shard-*.bloomgate --state all.bloomgate
  bloomgate gate clear --state seen.bloomgate")]
pub struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a gate's settings and counts, even while it is in use
    Stats(State),
    /// Add the keys of other gates with the same settings, making the gate if need be
    Merge {
        /// The gates to add. They are not changed
        #[arg(required = true, value_name = "GATE")]
        parts: Vec<PathBuf>,
        #[command(flatten)]
        into: State,
    },
    /// Forget every key, and keep the settings
    Clear(State),
}

#[derive(clap::Args)]
struct State {
    /// The gate's file
    #[arg(long, value_name = "FILE")]
    state: PathBuf,
}

#[derive(serde::Serialize)]
struct Report {
    state: String,
    settings: Settings,
    #[serde(flatten)]
    stats: Stats,
}

impl Summary for Report {
    fn summary(&self) -> String {
        describe_gate(&self.state, &self.settings, &self.stats)
    }
}

fn change(path: &Path, change: impl FnOnce(&mut dyn AnyGate) -> Result<()>) -> Result<Box<dyn AnyGate>> {
    path.metadata().map_err(|source| Error::Io { name: path.display().to_string(), source })?;
    let (mut store, mut gate) = Store::open(path, &GateOptions::default())?;
    change(&mut *gate)?;
    store.commit(&mut *gate).map(|()| gate)
}

fn merge(gate: &mut dyn AnyGate, parts: &[PathBuf]) -> Result<()> {
    parts.iter().try_for_each(|part| {
        gate.merge(&*gate::load(part)?)
            .map_err(|error| Error::State { file: part.display().to_string(), problem: error.to_string() })
    })
}

impl Flags {
    pub fn run(&self) -> Result<Outcome> {
        let (State { state }, gate) = match &self.action {
            Action::Stats(at) => (at, gate::load(&at.state)?),
            Action::Clear(at) => (at, change(&at.state, |gate| gate.clear())?),
            Action::Merge { parts, into } if into.state.exists() => {
                (into, change(&into.state, |gate| merge(gate, parts))?)
            }
            Action::Merge { parts, into } => {
                let mut gate = gate::load(&parts[0])?;
                merge(&mut *gate, &parts[1..])?;
                gate::save(&*gate, &into.state)?;
                (into, gate)
            }
        };
        Ok(Outcome::new(
            &Report { state: state.display().to_string(), settings: gate.settings().clone(), stats: gate.stats() },
            false,
        ))
    }
}
