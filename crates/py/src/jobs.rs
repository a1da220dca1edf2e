//! The jobs on datasets. Each takes its datasets, its own options and the options common to all
//! jobs, and returns its report as JSON and as the command's summary.

use std::path::PathBuf;

use bloomgate::jobs::{
    Benchmark, Contamination, Counts, Fingerprint, InputSummary, Inspect, Leakage, Limit, Prep,
    PrepReport, Subject, Vectors,
};
use bloomgate::read::ValueRows;
use bloomgate::{Dataset, Destination, ReadOptions};
use bloomgate_cli::render::Summary;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow::{self, Mask};
use crate::errors::{named, raise};
use crate::options::Options;
use crate::{to_json, values};

/// A dataset.
#[pyclass(frozen, from_py_object, module = "bloomgate._native")]
#[derive(Clone)]
pub struct Data(pub Dataset);

#[pymethods]
impl Data {
    /// A companion is a file that goes with the dataset, such as a benchmark.
    #[staticmethod]
    fn of_paths(paths: Vec<PathBuf>, common: Options, is_companion: bool) -> PyResult<Self> {
        let mut reading: ReadOptions = common.read()?;
        if is_companion {
            reading = reading.for_companion();
        }
        Dataset::open_with(paths, reading).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn of_table(name: &str, table: &Bound<PyAny>) -> PyResult<Self> {
        arrow::import(name, table).map(Self)
    }

    #[staticmethod]
    fn of_rows(name: &str, rows: &Bound<PyList>, columns: Vec<String>) -> PyResult<Self> {
        let py = rows.py();
        let mut collected = ValueRows::default();
        let mut digits = Vec::new();
        for (position, row) in rows.iter().enumerate() {
            py.check_signals()?;
            collected
                .push(|encoder| values::encode(&row, encoder, &mut digits, 0))
                .map_err(|error| values::at_position(py, error, position))?;
        }
        Ok(Self(collected.into_dataset(name, columns)))
    }

    /// The dataset with the embeddings in a field or a `.npy` file.
    fn with_vectors(&self, name: &str) -> Self {
        Self(self.0.clone().with_vectors(Vectors::named(name)))
    }

    /// The dataset with embeddings that are given as little-endian 32-bit floats, row by row.
    fn with_matrix(&self, bytes: &[u8], dimensions: usize) -> Self {
        let (floats, _) = bytes.as_chunks();
        let values = floats.iter().copied().map(f32::from_le_bytes).collect();
        let vectors = Vectors::Memory(values, dimensions);
        Self(self.0.clone().with_vectors(vectors))
    }

    fn columns(&self) -> PyResult<Vec<String>> {
        self.0.columns().map_err(raise)
    }

    /// The text of each row's `fields`.
    fn texts(&self, fields: Vec<String>, common: Options) -> PyResult<Vec<String>> {
        let mut lists =
            common.run(|session| bloomgate::jobs::texts(&self.0, &[&fields], session))?;
        Ok(lists.pop().unwrap_or_default())
    }
}

/// A report as JSON and as the command's summary.
pub type BothForms = (String, String);

pub fn both_forms(report: &(impl Summary + serde::Serialize)) -> PyResult<BothForms> {
    Ok((to_json(report)?, report.summary()))
}

/// Named splits as the library takes them.
pub fn datasets(splits: Vec<(String, Data)>) -> Vec<(String, Dataset)> {
    splits
        .into_iter()
        .map(|(name, Data(dataset))| (name, dataset))
        .collect()
}

/// The rows that `prep` dropped.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct DroppedRows {
    report: PrepReport,
}

/// A dropped row and its match, which Python gets as a dict. Rows count from 0 in their file.
#[derive(IntoPyObject)]
struct Evidence<'a> {
    file: &'a str,
    row: u64,
    line: Option<u64>,
    match_file: &'a str,
    match_row: u64,
    reason: &'a str,
    similarity: f64,
}

/// The file that holds a row, whose number counts through all `files`.
fn file_of(files: &[InputSummary], row: u64) -> &InputSummary {
    &files[files.partition_point(|file| file.first_row <= row) - 1]
}

#[pymethods]
impl DroppedRows {
    fn __len__(&self) -> usize {
        self.report.dropped_rows.len()
    }

    fn get(&self, position: usize) -> Evidence<'_> {
        let report = &self.report;
        let dropped = &report.dropped_rows[position];
        let own = file_of(&report.inputs.files, dropped.row);
        let matched = if dropped.against {
            file_of(&report.against, dropped.matched)
        } else {
            file_of(&report.inputs.files, dropped.matched)
        };
        Evidence {
            file: &own.file,
            row: dropped.row - own.first_row,
            line: dropped.line.map(u64::from),
            match_file: &matched.file,
            match_row: dropped.matched - matched.first_row,
            reason: report.reason(dropped.against),
            similarity: dropped.similarity,
        }
    }

    /// Whether each row is kept.
    fn mask(&self) -> Mask {
        let dropped = self.report.dropped_rows.iter().map(|dropped| dropped.row);
        all_but(self.report.rows, dropped)
    }
}

