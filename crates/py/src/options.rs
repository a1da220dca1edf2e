//! Keyword arguments as the library's options. The library's types say how each one is read.

use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use bloomgate::gate::{GateOptions, RedisOptions, Worker};
use bloomgate::jobs::{FieldNames, Near};
use bloomgate::{Error, Matching, Session, Shingle, Spelling, units};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::errors::{named, raise};
use crate::keywords::{self, Keyword};

/// How long a job may run before Python gets to handle a signal.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Options by name; `None` and absent are the same.
#[derive(FromPyObject)]
pub struct Options<'py>(pub Bound<'py, PyDict>);

impl<'py> Options<'py> {
    /// The options as one of the library's types. A wrong value is an `OptionError` with its name.
    pub fn read<T: DeserializeOwned>(&self) -> PyResult<T> {
        keywords::read(&self.0)
    }

    /// One option that is no part of a library's type, such as a Python function.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        match self.0.get_item(name)? {
            Some(object) if !object.is_none() => object
                .extract()
                .map(Some)
                .map_err(|_| keywords::wrong_type(name, &object)),
            _ => Ok(None),
        }
    }

    pub fn or_default<T: FromPyObjectOwned<'py> + Default>(&self, name: &str) -> PyResult<T> {
        Ok(self.get(name)?.unwrap_or_default())
    }

    /// Reads one option as the command would read its text.
    fn parsed_by<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, Error>,
    ) -> PyResult<Option<T>> {
        let Some(object) = self.get::<Bound<PyAny>>(name)? else {
            return Ok(None);
        };
        match parse(&object.to_string()) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(error) => {
                let error = error.spelled(Spelling::Keywords);
                Err(named("OptionError", format!("{name}: {error}")))
            }
        }
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.parsed_by(name, str::parse)
    }

    /// A `timedelta`, a number of seconds, or a text such as `"2h"`.
    pub fn duration(&self, name: &str) -> PyResult<Option<Duration>> {
        self.get::<Duration>(name)
            .or_else(|_| self.parsed_by(name, units::parse_duration))
    }

    pub fn matching(&self) -> PyResult<Option<Matching>> {
        Ok(self.gate()?.matching)
    }

    pub fn shingle(&self) -> PyResult<Option<Shingle>> {
        self.parsed_by("shingle", |shingle| Ok(shingle.parse()?))
    }

    pub fn near(&self) -> PyResult<Option<Near>> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Search(#[serde(deserialize_with = "Near::from_keywords")] Option<Near>);

        let Search(near) = self.read()?;
        Ok(near)
    }

    pub fn gate(&self) -> PyResult<GateOptions> {
        self.read()
    }

    /// Where the gate is, if it is in Redis.
    pub fn redis(&self) -> PyResult<Option<RedisOptions>> {
        let Some(url) = self.get::<String>("redis")? else {
            return Ok(None);
        };
        let name: String = self.or_default("name")?;
        let place = RedisOptions::new(&url, &name).map_err(raise)?;
        Ok(Some(RedisOptions {
            layout: self.parsed("layout")?,
            must_exist: self.or_default("must_exist")?,
            worker: self.worker()?,
            ..place
        }))
    }

    fn worker(&self) -> PyResult<Option<Worker>> {
        let name = self.get::<String>("worker")?;
        let lease = self.duration("lease")?;
        if name.is_none() && lease.is_none() {
            return Ok(None);
        }
        Ok(Some(Worker {
            name,
            lease: lease.unwrap_or(Worker::default().lease),
        }))
    }

    /// Runs a job without the GIL, in the session that these options describe. Python handles
    /// signals only on its main thread, so this thread watches for them while another one works.
    pub fn run<T: Send>(
        &self,
        job: impl FnOnce(&Session) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let session: &Session = &self.read()?;
        let shows_progress = self.or_default("progress")?;
        self.0.py().detach(|| {
            std::thread::scope(|scope| {
                // Nothing is sent. The sender is dropped when the job ends, even by a panic.
                let (running, ended) = mpsc::channel();
                let worker = scope.spawn(move || {
                    let _running = running;
                    bloomgate_cli::with_progress(shows_progress, session, || job(session))
                });
                let signal = watch_signals_until(&ended);
                session.cancelled.store(signal.is_err(), Relaxed);
                let outcome = worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                signal?;
                outcome.map_err(raise)
            })
        })
    }
}

/// Fails as soon as a signal's handler raises, as that of Ctrl-C does.
fn watch_signals_until(ended: &Receiver<()>) -> PyResult<()> {
    while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        Python::attach(|py| py.check_signals())?;
    }
    Ok(())
}

/// The names that a job will read from `fields`, so that Python hands over only those columns.
#[pyfunction]
#[pyo3(signature = (fields, keyword = "fields"))]
pub fn field_names(fields: Bound<PyAny>, keyword: &str) -> PyResult<Vec<String>> {
    if fields.is_none() {
        return Ok(Vec::new());
    }
    let FieldNames(names) = Keyword::new(keyword.into(), fields)?.read()?;
    Ok(names)
}
