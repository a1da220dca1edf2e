//! `prep` by similarity: the search names the rows to drop, and one more pass writes the others.

use super::judge::{self, Cause};
use super::passes::Passes;
use super::recorder::Recorder;
use super::{Keep, Prep, PrepReport};
use crate::engine::{Decision, Scan};
use crate::jobs::similar::{Match, Methods, Search};
use crate::jobs::{EXAMPLES, share};
use crate::write::Evidence;
use crate::{Key, Result};

/// Dropping more than this is more often a wrong setting than a property of the data.
const EXTREME_SHARE: f64 = 0.5;

impl Passes<'_> {
    /// The order of precedence of all rows, if it depends on a field.
    fn ranks(&self) -> Result<Vec<Key>> {
        let mut ranks = Vec::new();
        if self.prep.keep.field().is_some() {
            self.scan_entries(None, |rows, entries| {
                ranks.resize(rows.numbers().end as usize, Key::NONE);
                entries
                    .rows
                    .iter()
                    .zip(&entries.columns[judge::RANK])
                    .for_each(|(row, rank)| ranks[*row as usize] = *rank);
                Ok(Decision::Next)
            })?;
        }
        Ok(ranks)
    }

    /// The rows that are in the reference, and then those among the rest that are like a kept row.
    fn find(&self, search: &Search) -> Result<[Vec<Match>; 2]> {
        let (leaks, ranks) = (
            self.against
                .map_or(Ok(Vec::new()), |_| search.across(1, 0, self.session))?,
            self.ranks()?,
        );
        let arrange = |rows: &mut Vec<u64>| {
            rows.retain(|row| leaks.binary_search_by_key(row, |leak| leak.row).is_err());
            match self.prep.keep {
                Keep::First => {}
                Keep::Last => rows.reverse(),
                _ => rows.sort_by_key(|row| std::cmp::Reverse(ranks.get(*row as usize))),
            }
        };
        let copies = search.within(0, search.threshold, arrange, self.session)?;
        Ok([leaks, copies])
    }

    pub(super) fn run_similar(&self, evidence: Option<&mut Evidence>) -> Result<PrepReport> {
        let parts = [self.dataset]
            .into_iter()
            .chain(self.against)
            .map(|dataset| (dataset, self.selectors[0].clone()));
        let search = match self.prep.near {
            Some(near) => near.read(parts.collect(), near.threshold, self.session)?,
            None => self
                .prep
                .cosine
                .unwrap_or_default()
                .read(parts.collect(), self.session)?,
        };
        let [leaks, copies] = self.find(&search)?;
        let mut shown = search.show(0, 0, &copies[..copies.len().min(EXAMPLES)], self.session)?;
        if shown.len() < EXAMPLES && !leaks.is_empty() {
            shown.extend(search.show(
                1,
                0,
                &leaks[..leaks.len().min(EXAMPLES - shown.len())],
                self.session,
            )?);
        }
        let leaks = leaks
            .into_iter()
            .map(|found| (found.row, Cause::Leak(found.matched), found.similarity));
        let mut dropped: Vec<_> = leaks
            .chain(
                copies
                    .into_iter()
                    .map(|found| (found.row, Cause::Copy(found.matched), found.similarity)),
            )
            .collect();
        dropped.sort_unstable_by_key(|(row, ..)| *row);

        let (methods, reason, selectors) = (
            Methods::of([&search]),
            search.reason(),
            [search.selector(0)],
        );
        let (no_key, spilled, mut ledgers) =
            (search.no_key[0], search.spilled, search.into_ledgers());
        let (ledger, reference) = (ledgers.remove(0), ledgers.pop());
        let mut recorder = Recorder::new(self, evidence, (reason, reason));
        (recorder.own, recorder.reference) = (
            ledger.locator(),
            reference
                .as_ref()
                .map(|ledger| ledger.locator())
                .unwrap_or_default(),
        );
        let scan =
            Scan::new(self.dataset, &selectors, self.session, "writing").writing(self.output);
        let mut rest = &dropped[..];
        scan.revisiting(&ledger, &|_, _| true).run(
            |_, _| (),
            |rows, ()| {
                let here = rest
                    .split_off(..rest.partition_point(|(row, ..)| *row < rows.numbers().end))
                    .unwrap_or_default();
                recorder.record(rows, here.iter().copied())
            },
        )?;

        let mut report = PrepReport {
            methods,
            similar_examples: shown,
            spilled,
            ..recorder.finish(ledger, reference, no_key)
        };
        if report.rows >= 20 && share(report.dropped, report.rows) > EXTREME_SHARE {
            report.warning = Some(
                "this drops most of the rows; look at the pairs, and try a higher threshold or other fields".into(),
            );
        }
        if self.prep.label.is_some() {
            let Prep {
                fields,
                matching,
                label,
                ..
            } = self.prep.clone();
            let labels = Prep {
                fields,
                matching,
                label,
                ..Prep::default()
            }
            .run(self.dataset, self.session)?;
            (report.label_conflicts, report.label_conflict_examples) =
                (labels.label_conflicts, labels.label_conflict_examples);
        }
        Ok(report)
    }
}
