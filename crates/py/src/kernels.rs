//! The steps that Spark and Ray call on each batch. Columns of numbers come back as their bytes.

use std::path::PathBuf;

use bloomgate::jobs::{Contamination, Fingerprint, Near};
use bloomgate::kernels::{self, Banded, FingerprintPart, Membership};
use bloomgate::key::Encoder;
use bloomgate::{Key, Shingle};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{named, raise};
use crate::jobs::{Data, both_forms, contamination_job};
use crate::options::Options;
use crate::to_json;

pub fn key_bytes(keys: impl IntoIterator<Item = Key>) -> Vec<u8> {
    keys.into_iter()
        .flat_map(|key| key.to_bits().to_le_bytes())
        .collect()
}

fn keys_of(bytes: &[u8]) -> Vec<Key> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|key| Key::from_bits(u128::from_le_bytes(*key)))
        .collect()
}

fn borrowed(rows: &[PyBackedBytes]) -> Vec<&[u8]> {
    rows.iter().map(|row| &**row).collect()
}

fn near(options: &Options) -> PyResult<(f64, Shingle)> {
    let near = options
        .near()?
        .and_then(|near| Some((near.threshold, near.shingle?)));
    near.ok_or_else(|| named("OptionError", "this step needs near and shingle".into()))
}

/// 16 bytes for each row; all zero for a blank one.
#[pyfunction]
pub fn row_keys(py: Python, batch: &Data, options: Options) -> PyResult<Vec<u8>> {
    let (fields, matching, mut keys): (Vec<String>, _, _) = (
        options.or_default("fields")?,
        options.matching()?.unwrap_or_default(),
        Vec::new(),
    );
    let hash = || {
        kernels::for_each_value(&batch.0, &fields, |values, matcher| {
            keys.extend(values.iter().map(|value| matcher.row_key(*value, matching)))
        })
    };
    py.detach(hash).map(|()| key_bytes(keys)).map_err(raise)
}

/// The bands of all rows, and the length of each one's text.
#[pyfunction]
pub fn band_keys(batch: &Data, options: Options) -> PyResult<(Vec<u8>, Vec<u8>)> {
    let (threshold, shingle) = near(&options)?;
    let Banded { bands, bytes } = kernels::band_keys(
        &batch.0,
        &options.or_default::<Vec<_>>("fields")?,
        threshold,
        shingle,
    )
    .map_err(raise)?;
    Ok((
        bytemuck::pod_collect_to_vec(&bands),
        bytemuck::pod_collect_to_vec(&bytes),
    ))
}

#[pyfunction]
pub fn scatter(
    keys: &[u8],
    bands: &[u8],
    is_reference: bool,
    shards: usize,
) -> PyResult<Vec<Vec<u8>>> {
    kernels::scatter(
        &keys_of(keys),
        &bytemuck::pod_collect_to_vec(bands),
        is_reference,
        shards,
    )
    .map_err(raise)
}

/// The keys, their buckets, and the first key of each one's bucket.
#[pyfunction]
pub fn shared_buckets(packets: &[u8], only_across: bool) -> [Vec<u8>; 3] {
    let all = kernels::shared_buckets(packets, only_across);
    let column = |part: fn(&Membership) -> Key| key_bytes(all.iter().map(part));
    [
        column(|one| one.key),
        column(|one| one.bucket),
        column(|one| one.first),
    ]
}

#[pyclass(module = "bloomgate._native")]
#[derive(Default)]
pub struct Components(kernels::Components);

#[pymethods]
impl Components {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn connect(&mut self, keys: &[u8], others: &[u8]) -> PyResult<()> {
        self.0
            .connect(&keys_of(keys), &keys_of(others))
            .map_err(raise)
    }

    fn groups(&mut self) -> [Vec<u8>; 2] {
        <[_; 2]>::from(self.0.groups()).map(key_bytes)
    }
}

#[pyfunction]
pub fn pack_rows(batch: &Data, fields: Vec<String>) -> PyResult<Vec<Vec<u8>>> {
    let (mut packed, mut encoder) = (Vec::new(), Encoder::default());
    let pack = kernels::for_each_value(&batch.0, &fields, |values, _| {
        packed.extend(
            values
                .iter()
                .map(|value| kernels::pack(*value, &mut encoder)),
        )
    });
    pack.map(|()| packed).map_err(raise)
}

