//! The steps that Spark and Ray call on each batch. Columns of numbers come back as their bytes,
//! and a struct comes back as a dict.

use bloomgate::jobs::{Contamination, Fingerprint, Near};
use bloomgate::kernels::{self, FingerprintPart};
use bloomgate::key::{Encoder, Matcher, Value};
use bloomgate::{Key, Shingle};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{named, raise};
use crate::jobs::{BothForms, Data, GivenBenchmark, benchmarks_of, both_forms};
use crate::options::Options;
use crate::to_json;

/// A key as Python holds it: little-endian, and all zero for a blank row.
type KeyBytes = [u8; 16];

/// The bytes of `keys`, end to end.
pub fn key_bytes(keys: impl IntoIterator<Item = Key>) -> Vec<u8> {
    keys.into_iter()
        .flat_map(|key| key.to_bits().to_le_bytes())
        .collect()
}

fn key_of(bytes: KeyBytes) -> Key {
    Key::from_bits(u128::from_le_bytes(bytes))
}

fn keys_of(bytes: &[u8]) -> Vec<Key> {
    let (keys, _) = bytes.as_chunks();
    keys.iter().copied().map(key_of).collect()
}

fn borrowed(rows: &[PyBackedBytes]) -> Vec<&[u8]> {
    rows.iter().map(|row| &**row).collect()
}

/// A near search whose shingle the driver has chosen, so that every task uses the same one.
struct SettledNear {
    threshold: f64,
    shingle: Shingle,
}

impl SettledNear {
    fn of(options: &Options) -> PyResult<Self> {
        match options.near()? {
            Some(Near {
                threshold,
                shingle: Some(shingle),
            }) => Ok(Self { threshold, shingle }),
            _ => Err(named(
                "OptionError",
                "this step needs near and shingle".into(),
            )),
        }
    }
}

/// The key of each row.
#[pyfunction]
pub fn row_keys(
    py: Python,
    batch: &Data,
    fields: Vec<String>,
    options: Options,
) -> PyResult<Vec<u8>> {
    let matching = options.matching()?.unwrap_or_default();
    let mut keys = Vec::new();
    let hash = |values: &[Value], matcher: &mut Matcher| {
        keys.extend(values.iter().map(|value| matcher.row_key(*value, matching)));
    };
    py.detach(|| kernels::for_each_value(&batch.0, &fields, hash))
        .map_err(raise)?;
    Ok(key_bytes(keys))
}

/// The bands of a batch.
#[derive(IntoPyObject)]
pub struct Banded {
    /// The same number of bands for each row, end to end.
    bands: Vec<u8>,
    /// The length of each row's text, in 64 bits.
    lengths: Vec<u8>,
}

#[pyfunction]
pub fn band_keys(batch: &Data, fields: Vec<String>, options: Options) -> PyResult<Banded> {
    let near = SettledNear::of(&options)?;
    let banded =
        kernels::band_keys(&batch.0, &fields, near.threshold, near.shingle).map_err(raise)?;
    Ok(Banded {
        bands: bytemuck::pod_collect_to_vec(&banded.bands),
        lengths: bytemuck::pod_collect_to_vec(&banded.bytes),
    })
}

/// A packet for each of `shards`, with the bands that fall in it.
#[pyfunction]
pub fn scatter(
    keys: &[u8],
    bands: &[u8],
    is_reference: bool,
    shards: usize,
) -> PyResult<Vec<Vec<u8>>> {
    let bands = bytemuck::pod_collect_to_vec(bands);
    kernels::scatter(&keys_of(keys), &bands, is_reference, shards).map_err(raise)
}

/// Three columns of keys: a text, a bucket that it shares, and the first text of that bucket.
#[derive(IntoPyObject)]
pub struct Memberships {
    key: Vec<u8>,
    bucket: Vec<u8>,
    first: Vec<u8>,
}

#[pyfunction]
pub fn shared_buckets(packets: &[u8], only_across: bool) -> Memberships {
    let all = kernels::shared_buckets(packets, only_across);
    Memberships {
        key: key_bytes(all.iter().map(|member| member.key)),
        bucket: key_bytes(all.iter().map(|member| member.bucket)),
        first: key_bytes(all.iter().map(|member| member.first)),
    }
}

/// The connected components of a graph of keys.
#[pyclass(module = "bloomgate._native")]
#[derive(Default)]
pub struct Components(kernels::Components);

/// Two columns of keys: each key, and the least key of its component.
#[derive(IntoPyObject)]
struct Groups {
    key: Vec<u8>,
    group: Vec<u8>,
}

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

    fn groups(&mut self) -> Groups {
        let (keys, groups) = self.0.groups();
        Groups {
            key: key_bytes(keys),
            group: key_bytes(groups),
        }
    }
}

/// Each row's value as the bytes that `link` and `choose` take.
#[pyfunction]
pub fn pack_rows(batch: &Data, fields: Vec<String>) -> PyResult<Vec<Vec<u8>>> {
    let mut packed = Vec::new();
    let mut encoder = Encoder::default();
    let pack = |values: &[Value], _: &mut Matcher| {
        for value in values {
            packed.push(kernels::pack(*value, &mut encoder));
        }
    };
    kernels::for_each_value(&batch.0, &fields, pack).map_err(raise)?;
    Ok(packed)
}

