//! Each job returns its report as JSON and as the command's summary.

use std::path::PathBuf;

use bloomgate::jobs::{
    Benchmark, Contamination, Dropped, Fingerprint, InputSummary, Inspect, Leakage, Prep,
    PrepReport, Size, Subject, Vectors,
};
use bloomgate::read::ValueRows;
use bloomgate::{Dataset, Destination};
use bloomgate_cli::render::Summary;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow::{self, Mask};
use crate::errors::raise;
use crate::options::Options;
use crate::{to_json, values};

/// A dataset.
#[pyclass(frozen, from_py_object, module = "bloomgate._native")]
#[derive(Clone)]
pub struct Data(pub Dataset);

#[pymethods]
impl Data {
    #[staticmethod]
    fn of_paths(paths: Vec<PathBuf>, options: Options) -> PyResult<Self> {
        let reading = options.reading()?;
        let reading = if options.or_default("is_companion")? {
            reading.for_companion()
        } else {
            reading
        };
        Dataset::open_with(paths, reading).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn of_table(name: &str, table: &Bound<PyAny>) -> PyResult<Self> {
        arrow::import(name, table).map(Self)
    }

    #[staticmethod]
    fn of_rows(name: &str, rows: &Bound<PyList>, columns: Vec<String>) -> PyResult<Self> {
        let (py, mut collected, mut digits) = (rows.py(), ValueRows::default(), Vec::new());
        for (position, row) in rows.iter().enumerate() {
            py.check_signals()?;
            collected
                .push(|encoder| values::encode(&row, encoder, &mut digits, 0))
                .map_err(|error| values::at_position(py, error, position))?;
        }
        Ok(Self(collected.into_dataset(name, columns)))
    }

    fn with_vectors(&self, name: &str) -> Self {
        Self(self.0.clone().with_vectors(Vectors::named(name)))
    }

    fn with_matrix(&self, bytes: &[u8], dimensions: usize) -> Self {
        let values = bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f32::from_le_bytes(*bytes));
        Self(
            self.0
                .clone()
                .with_vectors(Vectors::Memory(values.collect(), dimensions)),
        )
    }

    fn columns(&self) -> PyResult<Vec<String>> {
        self.0.columns().map_err(raise)
    }

    fn texts(&self, options: Options) -> PyResult<Vec<String>> {
        let fields: Vec<String> = options.or_default("fields")?;
        options
            .run(|session| bloomgate::jobs::texts(&self.0, &[&fields], session))
            .map(|mut texts| texts.remove(0))
    }
}

/// The rows that `prep` dropped.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct DroppedRows(PrepReport);

/// A file, and a row's number in it.
type Place<'a> = (&'a str, u64);

fn locate(files: &[InputSummary], row: u64) -> Place<'_> {
    let file = &files[files.partition_point(|file| file.first_row <= row) - 1];
    (&file.file, row - file.first_row)
}

#[pymethods]
impl DroppedRows {
    fn __len__(&self) -> usize {
        self.0.dropped_rows.len()
    }

    /// The row, its line, its match, and why and how closely they match.
    fn get(&self, position: usize) -> (Place<'_>, Option<u64>, Place<'_>, &str, f64) {
        let (
            report,
            Dropped {
                row,
                line,
                matched,
                against,
                similarity,
            },
        ) = (&self.0, self.0.dropped_rows[position]);
        let files = if against {
            &report.against
        } else {
            &report.inputs.files
        };
        (
            locate(&report.inputs.files, row),
            line.map(u64::from),
            locate(files, matched),
            report.reason(against),
            similarity,
        )
    }

    fn mask(&self) -> Mask {
        let mut kept = vec![true; self.0.rows as usize];
        self.0
            .dropped_rows
            .iter()
            .for_each(|dropped| kept[dropped.row as usize] = false);
        Mask(kept)
    }
}

pub fn both_forms(report: &(impl Summary + serde::Serialize)) -> PyResult<(String, String)> {
    Ok((to_json(report)?, report.summary()))
}

