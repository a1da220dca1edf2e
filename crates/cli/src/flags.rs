//! Flags that several commands share.

use std::path::{Path, PathBuf};

use bloomgate::gate::RedisOptions;
use bloomgate::jobs::{Benchmark, Contamination, Cosine, Limit, Near, Size, Vectors};
use bloomgate::{
    Dataset, Destination, Error, Format, Matching, Quoting, ReadOptions, Result, Shingle, read,
    units,
};
use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct KeyFlags {
    /// What to compare: names, dotted paths or positions from 1
    #[arg(
        long,
        short,
        visible_alias = "field",
        value_name = "A,B",
        value_delimiter = ','
    )]
    fields: Vec<String>,
    /// Ignore letter case, spacing and the spelling of numbers; `=url` compares web addresses
    #[arg(long, alias = "normalise", value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    normalize: Option<Normalize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Normalize {
    Text,
    Url,
}

impl KeyFlags {
    pub fn fields(&self) -> Vec<String> {
        trimmed(&self.fields)
    }

    pub fn matching(&self) -> Matching {
        match self.normalize {
            None => Matching::Exact,
            Some(Normalize::Text) => Matching::Normalized,
            Some(Normalize::Url) => Matching::Url,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// Each file under a folder is one row, matched by content and labelled by its sub-folder
    #[arg(long, conflicts_with = "format")]
    files: bool,
    /// One of csv, tsv, jsonl, json, txt, parquet, arrow or xlsx [default: from the file's name]
    #[arg(long)]
    format: Option<Format>,
    /// The character between cells, or `tab` [default: found from the first rows]
    #[arg(long, value_name = "CHAR", value_parser = read::parse_delimiter)]
    delimiter: Option<u8>,
    /// `double` if quotes enclose cells, `none` if they are plain text
    #[arg(long)]
    quoting: Option<Quoting>,
    /// The text encoding, such as latin1 or utf-16le [default: UTF-8]
    #[arg(long)]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the first with a table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The first row is data; choose columns by position
    #[arg(long)]
    no_header: bool,
    /// Count malformed rows and set them aside in NAME.bad-rows, rather than stop
    #[arg(long)]
    skip_bad_rows: bool,
}

impl ReadFlags {
    pub fn options(&self) -> ReadOptions {
        let Self {
            delimiter,
            quoting,
            no_header,
            skip_bad_rows,
            ..
        } = *self;
        let format = if self.files {
            Some(Format::Files)
        } else {
            self.format
        };
        let (encoding, sheet) = (self.encoding.clone(), self.sheet.clone());
        ReadOptions {
            format,
            delimiter,
            quoting,
            encoding,
            sheet,
            no_header,
            skip_bad_rows,
        }
    }

    /// The flags as they would be typed again.
    pub fn arguments(&self) -> Vec<String> {
        let switches = [
            ("--files", self.files),
            ("--no-header", self.no_header),
            ("--skip-bad-rows", self.skip_bad_rows),
        ];
        let values = [
            ("format", self.format.map(|format| format.to_string())),
            (
                "delimiter",
                self.delimiter.map(|byte| {
                    if byte == b'\t' {
                        "tab".into()
                    } else {
                        char::from(byte).into()
                    }
                }),
            ),
            (
                "quoting",
                self.quoting
                    .map(|quoting| format!("{quoting:?}").to_lowercase()),
            ),
            ("encoding", self.encoding.clone()),
            ("sheet", self.sheet.clone()),
        ];
        let switches = switches
            .into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(flag, _)| flag.into());
        switches
            .chain(
                values
                    .into_iter()
                    .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))),
            )
            .collect()
    }

    /// Each argument is `NAME=PATH`.
    pub fn open_named(&self, arguments: &[PathBuf]) -> Result<Vec<(String, Dataset)>> {
        arguments
            .iter()
            .map(|argument| named(argument))
            .map(|(name, path)| Ok((name, self.open(&[path])?)))
            .collect()
    }

    pub fn open(&self, paths: &[PathBuf]) -> Result<Dataset> {
        Dataset::open_with(paths, self.options())
    }
}

pub fn trimmed(fields: &[String]) -> Vec<String> {
    fields.iter().map(|field| field.trim().into()).collect()
}

#[derive(Args)]
pub struct NearFlags {
    /// Match texts whose shingles have at least this Jaccard similarity [default: 0.8]
    #[arg(long, value_name = "0.8", num_args = 0..=1, require_equals = true, default_missing_value = "0.8", value_parser = units::parse_rate)]
    near: Option<f64>,
    /// What texts are cut into: word:5 for documents, char:5 for short texts [default: chosen from a dataset]
    #[arg(long, value_name = "UNIT:N", requires = "near")]
    shingle: Option<Shingle>,
}

impl NearFlags {
    pub fn options(&self) -> Option<Near> {
        self.near.map(|threshold| Near {
            threshold,
            shingle: self.shingle,
        })
    }
}

#[derive(Args)]
pub struct VectorFlags {
    /// Match by embeddings: a field with a list of numbers, or a .npy file for each dataset, in order
    #[arg(long, value_name = "FIELD|NPY", value_delimiter = ',')]
    vectors: Vec<String>,
    /// The least cosine of a match
    #[arg(long, value_name = "C", requires = "vectors", default_value_t = Cosine::default().threshold)]
    cosine: f64,
    /// For millions of rows: search only nearby partitions, and print the recall on a sample
    #[arg(long, requires = "vectors")]
    partitioned: bool,
}

