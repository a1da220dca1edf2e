//! A file for each verb. The doc comments of a verb's `Flags` are its help.

mod audit;
mod completions;
mod contamination;
mod dedupe;
mod fingerprint;
mod gate;
mod inspect;
mod lab;
mod leakage;
mod prep;
mod size;

use std::io::IsTerminal;

use bloomgate::{Destination, Result, Session};
use serde::Serialize;

use crate::render::Summary;

#[derive(clap::Subcommand)]
pub enum Command {
    Audit(audit::Flags),
    Inspect(inspect::Flags),
    Prep(prep::Flags),
    Leakage(leakage::Flags),
    Contamination(contamination::Flags),
    Fingerprint(fingerprint::Flags),
    Dedupe(dedupe::Flags),
    Gate(gate::Flags),
    Size(size::Flags),
    #[command(flatten)]
    Lab(lab::Command),
    Completions(completions::Flags),
}

/// A report in both forms, and whether the command's check failed.
pub struct Outcome {
    pub text: String,
    pub json: String,
    /// The command exits with 1.
    pub failed: bool,
}

impl Outcome {
    /// The outcome of a command with `--fail-above`, whose limit the report went over if `failed`.
    fn new(report: &(impl Summary + Serialize), failed: bool) -> Self {
        let mut text = report.summary();
        if failed {
            text += "\n\nFAILED: more rows than --fail-above allows.";
        }
        Self {
            text,
            json: serde_json::to_string(report).expect("reports have only string keys"),
            failed,
        }
    }

    /// The outcome of a command that has no limit to go over.
    fn done(report: &(impl Summary + Serialize)) -> Self {
        Self::new(report, false)
    }
}

impl Command {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Audit(flags) => flags.run(session),
            Self::Inspect(flags) => flags.run(session),
            Self::Prep(flags) => flags.run(session),
            Self::Leakage(flags) => flags.run(session),
            Self::Contamination(flags) => flags.run(session),
            Self::Fingerprint(flags) => flags.run(session),
            Self::Dedupe(flags) => flags.run(session),
            Self::Gate(flags) => flags.run(),
            Self::Size(flags) => flags.run(),
            Self::Lab(command) => command.run(session),
            Self::Completions(flags) => Ok(flags.run()),
        }
    }

    pub fn writes_rows_to_stdout(&self) -> bool {
        match self {
            Self::Prep(flags) => flags.destination() == Destination::Stdout,
            Self::Dedupe(flags) => flags.destination() == Destination::Stdout,
            Self::Contamination(flags) => flags.writes_to_stdout(),
            _ => false,
        }
    }

    pub fn writes_rows_to_terminal(&self) -> bool {
        self.writes_rows_to_stdout() && std::io::stdout().is_terminal()
    }
}
