//! `bloomgate audit`.

use std::borrow::Cow;
use std::path::PathBuf;

use bloomgate::jobs::{Audit, Fix, find_splits};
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
    /// A model's prediction for each test row, in order: shows how much the leak flatters its
    /// accuracy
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
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let splits = self.open_splits()?;
        let report = self.job()?.run(&splits, session)?;
        let mut view = AuditView::new(&report, |fix| self.command_for(fix, &report.fields));
        if let Some(path) = &self.html {
            let mut written = save_files([(path, view.page())])?;
            view.html = written.pop();
        }
        let failed = self.check.failed(|limit| report.exceeds(limit));
        Ok(Outcome::new(&view, failed))
    }

    fn open_splits(&self) -> Result<Vec<(String, Dataset)>> {
        let mut splits = match &self.splits[..] {
            [folder] if folder.is_dir() => find_splits(folder, &self.read.options())?,
            named => self.read.open_named(named)?,
        };
        self.vectors.attach(&mut splits)?;
        Ok(splits)
    }

    fn job(&self) -> Result<Audit> {
        let contamination = if self.benchmarks.is_given() {
            Some(self.benchmarks.options(&self.read)?)
        } else {
            None
        };
        Ok(Audit {
            fields: flags::trimmed(&self.fields),
            label: self.label.clone(),
            near: self.near.options(),
            cosine: self.vectors.options(),
            contamination,
            predictions: self.open_predictions()?,
            prediction_field: self.prediction_field.clone(),
            write: self.write.clone(),
            pairs: if self.html.is_some() { PAGE_PAIRS } else { 0 },
            page: self.html.clone(),
        })
    }

    /// Opens the predictions. Of the reading flags, which describe the splits, only the encoding
    /// applies to them.
    fn open_predictions(&self) -> Result<Option<Dataset>> {
        let Some(path) = &self.predictions else {
            return Ok(None);
        };
        let options = ReadOptions {
            encoding: self.read.options().encoding,
            ..ReadOptions::default()
        };
        Ok(Some(Dataset::open_with([path], options)?))
    }

    /// The command that applies `fix`: this one again, writing clean splits.
    fn command_for(&self, fix: Fix, fields: &[String]) -> String {
        let mut arguments = Vec::new();
        for split in &self.splits {
            arguments.push(split.to_string_lossy().into_owned());
        }
        arguments.extend(self.read.arguments());
        arguments.push(format!("--fields={}", fields.join(",")));
        if let Some(near) = self.near.options() {
            arguments.push(format!("--near={}", near.threshold));
            if let Some(shingle) = near.shingle {
                arguments.push(format!("--shingle={shingle}"));
            }
        } else if fix.removes_near {
            arguments.push("--near".into());
        }
        let arguments: Vec<_> = arguments.iter().map(|word| quote_for_shell(word)).collect();
        format!("bloomgate audit {} --write clean", arguments.join(" "))
    }
}

/// `word`, in quotes if a shell needs them. `shlex` alone would also quote every `NAME=FILE`, which
/// is hard to read.
fn quote_for_shell(word: &str) -> Cow<'_, str> {
    let is_plain = |sign: char| sign.is_alphanumeric() || "=,:._-/".contains(sign);
    if word.chars().all(is_plain) {
        word.into()
    } else {
        shlex::try_quote(word).unwrap_or_default()
    }
}
