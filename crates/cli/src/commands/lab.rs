//! The tour, the experiment and the self-check.

use std::path::{Path, PathBuf};

use bloomgate::{Error, Result, Session, save_files, units};
use bloomgate_lab::corpus::{Download, Source};
use bloomgate_lab::{Compare, Comparison, Demo, Loss, charts, diagnose, measure_speed};
use serde::Serialize;

use super::Outcome;
use crate::flags::ReadFlags;
use crate::render::{Summary, chart_title, printable, results_page};

const RESULTS_PAGE: &str = "results.md";
const RESULTS_CHART: &str = "results.svg";

#[derive(clap::Subcommand)]
pub enum Command {
    /// A one-minute tour: a filter's bits, a real false positive, and what a gate does to training
    ///
    /// It downloads nothing. With no --data and nothing in the cache, its texts are synthetic.
    Demo(Experiment),
    /// Train a learner behind no gate, an exact set and a Bloom gate
    ///
    /// The stream is three of the 20 Newsgroups with duplicates planted in it. They are downloaded
    /// once (14 MB) into the cache.
    #[command(after_help = "\
Examples:
  bloomgate compare
  bloomgate compare --synthetic --duplicate-rate 100% --error-rate 5%
  bloomgate compare --data train.csv --test test.csv --fields text --label intent")]
    Compare(Experiment),
    /// Compare, and write a chart and a Markdown page of the results
    Report {
        #[command(flatten)]
        experiment: Experiment,
        /// The folder for results.md and results.svg
        #[arg(long, value_name = "DIR", default_value = "results")]
        out: PathBuf,
    },
    /// Draw the charts that need no data
    Figures {
        /// The folder for them
        #[arg(long, value_name = "DIR", default_value = "figures")]
        out: PathBuf,
    },
    /// Measure the gates' throughput and memory on this machine
    Bench {
        /// The numbers of keys to try
        #[arg(
            long,
            value_name = "N,N",
            value_delimiter = ',',
            default_value = "100k,2M",
            value_parser = units::parse_count
        )]
        keys: Vec<u64>,
        /// The filters' error rate
        #[arg(long, value_name = "RATE", default_value = "1%", value_parser = units::parse_rate)]
        error_rate: f64,
    },
    /// Check this machine, and say how to fix what is wrong. Exits with 1 if a check fails
    Doctor {
        /// Check this copy of the 20 Newsgroups
        #[arg(long, value_name = "PATH")]
        data: Option<PathBuf>,
        /// Also try a gate in this Redis, and remove it again
        #[arg(long, value_name = "URL")]
        redis: Option<String>,
    },
}

/// The flags of the commands that train a learner.
#[derive(clap::Args)]
pub struct Experiment {
    /// The same as --data
    #[arg(value_name = "FILE", conflicts_with_all = ["data", "synthetic"])]
    file: Option<PathBuf>,
    /// A local 20 Newsgroups archive or folder; with --label, a labelled file of your own
    #[arg(long, value_name = "PATH", conflicts_with = "synthetic")]
    data: Option<PathBuf>,
    /// Use made-up texts, which need no data
    #[arg(long)]
    synthetic: bool,
    /// In your own file, the text [default: text]
    #[arg(
        long,
        short,
        visible_alias = "field",
        value_name = "A,B",
        value_delimiter = ',',
        requires = "label"
    )]
    fields: Vec<String>,
    /// In your own file, the class
    #[arg(long, value_name = "FIELD")]
    label: Option<String>,
    /// Your own rows to test on [default: a quarter of the texts, held out]
    #[arg(long, value_name = "FILE", requires = "label")]
    test: Option<PathBuf>,
    /// Copies to plant for each row [default: 30%; none in your own file]
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    duplicate_rate: Option<f64>,
    /// The Bloom gate's error rate
    #[arg(
        long,
        value_name = "RATE",
        value_parser = units::parse_rate,
        default_value_t = Compare::default().error_rate
    )]
    error_rate: f64,
    /// Its capacity, as a factor of the distinct texts
    #[arg(long, value_name = "FACTOR", default_value_t = Compare::default().headroom)]
    headroom: f64,
    /// Chooses the copies and the order
    #[arg(long, value_name = "N", default_value_t = Compare::default().seed)]
    seed: u64,
    /// Accuracy is the mean over this many seeds
    #[arg(long, value_name = "N", default_value_t = Compare::default().seeds)]
    seeds: u64,
    /// log or hinge
    #[arg(long, default_value = "log")]
    loss: Loss,
    #[command(flatten)]
    read: ReadFlags,
}

