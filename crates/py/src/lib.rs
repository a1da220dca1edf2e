//! `bloomgate._native`: Python's objects in and out. The typed front is in `python/bloomgate`.

mod arrow;
mod audit;
mod errors;
mod filter;
mod gate;
mod jobs;
mod kernels;
mod keys;
mod keywords;
mod lab;
mod lock;
mod options;
mod values;

use pyo3::prelude::*;

#[pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrow::Mask;
    #[pymodule_export]
    use crate::audit::{Audited, audit, find_splits};
    #[pymodule_export]
    use crate::filter::Filter;
    #[pymodule_export]
    use crate::gate::{Confirmer, Gate, Remote, accept_loss, delete_gate};
    #[pymodule_export]
    use crate::jobs::{
        Data, DroppedRows, contamination, excess, fingerprint, inspect, leakage, leakage_fields,
        prep, prep_fields,
    };
    #[pymodule_export]
    use crate::kernels::{
        Components, PrintPart, band_keys, choose, link, occurrences, pack_rows, relate_prints,
        row_keys, sample_rows, scatter, shared_buckets,
    };
    #[pymodule_export]
    use crate::keys::Keys;
    #[pymodule_export]
    use crate::lab::{Classifier, compare, features};
    #[pymodule_export]
    use crate::options::field_names;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command and returns its exit status.
    #[pyfunction]
    fn main(py: Python, args: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| bloomgate_cli::run(args))
    }
}

fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value)
        .map_err(|error| pyo3::exceptions::PyRuntimeError::new_err(error.to_string()))
}
