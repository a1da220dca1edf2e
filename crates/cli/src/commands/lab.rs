//! The tour, the experiment and the self-check.

use std::path::{Path, PathBuf};

use bloomgate::{Error, Result, Session, save_files, units};
use bloomgate_lab::corpus::{Download, Source};
use bloomgate_lab::{Compare, Comparison, Demo, Loss, charts, diagnose, measure_speed};
use serde::Serialize;

use super::Outcome;
use crate::flags::ReadFlags;
use crate::render::{Summary, chart_title, printable, results_page};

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
        #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "100k,2M", value_parser = units::parse_count)]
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
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate, default_value_t = Compare::default().error_rate)]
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

impl Experiment {
    fn source(&self, by_default: Source) -> Result<Source> {
        let open = |path: &PathBuf| self.read.open(std::slice::from_ref(path));
        Ok(
            match (
                self.file.as_ref().or(self.data.as_ref()),
                self.label.clone(),
            ) {
                (Some(path), Some(label)) => {
                    let fields = if self.fields.is_empty() {
                        vec!["text".into()]
                    } else {
                        self.fields.clone()
                    };
                    Source::Own {
                        train: open(path)?,
                        test: self.test.as_ref().map(open).transpose()?,
                        fields,
                        label,
                    }
                }
                (Some(path), None) => Source::NewsgroupsAt(path.clone()),
                (None, Some(_)) => {
                    return Err(Error::Options(
                        "--label is for a file of your own; name it with --data".into(),
                    ));
                }
                (None, None) if self.synthetic => Source::Synthetic,
                (None, None) => by_default,
            },
        )
    }

    fn run(&self, by_default: Source, session: &Session) -> Result<Comparison> {
        let Self {
            duplicate_rate,
            error_rate,
            headroom,
            seed,
            seeds,
            loss,
            ..
        } = *self;
        Compare {
            source: self.source(by_default)?,
            duplicate_rate,
            error_rate,
            headroom,
            seed,
            seeds,
            loss,
        }
        .run(session)
    }
}

/// A report, and the files that came with it.
#[derive(Serialize)]
struct Saved<'a> {
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
    written: Vec<String>,
}

impl Summary for Saved<'_> {
    fn summary(&self) -> String {
        let files = self
            .written
            .iter()
            .map(|file| format!("Wrote {}", printable(file)));
        self.comparison
            .map(|report| report.summary() + "\n")
            .into_iter()
            .chain(files)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

fn save(
    folder: &Path,
    files: Vec<(&str, String)>,
    comparison: Option<&Comparison>,
) -> Result<Outcome> {
    let written = save_files(
        files
            .into_iter()
            .map(|(name, text)| (folder.join(name), text)),
    )?;
    Ok(Outcome::new(
        &Saved {
            comparison,
            written,
        },
        false,
    ))
}

impl Command {
    pub fn run(&self, session: &Session) -> Result<Outcome> {
        Ok(match self {
            Self::Demo(experiment) => {
                let is_cached = Download::newsgroups().is_ok_and(|download| download.is_cached());
                let at_hand = if is_cached {
                    Source::Newsgroups
                } else {
                    Source::Synthetic
                };
                Outcome::new(
                    &Demo::ending_with(experiment.run(at_hand, session)?)?,
                    false,
                )
            }
            Self::Compare(experiment) => {
                Outcome::new(&experiment.run(Source::Newsgroups, session)?, false)
            }
            Self::Report { experiment, out } => {
                let report = experiment.run(Source::Newsgroups, session)?;
                let chart = charts::results(&report, &chart_title(&report));
                save(
                    out,
                    vec![
                        ("results.md", results_page(&report, "results.svg")),
                        ("results.svg", chart),
                    ],
                    Some(&report),
                )?
            }
            Self::Figures { out } => save(out, charts::figures(session)?, None)?,
            Self::Bench { keys, error_rate } => {
                Outcome::new(&measure_speed(keys, *error_rate, session)?, false)
            }
            Self::Doctor { data, redis } => {
                let diagnosis = diagnose(data.as_deref(), redis.as_deref(), session);
                Outcome {
                    failed: !diagnosis.healthy,
                    ..Outcome::new(&diagnosis, false)
                }
            }
        })
    }
}
