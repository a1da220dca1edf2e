//! Makes or finds the gate that a dict of options describes.

use std::path::PathBuf;

use bloomgate::NullGate;
use bloomgate::gate::{self, GateOptions, NearGate, RedisGate, Store};
use bloomgate::jobs::Near;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::Gate;
use super::backing::Backing;
use crate::errors::raise;
use crate::options::Options;

pub fn open(py: Python, options: &Options) -> PyResult<Backing> {
    if let Some(path) = options.get::<PathBuf>("load")? {
        let gate = py.detach(|| gate::load(path)).map_err(raise)?;
        return Ok(Backing::in_memory(gate));
    }
    if let Some(bytes) = options.get::<Bound<PyBytes>>("bytes")? {
        let gate = gate::gate_from_bytes(bytes.as_bytes()).map_err(raise)?;
        return Ok(Backing::in_memory(gate));
    }
    if let Some(other) = options.get::<Bound<Gate>>("adopt")? {
        return Ok(other.get().backing.lock(py)?.take());
    }

    let wanted = options.gate()?;
    if let Some(place) = options.redis()? {
        let gate = options.run(|session| RedisGate::open_in(&place, &wanted, session))?;
        return Ok(Backing::Redis(Box::new(gate)));
    }
    if options.or_default("near")? {
        return open_near(py, options, &wanted);
    }
    if let Some(path) = options.get::<PathBuf>("store")? {
        let (store, gate) = py.detach(|| Store::open(path, &wanted)).map_err(raise)?;
        return Ok(Backing::in_file(gate, store));
    }
    if wanted.kind.is_none() {
        return Ok(Backing::Null(NullGate::default()));
    }
    Ok(Backing::in_memory(wanted.build().map_err(raise)?))
}

fn open_near(py: Python, options: &Options, wanted: &GateOptions) -> PyResult<Backing> {
    let threshold = options.get("threshold")?;
    let shingle = options.shingle()?;
    if let Some(path) = options.get::<PathBuf>("store")? {
        let opened = py.detach(|| NearGate::open(path, threshold, shingle, wanted));
        let (store, gate) = opened.map_err(raise)?;
        return Ok(Backing::in_file(Box::new(gate), store));
    }
    let near = Near {
        threshold: threshold.unwrap_or(Near::default().threshold),
        shingle,
    };
    let gate = NearGate::new(near, wanted).map_err(raise)?;
    Ok(Backing::in_memory(Box::new(gate)))
}