impl Command {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Demo(experiment) => demo(experiment, session),
            Self::Compare(experiment) => {
                let comparison = experiment.run(Source::Newsgroups, session)?;
                Ok(Outcome::done(&comparison))
            }
            Self::Report { experiment, out } => report(experiment, out, session),
            Self::Figures { out } => figures(out, session),
            Self::Bench { keys, error_rate } => {
                let speeds = measure_speed(keys, *error_rate, session)?;
                Ok(Outcome::done(&speeds))
            }
            Self::Doctor { data, redis } => {
                let diagnosis = diagnose(data.as_deref(), redis.as_deref(), session);
                Ok(Outcome {
                    failed: !diagnosis.healthy,
                    ..Outcome::done(&diagnosis)
                })
            }
        }
    }
}

impl Experiment {
    /// Runs the experiment, on `default_source` unless the flags name other texts.
    fn run(&self, default_source: Source, session: &Session) -> Result<Comparison> {
        let job = Compare {
            source: self.source()?.unwrap_or(default_source),
            duplicate_rate: self.duplicate_rate,
            error_rate: self.error_rate,
            headroom: self.headroom,
            seed: self.seed,
            seeds: self.seeds,
            loss: self.loss,
        };
        job.run(session)
    }

    /// The texts that the flags name, if they name any.
    fn source(&self) -> Result<Option<Source>> {
        let path = self.file.as_ref().or(self.data.as_ref());
        match (path, &self.label) {
            (Some(path), Some(label)) => Ok(Some(self.own_source(path, label)?)),
            (Some(path), None) => Ok(Some(Source::NewsgroupsAt(path.clone()))),
            (None, Some(_)) => {
                let message = "--label is for a file of your own; name it with --data";
                Err(Error::Options(message.into()))
            }
            (None, None) if self.synthetic => Ok(Some(Source::Synthetic)),
            (None, None) => Ok(None),
        }
    }

    fn own_source(&self, path: &Path, label: &str) -> Result<Source> {
        let train = self.read.open(&[path.into()])?;
        let test = match &self.test {
            Some(test) => Some(self.read.open(&[test.into()])?),
            None => None,
        };
        let fields = if self.fields.is_empty() {
            vec!["text".into()]
        } else {
            self.fields.clone()
        };
        Ok(Source::Own {
            train,
            test,
            fields,
            label: label.into(),
        })
    }
}

/// Runs the tour, which downloads nothing.
fn demo(experiment: &Experiment, session: &Session) -> Result<Outcome> {
    let is_cached = Download::newsgroups().is_ok_and(|download| download.is_cached());
    let at_hand = if is_cached {
        Source::Newsgroups
    } else {
        Source::Synthetic
    };
    let comparison = experiment.run(at_hand, session)?;
    Ok(Outcome::done(&Demo::ending_with(comparison)?))
}

fn report(experiment: &Experiment, folder: &Path, session: &Session) -> Result<Outcome> {
    let comparison = experiment.run(Source::Newsgroups, session)?;
    let chart = charts::results(&comparison, &chart_title(&comparison));
    let page = results_page(&comparison, RESULTS_CHART);
    let written = save_files([
        (folder.join(RESULTS_PAGE), page),
        (folder.join(RESULTS_CHART), chart),
    ])?;
    Ok(Outcome::done(&Saved {
        comparison: Some(comparison),
        written,
    }))
}

fn figures(folder: &Path, session: &Session) -> Result<Outcome> {
    let figures = charts::figures(session)?;
    let files = figures
        .into_iter()
        .map(|(name, chart)| (folder.join(name), chart));
    Ok(Outcome::done(&Saved {
        comparison: None,
        written: save_files(files)?,
    }))
}

/// The files that a command wrote, and the experiment behind them if there was one.
#[derive(Serialize)]
struct Saved {
    #[serde(flatten)]
    comparison: Option<Comparison>,
    written: Vec<String>,
}

impl Summary for Saved {
    fn summary(&self) -> String {
        let mut lines = Vec::new();
        if let Some(comparison) = &self.comparison {
            lines.push(comparison.summary() + "\n");
        }
        for file in &self.written {
            lines.push(format!("Wrote {}", printable(file)));
        }
        lines.join("\n")
    }
}
