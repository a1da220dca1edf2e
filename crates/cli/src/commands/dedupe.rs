use std::path::PathBuf;

use bloomgate::jobs::{Capacity, Dedupe};
use bloomgate::{Destination, OnFull, Result, Session, units};

use super::Outcome;
use crate::flags::{self, KeyFlags, ReadFlags};

/// Pass on each row the first time that it is seen
///
/// In a pipe, a row comes out as soon as it is decided. By default the Bloom filter's verdicts are
/// confirmed, so no new row is lost, and the summary shows what the filter alone would have done.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cat urls.txt | bloomgate dedupe --normalize=url > new.txt
  tail -f events.jsonl | bloomgate dedupe --fields user.id,action
  bloomgate dedupe news.csv --fields headline --write unique.csv
  producer | bloomgate dedupe --no-confirm --capacity 100M --error-rate 1e-6 --on-full rotate

Memory: 26 to 36 bytes a distinct key; with --no-confirm, 1.3 bytes at 1% (see `bloomgate size`).")]
pub struct Flags {
    /// Files, globs, folders of shards, or `-`
    #[arg(value_name = "FILE", default_value = "-")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    /// Write to this file [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Add to the end of the --write file, under the header that it has
    #[arg(long, requires = "write")]
    append: bool,
    /// Check the filter against an exact set of hashes (the default)
    #[arg(long, overrides_with = "no_confirm")]
    confirm: bool,
    /// Run the filter alone: little memory, and --error-rate of the new rows may be dropped
    #[arg(long)]
    no_confirm: bool,
    /// Keys (10M) or memory (64MB) to start with [default: a file's distinct keys times
    /// --headroom; 1M for a pipe]
    #[arg(long, value_name = "N|SIZE")]
    capacity: Option<Capacity>,
    /// The share of new rows that the filter may call seen
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate, default_value_t = Dedupe::default().error_rate)]
    error_rate: f64,
    /// Room for more keys than the file has
    #[arg(long, value_name = "FACTOR", default_value_t = Dedupe::default().headroom)]
    headroom: f64,
    /// Past the capacity: grow, rotate (forget the oldest keys) or error
    #[arg(long, value_name = "WHAT", default_value = "grow")]
    on_full: OnFull,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn destination(&self) -> Destination {
        match self.write.as_deref().map_or(Destination::Stdout, flags::destination) {
            Destination::Path(path) if self.append => Destination::Append(path),
            other => other,
        }
    }

    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let job = Dedupe {
            fields: self.key.fields(),
            matching: self.key.matching(),
            confirm: !self.no_confirm,
            capacity: self.capacity,
            error_rate: self.error_rate,
            headroom: self.headroom,
            on_full: self.on_full,
            write: self.destination(),
        };
        Ok(Outcome::new(&job.run(&self.read.open(&self.inputs)?, session)?, false))
    }
}
