//! Where a run's gate lives, and how its keys are made final once their rows are written.

use std::any::Any;
use std::sync::Mutex;

use crate::engine::lock;
use crate::gate::{AnyGate, Store};
use crate::{ExactSetGate, Gate, Key, Result, SharedGate, Stats};

/// Makes final what the gate had taken when this was made.
pub(super) type Commit<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

pub(super) trait Keeper: Sync {
    /// A handle on the gate.
    fn gate(&self) -> Box<dyn Gate + Send>;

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
pub(super) struct Local {
    gate: SharedGate<Box<dyn AnyGate>>,
    store: Option<Mutex<Store>>,
}

impl Local {
    pub(super) fn keeping(gate: Box<dyn AnyGate>, store: Option<Store>) -> Box<dyn Keeper> {
        Box::new(Self { gate: SharedGate::new(gate), store: store.map(Mutex::new) })
    }
}

impl Keeper for Local {
    fn gate(&self) -> Box<dyn Gate + Send> {
        Box::new(self.gate.clone())
    }

    fn cut(&self) -> Result<Option<Commit<'_>>> {
        Ok(self.store.as_ref().map(|store| {
            let change = lock(store).take_change(&mut **self.gate.lock());
            Box::new(move || lock(store).apply(change)) as Commit
        }))
    }

    fn finish(&self) -> Result<Stats> {
        self.store.iter().try_for_each(|store| lock(store).commit(&mut **self.gate.lock()))?;
        Ok(self.gate.stats())
    }

    fn visit_keys(&self, visit: &mut dyn FnMut(&[Key]) -> Result<()>) -> Result<()> {
        let gate = self.gate.lock();
        let exact = (&**gate as &dyn Any).downcast_ref::<ExactSetGate>();
        exact.map_or(Ok(()), |exact| exact.newest_keys().chunks(1 << 16).try_for_each(visit))
    }
}

#[cfg(feature = "redis")]
impl Keeper for SharedGate<crate::gate::RedisGate> {
    fn gate(&self) -> Box<dyn Gate + Send> {
        Box::new(self.clone())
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
