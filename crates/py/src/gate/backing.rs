//! What stands behind a Python gate.

use bloomgate::gate::{AnyGate, Gate, OnFull, RedisGate, Settings, Store};
use bloomgate::{Error, NullGate, Result, Stats};

pub enum Backing {
    Null(NullGate),
    Local {
        gate: Box<dyn AnyGate>,
        store: Option<Store>,
    },
    Redis(Box<RedisGate>),
    /// A gate whose store was let go of. A file's gate can still be measured and saved.
    Closed(Option<Box<dyn AnyGate>>),
}

#[cold]
fn closed() -> Error {
    Error::Options("this gate is closed".into())
}

impl Backing {
    pub fn in_memory(gate: Box<dyn AnyGate>) -> Self {
        Self::Local { gate, store: None }
    }

    pub fn in_file(gate: Box<dyn AnyGate>, store: Store) -> Self {
        Self::Local {
            gate,
            store: Some(store),
        }
    }

    /// The gate, for as long as it takes offers.
    #[inline(always)]
    pub fn gate(&mut self) -> Result<&mut dyn Gate> {
        match self {
            Self::Local { gate, .. } => Ok(&mut **gate),
            Self::Null(gate) => Ok(gate),
            Self::Redis(gate) => Ok(&mut **gate),
            Self::Closed(_) => Err(closed()),
        }
    }

    /// The gate, if this process holds its keys.
    pub fn local(&mut self) -> Result<&mut dyn AnyGate> {
        let problem = match self {
            Self::Local { gate, .. } | Self::Closed(Some(gate)) => return Ok(&mut **gate),
            Self::Null(_) => "a NullGate holds nothing to save or merge",
            Self::Redis(_) | Self::Closed(None) => "a gate in Redis cannot be saved or merged",
        };
        Err(Error::Options(problem.into()))
    }

    /// The gate of a backing that was opened in Redis.
    pub fn redis(&mut self) -> Result<&mut RedisGate> {
        match self {
            Self::Redis(gate) => Ok(gate),
            _ => Err(closed()),
        }
    }

    pub fn settings(&self) -> Option<&Settings> {
        match self {
            Self::Local { gate, .. } => Some(gate.settings()),
            Self::Redis(gate) => Some(gate.settings()),
            Self::Null(_) | Self::Closed(_) => None,
        }
    }

    pub fn has_file(&self) -> bool {
        matches!(self, Self::Local { store: Some(_), .. })
    }

    /// Whether the gate refuses keys when it is full. Such a gate must see a whole batch at once:
    /// if a later part failed, the caller would never get the verdicts on the earlier parts.
    pub fn can_refuse(&self) -> bool {
        self.settings()
            .is_some_and(|settings| settings.on_full == OnFull::Error)
    }

    pub fn stats(&mut self) -> Result<Stats> {
        match self {
            Self::Redis(gate) => gate.try_stats(),
            Self::Closed(Some(gate)) => Ok(gate.stats()),
            _ => Ok(self.gate()?.stats()),
        }
    }

    pub fn clear(&mut self) -> Result<()> {
        match self {
            Self::Null(_) => Ok(()),
            Self::Local { gate, .. } | Self::Closed(Some(gate)) => gate.clear(),
            Self::Redis(gate) => gate.clear(),
            Self::Closed(None) => Err(closed()),
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        match self {
            Self::Local {
                gate,
                store: Some(store),
            } => store.commit(&mut **gate),
            Self::Redis(gate) => gate.commit(),
            _ => Ok(()),
        }
    }

    /// Moves the backing out, and leaves a closed one.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Closed(None))
    }

    /// Lets go of the store without committing, and says whether that left keys out.
    pub fn release(&mut self) -> bool {
        match self.take() {
            Self::Local {
                gate,
                store: Some(store),
            } => {
                let is_behind = store.is_behind(&*gate);
                *self = Self::Closed(Some(gate));
                is_behind
            }
            Self::Redis(gate) => gate.is_behind(),
            without_store => {
                *self = without_store;
                false
            }
        }
    }
}
