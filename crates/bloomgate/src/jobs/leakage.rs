//! Rows that splits share.

use super::evidence::record_match;
use crate::engine::{Decision, Ledger, Locator, Scan};
use crate::levels::Match;
use crate::plan::{Member, Plan, Request};
use crate::policy::leaks::{Scope, Survey};
use crate::read::Rows;
use crate::report::{LeakageReport, LeakedRow, Levels};
use crate::spec::{Criterion, Leakage};
use crate::write::Evidence;
use crate::{Dataset, Result, Session};

impl Leakage {
    /// Checks each of the named `splits` against each one before it.
    pub fn run(&self, splits: &[(String, Dataset)], session: &Session) -> Result<LeakageReport> {
        let request = Request {
            members: Member::splits(splits, 2)?,
            fields: &self.fields,
            has_labels: true,
            label: self.label.as_deref(),
            group: self.group.as_deref(),
            matching: self.matching,
            criteria: Criterion::all(self.near, self.cosine),
            evidence: self.matches.as_deref(),
            ..Request::default()
        };
        let plan = Plan::resolve(&request, session)?;
        let mut evidence = plan.create_evidence()?;
        let counts_conflicts = plan.label.is_some() && !plan.is_label_guessed;
        let scope = Scope {
            counts_conflicts,
            lists_leaks: evidence.is_some() || self.list_matches,
            ..Scope::default()
        };
        let survey = Survey::take(&plan, scope, session)?;

        let mut label_conflicts = None;
        if counts_conflicts {
            let [exact, normalized] = survey.texts.conflicts_by_level();
            label_conflicts = Some(Levels {
                exact: exact.texts,
                normalized: normalized.texts,
            });
        }
        let mut report = LeakageReport {
            pairs: survey.pairs(session)?,
            splits: survey.splits(),
            fields: plan.fields.clone(),
            matching: self.matching.across_splits(),
            label_conflicts,
            methods: survey.matcher.methods(),
            leaked_rows: self.list(&survey, evidence.as_mut(), session)?,
            inputs: survey.inputs(),
        };
        drop(survey);
        plan.commit(evidence, &mut report.inputs)?;
        Ok(report)
    }

    /// Writes the evidence, and returns the leaked rows if the job lists them.
    fn list(
        &self,
        survey: &Survey,
        mut evidence: Option<&mut Evidence>,
        session: &Session,
    ) -> Result<Vec<LeakedRow>> {
        let ledgers = &survey.matcher.ledgers;
        let locators: Vec<Locator> = ledgers.iter().map(Ledger::locator).collect();
        let mut listed = Vec::new();
        for (target, leaks) in survey.listing.iter().enumerate().skip(1) {
            let Some(evidence) = &mut evidence else {
                listed.extend(leaks.take(0..ledgers[target].rows)?.iter().map(leaked_row));
                continue;
            };
            // Only the rows themselves know the lines that they start on.
            let record = |rows: &Rows, ()| {
                for found in leaks.take(rows.numbers())? {
                    record_match(evidence, rows, &found, &locators)?;
                    if self.list_matches {
                        listed.push(leaked_row(&found));
                    }
                }
                Ok(Decision::Next)
            };
            let split = &survey.matcher.plan.parts[target];
            Scan::new(
                &split.dataset,
                split.selection.key_only(),
                session,
                "writing matches",
            )
            .revisiting(&ledgers[target], &|_, _| true)
            .run(|_, _| (), record)?;
        }
        Ok(listed)
    }
}

fn leaked_row(found: &Match) -> LeakedRow {
    LeakedRow {
        target: found.row.part(),
        row: found.row.number(),
        source: found.matched.part(),
        source_row: found.matched.number(),
        reason: found.level.name(),
        similarity: found.similarity,
    }
}
