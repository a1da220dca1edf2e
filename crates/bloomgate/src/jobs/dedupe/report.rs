//! The figures of a run.

use serde::Serialize;

use super::Dedupe;
use super::keeper::Gates;
use crate::gate::{Capacity, GateOptions, Kind};
use crate::jobs::sizing::with_headroom;
use crate::jobs::{Inputs, Methods};
use crate::{BloomGate, Gate, Key, Result, Stats};

/// What `dedupe` did. `rows` is `kept` + `dropped`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DedupeReport {
    /// All rows.
    pub rows: u64,
    /// Rows passed on, those with no key among them.
    pub kept: u64,
    /// Rows that the gate had seen.
    pub dropped: u64,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// The gate.
    pub gate: GateReport,
    /// How a near gate compares.
    #[serde(flatten)]
    pub methods: Methods,
    /// Whether this run made its gate in Redis.
    pub created: bool,
    /// The files written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

/// What the filter did, or in a confirmed run, what it would have done alone.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// Whether an exact set had the last word.
    pub confirmed: bool,
    /// The memory of that exact set.
    pub exact_bytes: Option<u64>,
    /// The rate that the filter was sized for.
    pub target_error_rate: f64,
    /// The filter's own figures; its false positives are known only in a confirmed run. A stored
    /// exact gate has no filter beside it, so the figures are the gate's, over all its runs.
    #[serde(flatten)]
    pub filter: Stats,
}

impl Dedupe {
    pub(super) fn describe(&self, gates: &Gates) -> Result<GateReport> {
        let decided = gates.deciding.measure()?;
        let settings = gates.deciding.settings();
        let confirmed = settings.kind == Kind::Exact;
        let exact_bytes = confirmed.then_some(decided.bytes);
        let filter = match &gates.trial {
            Some(trial) => Stats {
                false_positives: Some(gates.false_positives),
                ..trial.stats()
            },
            None if confirmed && !self.is_stored() && self.near.is_none() => {
                self.try_filter(gates.deciding.exact_keys(), &decided)?
            }
            None => decided,
        };
        Ok(GateReport {
            confirmed,
            exact_bytes,
            target_error_rate: settings.error_rate,
            filter,
        })
    }

    /// What a filter would have done in the place of the exact gate that kept these keys.
    fn try_filter(&self, kept: &[Key], exact: &Stats) -> Result<Stats> {
        const STRIDE: usize = 1 << 16;
        let capacity = with_headroom(exact.kept, self.headroom)?;
        let mut trial = BloomGate::with(&GateOptions {
            capacity: Some(Capacity::Keys(capacity)),
            ..self.gate.clone()
        })?;
        for keys in kept.chunks(STRIDE) {
            trial.offer_keys(keys)?;
        }
        let alone = trial.stats();
        Ok(Stats {
            offered: exact.offered,
            dropped: alone.dropped + exact.dropped,
            false_positives: Some(alone.dropped),
            ..alone
        })
    }
}
