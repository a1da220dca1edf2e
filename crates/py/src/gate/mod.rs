//! Gates of every kind. Items are hashed before a gate is locked, no Python code runs while it is
//! locked, and a long call lets Python's other threads run.

mod asking;
mod backing;
mod clock;
mod confirmer;
mod open;
mod question;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use backing::Backing;
use bloomgate::gate::{self, MetricsServer, RedisGate, RedisOptions, Sketcher};
use bloomgate::{Matching, Result, Stats};
use clock::CallerClock;
pub use confirmer::Confirmer;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use question::{Question, Selection};

use crate::arrow::Mask;
use crate::errors::raise;
use crate::keys::{Items, Keys, optional_times};
use crate::lock::Lock;
use crate::options::Options;
use crate::to_json;
use crate::values::{Hasher, plain_key};

/// What Python needs to know about a gate in Redis.
#[pyclass(frozen, get_all, module = "bloomgate._native")]
pub struct Remote {
    /// The gate's name and place.
    label: String,
    /// Whether opening the gate made it.
    is_new: bool,
    /// The options that open the gate again.
    options: Py<PyDict>,
}

/// The base of every gate.
#[pyclass(frozen, subclass, weakref, module = "bloomgate._native")]
pub struct Gate {
    backing: Arc<Lock<Backing>>,
    /// Whether a string can be offered as it is: with no normalising, no sketch, no Python clock to
    /// read and no wait for Redis.
    is_plain: bool,
    matching: Matching,
    /// The sketcher of a near gate.
    sketcher: Option<Sketcher>,
    /// The fields that the command made its keys of, if the command made this gate.
    fields: Vec<String>,
    /// A hasher whose buffers single offers reuse.
    spare_hasher: Mutex<Hasher>,
    remote: Option<Py<Remote>>,
    clock: Option<CallerClock>,
    server: Lock<Option<MetricsServer>>,
}

impl Gate {
    /// Does short work, which lets Python's other threads run only if it has to wait for Redis.
    fn briefly<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Backing) -> Result<R> + Send,
    ) -> PyResult<R> {
        if self.remote.is_some() {
            return self.detached(py, work);
        }
        let outcome = work(&mut *self.backing.lock(py)?);
        outcome.map_err(raise)
    }

    /// Does long work, while Python's other threads run.
    fn detached<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Backing) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.backing.detached(py, work)?.map_err(raise)
    }
}

/// The figures for a metrics server, which has a thread of its own. They are zero once the gate is
/// closed or Python is ending.
fn measure(backing: &Lock<Backing>) -> Stats {
    let stats_of = |backing: &mut Backing| backing.gate().map_or_default(|gate| gate.stats());
    Python::try_attach(|py| backing.detached(py, stats_of).unwrap_or_default()).unwrap_or_default()
}

