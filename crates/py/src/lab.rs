//! The learner and the experiment.

use std::cell::RefCell;
use std::path::PathBuf;

use bloomgate_lab::corpus::Source;
use bloomgate_lab::{Compare, Vectorizer};
use pyo3::prelude::*;

use crate::errors::{named, raise};
use crate::jobs::{BothForms, Data, both_forms};
use crate::options::Options;

/// A classifier whose classes are numbers.
#[pyclass(module = "bloomgate._native")]
pub struct Classifier(bloomgate_lab::Classifier<usize>);

#[pymethods]
impl Classifier {
    #[new]
    fn new(loss: &str) -> PyResult<Self> {
        let loss = loss.parse().map_err(raise)?;
        Ok(Self(bloomgate_lab::Classifier::new(loss)))
    }

    fn add_class(&mut self, label: usize) -> PyResult<()> {
        self.0.add_class(&label).map_err(raise)
    }

    fn observe(&mut self, text: &str, label: usize) -> PyResult<()> {
        self.0.observe(text, &label).map_err(raise)
    }

    fn predict(&mut self, text: &str) -> Option<usize> {
        self.0.predict(text).copied()
    }

    fn scores(&mut self, text: &str) -> Vec<f64> {
        self.0.scores(text).map(|(_, score)| score).collect()
    }

    /// Any loss will do, since `__setstate__` replaces the whole model.
    fn __getnewargs__(&self) -> (&str,) {
        ("log",)
    }

    fn __getstate__(&self) -> PyResult<String> {
        crate::to_json(&self.0)
    }

    fn __setstate__(&mut self, json: &str) -> PyResult<()> {
        self.0 = serde_json::from_str(json)
            .map_err(|error| named("StateError", format!("a damaged model: {error}")))?;
        Ok(())
    }

    fn observed(&self) -> u64 {
        self.0.observed()
    }
}

/// The index and the weight of each hashed word.
#[pyfunction]
pub fn features(text: &str) -> Vec<(u32, f32)> {
    thread_local!(static VECTORIZER: RefCell<Vectorizer> = RefCell::default());
    VECTORIZER.with_borrow_mut(|vectorizer| vectorizer.features(text).into())
}

/// The rows of the experiment, from a dict that says which they are.
fn source(rows: &Options) -> PyResult<Source> {
    if let Some(Data(train)) = rows.get("train")? {
        return Ok(Source::Own {
            train,
            test: rows.get("test")?.map(|Data(test)| test),
            fields: rows.or_default("fields")?,
            label: rows.or_default("label")?,
        });
    }
    if rows.or_default("synthetic")? {
        return Ok(Source::Synthetic);
    }
    let archive: Option<PathBuf> = rows.get("archive")?;
    Ok(archive.map_or(Source::Newsgroups, Source::NewsgroupsAt))
}

#[pyfunction]
pub fn compare(rows: Options, options: Options, common: Options) -> PyResult<BothForms> {
    let job = Compare {
        source: source(&rows)?,
        ..options.read()?
    };
    let report = common.run(|session| job.run(session))?;
    both_forms(&report)
}
