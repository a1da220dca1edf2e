//! The two ways through a dataset, which give the same bytes.
//!
//! While the first copy wins and the keys fit in memory, rows are judged as they are read.
//! Otherwise all keys are partitioned and judged first, and another pass writes the rows that are
//! still to be written.

use std::sync::Mutex;

use super::judge::{self, Judge};
use super::recorder::Recorder;
use super::{Keep, Prep, PrepReport};
use crate::engine::{Decision, Entries, Ledger, Partitions, RowOrder, Scan, lock};
use crate::jobs::conflicts::Conflicts;
use crate::jobs::excerpt::look_up;
use crate::jobs::{Excerpt, LabelConflict};
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::write::{Evidence, Output};
use crate::{Dataset, Key, Matching, Result, Session};

pub(super) struct Passes<'a> {
    pub(super) prep: &'a Prep,
    pub(super) dataset: &'a Dataset,
    pub(super) against: Option<&'a Dataset>,
    pub(super) output: Option<&'a Output>,
    pub(super) session: &'a Session,
    /// The key first, and then those below.
    pub(super) selectors: Vec<Selector>,
    label: Option<usize>,
    unlabelled_row: Option<usize>,
    rank: Option<usize>,
}

/// What either way ends with.
struct Outcome {
    ledger: Ledger,
    reference: Option<Ledger>,
    keyed: u64,
    conflicts: Conflicts,
}

impl<'a> Passes<'a> {
    pub(super) fn new(
        prep: &'a Prep,
        fields: &[String],
        dataset: &'a Dataset,
        against: Option<&'a Dataset>,
        output: Option<&'a Output>,
        session: &'a Session,
    ) -> Self {
        let mut selectors = vec![Selector::of(fields)];
        let mut add = |selector| {
            selectors.push(selector);
            selectors.len() - 1
        };
        let label = prep.label.as_deref().map(Selector::one).map(&mut add);
        let except = prep.label.clone().filter(|_| fields.is_empty());
        let unlabelled_row = except.map(|label| {
            add(Selector {
                except: vec![label],
                ..Selector::default()
            })
        });
        let rank = prep.keep.field().map(Selector::one).map(add);
        Self {
            prep,
            dataset,
            against,
            output,
            session,
            selectors,
            label,
            unlabelled_row,
            rank,
        }
    }

    pub(super) fn run(&self, evidence: Option<&mut Evidence>) -> Result<PrepReport> {
        let mut recorder = Recorder::new(
            self,
            evidence,
            (
                self.prep.matching.name(),
                self.prep.matching.across_splits().name(),
            ),
        );
        let streamed = if self.prep.keep == Keep::First {
            self.stream(&mut recorder)?
        } else {
            None
        };
        let Outcome {
            ledger,
            reference,
            keyed,
            conflicts,
        } = streamed.map_or_else(|| self.partition(&mut recorder), Ok)?;

        let numbers = conflicts
            .examples
            .iter()
            .flat_map(|(other, first)| [*first, *other]);
        let show =
            |rows: &Rows, row| Excerpt::of(rows, row, self.unlabelled_row.unwrap_or(0), self.label);
        let shown = look_up(
            self.dataset,
            (&self.selectors, &ledger),
            numbers,
            self.session,
            show,
        )?;
        let conflict = |(other, first): &(u64, u64)| {
            Some(LabelConflict {
                first: shown.get(first)?.clone(),
                other: shown.get(other)?.clone(),
            })
        };
        let no_key = ledger.rows - keyed;
        Ok(PrepReport {
            label_conflicts: self.label.map(|_| conflicts.texts),
            label_conflict_examples: conflicts.examples.iter().filter_map(conflict).collect(),
            ..recorder.finish(ledger, reference, no_key)
        })
    }

    fn judge(&self) -> Judge {
        Judge::new(
            self.prep.dropped.is_some() || self.prep.list_dropped || self.prep.keep != Keep::First,
            self.unlabelled_row.is_some(),
        )
    }

    /// Fails with the position of a row whose rank cannot be read.
    fn entries(&self, rows: &Rows, matcher: &mut Matcher) -> Result<Entries, usize> {
        let (level, across) = (self.prep.matching, self.prep.matching.across_splits());
        let wider = match self.unlabelled_row {
            Some(selector) => rows.keys(selector, level, matcher),
            None if self.against.is_some() && across != level => rows.keys(0, across, matcher),
            None => Vec::new(),
        };
        let labels = self.label.map_or(Vec::new(), |label| {
            rows.keys(label, Matching::Normalized, matcher)
        });
        let ranks = self
            .rank
            .iter()
            .flat_map(|&rank| rows.values[rank].iter().enumerate());
        let ranks =
            ranks.map(|(row, value)| self.prep.keep.rank(*value).map(Key::from_bits).ok_or(row));
        Ok(Entries::keyed([
            rows.keys(0, level, matcher),
            wider,
            labels,
            ranks.collect::<Result<_, _>>()?,
        ]))
    }