#[pymethods]
impl Gate {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        let mut backing = open::open(py, &options)?;
        let clock = options.get("clock")?.map(CallerClock::new);
        let mut sketcher = None;
        let mut remote = None;
        match &mut backing {
            Backing::Local { gate, .. } => {
                sketcher = gate.sketcher().cloned();
                if let Some(clock) = &clock {
                    gate.set_clock(clock.for_gate());
                }
            }
            Backing::Redis(gate) => {
                let about = Remote {
                    label: gate.label().into(),
                    is_new: gate.is_new(),
                    options: options.0.unbind(),
                };
                remote = Some(Py::new(py, about)?);
            }
            Backing::Null(_) | Backing::Closed(_) => {}
        }
        let settings = backing.settings();
        let matching = settings.map_or(Matching::Exact, |settings| settings.matching);
        let fields = settings.and_then(|settings| settings.fields.clone());
        let is_plain = matching == Matching::Exact
            && sketcher.is_none()
            && clock.is_none()
            && remote.is_none();
        Ok(Self {
            backing: Arc::new(Lock::new(backing)),
            is_plain,
            matching,
            sketcher,
            fields: fields.unwrap_or_default(),
            spare_hasher: Mutex::new(Hasher::new(matching)),
            remote,
            clock,
            server: Lock::new(None),
        })
    }

    /// Say whether `key` is new, and remember it.
    ///
    /// A key is a string, bytes, a number, a date, a tuple of several fields or a dict that is a
    /// whole row. `None` and blank keys are always new. On event time, `at` is the key's time.
    #[pyo3(signature = (key, /, at=None))]
    fn offer(&self, key: &Bound<PyAny>, at: Option<&Bound<PyAny>>) -> PyResult<bool> {
        if self.is_plain
            && at.is_none()
            && let Some(hashed) = plain_key(key)
        {
            return self.offer_key(key.py(), hashed);
        }
        self.offer_with_care(key, at)
    }

    fn _peek(&self, key: &Bound<PyAny>, options: Option<Options>) -> PyResult<bool> {
        let within = match options {
            Some(options) => options.duration("within")?,
            None => None,
        };
        self.ask_about_one(key, Question::Peek { within })
    }

    fn _offer_many(
        &self,
        py: Python,
        items: Items,
        times: Option<Bound<PyList>>,
    ) -> PyResult<Mask> {
        let times = optional_times(times)?;
        let question = Question::Offer {
            times: times.as_deref(),
        };
        self.ask_about_many(py, &items, question).map(Mask)
    }

    fn _peek_many(&self, py: Python, items: Items, options: Options) -> PyResult<Mask> {
        let within = options.duration("within")?;
        self.ask_about_many(py, &items, Question::Peek { within })
            .map(Mask)
    }

    /// The keys of `items`, for a caller that may have to give them back.
    fn _keys(&self, items: Items, options: Options) -> PyResult<Keys> {
        self.keys(&items, &options).map(Keys)
    }

    fn _offer_keys(&self, py: Python, keys: &Keys, times: Option<Bound<PyList>>) -> PyResult<Mask> {
        let Keys(keys) = keys;
        let times = optional_times(times)?;
        let question = Question::Offer {
            times: times.as_deref(),
        };
        self.ask_about_keys(py, keys, question).map(Mask)
    }

    /// Makes keys new again that a gate in Redis called new, and whose caller never heard. Without
    /// `verdicts`, all the keys were new.
    fn _give_back(
        &self,
        py: Python,
        keys: &Keys,
        times: Option<Bound<PyList>>,
        verdicts: Option<&Mask>,
    ) -> PyResult<()> {
        let Keys(keys) = keys;
        let times = optional_times(times)?;
        let was_new = |position: usize| verdicts.is_none_or(|Mask(new)| new[position]);
        let won = Selection::of(keys, times.as_deref(), was_new);
        self.detached(py, |backing| {
            backing.redis()?.give_back(&won.keys, won.times.as_deref())
        })
    }

    /// The stats as JSON.
    fn _stats(&self, py: Python) -> PyResult<String> {
        to_json(&self.briefly(py, Backing::stats)?)
    }

    /// The stats in Prometheus's text format.
    fn _metrics(&self, py: Python) -> PyResult<String> {
        Ok(self.briefly(py, Backing::stats)?.prometheus())
    }

    #[getter]
    fn _fields(&self) -> Vec<String> {
        self.fields.clone()
    }

    #[getter]
    fn _remote(&self) -> Option<&Py<Remote>> {
        self.remote.as_ref()
    }

    #[getter]
    fn _clock(&self) -> Option<&Py<PyAny>> {
        self.clock.as_ref().map(|clock| &clock.function)
    }

    #[getter]
    fn _is_near(&self) -> bool {
        self.sketcher.is_some()
    }

    #[getter]
    fn _has_file(&self, py: Python) -> PyResult<bool> {
        Ok(self.backing.lock(py)?.has_file())
    }

    fn _to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        self.detached(py, |backing| Ok(gate::gate_to_bytes(backing.local()?)))
    }

    fn _save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.detached(py, |backing| gate::save(backing.local()?, path))
    }

    fn _merge(&self, py: Python, other: &Self) -> PyResult<()> {
        // The other gate is copied, so that two gates are never locked at once.
        let bytes = other._to_bytes(py)?;
        self.detached(py, |backing| {
            backing.local()?.merge(&*gate::gate_from_bytes(&bytes)?)
        })
    }

    fn _clear(&self, py: Python) -> PyResult<()> {
        self.briefly(py, Backing::clear)
    }

    fn _commit(&self, py: Python) -> PyResult<()> {
        self.detached(py, Backing::commit)
    }

    /// Makes a gate in Redis hold its new keys until a commit, as a gate in a file always does.
    fn _defer_commits(&self, py: Python) -> PyResult<()> {
        self.detached(py, |backing| backing.redis()?.defer_commits())
    }

    /// Whether Redis has freed keys that were waiting for a commit, since the last call.
    fn _take_lapse(&self, py: Python) -> PyResult<bool> {
        self.briefly(py, |backing| {
            Ok(backing.redis().is_ok_and(RedisGate::take_lapse))
        })
    }

    /// Lets go of the metrics server and the store without committing, and says whether that left
    /// keys out.
    fn _release(&self, py: Python) -> PyResult<bool> {
        *self.server.lock(py)? = None;
        self.briefly(py, |backing| Ok(backing.release()))
    }

    /// Serves metrics in the place of any earlier server, and returns the address.
    fn _serve_metrics(&self, py: Python, address: &str) -> PyResult<Option<String>> {
        let backing = Arc::clone(&self.backing);
        let server = MetricsServer::start(address, move || measure(&backing)).map_err(raise)?;
        let address = server.address().map(|address| address.to_string());
        *self.server.lock(py)? = Some(server);
        Ok(address)
    }
}

#[pyfunction]
pub fn accept_loss(py: Python, url: &str, name: &str) -> PyResult<()> {
    py.detach(|| RedisOptions::new(url, name)?.accept_loss())
        .map_err(raise)
}

#[pyfunction]
pub fn delete_gate(py: Python, url: &str, name: &str) -> PyResult<()> {
    py.detach(|| RedisOptions::new(url, name)?.delete())
        .map_err(raise)
}
