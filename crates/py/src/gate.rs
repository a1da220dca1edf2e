//! Gates. A single offer takes no lock but the GIL; a long call borrows the gate and lets go of the GIL.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bloomgate::gate::{self, AnyGate, Clock, MetricsServer, RedisGate, RedisOptions, Store};
use bloomgate::{Error, Key, Matching, NullGate, Session, jobs};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::arrow::Mask;
use crate::backing::{Backing, Question, Selection};
use crate::errors::{named, raise};
use crate::jobs::Data;
use crate::keys::{Items, Keys, event_times};
use crate::lendable::Lendable;
use crate::options::Options;
use crate::to_json;
use crate::values::{Hasher, plain_key, plain_text};

/// The base of every gate.
#[pyclass(frozen, subclass, weakref, module = "bloomgate._native")]
pub struct Gate {
    inner: Arc<Lendable<Backing>>,
    matching: Matching,
    /// For a gate in Redis: its name and place, whether opening made it, and how to open it again.
    remote: Option<(String, bool, Py<PyDict>)>,
    /// The fields that the command made its keys of, if it made this gate.
    fields: Vec<String>,
    /// A hasher to reuse, unless another thread has it.
    hasher: std::sync::Mutex<Hasher>,
    /// The caller's clock, and its last reading, which is what the gate sees.
    clock: Option<(Py<PyAny>, Arc<AtomicI64>)>,
    server: std::sync::Mutex<Option<MetricsServer>>,
}

impl Gate {
    /// Python code runs here, before the gate is borrowed.
    fn read_clock(&self, py: Python) -> PyResult<()> {
        if let Some((clock, reading)) = &self.clock {
            let before = reading.load(Relaxed);
            let now = read_clock(py, clock)?;
            // Another thread may have read the clock meanwhile; only an earlier time than before is a step back.
            reading.store(
                if now < before {
                    now
                } else {
                    now.max(reading.load(Relaxed))
                },
                Relaxed,
            );
        }
        Ok(())
    }

    /// A whole row would never match a key that was made of some of its fields.
    fn refuse_row(&self, item: &Bound<PyAny>) -> PyResult<()> {
        let problem = || {
            format!(
                "this gate's keys are the fields {:?}; offer their values, or a data frame",
                self.fields
            )
        };
        if !self.fields.is_empty() && item.is_instance_of::<PyDict>() {
            Err(named("RowTypeError", problem()))
        } else {
            Ok(())
        }
    }

    fn key(&self, item: &Bound<PyAny>) -> PyResult<Key> {
        self.refuse_row(item)?;
        self.hasher.try_lock().map_or_else(
            |_| Hasher::new(self.matching).key(item, true),
            |mut hasher| hasher.key(item, true),
        )
    }

    fn ask(&self, py: Python, keys: &[Key], question: &Question) -> PyResult<Vec<bool>> {
        if let Question::OfferAt(times) = question
            && times.len() != keys.len()
        {
            return Err(named(
                "OptionError",
                format!("there are {} keys and {} times", keys.len(), times.len()),
            ));
        }
        if self.remote.is_some() && !matches!(question, Question::Peek(_)) {
            return self.offer_to_redis(py, keys, question.times());
        }
        self.read_clock(py)?;
        let ask = |inner: &mut Backing| inner.ask(keys, question);
        if keys.len() < 10_000 {
            self.with_backing(py, ask)
        } else {
            self.inner.without_gil(py, ask)
        }?
        .map_err(raise)
    }

    /// An offer may wait as long as a silent worker's lease. Between its steps the gate is free for other
    /// threads and for signal handlers, and after Ctrl-C the keys that it won are still new.
    fn offer_to_redis(
        &self,
        py: Python,
        keys: &[Key],
        times: Option<&[i64]>,
    ) -> PyResult<Vec<bool>> {
        let keyed = Selection::of(keys, times, |_| true);
        let mut offer = self.with_redis(py, |gate| {
            gate.start_offer(&keyed.keys, keyed.times.as_deref())
        })?;
        loop {
            if let Some(verdicts) = offer.verdicts() {
                return Ok(keyed.spread(verdicts, keys.len()));
            }
            py.detach(|| std::thread::sleep(offer.pause()));
            py.check_signals()?;
            self.with_redis(py, |gate| gate.continue_offer(&mut offer))?;
        }
    }

