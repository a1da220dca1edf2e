//! The audit, whose page is made only when it is asked for.

use std::path::PathBuf;

use bloomgate::jobs::{self, Audit, AuditReport, Limit};
use bloomgate_cli::render::{AuditView, PAGE_PAIRS};
use pyo3::prelude::*;

use crate::errors::raise;
use crate::jobs::{Data, GivenBenchmark, benchmarks_of, both_forms, datasets};
use crate::options::Options;

/// An audit's report.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Audited(AuditReport);

impl Audited {
    fn view(&self) -> AuditView<'_> {
        AuditView::new(&self.0, |fix| self.call_for(fix))
    }

    /// The call that applies `fix`.
    fn call_for(&self, fix: jobs::Fix) -> String {
        let Self(report) = self;
        let fields = serde_json::to_string(&report.fields).unwrap_or_default();
        let mut options = format!("fields={fields}");
        if fix.removes_near
            && let Some(near) = &report.methods.near
        {
            options += &format!(", near={}, shingle=\"{}\"", near.threshold, near.shingle);
        }
        format!("bloomgate.audit(..., {options}, write=\"clean\")")
    }
}

#[pymethods]
impl Audited {
    fn report(&self) -> PyResult<(String, String)> {
        both_forms(&self.view())
    }

    fn page(&self, py: Python) -> String {
        py.detach(|| self.view().page())
    }

    fn exceeds(&self, limit: &str) -> PyResult<bool> {
        Ok(self.0.exceeds(limit.parse::<Limit>().map_err(raise)?))
    }
}

#[pyfunction]
pub fn find_splits(folder: PathBuf, options: Options) -> PyResult<Vec<(String, Data)>> {
    let reading = options.read()?;
    let splits = match folder.is_dir() {
        true => jobs::find_splits(&folder, &reading),
        false => bloomgate::Dataset::open_with([&folder], reading)
            .map(|dataset| vec![(dataset.name(), dataset)]),
    };
    Ok(splits
        .map_err(raise)?
        .into_iter()
        .map(|(name, dataset)| (name, Data(dataset)))
        .collect())
}

#[pyfunction]
pub fn audit(
    splits: Vec<(String, Data)>,
    benchmarks: Vec<GivenBenchmark>,
    predictions: Option<Data>,
    options: Options,
    common: Options,
) -> PyResult<Audited> {
    let splits = datasets(splits);
    let mut job = Audit {
        predictions: predictions.map(|Data(dataset)| dataset),
        pairs: PAGE_PAIRS,
        ..options.read()?
    };
    job.set_benchmarks(benchmarks_of(benchmarks));
    common.run(|session| {
        let audited = Audited(job.run(&splits, session)?);
        if let Some(path) = &job.page {
            bloomgate::save_files([(path, audited.view().page())])?;
        }
        Ok(audited)
    })
}