/// For each row, the position of a row that stands for all that its verified matches connect.
#[pyfunction]
pub fn link(rows: Vec<PyBackedBytes>, sizes: Vec<usize>, options: Options) -> PyResult<Vec<usize>> {
    let near = SettledNear::of(&options)?;
    let rows = borrowed(&rows);
    Ok(kernels::link(&rows, &sizes, near.threshold, near.shingle))
}

/// The dropped rows, column by column.
#[derive(Default, IntoPyObject)]
pub struct Choices {
    row: Vec<u64>,
    matched: Vec<u64>,
    /// Whether the match is in the reference.
    is_leak: Vec<bool>,
    similarity: Vec<f64>,
    /// A number that is equal for rows with equal shingle sets. Spark has no unsigned type.
    identity: Vec<i64>,
}

/// What `prep` drops of `rows`.
#[pyfunction]
pub fn choose(
    rows: Vec<PyBackedBytes>,
    against: Vec<PyBackedBytes>,
    options: Options,
) -> PyResult<Choices> {
    let near = SettledNear::of(&options)?;
    let rows = borrowed(&rows);
    let against = borrowed(&against);
    let all = kernels::choose(&rows, &against, near.threshold, near.shingle).map_err(raise)?;
    let mut choices = Choices::default();
    for (dropped, identity) in all {
        choices.row.push(dropped.row);
        choices.matched.push(dropped.matched);
        choices.is_leak.push(dropped.against);
        choices.similarity.push(dropped.similarity);
        choices.identity.push(identity as i64);
    }
    Ok(choices)
}

/// Each item in each document, column by column.
#[derive(Default, IntoPyObject)]
pub struct Occurrences {
    /// The document.
    row: Vec<u64>,
    /// The benchmark's position.
    benchmark: Vec<usize>,
    item: Vec<u64>,
    coverage: Vec<f64>,
    /// The word of the document at which the item starts.
    word: Vec<usize>,
    /// Whether each word of the item is covered.
    covered: Vec<Vec<bool>>,
}

#[pyfunction]
pub fn occurrences(
    batch: &Data,
    benchmarks: Vec<GivenBenchmark>,
    options: Options,
    common: Options,
) -> PyResult<Occurrences> {
    let job = Contamination {
        benchmarks: benchmarks_of(benchmarks),
        list_matches: true,
        ..options.read()?
    };
    let report = common.run(|session| job.run_on_part(&batch.0, session))?;
    let mut columns = Occurrences::default();
    for found in report.occurrences {
        columns.row.push(found.row);
        columns.benchmark.push(found.benchmark);
        columns.item.push(found.item);
        columns.coverage.push(found.coverage);
        columns.word.push(found.word);
        columns.covered.push(found.covered);
    }
    Ok(columns)
}

/// The number of rows that the choice of a shingle looks at.
#[pyfunction]
pub fn sample_rows() -> usize {
    Near::SAMPLE_ROWS
}

/// What some rows add to a fingerprint.
#[pyclass(module = "bloomgate._native")]
#[derive(Default)]
pub struct PrintPart {
    part: FingerprintPart,
}

#[pymethods]
impl PrintPart {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Adds the rows, keyed in so many `ways`, and returns the keys of each way.
    fn add_rows(
        &mut self,
        batch: &Data,
        fields: Vec<String>,
        ways: usize,
    ) -> PyResult<Vec<Vec<u8>>> {
        let mut columns = vec![Vec::new(); ways];
        let add = |values: &[Value], _: &mut Matcher| {
            for (column, keys) in columns.iter_mut().zip(self.part.add_rows(values, ways)) {
                column.extend(key_bytes(keys));
            }
        };
        kernels::for_each_value(&batch.0, &fields, add).map_err(raise)?;
        Ok(columns)
    }

    /// Adds distinct keys, each with its way and its number of copies.
    fn add_keys(&mut self, ways: Vec<usize>, keys: Vec<KeyBytes>, copies: Vec<u64>) {
        for ((way, key), copies) in ways.into_iter().zip(keys).zip(copies) {
            self.part.add_key(way, key_of(key), copies);
        }
    }

    fn merge(&mut self, json: &str) -> PyResult<()> {
        let other =
            serde_json::from_str(json).map_err(|error| named("DataError", error.to_string()))?;
        self.part.merge(other);
        Ok(())
    }

    fn to_json(&self) -> PyResult<String> {
        to_json(&self.part)
    }
}

/// Relates datasets, each given as its name, its columns and its merged parts.
#[pyfunction]
pub fn relate_prints(
    datasets: Vec<(String, Vec<String>, PyRefMut<PrintPart>)>,
    options: Options,
    common: Options,
) -> PyResult<BothForms> {
    let mut job: Fingerprint = options.read()?;
    // To the job these datasets are saved fingerprints, so the file is written here.
    let save = job.save.take();
    let mut subjects = Vec::new();
    let mut files = Vec::new();
    for (name, columns, mut whole) in datasets {
        let part = std::mem::take(&mut whole.part);
        let (subject, file) = part.finish(&name, &columns, &job.fields);
        subjects.push(subject);
        files.push(file);
    }
    let mut report = common.run(|session| job.run(&subjects, session))?;
    report.written = bloomgate::save_files(save.into_iter().zip(files)).map_err(raise)?;
    for print in &mut report.datasets {
        print.saved = false;
    }
    both_forms(&report)
}