    fn with_redis<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut RedisGate) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        self.inner
            .without_gil(py, |inner| work(inner.redis()?))?
            .map_err(raise)
    }

    /// For short work, which lets go of the GIL only to wait for Redis.
    #[inline(always)]
    fn with_backing<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Backing) -> R + Send,
    ) -> PyResult<R> {
        if self.remote.is_some() {
            self.inner.without_gil(py, work)
        } else {
            self.inner.briefly(py, work)
        }
    }

    /// Whether a string can be offered as it is, with no normalising, no Python clock to read and no wait.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.matching == Matching::Exact && self.clock.is_none() && self.remote.is_none()
    }

    /// The verdict on a plain string, if nothing about the gate calls for more care.
    #[inline(always)]
    pub fn offer_plainly(&self, key: &Bound<PyAny>) -> Option<bool> {
        let plain = plain_key(key).filter(|_| self.is_plain())?;
        self.inner
            .if_free(key.py(), |inner| inner.gate().ok()?.offer_key(plain).ok())?
    }

    fn with_local<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut dyn AnyGate) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        self.inner
            .without_gil(py, |inner| work(inner.local()?))?
            .map_err(raise)
    }
}

/// In milliseconds.
pub fn read_clock(py: Python, clock: &Py<PyAny>) -> PyResult<i64> {
    Ok(((clock.call0(py)?.extract::<f64>(py)? * 1e6).round() / 1e3).floor() as i64)
}

fn open(py: Python, options: &Options) -> PyResult<Backing> {
    let (wanted, in_memory) = (options.gate()?, |gate| Backing::Local(gate, None));
    if let Some(place) = options.redis()? {
        return options
            .run(|session| RedisGate::open_in(&place, &wanted, session))
            .map(|gate| Backing::Redis(gate.into()));
    }
    match (
        options.get::<PathBuf>("store")?,
        options.get::<PathBuf>("load")?,
        options.get::<Bound<PyBytes>>("bytes")?,
    ) {
        (Some(path), ..) => py
            .detach(|| Store::open(path, &wanted))
            .map(|(store, gate)| Backing::Local(gate, Some(store))),
        (_, Some(path), _) => py.detach(|| gate::load(path)).map(in_memory),
        (.., Some(bytes)) => gate::gate_from_bytes(bytes.as_bytes()).map(in_memory),
        _ if let Some(other) = options.get::<Bound<Gate>>("adopt")? => Ok(other
            .get()
            .inner
            .briefly(py, |other| std::mem::replace(other, Backing::Closed(None)))?),
        _ if wanted.kind.is_none() => Ok(Backing::Null(NullGate::default())),
        _ => wanted.build().map(in_memory),
    }
    .map_err(raise)
}

