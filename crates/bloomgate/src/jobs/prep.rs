//! Writes the clean dataset.

use std::num::NonZeroU64;

use bloomgate_core::reserve_large;

use super::evidence::record_match;
use crate::engine::{Inputs, Locator};
use crate::levels::{EXAMPLES, Match};
use crate::message::message;
use crate::plan::{Member, Plan, Request, Role, Selection};
use crate::policy::drops::{Witness, drop_rows};
use crate::read::Rows;
use crate::report::{Dropped, Excerpt, Finder, PrepReport, share};
use crate::spec::{Criterion, Prep};
use crate::write::{Evidence, Style};
use crate::{Dataset, Error, Hint, Result, Session};

/// Dropping more than this share by similarity is more often a wrong setting than a property of the data.
const EXTREME_SHARE: f64 = 0.5;
/// Fewer rows than this say nothing about the settings.
const ROWS_TO_WARN_OF: u64 = 20;

impl Prep {
    /// Finds the rows to drop and writes the others. After an error, no file has changed.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<PrepReport> {
        let plan = Plan::resolve(&self.request(dataset)?, session)?;
        let mut recorder = DropRecorder {
            report: PrepReport::default(),
            evidence: plan.create_evidence()?,
            lists_drops: self.list_dropped,
        };
        let outcome = drop_rows(&plan, &mut recorder, session)?;

        let finder = Finder {
            plan: &plan,
            ledgers: &outcome.ledgers,
            session,
        };
        let ledger = &outcome.ledgers[plan.subject()];
        let mut report = PrepReport {
            rows: ledger.rows,
            kept: ledger.rows - recorder.report.dropped,
            no_key: outcome.keyless,
            label_conflicts: plan.label.is_some().then_some(outcome.conflicts.texts),
            label_conflict_examples: finder.label_conflicts(&outcome.conflicts.examples)?,
            fields: self.fields.clone(),
            matching: self.matching,
            methods: outcome.methods,
            similar_examples: finder.similar_pairs(&outcome.similar_examples)?,
            spilled: outcome.spilled,
            inputs: ledger.inputs.clone(),
            ..recorder.report
        };
        for reference in &outcome.ledgers[..plan.subject()] {
            describe_reference(&reference.inputs, &mut report);
        }
        let is_extreme =
            report.rows >= ROWS_TO_WARN_OF && share(report.dropped, report.rows) > EXTREME_SHARE;
        if is_extreme && !plan.criteria.is_empty() {
            report.warning = Some("this drops most of the rows; look at the pairs, and try a higher threshold or other fields".into());
        }
        report.written = plan.commit(recorder.evidence, &mut report.inputs)?;
        Ok(report)
    }

    fn request<'a>(&'a self, dataset: &'a Dataset) -> Result<Request<'a>> {
        let criteria = Criterion::all(self.near, self.cosine);
        if let [one, other, ..] = criteria[..] {
            let options = message![
                Hint::Option(one.option()),
                " or by ",
                Hint::Option(other.option())
            ];
            return Err(Error::options(message![
                "drop by ",
                options,
                ", not both at once"
            ]));
        }
        let mut members = Vec::new();
        if let Some(against) = &self.against {
            members.push(Member::new(Role::Reference, against));
        }
        members.push(Member {
            write: &self.write,
            ..Member::new(Role::Subject, dataset)
        });
        Ok(Request {
            members,
            fields: &self.fields,
            has_labels: true,
            label: self.label.as_deref(),
            keep: self.keep.clone(),
            matching: self.matching,
            criteria,
            style: Style {
                mark: self.mark,
                terminate: false,
            },
            evidence: self.dropped.as_deref(),
            ..Request::default()
        })
    }
}

fn describe_reference(reference: &Inputs, report: &mut PrepReport) {
    report.against.clone_from(&reference.files);
    report.inputs.notes.extend_from_slice(&reference.notes);
    if reference.bad_rows > 0 {
        report.inputs.notes.push(format!(
            "{} malformed rows of the --against data were skipped",
            reference.bad_rows
        ));
    }
}

/// Counts, shows and lists the dropped rows, and writes their evidence.
struct DropRecorder {
    report: PrepReport,
    evidence: Option<Evidence>,
    lists_drops: bool,
}

impl Witness for DropRecorder {
    fn names_matches(&self) -> bool {
        self.lists_drops || self.evidence.is_some()
    }

    fn record(&mut self, rows: &Rows, drops: &[Match], locators: &[Locator]) -> Result<()> {
        let report = &mut self.report;
        let position = |found: &Match| (found.row.number() - rows.place.in_dataset) as usize;
        report.dropped += drops.len() as u64;
        report.dropped_against += drops.iter().filter(|found| found.is_leak()).count() as u64;
        for found in drops.iter().take(EXAMPLES - report.examples.len()) {
            report
                .examples
                .push(Excerpt::of(rows, position(found), Selection::KEY, None));
        }
        if self.lists_drops {
            reserve_large(&mut report.dropped_rows, drops.len());
            report
                .dropped_rows
                .extend(drops.iter().map(|found| Dropped {
                    row: found.row.number(),
                    line: rows.line(position(found)).and_then(NonZeroU64::new),
                    matched: found.matched.number(),
                    against: found.is_leak(),
                    similarity: found.similarity,
                }));
        }
        if let Some(evidence) = &mut self.evidence {
            for found in drops {
                record_match(evidence, rows, found, locators)?;
            }
        }
        Ok(())
    }
}
