//! Near-duplicates. One pass finds the rows that share a band, a second takes the shingles of those
//! alone, and every match is then verified on them.

mod buckets;
mod candidates;
mod lists;
mod verify;

use std::sync::{Mutex, PoisonError};

use bloomgate_core::text::{Bands, Shingle, Shingler, Words};
use buckets::{BandBlock, BandKeys};
use candidates::Candidates;
use serde::Serialize;
use verify::NearSpace;

use super::search::{Space, SpaceBuilder};
use super::{Filing, Signer};
use crate::engine::{Decision, Ledger, Scan, lock};
use crate::key::Matcher;
use crate::plan::{Part, Plan, Selection};
use crate::read::Rows;
use crate::spec::Near;
use crate::{Result, Session};

/// From about this many words, one changed word leaves word 5-grams at 0.8.
const DOCUMENT_WORDS: usize = 50;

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
    /// The method of a search whose bands find the pairs down to the similarity `lowest`.
    pub(crate) fn method(&self, shingle: Shingle, lowest: f64) -> NearMethod {
        let bands = Bands::new(lowest);
        NearMethod {
            threshold: self.threshold,
            shingle,
            shingle_chosen: self.shingle.is_none(),
            bands: bands.count,
            band_width: bands.width,
            miss_chance: bands.miss_chance(self.threshold),
        }
    }
}

/// Collects every row's band keys.
pub(super) struct Builder {
    method: NearMethod,
    bands: Bands,
    /// The bytes of band keys, and later of shingles, that stay in memory.
    budget: u64,
    filed: Mutex<Filed>,
}

struct Filed {
    keys: BandKeys,
    /// For each part, its rows with no shingle.
    keyless: Vec<u64>,
}

impl Builder {
    pub(super) fn new(near: Near, plan: &Plan, session: &Session) -> Result<Self> {
        let shingle = match near.shingle {
            Some(shingle) => shingle,
            None => suitable_shingle(&plan.parts[plan.subject()], session)?,
        };
        let lowest = plan.lowest_threshold.unwrap_or(near.threshold);
        let bands = Bands::new(lowest);
        // Past a point, the system's file cache does as well and gives the memory back.
        let budget = (session.memory_cap() / 4).min(128 << 20);
        let filed = Filed {
            keys: BandKeys::new(bands.count, budget),
            keyless: vec![0; plan.parts.len()],
        };
        Ok(Self {
            method: near.method(shingle, lowest),
            bands,
            budget,
            filed: Mutex::new(filed),
        })
    }
}

impl Signer for Builder {
    fn sign<'a>(&'a self, part: usize, rows: &Rows, _: &mut Matcher) -> Filing<'a> {
        let mut block = BandBlock::new(rows.len(), self.bands.count);
        let mut shingler = Shingler::default();
        let mut keys = Vec::new();
        let mut keyless = 0;
        for (row, value) in rows.values[Selection::KEY].iter().enumerate() {
            match shingler.shingles(*value, self.method.shingle) {
                [] => keyless += 1,
                shingles => self.bands.keys(shingles, &mut keys),
            }
            for (band, key) in keys.drain(..).enumerate() {
                block.set(row, band, key);
            }
        }
        Box::new(move |_| {
            let mut filed = lock(&self.filed);
            filed.keyless[part] += keyless;
            filed.keys.add(block)
        })
    }
}

impl SpaceBuilder for Builder {
    fn build(
        self: Box<Self>,
        plan: &Plan,
        ledgers: &[Ledger],
        session: &Session,
    ) -> Result<Box<dyn Space>> {
        let Filed { keys, keyless } = self
            .filed
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        session.progress.begin("comparing", None);
        let buckets = keys.buckets(session)?;
        let rows = keys.rows();
        let keys_spilled = keys.spilled();
        drop(keys);

        let mut candidates = Candidates::new(buckets, rows, self.budget);
        let mut first_row = 0;
        for (part, ledger) in plan.parts.iter().zip(ledgers) {
            candidates.load(part, ledger, first_row, self.method.shingle, session)?;
            first_row += ledger.rows;
        }
        Ok(Box::new(NearSpace {
            candidates,
            method: self.method,
            keyless,
            keys_spilled,
        }))
    }
}

/// Word 5-grams if most of the first rows are documents, and otherwise character 5-grams.
fn suitable_shingle(part: &Part, session: &Session) -> Result<Shingle> {
    let mut words = Words::default();
    let mut hashes = Vec::new();
    let mut lengths = Vec::new();
    let measure = |rows: &Rows, ()| {
        for value in rows.values[Selection::KEY]
            .iter()
            .take(Near::SAMPLE_ROWS - lengths.len())
        {
            words.hashes(*value, &mut hashes);
            lengths.push(hashes.len());
        }
        Ok(if lengths.len() < Near::SAMPLE_ROWS {
            Decision::Next
        } else {
            Decision::Stop
        })
    };
    Scan::new(
        &part.dataset,
        part.selection.key_only(),
        session,
        "choosing shingles",
    )
    .run(|_, _| (), measure)?;
    let texts = lengths.iter().filter(|length| **length > 0).count();
    let documents = lengths
        .iter()
        .filter(|length| **length >= DOCUMENT_WORDS)
        .count();
    Ok(if 2 * documents > texts {
        Shingle::Word(5)
    } else {
        Shingle::Char(5)
    })
}