#[pyfunction]
pub fn prep(data: &Data, options: Options) -> PyResult<((String, String), DroppedRows)> {
    let beside = if options.or_default("beside")? {
        Destination::Beside
    } else {
        Destination::Nowhere
    };
    let job = Prep {
        fields: options.or_default("fields")?,
        matching: options.matching()?.unwrap_or_default(),
        near: options.near()?,
        cosine: options.cosine()?,
        keep: options.parsed("keep")?.unwrap_or_default(),
        against: options.get::<Data>("against")?.map(|data| data.0),
        label: options.get("label")?,
        write: options.get("write")?.map_or(beside, Destination::Path),
        mark: options.or_default("mark")?,
        dropped: options.get("dropped")?,
        list_dropped: true,
    };
    let report = options.run(|session| job.run(&data.0, session))?;
    Ok((both_forms(&report)?, DroppedRows(report)))
}

#[pyfunction]
pub fn inspect(data: &Data, options: Options) -> PyResult<(String, String)> {
    let job = Inspect {
        fields: options.or_default("fields")?,
        matching: options.matching()?.unwrap_or_default(),
        near: options.near()?,
        top: options.get("top")?.unwrap_or(Inspect::default().top),
        size: Size {
            error_rates: options.or_default("error_rates")?,
            headrooms: options.or_default("headrooms")?,
        },
    };
    both_forms(&options.run(|session| job.run(&data.0, session))?)
}

#[pyfunction]
pub fn leakage(splits: Vec<(String, Data)>, options: Options) -> PyResult<(String, String)> {
    let splits: Vec<_> = splits
        .into_iter()
        .map(|(name, data)| (name, data.0))
        .collect();
    let job = Leakage {
        fields: options.or_default("fields")?,
        matching: options.matching()?.unwrap_or_default(),
        label: options.get("label")?,
        group: options.get("group")?,
        matches: options.get("matches")?,
        near: options.near()?,
        cosine: options.cosine()?,
        list_matches: false,
    };
    both_forms(&options.run(|session| job.run(&splits, session))?)
}

fn destination(path: Option<PathBuf>) -> Destination {
    path.map_or(Destination::Nowhere, Destination::Path)
}

pub fn contamination_job(options: &Options) -> PyResult<Contamination> {
    let (usual, benchmarks) = (
        Contamination::default(),
        options.or_default::<Vec<(String, Data, Option<PathBuf>)>>("benchmarks")?,
    );
    Ok(Contamination {
        benchmarks: benchmarks
            .into_iter()
            .map(|(name, data, write)| Benchmark {
                name,
                dataset: data.0,
                write: destination(write),
            })
            .collect(),
        benchmark_fields: options.or_default("benchmark_fields")?,
        ngram: options.get("ngram")?.unwrap_or(usual.ngram),
        least_words: options.get("min_words")?.unwrap_or(usual.least_words),
        ..usual
    })
}

/// With the report, whether each document is clean, if the corpus is in memory.
#[pyfunction]
pub fn contamination(corpus: &Data, options: Options) -> PyResult<((String, String), Mask)> {
    let (fields, matches, list_matches) = (
        options.or_default("fields")?,
        options.get("matches")?,
        options.or_default("in_memory")?,
    );
    let job = Contamination {
        fields,
        matches,
        list_matches,
        write: destination(options.get("write")?),
        ..contamination_job(&options)?
    };
    let report = options.run(|session| job.run(&corpus.0, session))?;
    let mut clean = vec![
        true;
        if list_matches {
            report.rows as usize
        } else {
            0
        }
    ];
    report
        .occurrences
        .iter()
        .for_each(|found| clean[found.row as usize] = false);
    Ok((both_forms(&report)?, Mask(clean)))
}

/// A path may hold saved fingerprints.
#[derive(FromPyObject)]
pub enum Candidate {
    Named(String, Data),
    Path(PathBuf),
}

#[pyfunction]
pub fn fingerprint(candidates: Vec<Candidate>, options: Options) -> PyResult<(String, String)> {
    let (reading, mut subjects) = (options.reading()?, Vec::new());
    for candidate in candidates {
        match candidate {
            Candidate::Named(name, data) => subjects.push(Subject::new(name, data.0)),
            Candidate::Path(path) => {
                subjects.extend(Subject::open(&path, &reading).map_err(raise)?)
            }
        }
    }
    let job = Fingerprint {
        rows: options.or_default("rows")?,
        fields: options.or_default("fields")?,
        save: options.get("save")?,
    };
    both_forms(&options.run(|session| job.run(&subjects, session))?)
}
