//! What to compare, and how alike two rows must be to match.

use std::path::PathBuf;

use bloomgate::jobs::{Benchmark, Contamination, Cosine, Near, Vectors};
use bloomgate::{Dataset, Destination, Error, Matching, Result, Shingle, units};
use clap::{Args, ValueEnum};

use super::reading::{NamedPath, ReadFlags};
use super::trimmed;

/// The flags that make a row's key.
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
    #[arg(
        long,
        alias = "normalise",
        value_name = "HOW",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "text"
    )]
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

/// The flags of the search by shingles.
#[derive(Args)]
pub struct NearFlags {
    /// Match texts whose shingles have at least this Jaccard similarity [default: 0.8]
    #[arg(
        long,
        value_name = "0.8",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "0.8",
        value_parser = units::parse_rate
    )]
    near: Option<f64>,
    /// What texts are cut into: word:5 for documents, char:5 for short texts [default: chosen from
    /// a dataset]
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

/// The flags of the search by embeddings.
#[derive(Args)]
pub struct VectorFlags {
    /// Match by embeddings: a field with a list of numbers, or a .npy file for each dataset, in
    /// order
    #[arg(long, value_name = "FIELD|NPY", value_delimiter = ',')]
    vectors: Vec<String>,
    /// The least cosine of a match
    #[arg(
        long,
        value_name = "C",
        requires = "vectors",
        default_value_t = Cosine::default().threshold
    )]
    cosine: f64,
    /// For millions of rows: search only nearby partitions, and print the recall on a sample
    #[arg(long, requires = "vectors")]
    partitioned: bool,
}

impl VectorFlags {
    pub fn options(&self) -> Option<Cosine> {
        if self.vectors.is_empty() {
            return None;
        }
        Some(Cosine {
            threshold: self.cosine,
            partitioned: self.partitioned,
        })
    }

    /// Gives each of the named datasets its vectors, if `--vectors` was given.
    pub fn attach(&self, datasets: &mut [(String, Dataset)]) -> Result<()> {
        if self.vectors.is_empty() {
            return Ok(());
        }
        let count = datasets.len();
        for (position, (name, dataset)) in datasets.iter_mut().enumerate() {
            let vectors = match self.given_by_name(name) {
                Some(vectors) => vectors,
                None => self.given_in_order(position, count)?,
            };
            *dataset = std::mem::take(dataset).with_vectors(vectors);
        }
        Ok(())
    }

    /// The vectors that were given as `NAME=FILE`.
    fn given_by_name(&self, name: &str) -> Option<Vectors> {
        let prefix = format!("{name}=");
        let file = self
            .vectors
            .iter()
            .find_map(|given| given.strip_prefix(&prefix))?;
        Some(Vectors::named(file))
    }

    /// The vectors of the dataset at `position` among `count`. One field serves every dataset.
    fn given_in_order(&self, position: usize, count: usize) -> Result<Vectors> {
        if self.vectors.len() == count {
            return Ok(Vectors::named(&self.vectors[position]));
        }
        if let [only] = &self.vectors[..]
            && let column @ Vectors::Column(_) = Vectors::named(only)
        {
            return Ok(column);
        }
        let message =
            format!("--vectors takes one field, or a .npy file for each of the {count} datasets");
        Err(Error::Options(message.into()))
    }
}

/// The flags of the search for benchmark items.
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
    pub fn is_given(&self) -> bool {
        !self.benchmark.is_empty()
    }

    /// Opens the benchmarks, and returns the job that looks for them.
    pub fn options(&self, read: &ReadFlags) -> Result<Contamination> {
        let mut benchmarks = Vec::new();
        for argument in &self.benchmark {
            let NamedPath { name, path } = NamedPath::parse(argument);
            benchmarks.push(Benchmark {
                name,
                dataset: Dataset::open_with([path], read.options().for_companion())?,
                write: Destination::Nowhere,
            });
        }
        Ok(Contamination {
            benchmarks,
            benchmark_fields: trimmed(&self.benchmark_fields),
            ngram: self.ngram,
            ..Contamination::default()
        })
    }
}
