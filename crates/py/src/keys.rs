//! A batch of keys, hashed before any gate is touched, so that a wrong type leaves it as it was.

use bloomgate::key::{Encoder, Value};
use bloomgate::{Key, Matching, gate, jobs};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow::Mask;
use crate::errors::named;
use crate::jobs::Data;
use crate::options::Options;
use crate::values::{self, Hasher};

/// The keys of a batch.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Keys(pub Vec<Key>);

#[pymethods]
impl Keys {
    #[new]
    fn new(items: Items, options: Options) -> PyResult<Self> {
        items
            .keys(options.matching()?.unwrap_or_default(), &options)
            .map(Self)
    }

    /// 16 for each; all zero for no key.
    fn to_bytes(&self) -> Vec<u8> {
        crate::kernels::key_bytes(self.0.iter().copied())
    }

    fn shards(&self, count: u64) -> Vec<u64> {
        self.0.iter().map(|key| key.shard(count)).collect()
    }

    /// Corrects a filter's verdicts by asking `is_stored` about positions, and counts its mistakes.
    fn settle(
        &self,
        verdicts: &Mask,
        is_stored: &Bound<PyAny>,
        offering: bool,
    ) -> PyResult<(Mask, usize)> {
        let (mut new, ask) = (verdicts.0.clone(), |at: usize| {
            is_stored.call1((at,))?.is_truthy()
        });
        if offering {
            gate::settle_batch(&self.0, &mut new, ask)?;
        } else {
            (0..new.len()).try_for_each(|at| {
                Ok::<_, PyErr>(new[at] || !ask(at)?).map(|verdict| new[at] = verdict)
            })?;
        }
        new.iter_mut()
            .zip(&self.0)
            .for_each(|(new, key)| *new |= *key == Key::NONE);
        let mistakes = new
            .iter()
            .zip(&verdicts.0)
            .filter(|(new, passed)| **new && !**passed)
            .count();
        Ok((Mask(new), mistakes))
    }
}

#[derive(FromPyObject)]
pub enum Items<'py> {
    List(Bound<'py, PyList>),
    Data(Data, Vec<String>),
}

impl Items<'_> {
    pub fn keys(&self, matching: Matching, options: &Options) -> PyResult<Vec<Key>> {
        match self {
            Self::List(items) => Hasher::new(matching).keys(items, true),
            Self::Data(data, fields) => options.run(|session| {
                let mut all = Vec::new();
                let take = |mut keys| {
                    all.append(&mut keys);
                    Ok(())
                };
                jobs::for_each_key(&data.0, fields, matching, session, take).map(|()| all)
            }),
        }
    }
}

pub fn event_times(times: &Bound<PyList>) -> PyResult<Vec<i64>> {
    let (mut encoder, mut digits) = (Encoder::default(), Vec::new());
    let time = |(position, time): (usize, Bound<PyAny>)| {
        encoder.clear();
        let value = values::encode(&time, &mut encoder, &mut digits, 0)
            .map_or(Value::Null, |()| encoder.finish());
        let wrong = || {
            named(
                "RowTypeError",
                format!(
                    "position {position}: a time is a datetime, ISO 8601 or a number since 1970, not {time:?}"
                ),
            )
        };
        jobs::event_time(value).ok_or_else(wrong)
    };
    times.iter().enumerate().map(time).collect()
}
