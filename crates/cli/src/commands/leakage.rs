//! `bloomgate leakage`.

use std::path::PathBuf;

use bloomgate::jobs::Leakage;
use bloomgate::{Result, Session};

use super::Outcome;
use crate::flags::{CheckFlags, KeyFlags, NearFlags, ReadFlags, VectorFlags};

/// Find the rows that splits share
///
/// Each split is checked against each one before it, both exactly and normalised. With no --fields,
/// the columns that all splits have are compared, less those that look like ids.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate leakage train=train.csv test=test.csv --fields text
  bloomgate leakage train=train.jsonl val=val.jsonl test=test.jsonl --matches leaks.jsonl
  bloomgate leakage train=a.csv test=b.csv --fields note --group patient --fail-above 0

Memory follows the later splits, so name the largest first.")]
pub struct Flags {
    /// Two or more splits, in order. Each is a file, a quoted glob, a folder of shards or `-`
    #[arg(required = true, value_name = "NAME=FILE")]
    splits: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    #[command(flatten)]
    near: NearFlags,
    #[command(flatten)]
    vectors: VectorFlags,
    /// Write a line of JSON for each leaked row, naming the row that it matched
    #[arg(long, value_name = "FILE")]
    matches: Option<PathBuf>,
    /// Count the matches whose values in this field differ
    #[arg(long, value_name = "FIELD")]
    label: Option<String>,
    /// Count the rows whose user, patient or other group is on both sides
    #[arg(long, value_name = "FIELD")]
    group: Option<String>,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let mut splits = self.read.open_named(&self.splits)?;
        self.vectors.attach(&mut splits)?;
        let job = Leakage {
            fields: self.key.fields(),
            matching: self.key.matching(),
            near: self.near.options(),
            cosine: self.vectors.options(),
            label: self.label.clone(),
            group: self.group.clone(),
            matches: self.matches.clone(),
            list_matches: false,
        };
        let report = job.run(&splits, session)?;
        let failed = self.check.failed(|limit| report.exceeds(limit));
        Ok(Outcome::new(&report, failed))
    }
}
