//! The near gate.

use std::path::PathBuf;

use bloomgate::gate::{self, Clock, Sketch, Sketcher, Store};
use bloomgate::jobs::Near;
use bloomgate::key::Encoder;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyList;

use crate::arrow::Mask;
use crate::errors::{named, raise};
use crate::gate::read_clock;
use crate::keys::event_times;
use crate::lendable::Lendable;
use crate::options::Options;
use crate::{to_json, values};

struct Inner {
    gate: gate::NearGate,
    store: Option<Store>,
    closed: bool,
}

/// A gate for texts that are nearly the same.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct NearGate {
    inner: Lendable<Inner>,
    sketcher: Sketcher,
    #[pyo3(get)]
    clock: Option<Py<PyAny>>,
    /// Those that the command made a stored gate of.
    #[pyo3(get)]
    fields: Vec<String>,
}

impl NearGate {
    fn ask(
        &self,
        texts: &Bound<PyList>,
        ask: impl FnOnce(&mut gate::NearGate, Vec<Sketch>) -> bloomgate::Result<Vec<bool>> + Send,
    ) -> PyResult<Mask> {
        let (py, mut encoder, mut digits) = (texts.py(), Encoder::default(), Vec::new());
        let list = encoder.open_list();
        for (position, text) in texts.iter().enumerate() {
            values::encode(&text, &mut encoder, &mut digits, 0)
                .map_err(|error| values::at_position(py, error, position))?;
        }
        encoder.close(list);
        let bloomgate::key::View::List(values) = encoder.finish().view() else {
            unreachable!("it is a list")
        };
        let now = self
            .clock
            .as_ref()
            .map(|clock| read_clock(py, clock))
            .transpose()?;
        let sketches = py.detach(|| self.sketcher.sketch(values));
        self.inner.without_gil(py, |inner| {
            if inner.closed {
                return Err(named("OptionError", "this gate is closed".into()));
            }
            now.into_iter()
                .for_each(|now| inner.gate.set_clock(Clock::new(move || now)));
            ask(&mut inner.gate, sketches).map(Mask).map_err(raise)
        })?
    }
}

#[pymethods]
impl NearGate {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        let (threshold, shingle, wanted) = (
            options.get("threshold")?,
            options.shingle()?,
            options.gate()?,
        );
        let (store, gate) = match options.get::<PathBuf>("store")? {
            Some(path) => py
                .detach(|| gate::NearGate::open(path, threshold, shingle, &wanted))
                .map(|(store, gate)| (Some(store), gate)),
            None if let Some(bytes) = options.get::<PyBackedBytes>("bytes")? => {
                gate::NearGate::from_bytes(&bytes).map(|gate| (None, gate))
            }
            None => gate::NearGate::new(
                Near {
                    threshold: threshold.unwrap_or(Near::default().threshold),
                    shingle,
                },
                &wanted,
            )
            .map(|gate| (None, gate)),
        }
        .map_err(raise)?;
        Ok(Self {
            sketcher: gate.sketcher().clone(),
            fields: gate.settings().fields.clone().unwrap_or_default(),
            inner: Lendable::new(Inner {
                gate,
                store,
                closed: false,
            }),
            clock: options.get("clock")?,
        })
    }

    fn offer(&self, texts: &Bound<PyList>, times: Option<Bound<PyList>>) -> PyResult<Mask> {
        let times = times.map(|times| event_times(&times)).transpose()?;
        self.ask(texts, |gate, sketches| {
            gate.offer_sketches(sketches, times.as_deref())
        })
    }

    fn peek(&self, texts: &Bound<PyList>) -> PyResult<Mask> {
        self.ask(texts, |gate, sketches| Ok(gate.peek_sketches(&sketches)))
    }

    fn stats(&self, py: Python) -> PyResult<String> {
        to_json(&self.inner.briefly(py, |inner| inner.gate.stats())?)
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        self.inner.without_gil(py, |inner| inner.gate.to_bytes())
    }

    fn clear(&self, py: Python) -> PyResult<()> {
        self.inner.briefly(py, |inner| inner.gate.clear())
    }

    fn commit(&self, py: Python) -> PyResult<()> {
        self.inner
            .without_gil(py, |Inner { gate, store, .. }| {
                store.iter_mut().try_for_each(|store| gate.commit(store))
            })?
            .map_err(raise)
    }

    /// Lets go of the store without committing, and says whether that left texts out.
    fn release(&self, py: Python) -> PyResult<bool> {
        self.inner.briefly(py, |inner| {
            inner.closed |= inner.store.is_some();
            inner
                .store
                .take()
                .is_some_and(|store| inner.gate.is_ahead_of(&store))
        })
    }
}
