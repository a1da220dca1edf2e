//! The library's errors as the package's exceptions.

use std::io::ErrorKind;

use bloomgate::{Error, Spelling};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// An exception of the class with this name in `bloomgate.errors`.
pub fn named(class: &str, message: String) -> PyErr {
    Python::attach(|py| match find_class(py, class) {
        Ok(class) => PyErr::from_type(class, message),
        Err(error) => error,
    })
}

fn find_class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyType>> {
    let class = py.import("bloomgate.errors")?.getattr(name)?;
    Ok(class.cast_into()?)
}

/// The exception for `error`, whose message names options as Python's keywords.
#[cold]
pub fn raise(error: Error) -> PyErr {
    let class = match &error {
        Error::Io { source, .. } if source.kind() == ErrorKind::NotFound => "MissingFileError",
        Error::Io { .. } => "FileError",
        Error::Data { .. } => "DataError",
        Error::MissingField { .. } => "MissingFieldError",
        Error::State { .. } => "StateError",
        Error::Redis { .. } => "RedisError",
        Error::Forgotten { .. } => "GateLostError",
        Error::Full { .. } => "GateFullError",
        Error::Options(_) | Error::Set(_) => "OptionError",
        _ => "BloomgateError",
    };
    named(class, error.spelled(Spelling::Keywords).to_string())
}
