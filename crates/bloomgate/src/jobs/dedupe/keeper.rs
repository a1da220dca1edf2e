//! Where a run's gate lives, and how its keys are made final once their rows are written.

use std::any::Any;
use std::sync::Mutex;

use crate::engine::lock;
use crate::gate::{AnyGate, NearGate, Store, Stored};
use crate::{ExactSetGate, Gate, Key, Result, SharedGate, Stats};

/// Makes final what the gate had taken when this was made.
pub(super) type Commit<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// A handle on the gate that decides.
pub(super) enum Judge {
    Keys(Box<dyn Gate + Send>),
    Near(SharedGate<Box<NearGate>>),
}

pub(super) trait Keeper: Sync {
    fn judge(&self) -> Judge;

    /// The first half of a commit, for a pipeline that goes on deciding while rows are written.
    /// `None` if the gate ends with the run.
    fn cut(&self) -> Result<Option<Commit<'_>>>;

    /// Commits everything, and measures the gate.
    fn finish(&self) -> Result<Stats>;

    /// Gives `visit` the keys of the gate, if it is an exact one in memory.
    fn visit_keys(&self, _visit: &mut dyn FnMut(&[Key]) -> Result<()>) -> Result<()> {
        Ok(())
    }
}

/// A gate in memory, and its file if it has one.
pub(super) struct Local<G: ?Sized> {
    gate: SharedGate<Box<G>>,
    store: Option<Mutex<Store>>,
}

impl<G: ?Sized> Local<G> {
    pub(super) fn new(gate: Box<G>, store: Option<Store>) -> Box<Self> {
        Box::new(Self { gate: SharedGate::new(gate), store: store.map(Mutex::new) })
    }

    fn take_change(&self, gate: &mut dyn Stored) -> Option<Commit<'_>> {
        self.store.as_ref().map(|store| {
            let change = lock(store).take_change(gate);
            Box::new(move || lock(store).apply(change)) as Commit
        })
    }

    fn commit(&self, gate: &mut dyn Stored) -> Result<()> {
        self.store.iter().try_for_each(|store| lock(store).commit_any(gate))
    }
}

impl Keeper for Local<dyn AnyGate> {
    fn judge(&self) -> Judge {
        Judge::Keys(Box::new(self.gate.clone()))
    }

    fn cut(&self) -> Result<Option<Commit<'_>>> {
        Ok(self.take_change(&mut **self.gate.lock()))
    }

    fn finish(&self) -> Result<Stats> {
        let gate = &mut **self.gate.lock();
        self.commit(gate).map(|()| gate.stats())
    }

    fn visit_keys(&self, visit: &mut dyn FnMut(&[Key]) -> Result<()>) -> Result<()> {
        let gate = self.gate.lock();
        let exact = (&**gate as &dyn Any).downcast_ref::<ExactSetGate>();
        exact.map_or(Ok(()), |exact| exact.newest_keys().chunks(1 << 16).try_for_each(visit))
    }
}

impl Keeper for Local<NearGate> {
    fn judge(&self) -> Judge {
        Judge::Near(self.gate.clone())
    }

    fn cut(&self) -> Result<Option<Commit<'_>>> {
        Ok(self.take_change(&mut **self.gate.lock()))
    }

    fn finish(&self) -> Result<Stats> {
        let gate = &mut **self.gate.lock();
        self.commit(gate).map(|()| gate.stats())
    }
}

#[cfg(feature = "redis")]
impl Keeper for SharedGate<crate::gate::RedisGate> {
    fn judge(&self) -> Judge {
        Judge::Keys(Box::new(self.clone()))
    }

    fn cut(&self) -> Result<Option<Commit<'_>>> {
        let offers = self.lock().offers()?;
        Ok(Some(Box::new(move || self.lock().commit_through(offers))))
    }

    fn finish(&self) -> Result<Stats> {
        let mut gate = self.lock();
        gate.commit().and_then(|()| gate.try_stats())
    }
}
