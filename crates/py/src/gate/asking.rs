//! The routes by which Python's objects reach a gate.

use bloomgate::gate::{Batch, Sketcher};
use bloomgate::{Key, Result, Session, jobs};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyDict, PyList};

use super::Gate;
use super::backing::Backing;
use super::question::{Question, Selection};
use crate::errors::{named, raise};
use crate::jobs::Data;
use crate::keys::{Items, event_times};
use crate::options::Options;
use crate::values::{self, Blanks, Hasher, plain_key, plain_text};

/// From this many keys, a batch lets Python's other threads run while it is decided.
const MANY_KEYS: usize = 10_000;
/// The same bound for a near gate's texts, each of which takes much longer.
const MANY_TEXTS: usize = 16;

impl Gate {
    fn read_clock(&self, py: Python) -> PyResult<()> {
        match &self.clock {
            Some(clock) => clock.read(py),
            None => Ok(()),
        }
    }

    /// A whole row would never match a key that was made of some of its fields.
    fn refuse_row(&self, item: &Bound<PyAny>) -> PyResult<()> {
        if self.fields.is_empty() || !item.is_instance_of::<PyDict>() {
            return Ok(());
        }
        let problem = format!(
            "this gate's keys are the fields {:?}; offer their values, or a data frame",
            self.fields
        );
        Err(named("RowTypeError", problem))
    }

    fn key(&self, item: &Bound<PyAny>) -> PyResult<Key> {
        self.refuse_row(item)?;
        // Hashing may run Python code, so nobody ever waits for the spare hasher.
        match self.spare_hasher.try_lock() {
            Ok(mut hasher) => hasher.key(item, Blanks::HaveNoKey),
            Err(_) => Hasher::new(self.matching).key(item, Blanks::HaveNoKey),
        }
    }

    /// `options` describe the session in which a table is hashed.
    pub(super) fn keys(&self, items: &Items, options: &Options) -> PyResult<Vec<Key>> {
        match items {
            Items::List(list) => self.keys_of_list(list),
            Items::Table(..) => items.keys(self.matching, options),
        }
    }

    pub(super) fn keys_of_list(&self, list: &Bound<PyList>) -> PyResult<Vec<Key>> {
        if let Some(first) = list.iter().next() {
            self.refuse_row(&first)?;
        }
        Hasher::new(self.matching).keys(list, Blanks::HaveNoKey)
    }

    /// A single offer of anything but a plain string, or to a gate that is not plain.
    #[inline(never)]
    pub(super) fn offer_with_care(
        &self,
        item: &Bound<PyAny>,
        at: Option<&Bound<PyAny>>,
    ) -> PyResult<bool> {
        let py = item.py();
        if let Some(at) = at {
            let times = event_times(&PyList::new(py, [at])?)?;
            return self.ask_about_one(
                item,
                Question::Offer {
                    times: Some(&times),
                },
            );
        }
        if self.sketcher.is_some() || self.remote.is_some() {
            return self.ask_about_one(item, Question::OFFER);
        }
        let key = self.key(item)?;
        if key == Key::NONE {
            return Ok(self.ask_about_keys(py, &[key], Question::OFFER)? == [true]);
        }
        self.read_clock(py)?;
        self.offer_key(py, key)
    }

    /// Offers one key to a gate in this process.
    #[inline(always)]
    pub(super) fn offer_key(&self, py: Python, key: Key) -> PyResult<bool> {
        let mut backing = self.backing.lock(py)?;
        let verdict = backing.gate().and_then(|gate| gate.offer_key(key));
        // Making an exception runs Python code.
        drop(backing);
        verdict.map_err(raise)
    }

    pub(super) fn ask_about_one(&self, item: &Bound<PyAny>, question: Question) -> PyResult<bool> {
        let py = item.py();
        let verdicts = match &self.sketcher {
            Some(sketcher) => {
                self.ask_about_texts(sketcher, &PyList::new(py, [item])?, question)?
            }
            None => self.ask_about_keys(py, &[self.key(item)?], question)?,
        };
        Ok(verdicts == [true])
    }

    pub(super) fn ask_about_many(
        &self,
        py: Python,
        items: &Items,
        question: Question,
    ) -> PyResult<Vec<bool>> {
        if let Some(sketcher) = &self.sketcher
            && let Items::List(texts) = items
        {
            return self.ask_about_texts(sketcher, texts, question);
        }
        if let Question::Offer { times: None } = question {
            match items {
                Items::Table(data, fields) if self.remote.is_none() => {
                    return self.offer_table(py, data, fields);
                }
                Items::List(list) if let Some(verdicts) = self.offer_strings(list)? => {
                    return Ok(verdicts);
                }
                _ => {}
            }
        }
        let keys = self.keys(items, &Options(PyDict::new(py)))?;
        self.ask_about_keys(py, &keys, question)
    }

