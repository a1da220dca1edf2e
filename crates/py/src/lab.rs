//! The learner and the experiment.

use bloomgate_lab::corpus::Source;
use bloomgate_lab::{Compare, Vectorizer};
use pyo3::prelude::*;

use crate::errors::{named, raise};
use crate::jobs::{Data, both_forms};
use crate::options::Options;

/// A classifier whose classes are numbers.
#[pyclass(module = "bloomgate._native")]
pub struct Classifier(bloomgate_lab::Classifier<usize>);

#[pymethods]
impl Classifier {
    #[new]
    fn new(loss: &str) -> PyResult<Self> {
        Ok(Self(bloomgate_lab::Classifier::new(
            loss.parse().map_err(raise)?,
        )))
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

#[pyfunction]
pub fn features(text: &str) -> Vec<(u32, f32)> {
    thread_local!(static VECTORIZER: std::cell::RefCell<Vectorizer> = Default::default());
    VECTORIZER.with_borrow_mut(|vectorizer| vectorizer.features(text).into())
}

#[pyfunction]
pub fn compare(options: Options) -> PyResult<(String, String)> {
    let source = match options.get::<Data>("train")? {
        Some(train) => {
            let (test, fields) = (
                options.get::<Data>("test")?.map(|test| test.0),
                options.or_default("fields")?,
            );
            Source::Own {
                train: train.0,
                test,
                fields,
                label: options.or_default("label")?,
            }
        }
        None if options.or_default("synthetic")? => Source::Synthetic,
        None => options
            .get("archive")?
            .map_or(Source::Newsgroups, Source::NewsgroupsAt),
    };
    let usual = Compare::default();
    let job = Compare {
        source,
        duplicate_rate: options.get("duplicate_rate")?,
        error_rate: options.get("error_rate")?.unwrap_or(usual.error_rate),
        headroom: options.get("headroom")?.unwrap_or(usual.headroom),
        seed: options.get("seed")?.unwrap_or(usual.seed),
        seeds: options.get("seeds")?.unwrap_or(usual.seeds),
        loss: options.parsed("loss")?.unwrap_or(usual.loss),
    };
    both_forms(&options.run(|session| job.run(session))?)
}
