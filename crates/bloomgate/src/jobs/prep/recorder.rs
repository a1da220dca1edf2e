use super::judge::Cause;
use super::passes::Passes;
use super::{Dropped, PrepReport};
use crate::Result;
use crate::engine::{Decision, Ledger, Locator};
use crate::jobs::{EXAMPLES, Excerpt};
use crate::read::Rows;
use crate::write::{Evidence, Proof};

/// Takes the verdicts in row order, however they were reached.
pub(super) struct Recorder<'a> {
    pub(super) report: PrepReport,
    evidence: Option<&'a mut Evidence>,
    pub(super) own: Locator,
    pub(super) reference: Locator,
    /// For a copy, and for a leak.
    reasons: (&'static str, &'static str),
    lists: bool,
    /// Chunks recorded, and the rows in them.
    pub(super) chunks: usize,
    pub(super) rows: u64,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        passes: &Passes,
        evidence: Option<&'a mut Evidence>,
        reasons: (&'static str, &'static str),
    ) -> Self {
        let ((report, reference), own) = (Default::default(), Locator::following(passes.dataset));
        Self {
            report,
            evidence,
            own,
            reference,
            reasons,
            lists: passes.prep.list_dropped,
            chunks: 0,
            rows: 0,
        }
    }

    pub(super) fn finish(
        self,
        ledger: Ledger,
        reference: Option<Ledger>,
        no_key: u64,
    ) -> PrepReport {
        let (rows, inputs) = (ledger.rows, ledger.inputs);
        let mut report = PrepReport {
            rows,
            kept: rows - self.report.dropped,
            no_key,
            inputs,
            ..self.report
        };
        if let Some(mut reference) = reference.map(|ledger| ledger.inputs) {
            report.inputs.notes.append(&mut reference.notes);
            report.against = reference.files;
            let skipped = format!(
                "{} malformed rows of the --against data were skipped",
                reference.bad_rows
            );
            report
                .inputs
                .notes
                .extend((reference.bad_rows > 0).then_some(skipped));
        }
        report
    }

    pub(super) fn record(
        &mut self,
        rows: &Rows,
        dropped: impl IntoIterator<Item = (u64, Cause, f64)>,
    ) -> Result<Decision> {
        self.own.follow(rows);
        self.chunks += 1;
        self.rows = rows.numbers().end;
        let mut keep = vec![true; rows.len()];
        for (row, cause, similarity) in dropped {
            let position = (row - rows.place.in_dataset) as usize;
            keep[position] = false;
            self.report.dropped += 1;
            self.report.dropped_against += u64::from(matches!(cause, Cause::Leak(_)));
            if self.report.examples.len() < EXAMPLES {
                self.report
                    .examples
                    .push(Excerpt::of(rows, position, 0, None));
            }
            if self.lists {
                let (Cause::Copy(matched) | Cause::Leak(matched)) = cause;
                let line = rows.line(position).and_then(std::num::NonZeroU64::new);
                bloomgate_core::reserve_large(&mut self.report.dropped_rows, 1);
                self.report.dropped_rows.push(Dropped {
                    row,
                    line,
                    matched,
                    against: cause != Cause::Copy(matched),
                    similarity,
                });
            }
            if let Some(evidence) = &mut self.evidence {
                let (matched, reason) = match cause {
                    Cause::Copy(row) => (self.own.locate(row), self.reasons.0),
                    Cause::Leak(row) => (self.reference.locate(row), self.reasons.1),
                };
                evidence.record(
                    rows,
                    row,
                    &self.own,
                    Proof {
                        matched,
                        reason,
                        similarity,
                        more: "",
                    },
                )?;
            }
        }
        Ok(Decision::Keep(keep))
    }
}
