//! A batch of keys, hashed before any gate is touched, so that a wrong type leaves it as it was.

use bloomgate::key::{Encoder, Value};
use bloomgate::{Key, Matching, jobs};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::named;
use crate::jobs::Data;
use crate::options::Options;
use crate::values::{self, Blanks, Hasher};

/// The keys of a batch.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Keys(pub Vec<Key>);

#[pymethods]
impl Keys {
    #[new]
    fn new(items: Items, options: Options) -> PyResult<Self> {
        let matching = options.matching()?.unwrap_or_default();
        items.keys(matching, &options).map(Self)
    }

    /// 16 bytes for each key. They are all zero for an item with no key.
    fn to_bytes(&self) -> Vec<u8> {
        let Self(keys) = self;
        crate::kernels::key_bytes(keys.iter().copied())
    }

    /// For each key, which of `count` workers should get it.
    fn shards(&self, count: u64) -> Vec<u64> {
        let Self(keys) = self;
        keys.iter().map(|key| key.shard(count)).collect()
    }
}

/// The items of a batch.
#[derive(FromPyObject)]
#[allow(clippy::large_enum_variant, reason = "a call has only one")]
pub enum Items<'py> {
    List(Bound<'py, PyList>),
    /// A table, and the fields that its keys are made of.
    Table(Data, Vec<String>),
}

impl Items<'_> {
    /// `options` describe the session in which a table is hashed.
    pub fn keys(&self, matching: Matching, options: &Options) -> PyResult<Vec<Key>> {
        match self {
            Self::List(items) => Hasher::new(matching).keys(items, Blanks::HaveNoKey),
            Self::Table(data, fields) => options.run(|session| {
                let mut all = Vec::new();
                jobs::for_each_key(&data.0, fields, matching, session, |mut keys| {
                    all.append(&mut keys);
                    Ok(())
                })?;
                Ok(all)
            }),
        }
    }
}

/// Each of `times` in milliseconds since 1970.
pub fn event_times(times: &Bound<PyList>) -> PyResult<Vec<i64>> {
    let mut encoder = Encoder::default();
    let mut digits = Vec::new();
    let mut parsed = Vec::with_capacity(times.len());
    for (position, time) in times.iter().enumerate() {
        encoder.clear();
        let value = match values::encode(&time, &mut encoder, &mut digits, 0) {
            Ok(()) => encoder.finish(),
            Err(_) => Value::Null,
        };
        let Some(milliseconds) = jobs::event_time(value) else {
            let problem = format!(
                "position {position}: a time is a datetime, ISO 8601 or a number since 1970, not \
                 {time:?}"
            );
            return Err(named("RowTypeError", problem));
        };
        parsed.push(milliseconds);
    }
    Ok(parsed)
}

/// The [`event_times`] of a batch that may have none.
pub fn optional_times(times: Option<Bound<PyList>>) -> PyResult<Option<Vec<i64>>> {
    times.as_ref().map(event_times).transpose()
}
