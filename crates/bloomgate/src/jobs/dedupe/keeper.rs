//! The gates of a run as its threads share them, and the run's own counts.

use std::sync::{Arc, Mutex, MutexGuard};

use bloomgate_core::count_flags;

use super::run_gate::{Commit, HeldKey, RunGate, Verdicts};
use crate::engine::lock;
use crate::gate::{Batch, MetricsServer, count_false_positives};
use crate::{BloomGate, Gate, Result, Stats};

/// The gate that decides, and beside an exact one, the filter whose mistakes are counted.
pub(super) struct Gates {
    pub(super) deciding: Box<dyn RunGate>,
    pub(super) trial: Option<BloomGate>,
    /// The new keys that the trial filter called seen.
    pub(super) false_positives: u64,
    /// This run's own counts. A stored gate's counts include other runs.
    pub(super) offered: u64,
    pub(super) kept: u64,
}

impl Gates {
    pub(super) fn offer(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Verdicts> {
        let keys = match batch {
            Batch::Keys(keys) => Some(keys),
            Batch::Sketches(_) => None,
        };
        let verdicts = self.deciding.claim(batch, times)?;
        self.offered += verdicts.new.len() as u64;
        self.kept += count_flags(&verdicts.new);
        if let Some(trial) = &mut self.trial
            && let Some(keys) = keys
        {
            let passed = trial.offer_batch(Batch::Keys(keys), times)?;
            self.false_positives += count_false_positives(&verdicts.new, &passed);
        }
        Ok(verdicts)
    }

    /// Asks again about keys that were claimed, and counts the keys that are won.
    pub(super) fn offer_again(&mut self, held: &[HeldKey]) -> Result<Verdicts> {
        let verdicts = self.deciding.reclaim(held)?;
        self.kept += count_flags(&verdicts.new);
        Ok(verdicts)
    }

    /// The trial filter's figures if there is one, with the counts of the gate that decides.
    fn stats(&self) -> Stats {
        let deciding = self.deciding.gate().stats();
        let Some(trial) = self.trial.as_ref().map(Gate::stats) else {
            return deciding;
        };
        Stats {
            bytes: deciding.bytes + trial.bytes,
            fill_ratio: trial.fill_ratio,
            error_rate: trial.error_rate,
            growths: trial.growths,
            false_positives: Some(self.false_positives),
            ..deciding
        }
    }
}

/// Holds a run's gates for all of its threads.
pub(super) struct Keeper {
    gates: Arc<Mutex<Gates>>,
}

impl Keeper {
    pub(super) fn new(deciding: Box<dyn RunGate>, trial: Option<BloomGate>) -> Self {
        let gates = Gates {
            deciding,
            trial,
            false_positives: 0,
            offered: 0,
            kept: 0,
        };
        Self {
            gates: Arc::new(Mutex::new(gates)),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Gates> {
        lock(&self.gates)
    }

    /// The second half of a commit. Commits must come in the order in which they were cut.
    pub(super) fn apply(&self, commit: Commit) -> Result<()> {
        match commit {
            Commit::Change { store, change } => lock(&store).apply(change),
            Commit::Claims { offers } => self.lock().deciding.commit_claims(offers),
        }
    }

    /// Makes all that the gate has taken final.
    pub(super) fn commit(&self) -> Result<()> {
        self.lock().deciding.commit()
    }

    /// The figures of the gate that decides.
    pub(super) fn measure(&self) -> Result<Stats> {
        self.lock().deciding.measure()
    }

    pub(super) fn serve_metrics(&self, address: &str) -> Result<MetricsServer> {
        // The server's thread outlives the run by a moment, and must not keep the gate's file open.
        let gates = Arc::downgrade(&self.gates);
        MetricsServer::start(address, move || {
            gates.upgrade().map_or_default(|gates| lock(&gates).stats())
        })
    }
}
