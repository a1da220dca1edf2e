//! The gate of a run: asking it, and making its keys final once their rows are delivered.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard};

use bloomgate_core::count_flags;

use crate::engine::lock;
use crate::gate::{AnyGate, Change, NearGate, RowKind, Settings, Sketch, Store, Stored};
#[cfg(feature = "redis")]
use crate::gate::{RedisGate, Verdict};
use crate::{BloomGate, ExactSetGate, Gate, Key, Result, Session, Stats};

pub(super) enum RunGate {
    Keys(Box<dyn AnyGate>),
    Near(Box<NearGate>),
    #[cfg(feature = "redis")]
    Redis(Box<RedisGate>),
}

impl RunGate {
    pub(super) fn settings(&self) -> &Settings {
        match self {
            Self::Keys(gate) => gate.settings(),
            Self::Near(gate) => gate.settings(),
            #[cfg(feature = "redis")]
            Self::Redis(gate) => gate.settings(),
        }
    }

    /// The gate, if it is in this process.
    pub(super) fn local(&mut self) -> Option<&mut dyn Stored> {
        match self {
            Self::Keys(gate) => Some(&mut **gate),
            Self::Near(gate) => Some(&mut **gate),
            #[cfg(feature = "redis")]
            Self::Redis(_) => None,
        }
    }

    fn stats(&self) -> Stats {
        match self {
            Self::Keys(gate) => gate.stats(),
            Self::Near(gate) => gate.stats(),
            #[cfg(feature = "redis")]
            Self::Redis(gate) => gate.stats(),
        }
    }

    /// The keys, if it is an exact gate in this process.
    pub(super) fn exact_keys(&self) -> &[Key] {
        let Self::Keys(gate) = self else { return &[] };
        match (&**gate as &dyn Any).downcast_ref::<ExactSetGate>() {
            Some(exact) => exact.newest_keys(),
            None => &[],
        }
    }
}

/// What a gate said about some keys.
pub(super) struct Verdicts {
    pub(super) new: Vec<bool>,
    /// The positions of the keys that another worker has claimed. They are neither new nor seen yet.
    pub(super) claimed: Vec<usize>,
}

impl Verdicts {
    fn settled(new: Vec<bool>) -> Self {
        Self {
            new,
            claimed: Vec::new(),
        }
    }

    #[cfg(feature = "redis")]
    fn of(verdicts: &[Verdict]) -> Self {
        let new = verdicts
            .iter()
            .map(|verdict| *verdict == Verdict::New)
            .collect();
        let claimed = (0..verdicts.len())
            .filter(|&at| verdicts[at] == Verdict::Claimed)
            .collect();
        Self { new, claimed }
    }
}

/// The key of a row that waits for another worker's claim to become final or lapse.
#[derive(Clone, Copy)]
pub(super) struct HeldKey {
    pub(super) key: Key,
    pub(super) time: Option<i64>,
}

/// The gate that decides, and beside an exact one, the filter whose mistakes are counted.
pub(super) struct Gates {
    pub(super) judge: RunGate,
    pub(super) trial: Option<BloomGate>,
    pub(super) false_positives: u64,
    /// This run's own counts. A stored gate's include other runs.
    pub(super) offered: u64,
    pub(super) kept: u64,
}

