//! `bloomgate inspect`.

use std::path::PathBuf;

use bloomgate::jobs::Inspect;
use bloomgate::{Result, Session};

use super::Outcome;
use crate::flags::{CheckFlags, KeyFlags, NearFlags, ReadFlags, SizeFlags};

/// Count a dataset's duplicates, and size a filter for it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate inspect train.csv                       whole rows
  bloomgate inspect train.csv --fields text --top 20
  bloomgate inspect sms.tsv --no-header --fields 2

Memory: 48 bytes a row up to 1 GB or --memory; the rest goes to a temporary file.")]
pub struct Flags {
    /// Files, globs, folders of shards, or `-`
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    #[command(flatten)]
    near: NearFlags,
    /// How many of the most repeated values to show
    #[arg(long, value_name = "N", default_value_t = Inspect::default().top)]
    top: usize,
    #[command(flatten)]
    size: SizeFlags,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let job = Inspect {
            fields: self.key.fields(),
            matching: self.key.matching(),
            near: self.near.options(),
            top: self.top,
            size: self.size.options(),
        };
        let dataset = self.read.open(&self.inputs)?;
        let report = job.run(&dataset, session)?;
        let failed = self.check.failed(|limit| report.exceeds(limit));
        Ok(Outcome::new(&report, failed))
    }
}
