//! `bloomgate contamination`.

use std::path::PathBuf;

use bloomgate::jobs::Contamination;
use bloomgate::{Destination, Error, Result, Session};

use super::Outcome;
use crate::flags::{self, BenchmarkFlags, CheckFlags, ReadFlags};

/// Find benchmark items inside training documents
///
/// An item is contaminated if a document shares --ngram words in a row with it, whatever the letter
/// case, punctuation and line breaks. Every position is checked. A shorter item must be there
/// whole.
#[derive(clap::Args)]
#[command(mut_arg("benchmark", |flag| flag.required(true)), after_help = "\
Examples:
  bloomgate contamination corpus/ --fields text --benchmark gsm8k=test.jsonl --benchmark-fields question
  bloomgate contamination corpus/ -f text --benchmark a=a.csv --benchmark b=b.csv --write clean/
  bloomgate contamination train.jsonl -f question --benchmark test.jsonl --write-benchmark fair.jsonl

Memory follows the benchmarks; the corpus streams.")]
pub struct Flags {
    /// Files, globs, folders of shards, or `-`
    #[arg(required = true, value_name = "CORPUS")]
    inputs: Vec<PathBuf>,
    /// The documents' text [default: the whole row]
    #[arg(
        long,
        short,
        visible_alias = "field",
        value_name = "A,B",
        value_delimiter = ','
    )]
    fields: Vec<String>,
    #[command(flatten)]
    benchmarks: BenchmarkFlags,
    /// Items with fewer words are counted as too short, and not checked
    #[arg(long, value_name = "N", default_value_t = Contamination::default().least_words)]
    min_words: usize,
    /// Write a line of JSON for each item in each document
    #[arg(long, value_name = "FILE")]
    matches: Option<PathBuf>,
    /// Write the corpus without the documents that hold an item
    #[arg(long, short, value_name = "PATH")]
    write: Option<PathBuf>,
    /// Write the benchmark without its contaminated items. Give one for each --benchmark
    #[arg(long, value_name = "FILE")]
    write_benchmark: Vec<PathBuf>,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn writes_to_stdout(&self) -> bool {
        self.write
            .iter()
            .chain(&self.write_benchmark)
            .any(|path| flags::destination(path) == Destination::Stdout)
    }

    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let job = self.job()?;
        let corpus = self.read.open(&self.inputs)?;
        let report = job
            .run(&corpus, session)
            .map_err(|error| self.check.unfinished(error))?;
        let failed = self.check.failed(|limit| report.exceeds(limit));
        Ok(Outcome::new(&report, failed))
    }

    fn job(&self) -> Result<Contamination> {
        let write = match &self.write {
            Some(path) => flags::destination(path),
            None => Destination::Nowhere,
        };
        let mut job = Contamination {
            fields: flags::trimmed(&self.fields),
            least_words: self.min_words,
            matches: self.matches.clone(),
            write,
            ..self.benchmarks.options(&self.read)?
        };
        if !self.write_benchmark.is_empty() && self.write_benchmark.len() != job.benchmarks.len() {
            let message = "give one --write-benchmark for each --benchmark, in the same order";
            return Err(Error::Options(message.into()));
        }
        for (benchmark, path) in job.benchmarks.iter_mut().zip(&self.write_benchmark) {
            benchmark.write = flags::destination(path);
        }
        Ok(job)
    }
}
