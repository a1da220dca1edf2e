//! Each leaked row with its closest match in each source, in the order of the rows.

use std::sync::Mutex;

use super::overlap::Match;
use super::{Leakage, LeakedRow, Scanned};
use crate::engine::{Decision, RowOrder, Scan, lock};
use crate::jobs::similar;
use crate::read::Rows;
use crate::write::{Evidence, Proof};
use crate::{Result, Session};

/// From the closest. The second stands for the job's own level across splits.
const REASONS: [&str; 4] = ["exact", "", "near", "semantic"];

/// In a form that sorts by source and then by closeness.
fn packed(source: usize, reason: usize, source_row: u64, similarity: f64) -> u128 {
    (source as u128) << 116
        | (reason as u128) << 112
        | u128::from(source_row) << 64
        | u128::from(similarity.to_bits())
}

/// For each target.
pub(super) struct Listing(Vec<Mutex<RowOrder>>);

impl Listing {
    pub(super) fn new(splits: &[Scanned], session: &Session) -> Self {
        Self(
            splits
                .iter()
                .map(|split| {
                    RowOrder::new(split.ledger.rows, 0.2 / splits.len() as f64, session).into()
                })
                .collect(),
        )
    }

    pub(super) fn add_equal(&self, target: usize, matches: &[Match]) -> Result<()> {
        lock(&self.0[target]).add(matches.iter().map(|found| {
            (
                found.row,
                packed(found.source, (!found.exact).into(), found.source_row, 1.0),
            )
        }))
    }

    pub(super) fn add_similar(
        &self,
        (source, target): (usize, usize),
        reason: &str,
        matches: &[similar::Match],
    ) -> Result<()> {
        let reason = REASONS
            .iter()
            .position(|known| *known == reason)
            .unwrap_or_default();
        lock(&self.0[target]).add(matches.iter().map(|found| {
            (
                found.row,
                packed(source, reason, found.matched, found.similarity),
            )
        }))
    }

    /// Writes the evidence, and returns the rows if the job lists them.
    pub(super) fn finish(
        self,
        job: &Leakage,
        splits: &[Scanned],
        mut evidence: Option<&mut Evidence>,
        session: &Session,
    ) -> Result<Vec<LeakedRow>> {
        let (locators, mut listed) = (
            splits
                .iter()
                .map(|split| split.ledger.locator())
                .collect::<Vec<_>>(),
            Vec::new(),
        );
        for (target, split) in splits.iter().enumerate().skip(1) {
            let ordered = &mut *lock(&self.0[target]);
            let mut take = |rows| -> Result<Vec<_>> {
                let closest = ordered
                    .take(rows)?
                    .chunk_by(|one, next| (one.0, one.1 >> 116) == (next.0, next.1 >> 116));
                let unpack = |&(row, bits): &(u64, u128)| {
                    let reason = Some(REASONS[(bits >> 112) as usize % 4])
                        .filter(|reason| !reason.is_empty());
                    let (source, source_row) =
                        ((bits >> 116) as usize, (bits >> 64) as u64 % (1 << 48));
                    let reason = reason.unwrap_or(job.matching.across_splits().name());
                    LeakedRow {
                        target,
                        row,
                        source,
                        source_row,
                        reason,
                        similarity: f64::from_bits(bits as u64),
                    }
                };
                Ok(closest.map(|matches| unpack(&matches[0])).collect())
            };
            let Some(evidence) = &mut evidence else {
                listed.append(&mut take(0..split.ledger.rows)?);
                continue;
            };
            let record = |rows: &Rows, ()| {
                for leak @ LeakedRow {
                    row,
                    source,
                    source_row,
                    reason,
                    similarity,
                    ..
                } in take(rows.numbers())?
                {
                    let proof = Proof {
                        matched: locators[source].locate(source_row),
                        reason,
                        similarity,
                        more: "",
                    };
                    evidence.record(rows, row, &locators[target], proof)?;
                    listed.extend(job.list_matches.then_some(leak));
                }
                Ok(Decision::Next)
            };
            let scan = Scan::new(split.dataset, &split.selectors, session, "writing matches");
            scan.revisiting(&split.ledger, &|_, _| true)
                .run(|_, _| (), record)?;
        }
        Ok(listed)
    }
}
