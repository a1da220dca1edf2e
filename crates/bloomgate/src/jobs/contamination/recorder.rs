//! Takes the documents that hold items, in order.

use std::collections::BTreeMap;

use bloomgate_core::count_flags;

use super::index::{Hit, Index};
use super::items::Items;
use crate::engine::{Decision, Locator};
use crate::plan::Selection;
use crate::read::Rows;
use crate::report::{ContaminationReport, Excerpt, Occurrence, share};
use crate::write::{Evidence, Proof};
use crate::{Dataset, Result};

/// A document that may hold an item.
pub(super) struct Suspect {
    /// The document's position in its chunk.
    pub(super) position: usize,
    pub(super) words: Vec<u64>,
}

/// Where an item was found.
pub(super) struct Sightings {
    /// For each of the item's words, whether any document covers it.
    pub(super) covered: Vec<bool>,
    pub(super) documents: u64,
    pub(super) first: Excerpt,
    /// The word of the first document at which the match starts.
    pub(super) word: usize,
}

pub(super) fn coverage(covered: &[bool]) -> f64 {
    share(count_flags(covered), covered.len() as u64)
}

pub(super) struct Recorder<'a> {
    benchmarks: &'a [Items<'a>],
    corpus: Locator,
    lists_matches: bool,
    pub(super) evidence: Option<Evidence>,
    pub(super) report: ContaminationReport,
    /// By the item's number in the index.
    pub(super) found: BTreeMap<usize, Sightings>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        corpus: &Dataset,
        benchmarks: &'a [Items<'a>],
        evidence: Option<Evidence>,
        lists_matches: bool,
    ) -> Self {
        Self {
            benchmarks,
            corpus: Locator::following(corpus),
            lists_matches,
            evidence,
            report: ContaminationReport::default(),
            found: BTreeMap::new(),
        }
    }

    /// The suspects are searched one at a time, since each may hold thousands of items.
    pub(super) fn record(
        &mut self,
        rows: &Rows,
        suspects: Vec<Suspect>,
        index: &Index,
    ) -> Result<Decision> {
        self.corpus.follow(rows);
        let mut keep = vec![true; rows.len()];
        for Suspect { position, words } in suspects {
            let hits = index.search(&words);
            if !hits.is_empty() {
                keep[position] = false;
                self.report.contaminated_rows += 1;
            }
            for hit in hits {
                self.record_hit(rows, position, hit)?;
            }
        }
        Ok(Decision::Keep(keep))
    }

    fn record_hit(&mut self, rows: &Rows, position: usize, hit: Hit) -> Result<()> {
        let Hit {
            item,
            covered,
            word,
        } = hit;
        let sightings = self.found.entry(item).or_insert_with(|| Sightings {
            covered: vec![false; covered.len()],
            documents: 0,
            first: Excerpt::of(rows, position, Selection::KEY, None),
            word,
        });
        for (anywhere, here) in sightings.covered.iter_mut().zip(&covered) {
            *anywhere |= here;
        }
        sightings.documents += 1;

        let row = rows.place.in_dataset + position as u64;
        let coverage = coverage(&covered);
        let benchmark = self
            .benchmarks
            .partition_point(|items| items.range.end <= item);
        let items = &self.benchmarks[benchmark];
        let item = (item - items.range.start) as u64;
        if let Some(evidence) = &mut self.evidence {
            let name = serde_json::Value::from(&*items.part.name);
            let proof = Proof {
                matched: items.locator.locate(item),
                reason: "ngram",
                similarity: coverage,
                more: &format!(",\"benchmark\":{name},\"word\":{word}"),
            };
            evidence.record(rows, row, &self.corpus, proof)?;
        }
        if self.lists_matches {
            self.report.occurrences.push(Occurrence {
                row,
                benchmark,
                item,
                coverage,
                covered,
                word,
            });
        }
        Ok(())
    }
}
