//! A file for each verb.

mod audit;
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
    /// Print a script that completes commands and flags in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// A report in both forms.
pub struct Outcome {
    pub text: String,
    pub json: String,
    /// A check went over `--fail-above`.
    pub failed: bool,
}

impl Outcome {
    fn new(report: &(impl Summary + serde::Serialize), failed: bool) -> Self {
        let verdict = if failed {
            "\n\nFAILED: more rows than --fail-above allows."
        } else {
            ""
        };
        let json = serde_json::to_string(report).expect("reports have only string keys");
        Self {
            text: report.summary() + verdict,
            json,
            failed,
        }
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
            Self::Dedupe(flags) => flags.run(session),
            Self::Fingerprint(flags) => flags.run(session),
            Self::Gate(flags) => flags.run(),
            Self::Size(flags) => flags.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    *shell,
                    &mut <crate::Cli as clap::CommandFactory>::command(),
                    "bloomgate",
                    &mut script,
                );
                let text = String::from_utf8_lossy(&script).into_owned();
                Ok(Outcome {
                    json: serde_json::json!({"script": text}).to_string(),
                    text,
                    failed: false,
                })
            }
            Self::Lab(command) => command.run(session),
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