impl VectorFlags {
    /// Gives each of the named datasets its vectors. A file may also be given as `NAME=FILE`.
    pub fn attach(&self, datasets: &mut [(String, Dataset)]) -> Result<Option<Cosine>> {
        let count = datasets.len();
        for (at, (name, dataset)) in datasets
            .iter_mut()
            .enumerate()
            .filter(|_| !self.vectors.is_empty())
        {
            let by_name = self
                .vectors
                .iter()
                .find_map(|given| given.strip_prefix(&**name)?.strip_prefix('='));
            let vectors = match (by_name, &self.vectors[..]) {
                (Some(given), _) => Vectors::named(given),
                (_, given) if given.len() == count => Vectors::named(&given[at]),
                (_, [only]) if let column @ Vectors::Column(_) = Vectors::named(only) => column,
                _ => {
                    return Err(Error::Options(
                        format!("--vectors takes one field, or a .npy file for each of the {count} datasets").into(),
                    ));
                }
            };
            *dataset = std::mem::take(dataset).with_vectors(vectors);
        }
        Ok((!self.vectors.is_empty()).then_some(Cosine {
            threshold: self.cosine,
            partitioned: self.partitioned,
        }))
    }
}

#[derive(Args)]
pub struct BenchmarkFlags {
    /// A test set to look for. May be repeated
    #[arg(long, value_name = "NAME=FILE")]
    benchmark: Vec<PathBuf>,
    /// Its items' text [default: --fields if it has them, or its likely text columns]
    #[arg(
        long,
        visible_alias = "benchmark-field",
        value_name = "A,B",
        value_delimiter = ',',
        requires = "benchmark"
    )]
    benchmark_fields: Vec<String>,
    /// The words in a row that make a match
    #[arg(long, value_name = "N", default_value_t = Contamination::default().ngram)]
    ngram: usize,
}

impl BenchmarkFlags {
    pub fn options(&self, read: &ReadFlags) -> Result<Contamination> {
        let open = |(name, path): (String, PathBuf)| {
            let dataset = Dataset::open_with([path], read.options().for_companion())?;
            Ok(Benchmark {
                name,
                dataset,
                write: Destination::Nowhere,
            })
        };
        let benchmarks = self
            .benchmark
            .iter()
            .map(|benchmark| open(named(benchmark)))
            .collect::<Result<_>>()?;
        Ok(Contamination {
            benchmarks,
            benchmark_fields: trimmed(&self.benchmark_fields),
            ngram: self.ngram,
            ..Contamination::default()
        })
    }
}

#[derive(Args)]
pub struct RedisFlags {
    /// The Redis that holds the gate: redis://[USER:PASSWORD@]HOST:PORT, rediss://… for TLS, or
    /// redis+sentinel://HOSTS/MASTER. The password may be in BLOOMGATE_REDIS_PASSWORD
    #[arg(long, value_name = "URL", requires = "name", conflicts_with = "state")]
    redis: Option<String>,
    /// The gate's name in Redis
    #[arg(long, requires = "redis")]
    name: Option<String>,
}

impl RedisFlags {
    pub fn options(&self) -> Result<Option<RedisOptions>> {
        self.redis
            .as_ref()
            .zip(self.name.as_ref())
            .map(|(url, name)| RedisOptions::new(url, name))
            .transpose()
    }
}

#[derive(Args)]
pub struct CheckFlags {
    /// Exit with 1 if more than N rows, or P% of the rows, are found
    #[arg(long, value_name = "N|P%")]
    fail_above: Option<Limit>,
}

impl CheckFlags {
    /// A reader that quits early is no error, unless that leaves the check unfinished.
    pub fn unfinished(&self, error: Error) -> Error {
        match error.is_closed_pipe() && self.fail_above.is_some() {
            true => Error::Options(
                "the reader of the rows quit before --fail-above could be checked".into(),
            ),
            false => error,
        }
    }

    pub fn failed(&self, exceeds: impl FnOnce(Limit) -> bool) -> bool {
        self.fail_above.is_some_and(exceeds)
    }
}

#[derive(Args)]
pub struct SizeFlags {
    /// The error rates of the sizing table [default: 1%,0.1%,1e-4,1e-6]
    #[arg(long, value_name = "RATES", value_delimiter = ',', value_parser = units::parse_rate)]
    error_rate: Vec<f64>,
    /// Its capacities, as factors of the number of keys [default: 1,1.2,2]
    #[arg(long, value_name = "FACTORS", value_delimiter = ',')]
    headroom: Vec<f64>,
}

impl SizeFlags {
    pub fn options(&self) -> Size {
        Size {
            error_rates: self.error_rate.clone(),
            headrooms: self.headroom.clone(),
        }
    }
}

pub fn memory(text: &str) -> Result<u64> {
    let bytes = units::parse_bytes(text)?;
    if bytes < 1_000_000 {
        Err(Error::Options("give at least 1MB".into()))
    } else {
        Ok(bytes)
    }
}

pub fn destination(path: &Path) -> Destination {
    if path == Path::new("-") {
        Destination::Stdout
    } else {
        Destination::Path(path.into())
    }
}

/// Splits `NAME=PATH`. A bare path, even one with `=` in it, is named after its file.
pub fn named(argument: &Path) -> (String, PathBuf) {
    let text = argument.to_string_lossy();
    let is_name = |name: &str| {
        !name.is_empty() && !name.contains(std::path::is_separator) && !argument.exists()
    };
    match text.split_once('=').filter(|(name, _)| is_name(name)) {
        Some((name, path)) => (name.into(), path.into()),
        None => (text.to_string(), argument.into()),
    }
}
