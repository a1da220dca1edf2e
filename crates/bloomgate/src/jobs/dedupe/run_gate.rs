//! The gate of a run, wherever it is kept: in memory, in a file or in Redis.

use std::sync::{Arc, Mutex};

use crate::engine::lock;
use crate::gate::{AnyGate, Batch, Change, ExactSetGate, RowKind, Settings, Store};
#[cfg(feature = "redis")]
use crate::gate::{RedisGate, Verdict};
use crate::{Gate, Key, Result, Session, Stats};

/// What a gate said about some keys.
pub(super) struct Verdicts {
    pub(super) new: Vec<bool>,
    /// The positions of the keys that another worker has claimed, and so are not yet new or seen.
    pub(super) claimed: Vec<usize>,
}

/// The key of a row that waits for another worker's claim to become final or lapse.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "redis"), expect(dead_code))]
pub(super) struct HeldKey {
    pub(super) key: Key,
    pub(super) time: Option<i64>,
}

/// What a gate had taken at one moment. [`Keeper::apply`](super::keeper::Keeper::apply) makes that
/// final.
pub(super) enum Commit {
    /// A change to a gate's file.
    Change {
        store: Arc<Mutex<Store>>,
        change: Change,
    },
    /// The claims of this many offers.
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    Claims { offers: u64 },
}

/// What a run needs from its gate. The provided methods suit a gate that no other worker shares.
pub(super) trait RunGate: Send {
    fn gate(&self) -> &dyn Gate;

    fn settings(&self) -> &Settings;

    /// Offers a batch. Its new items are not final until they are committed.
    fn claim(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Verdicts>;

    /// Records `rows` unless the gate has a record already, and returns the record that holds.
    fn propose_row_kind(&mut self, rows: RowKind) -> Result<RowKind>;

    /// The first half of a commit, for a pipeline that goes on deciding while rows are written.
    /// `None` if the gate ends with the run.
    fn cut(&mut self) -> Result<Option<Commit>>;

    /// Makes all that the gate has taken final.
    fn commit(&mut self) -> Result<()>;

    /// The gate's figures, or an error if they cannot be had now.
    fn measure(&self) -> Result<Stats> {
        Ok(self.gate().stats())
    }

    /// The keys of an exact gate in this process, in order of arrival. Other gates give none.
    fn exact_keys(&self) -> &[Key] {
        &[]
    }

    /// Asks again about keys that were claimed. A key whose claim has lapsed is won, and so is new.
    fn reclaim(&mut self, _held: &[HeldKey]) -> Result<Verdicts> {
        unreachable!("only a shared gate says that a key is claimed")
    }

    /// The second half of a [`Commit::Claims`].
    fn commit_claims(&mut self, _offers: u64) -> Result<()> {
        unreachable!("only a shared gate has claims")
    }

    /// Waits until each other worker with claims has shown a sign of life, or has lapsed.
    fn wait_for_silent_workers(&mut self, _session: &Session) -> Result<()> {
        Ok(())
    }
}

/// A gate in this process, and its file if it has one.
pub(super) struct OwnGate {
    gate: Box<dyn AnyGate>,
    /// The store has a lock of its own, so that rows are judged while a change is written.
    store: Option<Arc<Mutex<Store>>>,
}

impl OwnGate {
    pub(super) fn new(gate: Box<dyn AnyGate>, store: Option<Store>) -> Self {
        Self {
            gate,
            store: store.map(|store| Arc::new(Mutex::new(store))),
        }
    }

    /// The gate's record of what a row is.
    pub(super) fn row_kind(&mut self) -> Option<RowKind> {
        self.gate.row_kind().clone()
    }
}

impl RunGate for OwnGate {
    fn gate(&self) -> &dyn Gate {
        &*self.gate
    }

    fn settings(&self) -> &Settings {
        self.gate.settings()
    }

    fn claim(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Verdicts> {
        Ok(Verdicts {
            new: self.gate.offer_batch(batch, times)?,
            claimed: Vec::new(),
        })
    }

    fn propose_row_kind(&mut self, rows: RowKind) -> Result<RowKind> {
        Ok(self.gate.row_kind().get_or_insert(rows).clone())
    }

    fn cut(&mut self) -> Result<Option<Commit>> {
        let Some(store) = &self.store else {
            return Ok(None);
        };
        Ok(Some(Commit::Change {
            store: Arc::clone(store),
            change: lock(store).take_change(&mut *self.gate),
        }))
    }

    fn commit(&mut self) -> Result<()> {
        match &self.store {
            Some(store) => lock(store).commit(&mut *self.gate),
            None => Ok(()),
        }
    }

    fn exact_keys(&self) -> &[Key] {
        self.gate
            .as_exact()
            .map_or_default(ExactSetGate::newest_keys)
    }
}

#[cfg(feature = "redis")]
impl From<Vec<Verdict>> for Verdicts {
    fn from(verdicts: Vec<Verdict>) -> Self {
        let positions = 0..verdicts.len();
        Self {
            new: verdicts
                .iter()
                .map(|&verdict| verdict == Verdict::New)
                .collect(),
            claimed: positions
                .filter(|&at| verdicts[at] == Verdict::Claimed)
                .collect(),
        }
    }
}

#[cfg(feature = "redis")]
impl RunGate for RedisGate {
    fn gate(&self) -> &dyn Gate {
        self
    }

    fn settings(&self) -> &Settings {
        RedisGate::settings(self)
    }

    fn claim(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Verdicts> {
        Ok(self.claim_keys(batch.into_keys()?, times)?.into())
    }

    fn propose_row_kind(&mut self, rows: RowKind) -> Result<RowKind> {
        let in_force = self.propose_row_record(&rows.to_json())?;
        RowKind::from_json(&in_force, self.label())
    }

    fn cut(&mut self) -> Result<Option<Commit>> {
        let offers = self.offers()?;
        Ok(Some(Commit::Claims { offers }))
    }

    fn commit(&mut self) -> Result<()> {
        RedisGate::commit(self)
    }

    fn measure(&self) -> Result<Stats> {
        self.try_stats()
    }

    fn reclaim(&mut self, held: &[HeldKey]) -> Result<Verdicts> {
        let keys: Vec<Key> = held.iter().map(|held| held.key).collect();
        let times: Option<Vec<i64>> = held.iter().map(|held| held.time).collect();
        Ok(self.reclaim_keys(&keys, times.as_deref())?.into())
    }

    fn commit_claims(&mut self, offers: u64) -> Result<()> {
        self.commit_through(offers)
    }

    fn wait_for_silent_workers(&mut self, session: &Session) -> Result<()> {
        RedisGate::wait_for_silent_workers(self, session)
    }
}
