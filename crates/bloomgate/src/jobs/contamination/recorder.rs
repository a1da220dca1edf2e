//! Takes the documents that hold items, in order.

use std::collections::BTreeMap;

use bloomgate_core::count_flags;

use super::index::{Hit, Index};
use super::items::Items;
use super::{Contamination, ContaminationReport, Occurrence};
use crate::Result;
use crate::engine::{Decision, Locator};
use crate::jobs::{Excerpt, share};
use crate::read::Rows;
use crate::write::{Evidence, Proof};

/// Where an item was found.
pub(super) struct Sightings {
    pub(super) covered: Vec<bool>,
    pub(super) documents: u64,
    pub(super) first: Excerpt,
    pub(super) word: usize,
}

pub(super) fn coverage(covered: &[bool]) -> f64 {
    share(count_flags(covered), covered.len() as u64)
}

pub(super) struct Recorder<'a> {
    pub(super) job: &'a Contamination,
    pub(super) benchmarks: &'a [Items],
    pub(super) corpus: Locator,
    pub(super) evidence: Option<Evidence>,
    pub(super) report: ContaminationReport,
    /// By the item's number in the index.
    pub(super) found: BTreeMap<usize, Sightings>,
}

impl Recorder<'_> {
    /// Each suspect is a row's position and its words. They are searched one at a time, since each may hold
    /// thousands of items.
    pub(super) fn record(
        &mut self,
        rows: &Rows,
        suspects: Vec<(usize, Vec<u64>)>,
        index: &Index,
    ) -> Result<Decision> {
        self.corpus.follow(rows);
        let mut keep = vec![true; rows.len()];
        for (row, words) in suspects {
            let hits = index.search(&words);
            keep[row] = hits.is_empty();
            self.report.contaminated_rows += u64::from(!keep[row]);
            hits.into_iter()
                .try_for_each(|hit| self.record_hit(rows, row, hit))?;
        }
        Ok(Decision::Keep(keep))
    }

    fn record_hit(
        &mut self,
        rows: &Rows,
        position: usize,
        Hit {
            item,
            covered,
            word,
        }: Hit,
    ) -> Result<()> {
        let sightings = self.found.entry(item).or_insert_with(|| {
            let first = Excerpt::of(rows, position, 0, None);
            Sightings {
                covered: vec![false; covered.len()],
                documents: 0,
                first,
                word,
            }
        });
        sightings
            .covered
            .iter_mut()
            .zip(&covered)
            .for_each(|(all, here)| *all |= here);
        sightings.documents += 1;

        let (row, coverage) = (rows.place.in_dataset + position as u64, coverage(&covered));
        let benchmark = self
            .benchmarks
            .partition_point(|items| items.range.end <= item);
        let item = (item - self.benchmarks[benchmark].range.start) as u64;
        if let Some(evidence) = &mut self.evidence {
            let name = serde_json::Value::from(&*self.job.benchmarks[benchmark].name);
            let more = &format!(",\"benchmark\":{name},\"word\":{word}");
            let matched = self.benchmarks[benchmark].locator.locate(item);
            evidence.record(
                rows,
                row,
                &self.corpus,
                Proof {
                    matched,
                    reason: "ngram",
                    similarity: coverage,
                    more,
                },
            )?;
        }
        let occurrence = Occurrence {
            row,
            benchmark,
            item,
            coverage,
            covered,
            word,
        };
        self.report
            .occurrences
            .extend(self.job.list_matches.then_some(occurrence));
        Ok(())
    }
}