#[pymethods]
impl Gate {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        let mut backing = open(py, &options)?;
        let clock = options
            .get::<Py<PyAny>>("clock")?
            .map(|clock| (clock, Arc::new(AtomicI64::new(0))));
        if let (Backing::Local(gate, _), Some((_, reading))) = (&mut backing, &clock) {
            let reading = reading.clone();
            gate.set_clock(Clock::new(move || reading.load(Relaxed)));
        }
        let matching = backing
            .settings()
            .map_or(Matching::Exact, |settings| settings.matching);
        let fields = backing
            .settings()
            .and_then(|settings| settings.fields.clone())
            .unwrap_or_default();
        let remote = match &backing {
            Backing::Redis(gate) => Some((gate.label().into(), gate.is_new(), options.0.unbind())),
            _ => None,
        };
        let (inner, hasher) = (
            Arc::new(Lendable::new(backing)),
            Hasher::new(matching).into(),
        );
        Ok(Self {
            inner,
            matching,
            remote,
            fields,
            hasher,
            clock,
            server: None.into(),
        })
    }

    #[pyo3(signature = (key, /, at=None))]
    fn offer(&self, key: &Bound<PyAny>, at: Option<&Bound<PyAny>>) -> PyResult<bool> {
        let (py, hashed) = (key.py(), self.key(key)?);
        if at.is_none() && hashed != Key::NONE && self.remote.is_none() {
            self.read_clock(py)?;
            return self
                .inner
                .briefly(py, |inner| inner.gate()?.offer_key(hashed))?
                .map_err(raise);
        }
        let times = at
            .map(|at| event_times(&PyList::new(py, [at])?))
            .transpose()?;
        Ok(self.ask(
            py,
            &[hashed],
            &times.map_or(Question::Offer, Question::OfferAt),
        )?[0])
    }

    fn _peek(&self, key: &Bound<PyAny>, options: Option<Options>) -> PyResult<bool> {
        let span = options
            .map(|options| options.duration("within"))
            .transpose()?
            .flatten();
        Ok(self.ask(key.py(), &[self.key(key)?], &Question::Peek(span))?[0])
    }

    fn _keys(&self, items: Items, options: Options) -> PyResult<Keys> {
        if let Items::List(items) = &items {
            items
                .iter()
                .take(1)
                .try_for_each(|first| self.refuse_row(&first))?;
        }
        items.keys(self.matching, &options).map(Keys)
    }

    fn _offer_keys(&self, py: Python, keys: &Keys, times: Option<Bound<PyList>>) -> PyResult<Mask> {
        let times = times.map(|times| event_times(&times)).transpose()?;
        self.ask(
            py,
            &keys.0,
            &times.map_or(Question::Offer, Question::OfferAt),
        )
        .map(Mask)
    }

    fn _peek_keys(&self, py: Python, keys: &Keys, options: Options) -> PyResult<Mask> {
        self.ask(py, &keys.0, &Question::Peek(options.duration("within")?))
            .map(Mask)
    }

    /// Decides a list a stride at a time, which spares the memory for all its keys. `None` unless
    /// every item is a plain string, since only then can nothing fail halfway.
    fn _offer_strings(&self, py: Python, items: &Bound<PyList>) -> PyResult<Option<Mask>> {
        const STRIDE: usize = 2048;
        if !self.is_plain() || !items.iter().all(|item| plain_text(&item).is_some()) {
            return Ok(None);
        }
        let offer = |inner: &mut Backing| {
            let mut verdicts = Vec::with_capacity(items.len());
            let (mut keys, stride) = (
                items.iter().filter_map(|item| plain_key(&item)),
                if inner.can_refuse() {
                    usize::MAX
                } else {
                    STRIDE
                },
            );
            while let batch @ [_, ..] = &keys.by_ref().take(stride).collect::<Vec<_>>()[..] {
                verdicts.append(&mut inner.gate()?.offer_keys(batch)?);
            }
            Ok(Some(Mask(verdicts)))
        };
        // Waiting for another thread lets Python code run, which may change the list.
        self.inner
            .if_free(py, offer)
            .unwrap_or(Ok(None))
            .map_err(raise)
    }

    /// Decides a table's rows while later ones are hashed. It cannot be interrupted, since the gate
    /// would then know keys whose verdicts were never returned.
    fn _offer_table(&self, py: Python, data: &Data, fields: Vec<String>) -> PyResult<Mask> {
        if self.remote.is_some() {
            // All at once: if a later part failed, the caller would never get the verdicts on the earlier ones.
            let mut keys = Vec::new();
            let gather = |mut part| {
                keys.append(&mut part);
                Ok(())
            };
            py.detach(|| {
                jobs::for_each_key(&data.0, &fields, self.matching, &Session::default(), gather)
            })
            .map_err(raise)?;
            return self.offer_to_redis(py, &keys, None).map(Mask);
        }
        self.read_clock(py)?;
        let offer = |inner: &mut Backing| {
            let at_once = inner.can_refuse();
            let (mut waiting, mut verdicts) = (Vec::new(), Vec::new());
            jobs::for_each_key(
                &data.0,
                &fields,
                self.matching,
                &Session::default(),
                |mut keys| {
                    if at_once {
                        waiting.append(&mut keys)
                    } else {
                        verdicts.append(&mut inner.ask(&keys, &Question::Offer)?)
                    }
                    Ok(())
                },
            )?;
            verdicts.append(&mut inner.ask(&waiting, &Question::Offer)?);
            Ok(Mask(verdicts))
        };
        self.inner.without_gil(py, offer)?.map_err(raise)
    }

    /// The stats as JSON and for Prometheus.
    fn _describe(&self, py: Python) -> PyResult<(String, String)> {
        let stats = self.with_backing(py, Backing::stats)?.map_err(raise)?;
        Ok((to_json(&stats)?, stats.prometheus()))
    }

    #[getter]
    fn _fields(&self) -> Vec<String> {
        self.fields.clone()
    }

    #[getter]
    fn _remote(&self) -> Option<(&str, bool, &Py<PyDict>)> {
        self.remote
            .as_ref()
            .map(|(label, is_new, options)| (&label[..], *is_new, options))
    }

    #[getter]
    fn _clock(&self) -> Option<&Py<PyAny>> {
        self.clock.as_ref().map(|(clock, _)| clock)
    }

    fn _to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        if self
            .inner
            .briefly(py, |inner| matches!(inner, Backing::Local(_, Some(_))))?
        {
            return Err(named(
                "StateError",
                "a gate with a store has one writer, so it cannot be pickled; use bloomgate.load for a copy".into(),
            ));
        }
        self.with_local(py, |gate| Ok(gate::gate_to_bytes(gate)))
    }

    fn _save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with_local(py, |gate| gate::save(gate, path))
    }

    fn _merge(&self, py: Python, other: &Self) -> PyResult<()> {
        // Through a copy, so that two gates are never held at once.
        let bytes = other.with_local(py, |gate| Ok(gate::gate_to_bytes(gate)))?;
        self.with_local(py, |gate| gate.merge(&*gate::gate_from_bytes(&bytes)?))
    }

    fn _clear(&self, py: Python) -> PyResult<()> {
        self.with_backing(py, Backing::clear)?.map_err(raise)
    }

    fn _commit(&self, py: Python) -> PyResult<()> {
        self.inner.without_gil(py, Backing::commit)?.map_err(raise)
    }

    /// Makes a gate in Redis hold its new keys until a commit, as a gate in a file always does.
    fn _defer_commits(&self, py: Python) -> PyResult<()> {
        self.with_redis(py, RedisGate::defer_commits)
    }

    /// Whether Redis has freed keys that were waiting for a commit, since the last call.
    fn _take_lapse(&self, py: Python) -> PyResult<bool> {
        self.with_backing(py, |inner| inner.redis().is_ok_and(RedisGate::take_lapse))
    }

    /// Makes keys new again that a gate in Redis called new, and whose caller never heard. Without `verdicts`, all were new.
    fn _give_back(
        &self,
        py: Python,
        keys: &Keys,
        times: Option<Bound<PyList>>,
        verdicts: Option<&Mask>,
    ) -> PyResult<()> {
        let times = times.map(|times| event_times(&times)).transpose()?;
        let won = Selection::of(&keys.0, times.as_deref(), |at| {
            verdicts.is_none_or(|verdicts| verdicts.0[at])
        });
        self.with_redis(py, |gate| gate.give_back(&won.keys, won.times.as_deref()))
    }

    #[staticmethod]
    fn _accept_loss(py: Python, url: &str, name: &str) -> PyResult<()> {
        py.detach(|| RedisOptions::new(url, name)?.accept_loss())
            .map_err(raise)
    }

    /// Lets go of the store without committing, and says whether that left keys out.
    fn _release(&self, py: Python) -> PyResult<bool> {
        drop(self.server.try_lock().map(|mut server| server.take()));
        self.with_backing(py, Backing::release)
    }

    fn _serve_metrics(&self, address: &str) -> PyResult<Option<String>> {
        let inner = self.inner.clone();
        let stats = move || {
            let measure = |inner: &mut Backing| inner.gate().ok().map(|gate| gate.stats());
            Python::try_attach(|py| inner.without_gil(py, measure).ok()?)
                .flatten()
                .unwrap_or_default()
        };
        let server = MetricsServer::start(address, stats).map_err(raise)?;
        let address = server.address().map(|address| address.to_string());
        drop(self.server.try_lock().map(|mut slot| slot.replace(server)));
        Ok(address)
    }
}