    pub(super) fn scan_entries(
        &self,
        output: Option<&Output>,
        mut take: impl FnMut(&Rows, Entries) -> Result<Decision> + Send,
    ) -> Result<Ledger> {
        Scan::new(self.dataset, &self.selectors, self.session, "reading").writing(output).run(
            |rows, matcher| self.entries(rows, matcher),
            |rows, entries| {
                let entries = entries.map_err(|row| {
                    let value = crate::error::quoted(&Excerpt::of(rows, row, self.selectors.len() - 1, None).value);
                    rows.error(
                        row,
                        format!("--keep needs a number such as 1234.5 or a date such as 2024-01-31, not {value}"),
                    )
                })?;
                take(rows, entries.starting_at(rows.place.in_dataset))
            },
        )
    }

    fn scan_reference(
        &self,
        mut take: impl FnMut(Entries) -> Result<Decision> + Send,
    ) -> Result<Option<Ledger>> {
        let Some(against) = self.against else {
            return Ok(None);
        };
        let keys = |rows: &Rows, matcher: &mut Matcher| {
            Entries::keyed([rows.keys(0, self.prep.matching.across_splits(), matcher)])
        };
        let scan = Scan::new(
            against,
            &self.selectors[..1],
            self.session,
            "reading the reference",
        );
        scan.run(keys, |rows, entries| {
            take(entries.starting_at(rows.place.in_dataset))
        })
        .map(Some)
    }

    /// `None` if memory ran short before the end.
    fn stream(&self, recorder: &mut Recorder) -> Result<Option<Outcome>> {
        // A table nearly doubles for a moment while it grows.
        let (mut judge, limit, mut keyed) = (self.judge(), self.session.memory_cap() / 2, 0);
        let reference = self.scan_reference(|entries| {
            judge.add_reference(&entries)?;
            Ok(if judge.bytes() > limit {
                Decision::Stop
            } else {
                Decision::Next
            })
        })?;
        if reference.as_ref().is_some_and(|ledger| !ledger.complete) {
            return Ok(None);
        }
        recorder.reference = reference.as_ref().map(Ledger::locator).unwrap_or_default();
        let ledger = self.scan_entries(self.output, |rows, entries| {
            if judge.bytes() > limit {
                return Ok(Decision::Stop);
            }
            keyed += entries.len() as u64;
            recorder.record(
                rows,
                judge
                    .judge(&entries)?
                    .into_iter()
                    .map(|(row, cause)| (row, cause, 1.0)),
            )
        })?;
        Ok(ledger.complete.then(|| Outcome {
            ledger,
            reference,
            keyed,
            conflicts: judge.into_conflicts(),
        }))
    }

    fn partition(&self, recorder: &mut Recorder) -> Result<Outcome> {
        let session = self.session;
        let bytes = self
            .dataset
            .bytes()
            .max(self.against.and_then(Dataset::bytes));
        let (mut keys, mut keyed) = (Partitions::for_keys(bytes, 0.4, session), 0);
        let mut references = keys.alike(0.1, session);
        let reference = self.scan_reference(|entries| {
            references
                .add(&entries, judge::KEY)
                .map(|()| Decision::Next)
        })?;
        let ledger = self.scan_entries(None, |_, entries| {
            keyed += entries.len() as u64;
            keys.add(&entries, judge::widest(&entries))
                .map(|()| Decision::Next)
        })?;

        let dropped = Mutex::new(RowOrder::new(ledger.rows, 0.25, session));
        let mut conflicts = Conflicts::default();
        let judge_part = |part| {
            let mut judge = self.judge();
            references.read(part, |entries| judge.add_reference(entries))?;
            if self.prep.keep != Keep::First {
                keys.read(part, |entries| judge.rank(entries))?;
            }
            keys.read(part, |entries| {
                let found = judge
                    .judge(entries)?
                    .into_iter()
                    .filter(|(row, _)| *row >= recorder.rows);
                lock(&dropped).add(found.map(|(row, cause)| (row, cause.into())))
            })?;
            Ok(judge.into_conflicts())
        };
        keys.map(session, judge_part)?
            .into_iter()
            .for_each(|found| conflicts.add(found));
        recorder.report.spilled = keys.spilled() || references.spilled();
        drop((keys, references));

        (recorder.own, recorder.reference) = (
            ledger.locator(),
            reference.as_ref().map(Ledger::locator).unwrap_or_default(),
        );
        let (dropped, done) = (&mut *lock(&dropped), recorder.chunks);
        let scan =
            Scan::new(self.dataset, &self.selectors[..1], session, "writing").writing(self.output);
        scan.revisiting(&ledger, &|chunk, _| chunk >= done).run(
            |_, _| (),
            |rows, ()| {
                recorder.record(
                    rows,
                    dropped
                        .take(rows.numbers())?
                        .iter()
                        .map(|&(row, cause)| (row, cause.into(), 1.0)),
                )
            },
        )?;
        Ok(Outcome {
            ledger,
            reference,
            keyed,
            conflicts,
        })
    }
}
