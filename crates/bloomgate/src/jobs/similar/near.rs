//! Near-duplicates. One pass finds the rows that share a band, a second takes the shingles of those
//! alone, and every match is then verified on them.

use bloomgate_core::text::{Bands, Shingle, Shingler, Words};
use serde::Serialize;

use super::buckets::{BandBlock, BandKeys};
use super::candidates::Candidates;
use super::{Part, Search};
use crate::engine::{Decision, Scan};
use crate::key::Value;
use crate::read::{Rows, Selector};
use crate::spec::Near;
use crate::{Dataset, Result, Session};

/// How near-duplicates were looked for.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NearMethod {
    /// The least similarity of a match.
    pub threshold: f64,
    /// What texts were cut into.
    pub shingle: Shingle,
    /// Whether that was chosen from the data.
    pub shingle_chosen: bool,
    /// The MinHash bands.
    pub bands: usize,
    /// The hashes in each.
    pub band_width: usize,
    /// The chance of missing a pair right at the threshold. No match is ever false.
    pub miss_chance: f64,
}

impl Near {
    /// The shingle that was asked for, or else the one that suits the first rows.
    fn shingle_for(
        &self,
        dataset: &Dataset,
        selector: &Selector,
        session: &Session,
    ) -> Result<Shingle> {
        // From about here, one changed word leaves word 5-grams at 0.8.
        const DOCUMENT_WORDS: usize = 50;
        if let Some(shingle) = self.shingle {
            return Ok(shingle);
        }
        let (mut lengths, mut words, mut hashes) = (Vec::new(), Words::default(), Vec::new());
        let measure = |rows: &Rows, ()| {
            for value in rows.values[0]
                .iter()
                .take(Self::SAMPLE_ROWS - lengths.len())
            {
                words.hashes(*value, &mut hashes);
                lengths.push(hashes.len());
            }
            Ok(if lengths.len() < Self::SAMPLE_ROWS {
                Decision::Next
            } else {
                Decision::Stop
            })
        };
        Scan::new(
            dataset,
            std::slice::from_ref(selector),
            session,
            "choosing shingles",
        )
        .run(|_, _| (), measure)?;
        lengths.retain(|length| *length > 0);
        let documents = lengths
            .iter()
            .filter(|length| **length >= DOCUMENT_WORDS)
            .count();
        Ok(if 2 * documents > lengths.len() {
            Shingle::Word(5)
        } else {
            Shingle::Char(5)
        })
    }

    pub(in crate::jobs) fn method(&self, shingle: Shingle, lowest: f64) -> NearMethod {
        let (bands, threshold) = (Bands::new(lowest), self.threshold);
        let (shingle_chosen, miss_chance) = (self.shingle.is_none(), bands.miss_chance(threshold));
        NearMethod {
            threshold,
            shingle,
            shingle_chosen,
            bands: bands.count,
            band_width: bands.width,
            miss_chance,
        }
    }

    /// Reads `parts` for searches down to the similarity `lowest`. The first part decides the shingle.
    pub(in crate::jobs) fn read<'a>(
        &self,
        parts: Vec<Part<'a>>,
        lowest: f64,
        session: &Session,
    ) -> Result<Search<'a>> {
        self.check()?;
        for (dataset, selector) in &parts {
            dataset.check_searchable(&selector.fields)?;
        }
        let (shingle, bands) = (
            self.shingle_for(parts[0].0, &parts[0].1, session)?,
            Bands::new(lowest),
        );
        // Past a point, the system's file cache does as well and gives the memory back.
        let budget = (session.memory_cap() / 4).min(128 << 20);
        let (mut keys, mut ledgers, mut no_key) =
            (BandKeys::new(bands.count, budget), Vec::new(), Vec::new());
        for (dataset, selector) in &parts {
            let mut blank = 0;
            let scan = Scan::new(dataset, std::slice::from_ref(selector), session, "reading");
            ledgers.push(scan.run(
                |rows, _| band_keys(&rows.values[0], shingle, &bands),
                |_, (block, blanks)| {
                    blank += blanks;
                    keys.add(block).map(|()| Decision::Next)
                },
            )?);
            no_key.push(blank);
        }
        session.progress.begin("comparing", None);
        let (buckets, rows, spilled) = (keys.buckets(session)?, keys.rows(), keys.spilled());
        drop(keys);
        let mut space = Candidates::new(buckets, rows, self.method(shingle, lowest), budget);
        parts
            .iter()
            .zip(&ledgers)
            .try_fold(0, |first, (part, ledger)| {
                space
                    .load(part, ledger, first, session)
                    .map(|()| first + ledger.rows)
            })?;
        let spilled = spilled || space.shingles.spilled();
        Ok(Search {
            space: Box::new(space),
            parts,
            ledgers,
            no_key,
            threshold: self.threshold,
            spilled,
        })
    }
}

/// And the number of blank rows.
fn band_keys(values: &[Value], shingle: Shingle, bands: &Bands) -> (BandBlock, u64) {
    let (mut block, mut shingler, mut blank) = (
        BandBlock::new(values.len(), bands.count),
        Shingler::default(),
        0,
    );
    let mut keys = Vec::new();
    for (row, value) in values.iter().enumerate() {
        match shingler.shingles(*value, shingle) {
            [] => blank += 1,
            shingles => bands.keys(shingles, &mut keys),
        }
        keys.drain(..)
            .enumerate()
            .for_each(|(band, key)| block.set(row, band, key));
    }
    (block, blank)
}
