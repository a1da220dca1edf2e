//! The library's rules for a confirmed gate, with a Python function as the history.

use bloomgate::gate::{self, settle_batch};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::Gate;
use super::backing::Backing;
use super::question::Question;
use crate::arrow::Mask;
use crate::keys::optional_times;
use crate::options::Options;
use crate::to_json;

/// Confirms a gate's verdicts, and counts its mistakes. `confirm` is called while the gate is not
/// locked, so it may use the gate, and may wait for a thread that does.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Confirmer {
    rules: gate::Confirmer,
}

fn is_stored(confirm: &Bound<PyAny>, items: &Bound<PyList>, position: usize) -> PyResult<bool> {
    confirm.call1((items.get_item(position)?,))?.is_truthy()
}

#[pymethods]
impl Confirmer {
    #[new]
    fn new(false_positives: u64) -> Self {
        Self {
            rules: gate::Confirmer::resume(false_positives),
        }
    }

    #[getter]
    fn false_positives(&self) -> u64 {
        self.rules.false_positives()
    }

    fn offer(
        &self,
        gate: &Gate,
        confirm: &Bound<PyAny>,
        items: &Bound<PyList>,
        times: Option<Bound<PyList>>,
    ) -> PyResult<Mask> {
        let keys = gate.keys_of_list(items)?;
        let times = optional_times(times)?;
        let question = Question::Offer {
            times: times.as_deref(),
        };
        let passed = gate.ask_about_keys(items.py(), &keys, question)?;
        let verdicts = self.rules.confirm_offer(&passed, |new| {
            settle_batch(&keys, new, |position| is_stored(confirm, items, position))
        })?;
        Ok(Mask(verdicts))
    }

    fn peek(
        &self,
        gate: &Gate,
        confirm: &Bound<PyAny>,
        items: &Bound<PyList>,
        options: Options,
    ) -> PyResult<Mask> {
        let keys = gate.keys_of_list(items)?;
        let within = options.duration("within")?;
        let passed = gate.ask_about_keys(items.py(), &keys, Question::Peek { within })?;
        let verdicts = self
            .rules
            .confirm_peek(&passed, |position| is_stored(confirm, items, position))?;
        Ok(Mask(verdicts))
    }

    /// The gate's stats with its mistakes corrected, as JSON.
    fn stats(&self, py: Python, gate: &Gate) -> PyResult<String> {
        let stats = gate.briefly(py, Backing::stats)?;
        to_json(&self.rules.correct(stats))
    }
}
