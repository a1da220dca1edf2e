//! The fingerprints of a plan's parts, taken from the pass of another job.

use std::sync::Mutex;

use super::content::{STRICTEST, Sum, WAYS};
use super::digest::digest;
use crate::engine::{Ledger, lock};
use crate::key::{Encoder, Matcher};
use crate::levels::{Filing, Signer};
use crate::plan::Plan;
use crate::read::Rows;
use crate::report::DatasetPrint;
use crate::{Key, Result, Session};

/// Sums the keys of each part's rows. The plan must read whole rows.
pub(in crate::jobs) struct RowDigests<'a> {
    plan: &'a Plan,
    sums: Mutex<Vec<Sum>>,
}

impl<'a> RowDigests<'a> {
    pub(in crate::jobs) fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            sums: Mutex::new(vec![Sum::default(); plan.parts.len()]),
        }
    }

    /// Also hashes the bytes of each part's files.
    pub(in crate::jobs) fn finish(
        &self,
        ledgers: &[Ledger],
        session: &Session,
    ) -> Result<Vec<DatasetPrint>> {
        let sums = lock(&self.sums);
        let mut prints = Vec::new();
        for (position, part) in self.plan.parts.iter().enumerate() {
            prints.push(DatasetPrint {
                name: part.name.clone(),
                digest: digest(&part.dataset, session)?.map(|digest| digest.to_string()),
                rows: Some(ledgers[position].rows),
                rows_digest: Some(sums[position].digest().to_string()),
                saved: false,
            });
        }
        Ok(prints)
    }
}

impl Signer for RowDigests<'_> {
    fn sign<'a>(&'a self, part: usize, rows: &Rows, hasher: &mut Matcher) -> Filing<'a> {
        let strictest = WAYS[STRICTEST];
        let whole_row = self.plan.parts[part]
            .selection
            .whole_row
            .expect("the plan reads whole rows");
        let mut encoder = Encoder::default();
        let mut keys: Vec<Key> = rows.values[whole_row]
            .iter()
            .map(|row| strictest.key(*row, hasher, &mut encoder))
            .collect();
        keys.retain(|key| *key != Key::NONE);
        Box::new(move |_| {
            lock(&self.sums)[part].add(&keys);
            Ok(())
        })
    }
}
