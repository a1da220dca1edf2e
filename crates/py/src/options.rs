//! Keyword arguments as the library's options.

use std::str::FromStr;
use std::time::Duration;

use bloomgate::gate::{GateOptions, Kind, RedisOptions, Worker};
use bloomgate::jobs::{Cosine, Near};
use bloomgate::{Error, Format, Matching, ReadOptions, Session, Shingle, read, units};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{named, raise};

/// Options by name; `None` and absent are the same.
#[derive(FromPyObject)]
pub struct Options<'py>(pub Bound<'py, PyDict>);

impl<'py> Options<'py> {
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let value = self.0.get_item(name)?.filter(|value| !value.is_none());
        let wrong =
            |value: &Bound<PyAny>| named("OptionError", format!("{name} cannot be {value:?}"));
        value
            .map(|value| value.extract().map_err(|_| wrong(&value)))
            .transpose()
    }

    pub fn or_default<T: FromPyObjectOwned<'py> + Default>(&self, name: &str) -> PyResult<T> {
        self.get(name).map(Option::unwrap_or_default)
    }

    /// Reads the option as the command would read its text.
    fn read<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T, Error>) -> PyResult<Option<T>> {
        let text = self
            .get::<Bound<PyAny>>(name)?
            .map(|value| value.to_string());
        text.map(|text| {
            parse(&text).map_err(|error| named("OptionError", format!("{name}: {error}")))
        })
        .transpose()
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.read(name, str::parse)
    }

    pub fn duration(&self, name: &str) -> PyResult<Option<Duration>> {
        self.get::<Duration>(name)
            .or_else(|_| self.read(name, units::parse_duration))
    }

    pub fn matching(&self) -> PyResult<Option<Matching>> {
        self.read("normalize", |level| match level {
            "False" => Ok(Matching::Exact),
            "True" => Ok(Matching::Normalized),
            "url" => Ok(Matching::Url),
            _ => Err(Error::Options(
                format!("it is False, True or 'url', not {level:?}").into(),
            )),
        })
    }

    pub fn shingle(&self) -> PyResult<Option<Shingle>> {
        self.read("shingle", |shingle| Ok(shingle.parse()?))
    }

    pub fn near(&self) -> PyResult<Option<Near>> {
        let threshold = match self.get::<bool>("near") {
            Ok(wanted) => wanted
                .filter(|wanted| *wanted)
                .map(|_| Near::default().threshold),
            Err(_) => self.get("near")?,
        };
        match (threshold, self.shingle()?) {
            (None, Some(_)) => Err(named("OptionError", "shingle needs near".into())),
            (threshold, shingle) => Ok(threshold.map(|threshold| Near { threshold, shingle })),
        }
    }

    pub fn cosine(&self) -> PyResult<Option<Cosine>> {
        match (
            self.or_default("semantic")?,
            self.get("cosine")?,
            self.or_default("partitioned")?,
        ) {
            (true, threshold, partitioned) => Ok(Some(Cosine {
                threshold: threshold.unwrap_or(Cosine::default().threshold),
                partitioned,
            })),
            (false, None, false) => Ok(None),
            _ => Err(named(
                "OptionError",
                "cosine and partitioned need vectors or embed".into(),
            )),
        }
    }

    pub fn gate(&self) -> PyResult<GateOptions> {
        Ok(GateOptions {
            kind: self
                .get("exact")?
                .map(|exact| if exact { Kind::Exact } else { Kind::Bloom }),
            capacity: self.parsed("capacity")?,
            error_rate: self.read("error_rate", units::parse_rate)?,
            on_full: self.parsed("on_full")?,
            window: self.duration("window")?,
            resolution: self.duration("resolution")?,
            refresh: self.get("refresh")?,
            event_time: self.get("event_time")?,
            matching: self.matching()?,
            fields: None,
        })
    }

    pub fn redis(&self) -> PyResult<Option<RedisOptions>> {
        let Some(url) = self.get::<String>("redis")? else {
            return Ok(None);
        };
        let place = RedisOptions::new(&url, &self.or_default::<String>("name")?).map_err(raise)?;
        let (name, lease) = (self.get::<String>("worker")?, self.duration("lease")?);
        let worker = (name.is_some() || lease.is_some()).then(|| Worker {
            name,
            lease: lease.unwrap_or(Worker::default().lease),
        });
        Ok(Some(RedisOptions {
            layout: self.parsed("layout")?,
            must_exist: self.or_default("must_exist")?,
            worker,
            ..place
        }))
    }

    pub fn reading(&self) -> PyResult<ReadOptions> {
        Ok(ReadOptions {
            format: if self.or_default("files")? {
                Some(Format::Files)
            } else {
                self.parsed("format")?
            },
            delimiter: self.read("delimiter", read::parse_delimiter)?,
            quoting: self.parsed("quoting")?,
            encoding: self.get("encoding")?,
            sheet: self.get("sheet")?,
            no_header: self.or_default("no_header")?,
            skip_bad_rows: self.or_default("skip_bad_rows")?,
        })
    }

    /// Runs a job without the GIL. Python handles signals only on its main thread, so that one
    /// watches for them while another does the work.
    pub fn run<T: Send>(
        &self,
        job: impl FnOnce(&Session) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let session = &Session {
            threads: self.get("threads")?,
            memory: self.read("memory", units::parse_bytes)?,
            ..Session::default()
        };
        let progress = self.or_default("progress")?;
        self.0.py().detach(|| {
            std::thread::scope(|scope| {
                let (running, ended) = std::sync::mpsc::channel::<()>();
                let worker = scope.spawn(move || {
                    let _running = running;
                    bloomgate_cli::with_progress(progress, session, || job(session))
                });
                let mut signal = Ok(());
                while signal.is_ok()
                    && ended.recv_timeout(Duration::from_millis(50))
                        == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                {
                    signal = Python::attach(|py| py.check_signals());
                }
                session
                    .cancelled
                    .store(signal.is_err(), std::sync::atomic::Ordering::Relaxed);
                let outcome = worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                signal.and(outcome.map_err(raise))
            })
        })
    }
}
