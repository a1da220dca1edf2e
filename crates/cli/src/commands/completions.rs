//! `bloomgate completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Outcome;
use crate::Cli;
use crate::render::Summary;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
pub struct Flags {
    shell: Shell,
}

#[derive(serde::Serialize)]
struct Report {
    script: String,
}

impl Summary for Report {
    fn summary(&self) -> String {
        self.script.clone()
    }
}

impl Flags {
    pub fn run(&self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "bloomgate", &mut script);
        let script = String::from_utf8_lossy(&script).into_owned();
        Outcome::done(&Report { script })
    }
}
