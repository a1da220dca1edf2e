use bloomgate::gate::{filter_from_bytes, filter_to_bytes};
use bloomgate::{BloomFilter, Error};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::raise;
use crate::values::{Hasher, plain_key};

/// A plain Bloom filter.
#[pyclass(module = "bloomgate._native")]
pub struct Filter(BloomFilter);

fn key(item: &Bound<PyAny>) -> PyResult<bloomgate::Key> {
    plain_key(item).map_or_else(|| Hasher::default().key(item, false), Ok)
}

#[pymethods]
impl Filter {
    #[new]
    fn new(capacity: u64, error_rate: f64) -> PyResult<Self> {
        BloomFilter::new(capacity, error_rate)
            .map(Self)
            .map_err(|error| raise(Error::Set(error)))
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        filter_from_bytes(data).map(Self).map_err(raise)
    }

    fn to_bytes(&self) -> Vec<u8> {
        filter_to_bytes(&self.0)
    }

    fn add(&mut self, item: &Bound<PyAny>) -> PyResult<bool> {
        Ok(self.0.insert(key(item)?))
    }

    fn contains(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        Ok(self.0.contains(key(item)?))
    }

    fn update(slf: &Bound<Self>, items: &Bound<PyList>) -> PyResult<()> {
        let keys = Hasher::default().keys(items, false)?;
        slf.try_borrow_mut()?
            .0
            .insert_flagged(&keys, &mut vec![true; keys.len()]);
        Ok(())
    }

    fn union(&self, other: &Self) -> PyResult<Self> {
        let mut union = self.0.clone();
        union
            .union(&other.0)
            .map(|()| Self(union))
            .map_err(|error| raise(Error::Set(error)))
    }

    fn positions(&self, item: &Bound<PyAny>) -> PyResult<Vec<u64>> {
        Ok(self.0.shape().positions(key(item)?).collect())
    }

    /// The capacity, the bytes and the hashes.
    fn shape(&self) -> (u64, u64, u32) {
        (
            self.0.capacity(),
            self.0.shape().bytes(),
            self.0.shape().hashes(),
        )
    }

    /// The fill ratio, the estimated count and the error rate.
    fn measure(&self) -> (f64, u64, f64) {
        (
            self.0.fill_ratio(),
            self.0.estimated_count(),
            self.0.error_rate(),
        )
    }
}