#[pyfunction]
pub fn link(rows: Vec<PyBackedBytes>, sizes: Vec<usize>, options: Options) -> PyResult<Vec<usize>> {
    near(&options)
        .map(|(threshold, shingle)| kernels::link(&borrowed(&rows), &sizes, threshold, shingle))
}

/// A dropped row, its match, whether that is in the reference, their similarity, and the row's identity.
type Choice = (u64, u64, bool, f64, i64);

#[pyfunction]
pub fn choose(
    rows: Vec<PyBackedBytes>,
    against: Vec<PyBackedBytes>,
    options: Options,
) -> PyResult<Vec<Choice>> {
    let (threshold, shingle) = near(&options)?;
    let dropped = kernels::choose(&borrowed(&rows), &borrowed(&against), threshold, shingle)
        .map_err(raise)?;
    Ok(dropped
        .into_iter()
        .map(|(row, identity)| {
            (
                row.row,
                row.matched,
                row.against,
                row.similarity,
                identity as i64,
            )
        })
        .collect())
}

/// A document, a benchmark, an item, its coverage, the word that it starts at, and which of its words are covered.
type Found = (u64, usize, u64, f64, usize, Vec<bool>);

#[pyfunction]
pub fn occurrences(batch: &Data, options: Options) -> PyResult<Vec<Found>> {
    let job = Contamination {
        fields: options.or_default("fields")?,
        list_matches: true,
        ..contamination_job(&options)?
    };
    let found = options
        .run(|session| job.run_on_part(&batch.0, session))?
        .occurrences
        .into_iter();
    Ok(found
        .map(|found| {
            (
                found.row,
                found.benchmark,
                found.item,
                found.coverage,
                found.word,
                found.covered,
            )
        })
        .collect())
}

/// The rows that the choice of a shingle looks at.
#[pyfunction]
pub fn sample_rows() -> usize {
    Near::SAMPLE_ROWS
}

/// What some rows add to a fingerprint.
#[pyclass(module = "bloomgate._native")]
#[derive(Default)]
pub struct PrintPart(FingerprintPart);

#[pymethods]
impl PrintPart {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Returns the keys of each way.
    fn add_rows(
        &mut self,
        batch: &Data,
        fields: Vec<String>,
        ways: usize,
    ) -> PyResult<Vec<Vec<u8>>> {
        let mut all = vec![Vec::new(); ways];
        let add = |values: &[bloomgate::key::Value], _: &mut _| {
            all.iter_mut()
                .zip(self.0.add_rows(values, ways))
                .for_each(|(all, keys)| all.extend(key_bytes(keys)))
        };
        kernels::for_each_value(&batch.0, &fields, add)
            .map(|()| all)
            .map_err(raise)
    }

    fn add_keys(&mut self, ways: Vec<usize>, keys: Vec<[u8; 16]>, copies: Vec<u64>) {
        for ((way, key), copies) in ways.into_iter().zip(keys).zip(copies) {
            self.0
                .add_key(way, Key::from_bits(u128::from_le_bytes(key)), copies);
        }
    }

    fn merge(&mut self, json: &str) -> PyResult<()> {
        serde_json::from_str(json)
            .map(|other| self.0.merge(other))
            .map_err(|error| named("DataError", error.to_string()))
    }

    fn to_json(&self) -> PyResult<String> {
        to_json(&self.0)
    }
}

/// Each dataset is its name, its columns and its merged parts.
#[pyfunction]
pub fn relate_prints(
    datasets: Vec<(String, Vec<String>, PyRefMut<PrintPart>)>,
    options: Options,
) -> PyResult<(String, String)> {
    let job = Fingerprint {
        fields: options.or_default("fields")?,
        ..Fingerprint::default()
    };
    let finish = |(name, columns, mut part): (String, Vec<String>, PyRefMut<PrintPart>)| {
        std::mem::take(&mut part.0).finish(&name, &columns, &job.fields)
    };
    let (subjects, files): (Vec<_>, Vec<_>) = datasets.into_iter().map(finish).unzip();
    let mut report = options.run(|session| job.run(&subjects, session))?;
    report.written = bloomgate::save_files(options.get::<PathBuf>("save")?.into_iter().zip(files))
        .map_err(raise)?;
    report
        .datasets
        .iter_mut()
        .for_each(|print| print.saved = false);
    both_forms(&report)
}
