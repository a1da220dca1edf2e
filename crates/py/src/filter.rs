//! The plain Bloom filter.

use bloomgate::gate::{filter_from_bytes, filter_to_bytes};
use bloomgate::{BloomFilter, Error, Key, Shape};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::raise;
use crate::lock::Lock;
use crate::values::{Blanks, Hasher, plain_key};

/// A plain Bloom filter, which threads may share.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Filter {
    filter: Lock<BloomFilter>,
    shape: Shape,
    /// The number of keys that the filter was sized for.
    #[pyo3(get)]
    capacity: u64,
}

impl From<BloomFilter> for Filter {
    fn from(filter: BloomFilter) -> Self {
        Self {
            shape: filter.shape(),
            capacity: filter.capacity(),
            filter: Lock::new(filter),
        }
    }
}

fn key_of(item: &Bound<PyAny>) -> PyResult<Key> {
    match plain_key(item) {
        Some(key) => Ok(key),
        None => Hasher::default().key(item, Blanks::HaveKeys),
    }
}

#[pymethods]
impl Filter {
    #[new]
    fn new(capacity: u64, error_rate: f64) -> PyResult<Self> {
        let filter = BloomFilter::new(capacity, error_rate).map_err(Error::Set);
        filter.map(Self::from).map_err(raise)
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        filter_from_bytes(data).map(Self::from).map_err(raise)
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        Ok(filter_to_bytes(&*self.filter.lock(py)?))
    }

    fn add(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        let key = key_of(item)?;
        Ok(self.filter.lock(item.py())?.insert(key))
    }

    fn contains(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        let key = key_of(item)?;
        Ok(self.filter.lock(item.py())?.contains(key))
    }

    fn update(&self, items: &Bound<PyList>) -> PyResult<()> {
        let keys = Hasher::default().keys(items, Blanks::HaveKeys)?;
        let mut wanted = vec![true; keys.len()];
        self.filter
            .lock(items.py())?
            .insert_flagged(&keys, &mut wanted);
        Ok(())
    }

    fn union(&self, py: Python, other: &Self) -> PyResult<Self> {
        // The filters are locked one after the other, since they may be the same filter.
        let mut union = self.filter.lock(py)?.clone();
        let outcome = union.union(&*other.filter.lock(py)?);
        outcome.map_err(Error::Set).map_err(raise)?;
        Ok(union.into())
    }

    fn positions(&self, item: &Bound<PyAny>) -> PyResult<Vec<u64>> {
        Ok(self.shape.positions(key_of(item)?).collect())
    }

    #[getter]
    fn size(&self) -> u64 {
        self.shape.bytes()
    }

    #[getter]
    fn hashes(&self) -> u32 {
        self.shape.hashes()
    }

    fn fill_ratio(&self, py: Python) -> PyResult<f64> {
        Ok(self.filter.lock(py)?.fill_ratio())
    }

    fn estimated_count(&self, py: Python) -> PyResult<u64> {
        Ok(self.filter.lock(py)?.estimated_count())
    }

    fn error_rate(&self, py: Python) -> PyResult<f64> {
        Ok(self.filter.lock(py)?.error_rate())
    }
}
