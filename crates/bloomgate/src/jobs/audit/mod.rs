//! Every check on a dataset's splits. One pass over each split serves all of them but contamination.

mod clean;
mod duplicates;
mod predictions;
mod splits;

pub use splits::find_splits;

use super::fingerprint::RowDigests;
use crate::levels::Match;
use crate::plan::{Member, Plan, Request};
use crate::policy::leaks::{Scope, Survey};
use crate::report::{AuditReport, ContaminationReport, LabelConflicts};
use crate::spec::{Audit, Contamination, Criterion, Near};
use crate::{Dataset, Result, Session};

type Splits = [(String, Dataset)];

impl Audit {
    /// Audits the named `splits`. Those called train, validation and test are taken in that order, and the
    /// first is the training split.
    pub fn run(&self, splits: &Splits, session: &Session) -> Result<AuditReport> {
        // The names are checked before they decide the order.
        Member::splits(splits, 1)?;
        let splits = splits::in_order(splits.to_vec());
        let plan = Plan::resolve(&self.request(&splits)?, session)?;
        if let Some(folder) = &self.write {
            clean::check_free(folder)?;
        }

        let digests = RowDigests::new(&plan);
        let scope = Scope {
            counts_copies: true,
            counts_conflicts: plan.label.is_some(),
            lists_leaks: true,
            signers: &[&digests],
        };
        let survey = Survey::take(&plan, scope, session)?;
        let mut leaks: Vec<Match> = Vec::new();
        for (listed, ledger) in survey.listing.iter().zip(&survey.matcher.ledgers) {
            leaks.extend(listed.take(0..ledger.rows)?);
        }
        let repeats = duplicates::find(&survey, session)?;
        let mut report = AuditReport {
            splits: survey.splits(),
            fields: plan.fields.clone(),
            label: plan.label.clone(),
            duplicates: repeats.sections,
            pairs: survey.pairs(session)?,
            label_conflicts: label_conflicts(&survey, session)?,
            fingerprints: digests.finish(&survey.matcher.ledgers, session)?,
            removes_near: self.near.is_some(),
            methods: survey.matcher.methods(),
            galleries: duplicates::galleries(
                &leaks,
                repeats.near,
                self.pairs,
                survey.finder(session),
            )?,
            inputs: survey.inputs(),
            ..AuditReport::default()
        };
        drop(survey);

        report.contamination = self.find_contamination(&plan, session)?;
        report.predictions = self.score(&plan, &leaks, session)?;
        let mut staged = None;
        if let Some(folder) = &self.write {
            // Each split is cleaned with the shingle that the first split chose.
            let shingle = report.methods.near.as_ref().map(|method| method.shingle);
            let settings = clean::Cleaning {
                fields: plan.parts[0].selection.fields(),
                near: self.near.map(|near| Near { shingle, ..near }),
            };
            staged = Some(clean::stage(
                folder,
                &plan,
                settings,
                &report.fingerprints,
                session,
            )?);
        }
        plan.commit(None, &mut report.inputs)?;
        if let Some(staged) = staged {
            report.written = staged.commit()?;
        }
        Ok(report)
    }

    fn request<'a>(&'a self, splits: &'a Splits) -> Result<Request<'a>> {
        let benchmarks = self.contamination.iter().flat_map(|job| &job.benchmarks);
        let mut other_inputs: Vec<&Dataset> =
            benchmarks.map(|benchmark| &benchmark.dataset).collect();
        other_inputs.extend(&self.predictions);
        Ok(Request {
            members: Member::splits(splits, 1)?,
            fields: &self.fields,
            has_labels: true,
            label: self.label.as_deref(),
            criteria: Criterion::all(Some(self.near.unwrap_or_default()), self.cosine),
            reads_whole_rows: true,
            writes_splits: self.write.is_some(),
            other_outputs: self.page.as_deref().into_iter().collect(),
            other_inputs,
            ..Request::default()
        })
    }

    /// Looks for the benchmarks in the training split.
    fn find_contamination(
        &self,
        plan: &Plan,
        session: &Session,
    ) -> Result<Option<ContaminationReport>> {
        let Some(job) = &self.contamination else {
            return Ok(None);
        };
        let train = &plan.parts[0];
        // A single column was chosen by its position, which would make a table of a text file with tabs.
        let fields = if train.dataset.describe(0, session)?.data_columns().len() == 1 {
            &plan.fields
        } else {
            train.selection.fields()
        };
        let job = Contamination {
            fields: fields.to_vec(),
            ..job.clone()
        };
        job.run(&train.dataset, session).map(Some)
    }
}

fn label_conflicts(survey: &Survey, session: &Session) -> Result<Option<LabelConflicts>> {
    if survey.matcher.plan.label.is_none() {
        return Ok(None);
    }
    let [exact, normalized] = survey.texts.conflicts_by_level();
    Ok(Some(LabelConflicts {
        exact: exact.texts,
        normalized: normalized.texts,
        examples: survey
            .finder(session)
            .label_conflicts(&normalized.examples)?,
    }))
}
