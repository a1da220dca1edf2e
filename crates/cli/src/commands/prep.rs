//! `bloomgate prep`.

use std::path::PathBuf;

use bloomgate::jobs::{Keep, Prep};
use bloomgate::{Dataset, Destination, Result, Session};

use super::Outcome;
use crate::flags::{self, CheckFlags, KeyFlags, NearFlags, ReadFlags, VectorFlags};

/// Write a dataset without its duplicates
///
/// Rows keep their order and their bytes, and the input is never changed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate prep train.csv --fields text                 writes train.clean.csv
  bloomgate prep train.csv --fields text --normalize --label intent --dry-run
  bloomgate prep train.jsonl --fields question --against test.jsonl --dropped why.jsonl
  bloomgate prep pages.csv --fields url --normalize=url --keep max:crawled_at
  bloomgate prep docs.jsonl --fields text --near=0.9
  bloomgate prep questions.parquet --vectors embedding --cosine 0.95
  bloomgate prep shards/ --write clean/

Memory: 26 to 36 bytes a distinct key; past --memory, hashes go to a temporary file.")]
pub struct Flags {
    /// Files, globs, folders of shards, or `-`. Together they are one dataset
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    #[command(flatten)]
    near: NearFlags,
    #[command(flatten)]
    vectors: VectorFlags,
    /// A file, a folder for shards, or `-` [default: NAME.clean.EXT; stdout for stdin]
    #[arg(long, short, value_name = "PATH")]
    write: Option<PathBuf>,
    /// Report, and write no rows
    #[arg(long)]
    dry_run: bool,
    /// Write a line of JSON for each dropped row, naming the row that it matched
    #[arg(long, value_name = "FILE")]
    dropped: Option<PathBuf>,
    /// Also drop the rows that are in this data, compared normalised. May be repeated
    #[arg(long, value_name = "FILE")]
    against: Vec<PathBuf>,
    /// Which copy stays: first, last, max:FIELD or min:FIELD
    #[arg(long, value_name = "WHICH", default_value = "first")]
    keep: Keep,
    /// Keep every row, and add a column `is_duplicate`
    #[arg(long)]
    mark: bool,
    /// Count and show the texts that have more than one value in this field
    #[arg(long, value_name = "FIELD")]
    label: Option<String>,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn destination(&self) -> Destination {
        if self.dry_run {
            Destination::Nowhere
        } else if let Some(path) = &self.write {
            flags::destination(path)
        } else if self.inputs == [PathBuf::from("-")] {
            Destination::Stdout
        } else {
            Destination::Beside
        }
    }

    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let Datasets { data, against } = self.open()?;
        let job = Prep {
            fields: self.key.fields(),
            matching: self.key.matching(),
            near: self.near.options(),
            cosine: self.vectors.options(),
            keep: self.keep.clone(),
            against,
            label: self.label.clone(),
            write: self.destination(),
            mark: self.mark,
            dropped: self.dropped.clone(),
            list_dropped: false,
        };
        let report = job
            .run(&data, session)
            .map_err(|error| self.check.unfinished(error))?;
        let failed = self.check.failed(|limit| report.exceeds(limit));
        Ok(Outcome::new(&report, failed))
    }

    fn open(&self) -> Result<Datasets> {
        // The names are those that `--vectors NAME=FILE` takes.
        let mut named = vec![("data".into(), self.read.open(&self.inputs)?)];
        if !self.against.is_empty() {
            named.push(("against".into(), self.read.open(&self.against)?));
        }
        self.vectors.attach(&mut named)?;
        let mut datasets = named.into_iter().map(|(_name, dataset)| dataset);
        Ok(Datasets {
            data: datasets.next().expect("the data was opened first"),
            against: datasets.next(),
        })
    }
}

/// What `prep` reads.
struct Datasets {
    data: Dataset,
    against: Option<Dataset>,
}