fn offer_keys(gate: &mut dyn Gate, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<bool>> {
    match times {
        Some(times) => gate.offer_keys_at(keys, times),
        None => gate.offer_keys(keys),
    }
}

impl Gates {
    pub(super) fn offer(
        &mut self,
        keys: &[Key],
        sketches: Vec<Sketch>,
        times: Option<&[i64]>,
    ) -> Result<Verdicts> {
        let verdicts = match &mut self.judge {
            RunGate::Keys(gate) => Verdicts::settled(offer_keys(&mut **gate, keys, times)?),
            RunGate::Near(gate) => Verdicts::settled(gate.offer_sketches(sketches, times)?),
            #[cfg(feature = "redis")]
            RunGate::Redis(gate) => Verdicts::of(&gate.claim_keys(keys, times)?),
        };
        self.offered += keys.len() as u64;
        self.kept += count_flags(&verdicts.new);
        if let Some(trial) = &mut self.trial {
            let passed = offer_keys(trial, keys, times)?;
            let lost = verdicts
                .new
                .iter()
                .zip(passed)
                .filter(|(new, passed)| **new & !passed);
            self.false_positives += lost.count() as u64;
        }
        Ok(verdicts)
    }

    /// Asks again about keys that were claimed. A key whose claim has lapsed is won, and so is new.
    #[cfg_attr(not(feature = "redis"), expect(unused_variables))]
    pub(super) fn offer_again(
        &mut self,
        held: impl Iterator<Item = HeldKey> + Clone,
    ) -> Result<Verdicts> {
        match &mut self.judge {
            #[cfg(feature = "redis")]
            RunGate::Redis(gate) => {
                let keys: Vec<Key> = held.clone().map(|held| held.key).collect();
                let times: Option<Vec<i64>> = held.map(|held| held.time).collect();
                let verdicts = Verdicts::of(&gate.reclaim_keys(&keys, times.as_deref())?);
                self.kept += count_flags(&verdicts.new);
                Ok(verdicts)
            }
            _ => unreachable!("only a gate in Redis has other workers"),
        }
    }

    /// Waits until each other worker with claims has shown a sign of life, or has lapsed.
    #[cfg_attr(not(feature = "redis"), expect(unused_variables))]
    pub(super) fn wait_for_silent_workers(&mut self, session: &Session) -> Result<()> {
        #[cfg(feature = "redis")]
        if let RunGate::Redis(gate) = &mut self.judge {
            gate.wait_for_silent_workers(session)?;
        }
        Ok(())
    }

    /// Records `rows` unless the gate has a record already, and returns the record that holds.
    pub(super) fn propose_row_kind(&mut self, rows: RowKind) -> Result<RowKind> {
        match &mut self.judge {
            RunGate::Keys(gate) => Ok(gate.row_kind().get_or_insert(rows).clone()),
            RunGate::Near(gate) => Ok(gate.row_kind().get_or_insert(rows).clone()),
            #[cfg(feature = "redis")]
            RunGate::Redis(gate) => {
                RowKind::from_json(&gate.propose_row_record(&rows.to_json())?, gate.label())
            }
        }
    }

    /// The filter's figures if there is one, with the counts of the gate that decides.
    pub(super) fn stats(&self) -> Stats {
        let judge = self.judge.stats();
        let Some(trial) = self.trial.as_ref().map(Gate::stats) else {
            return judge;
        };
        Stats {
            bytes: judge.bytes + trial.bytes,
            fill_ratio: trial.fill_ratio,
            error_rate: trial.error_rate,
            growths: trial.growths,
            false_positives: Some(self.false_positives),
            ..judge
        }
    }
}

/// What a gate had taken at one moment. [`Keeper::apply`] makes that final.
pub(super) enum Commit {
    Change(Change),
    /// The claims of this many offers.
    #[cfg(feature = "redis")]
    Claims(u64),
}

/// A run's gates, and the file of a gate that has one.
pub(super) struct Keeper {
    pub(super) gates: Arc<Mutex<Gates>>,
    store: Option<Mutex<Store>>,
}

impl Keeper {
    pub(super) fn new(judge: RunGate, store: Option<Store>, trial: Option<BloomGate>) -> Self {
        let gates = Gates {
            judge,
            trial,
            false_positives: 0,
            offered: 0,
            kept: 0,
        };
        Self {
            gates: Arc::new(Mutex::new(gates)),
            store: store.map(Mutex::new),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Gates> {
        lock(&self.gates)
    }

    /// The first half of a commit, for a pipeline that goes on deciding while rows are written.
    /// `None` if the gate ends with the run.
    pub(super) fn cut(&self, gates: &mut Gates) -> Result<Option<Commit>> {
        #[cfg(feature = "redis")]
        if let RunGate::Redis(gate) = &gates.judge {
            return Ok(Some(Commit::Claims(gate.offers()?)));
        }
        match (&self.store, gates.judge.local()) {
            (Some(store), Some(gate)) => Ok(Some(Commit::Change(lock(store).take_change(gate)))),
            _ => Ok(None),
        }
    }

    /// Takes commits in the order in which they were cut.
    pub(super) fn apply(&self, commit: Commit) -> Result<()> {
        match commit {
            Commit::Change(change) => {
                lock(self.store.as_ref().expect("a change comes from a store")).apply(change)
            }
            #[cfg(feature = "redis")]
            Commit::Claims(offers) => match &mut self.lock().judge {
                RunGate::Redis(gate) => gate.commit_through(offers),
                _ => unreachable!("claims come from a gate in Redis"),
            },
        }
    }

    /// Makes all that the gate has taken final.
    pub(super) fn commit(&self) -> Result<()> {
        let judge = &mut self.lock().judge;
        #[cfg(feature = "redis")]
        if let RunGate::Redis(gate) = judge {
            return gate.commit();
        }
        match (&self.store, judge.local()) {
            (Some(store), Some(gate)) => lock(store).commit_any(gate),
            _ => Ok(()),
        }
    }

    /// The figures of the gate that decides.
    pub(super) fn measure(&self) -> Result<Stats> {
        match &self.lock().judge {
            #[cfg(feature = "redis")]
            RunGate::Redis(gate) => gate.try_stats(),
            local => Ok(local.stats()),
        }
    }
}
