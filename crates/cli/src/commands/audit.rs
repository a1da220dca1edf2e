use std::path::PathBuf;

use bloomgate::jobs::{Audit, find_splits};
use bloomgate::{Dataset, ReadOptions, Result, Session, save_files};

use super::Outcome;
use crate::flags::{self, BenchmarkFlags, CheckFlags, NearFlags, ReadFlags, VectorFlags};
use crate::render::{AuditView, PAGE_PAIRS};

/// Can I trust this dataset and its test score? Every check, in one report
///
/// Finds duplicates in each split, leakage between them, conflicting labels and blank rows, and
/// fingerprints each split. Near-duplicates are always counted; --near also removes them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate audit dataset/                       finds train, validation and test by name
  bloomgate audit train=train.csv test=test.csv --html report.html
  bloomgate audit dataset/ --fields text --label intent --predictions predicted.txt
  bloomgate audit dataset/ --fields text --write clean/

--fail-above looks at exact duplicates, normalised leaks and contamination, and at near and
semantic matches if --near or --vectors is given.")]
pub struct Flags {
    /// The splits, the training split first; or one folder that has them
    #[arg(required = true, value_name = "NAME=FILE")]
    splits: Vec<PathBuf>,
    /// What to compare [default: the likely text columns]
    #[arg(
        long,
        short,
        visible_alias = "field",
        value_name = "A,B",
        value_delimiter = ','
    )]
    fields: Vec<String>,
    /// The class [default: the likely one, unless --fields is given]
    #[arg(long, value_name = "FIELD")]
    label: Option<String>,
    /// Write a page with charts and the matched pairs. It works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write clean splits, evidence and a manifest to this new folder. Needs --fields
    #[arg(long, short, value_name = "DIR")]
    write: Option<PathBuf>,
    /// A model's prediction for each test row, in order: shows how much the leak flatters its accuracy
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// Their field [default: `prediction` or the like, the label's name, or the only one]
    #[arg(long, value_name = "FIELD", requires = "predictions")]
    prediction_field: Option<String>,
    #[command(flatten)]
    near: NearFlags,
    #[command(flatten)]
    vectors: VectorFlags,
    #[command(flatten)]
    benchmarks: BenchmarkFlags,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    /// This command again, writing clean splits.
    fn fix(&self, fields: &[String], near: bool) -> String {
        let splits = self
            .splits
            .iter()
            .map(|split| split.to_string_lossy().into_owned());
        let mut words: Vec<_> = ["bloomgate", "audit"]
            .map(String::from)
            .into_iter()
            .chain(splits)
            .collect();
        words.extend(
            self.read
                .arguments()
                .into_iter()
                .chain([format!("--fields={}", fields.join(","))]),
        );
        let asked = self.near.options();
        words.extend(
            asked
                .map(|near| format!("--near={}", near.threshold))
                .or(near.then(|| "--near".into())),
        );
        words.extend(
            asked
                .and_then(|near| near.shingle)
                .map(|shingle| format!("--shingle={shingle}")),
        );
        words.extend(["--write", "clean"].map(String::from));
        // A quoted `NAME=FILE` is still right, but hard to read.
        let is_plain = |word: &str| {
            word.chars()
                .all(|sign| sign.is_alphanumeric() || "=,:._-/".contains(sign))
        };
        let quote = |word: &String| {
            if is_plain(word) {
                word.clone()
            } else {
                shlex::try_quote(word).unwrap_or_default().into()
            }
        };
        words.iter().map(quote).collect::<Vec<_>>().join(" ")
    }

    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let mut splits = match &self.splits[..] {
            [folder] if folder.is_dir() => find_splits(folder, &self.read.options())?,
            named => self.read.open_named(named)?,
        };
        let contamination = self.benchmarks.options(&self.read)?;
        let reading = ReadOptions {
            encoding: self.read.options().encoding,
            ..ReadOptions::default()
        };
        let job = Audit {
            fields: flags::trimmed(&self.fields),
            label: self.label.clone(),
            near: self.near.options(),
            cosine: self.vectors.attach(&mut splits)?,
            contamination: (!contamination.benchmarks.is_empty()).then_some(contamination),
            predictions: self
                .predictions
                .as_ref()
                .map(|path| Dataset::open_with([path], reading))
                .transpose()?,
            prediction_field: self.prediction_field.clone(),
            write: self.write.clone(),
            pairs: if self.html.is_some() { PAGE_PAIRS } else { 0 },
            page: self.html.clone(),
        };
        let report = job.run(&splits, session)?;
        let mut view = AuditView::new(&report, |fix| self.fix(&report.fields, fix.removes_near));
        view.html = self
            .html
            .as_ref()
            .map(|path| save_files([(path, view.page())]))
            .transpose()?
            .and_then(|mut names| names.pop());
        Ok(Outcome::new(
            &view,
            self.check.failed(|limit| report.exceeds(limit)),
        ))
    }
}
