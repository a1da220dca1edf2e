//! The library's errors as the package's exceptions.

use bloomgate::{Error, Spelling};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// An exception of the class with this name in `bloomgate.errors`.
pub fn named(class: &str, message: String) -> PyErr {
    Python::attach(|py| {
        let class = py
            .import("bloomgate.errors")
            .and_then(|errors| Ok(errors.getattr(class)?.cast_into::<PyType>()?));
        class.map_or_else(|error| error, |class| PyErr::from_type(class, message))
    })
}

#[cold]
pub fn raise(error: Error) -> PyErr {
    let class = match &error {
        Error::Io { source, .. } if source.kind() == std::io::ErrorKind::NotFound => {
            "MissingFileError"
        }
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