/// A mask of `rows` flags, set for every row that is not among `cleared`.
fn all_but(rows: u64, cleared: impl Iterator<Item = u64>) -> Mask {
    let mut flags = vec![true; rows as usize];
    for row in cleared {
        flags[row as usize] = false;
    }
    Mask(flags)
}

#[pyfunction]
pub fn prep(
    data: &Data,
    against: Option<Data>,
    options: Options,
    common: Options,
) -> PyResult<(BothForms, DroppedRows)> {
    let job = Prep {
        against: against.map(|Data(dataset)| dataset),
        list_dropped: true,
        ..options.read()?
    };
    let report = common.run(|session| job.run(&data.0, session))?;
    Ok((both_forms(&report)?, DroppedRows { report }))
}

/// The fields that `prep` will read beside those that it compares.
#[pyfunction]
pub fn prep_fields(options: Options) -> PyResult<Vec<String>> {
    Ok(options.read::<Prep>()?.other_fields())
}

#[pyfunction]
pub fn inspect(data: &Data, options: Options, common: Options) -> PyResult<BothForms> {
    let job: Inspect = options.read()?;
    let report = common.run(|session| job.run(&data.0, session))?;
    both_forms(&report)
}

#[pyfunction]
pub fn leakage(
    splits: Vec<(String, Data)>,
    options: Options,
    common: Options,
) -> PyResult<BothForms> {
    let splits = datasets(splits);
    let job: Leakage = options.read()?;
    let report = common.run(|session| job.run(&splits, session))?;
    both_forms(&report)
}

/// The fields that `leakage` will read beside those that it compares.
#[pyfunction]
pub fn leakage_fields(options: Options) -> PyResult<Vec<String>> {
    Ok(options.read::<Leakage>()?.other_fields())
}

/// A benchmark, as the package's `Benchmark` holds it.
#[derive(FromPyObject)]
pub struct GivenBenchmark {
    name: String,
    data: Data,
    write: Option<PathBuf>,
}

pub fn benchmarks_of(given: Vec<GivenBenchmark>) -> Vec<Benchmark> {
    let convert = |given: GivenBenchmark| Benchmark {
        name: given.name,
        dataset: given.data.0,
        write: given.write.map_or_default(Destination::Path),
    };
    given.into_iter().map(convert).collect()
}

/// Returns the report and, with `list_matches`, whether each document is clean.
#[pyfunction]
pub fn contamination(
    corpus: &Data,
    benchmarks: Vec<GivenBenchmark>,
    options: Options,
    common: Options,
) -> PyResult<(BothForms, Mask)> {
    let job = Contamination {
        benchmarks: benchmarks_of(benchmarks),
        ..options.read()?
    };
    let report = common.run(|session| job.run(&corpus.0, session))?;
    let listed_rows = if job.list_matches { report.rows } else { 0 };
    let contaminated = report.occurrences.iter().map(|found| found.row);
    Ok((both_forms(&report)?, all_but(listed_rows, contaminated)))
}

/// What `fingerprint` is given.
#[derive(FromPyObject)]
pub enum Candidate {
    Named(String, Py<Data>),
    /// A dataset, a saved fingerprint or a folder of saved fingerprints.
    Path(PathBuf),
}

#[pyfunction]
pub fn fingerprint(
    candidates: Vec<Candidate>,
    options: Options,
    common: Options,
) -> PyResult<BothForms> {
    let reading: ReadOptions = common.read()?;
    let mut subjects = Vec::new();
    for candidate in candidates {
        match candidate {
            Candidate::Named(name, data) => subjects.push(Subject::new(name, data.get().0.clone())),
            Candidate::Path(path) => {
                subjects.extend(Subject::open(&path, &reading).map_err(raise)?);
            }
        }
    }
    let job: Fingerprint = options.read()?;
    let report = common.run(|session| job.run(&subjects, session))?;
    both_forms(&report)
}

/// The rows found and the rows in all, if the JSON of `counts` goes over a limit such as `1%`.
#[pyfunction]
pub fn excess(counts: &str, limit: &str) -> PyResult<Option<(u64, u64)>> {
    let limit: Limit = limit.parse().map_err(raise)?;
    let counts: Counts =
        serde_json::from_str(counts).map_err(|error| named("DataError", error.to_string()))?;
    if !counts.exceeds(limit) {
        return Ok(None);
    }
    Ok(Some((counts.found(), counts.total())))
}