    fn ask_about_texts(
        &self,
        sketcher: &Sketcher,
        texts: &Bound<PyList>,
        question: Question,
    ) -> PyResult<Vec<bool>> {
        let py = texts.py();
        let sketches = values::with_each(texts, |values| py.detach(|| sketcher.sketch(values)))?;
        self.read_clock(py)?;
        let is_short = sketches.len() < MANY_TEXTS;
        let ask = |backing: &mut Backing| question.ask(backing.gate()?, Batch::Sketches(sketches));
        if is_short {
            self.briefly(py, ask)
        } else {
            self.detached(py, ask)
        }
    }

    pub(super) fn ask_about_keys(
        &self,
        py: Python,
        keys: &[Key],
        question: Question,
    ) -> PyResult<Vec<bool>> {
        if let Question::Offer { times } = question {
            if let Some(times) = times
                && times.len() != keys.len()
            {
                let problem = format!("there are {} keys and {} times", keys.len(), times.len());
                return Err(named("OptionError", problem));
            }
            if self.remote.is_some() {
                return self.offer_to_redis(py, keys, times);
            }
        }
        self.read_clock(py)?;
        let ask = |backing: &mut Backing| question.ask_about_keys(backing.gate()?, keys);
        if keys.len() < MANY_KEYS {
            self.briefly(py, ask)
        } else {
            self.detached(py, ask)
        }
    }

    /// An offer may wait as long as a silent worker's lease. Between its steps the gate is free for
    /// other threads and for signal handlers, and after Ctrl-C the keys that it won are still new.
    fn offer_to_redis(
        &self,
        py: Python,
        keys: &[Key],
        times: Option<&[i64]>,
    ) -> PyResult<Vec<bool>> {
        let keyed = Selection::of(keys, times, |_| true);
        let mut offer = self.detached(py, |backing| {
            backing
                .redis()?
                .start_offer(&keyed.keys, keyed.times.as_deref())
        })?;
        loop {
            if let Some(verdicts) = offer.verdicts() {
                return Ok(keyed.spread(verdicts));
            }
            py.detach(|| std::thread::sleep(offer.pause()));
            py.check_signals()?;
            self.detached(py, |backing| backing.redis()?.continue_offer(&mut offer))?;
        }
    }

    /// Decides a list a stride at a time, which spares the memory for all its keys. `None` unless
    /// every item is a plain string, since only then can nothing fail halfway.
    fn offer_strings(&self, list: &Bound<PyList>) -> PyResult<Option<Vec<bool>>> {
        if !self.is_plain {
            return Ok(None);
        }
        // Without the GIL, the critical section keeps other threads from changing the list.
        with_critical_section(list, || {
            let count = list.len();
            if !list.iter().all(|item| plain_text(&item).is_some()) {
                return Ok(None);
            }
            // Waiting for the lock would let other threads change the list.
            let Some(mut backing) = self.backing.try_lock(list.py()) else {
                return Ok(None);
            };
            let offered = offer_in_strides(&mut backing, list);
            drop(backing);
            let verdicts = offered.map_err(raise)?;
            // Python suspends a critical section whenever its thread has to wait.
            if verdicts.len() != count {
                return Err(PyRuntimeError::new_err(
                    "the list changed while it was offered",
                ));
            }
            Ok(Some(verdicts))
        })
    }

    /// Decides a table's rows while later ones are hashed. The call cannot be interrupted, since
    /// the gate would then know keys whose verdicts were never returned.
    fn offer_table(&self, py: Python, data: &Data, fields: &[String]) -> PyResult<Vec<bool>> {
        self.read_clock(py)?;
        self.detached(py, |backing| {
            let is_all_at_once = backing.can_refuse();
            let mut waiting = Vec::new();
            let mut verdicts = Vec::new();
            let take = |mut keys: Vec<Key>| {
                if is_all_at_once {
                    waiting.append(&mut keys);
                } else {
                    verdicts.append(&mut Question::OFFER.ask_about_keys(backing.gate()?, &keys)?);
                }
                Ok(())
            };
            jobs::for_each_key(&data.0, fields, self.matching, &Session::default(), take)?;
            verdicts.append(&mut Question::OFFER.ask_about_keys(backing.gate()?, &waiting)?);
            Ok(verdicts)
        })
    }
}

fn offer_in_strides(backing: &mut Backing, strings: &Bound<PyList>) -> Result<Vec<bool>> {
    const STRIDE: usize = 2048;
    let stride = if backing.can_refuse() {
        usize::MAX
    } else {
        STRIDE
    };
    let mut verdicts = Vec::with_capacity(strings.len());
    let mut keys = strings.iter().filter_map(|item| plain_key(&item));
    loop {
        let batch: Vec<Key> = keys.by_ref().take(stride).collect();
        if batch.is_empty() {
            return Ok(verdicts);
        }
        verdicts.append(&mut backing.gate()?.offer_keys(&batch)?);
    }
}
