//! `bloomgate fingerprint`.

use std::path::PathBuf;

use bloomgate::jobs::{Fingerprint, Subject};
use bloomgate::{Result, Session};

use super::Outcome;
use crate::flags::ReadFlags;

/// Tell whether a dataset is a re-upload of another
///
/// Prints a BLAKE3 digest of each dataset's bytes. Given several, it also compares their rows.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate fingerprint train.csv --rows
  bloomgate fingerprint upload.parquet train.csv
  bloomgate fingerprint train.csv --save prints/train.bloomprint
  bloomgate fingerprint upload.parquet prints/

Memory: none to speak of for one dataset; to compare or save, 72 bytes a row up to 512 MB or
--memory, and the rest goes to a temporary file.")]
pub struct Flags {
    /// Each is one dataset (a file, a quoted glob, a folder or `-`), a saved fingerprint, or a
    /// folder of saved fingerprints
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Also print a digest of the rows, which survives shuffling, resharding and a change of format
    #[arg(long)]
    rows: bool,
    /// Compare only these fields
    #[arg(
        long,
        short,
        visible_alias = "field",
        value_name = "A,B",
        value_delimiter = ','
    )]
    fields: Vec<String>,
    /// Write a file under 100 KB, with none of the text, that stands in for the dataset later
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let options = self.read.options();
        let mut subjects = Vec::new();
        for path in &self.inputs {
            subjects.extend(Subject::open(path, &options)?);
        }
        let job = Fingerprint {
            rows: self.rows,
            fields: self.fields.clone(),
            save: self.save.clone(),
        };
        let report = job.run(&subjects, session)?;
        Ok(Outcome::done(&report))
    }
}
