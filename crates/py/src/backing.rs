//! What stands behind a Python gate.

use std::time::Duration;

use bloomgate::gate::{AnyGate, Gate, OnFull, RedisGate, Settings, Store};
use bloomgate::{Error, Key, NullGate, Stats};

pub enum Backing {
    Null(NullGate),
    Local(Box<dyn AnyGate>, Option<Store>),
    Redis(Box<RedisGate>),
    /// Its store was let go of. A file's gate can still be measured.
    Closed(Option<Box<dyn AnyGate>>),
}

fn closed() -> Error {
    Error::Options("this gate is closed".into())
}

impl Backing {
    #[inline(always)]
    pub fn gate(&mut self) -> Result<&mut dyn Gate, Error> {
        match self {
            Self::Local(gate, _) => Ok(&mut **gate),
            Self::Null(gate) => Ok(gate),
            Self::Redis(gate) => Ok(&mut **gate),
            Self::Closed(..) => Err(closed()),
        }
    }

    pub fn settings(&self) -> Option<&Settings> {
        match self {
            Self::Local(gate, _) => Some(gate.settings()),
            Self::Redis(gate) => Some(gate.settings()),
            _ => None,
        }
    }

    pub fn stats(&mut self) -> Result<Stats, Error> {
        match self {
            Self::Redis(gate) => gate.try_stats(),
            Self::Closed(Some(gate)) => Ok(gate.stats()),
            _ => Ok(self.gate()?.stats()),
        }
    }

    /// Such a gate must see a whole batch at once: if a later part failed, the caller would never
    /// get the verdicts on the earlier ones.
    pub fn can_refuse(&self) -> bool {
        self.settings()
            .is_some_and(|settings| settings.on_full == OnFull::Error)
    }

    pub fn local(&mut self) -> Result<&mut dyn AnyGate, Error> {
        match self {
            Self::Local(gate, _) | Self::Closed(Some(gate)) => Ok(&mut **gate),
            Self::Null(_) => Err(Error::Options(
                "a NullGate holds nothing to save or merge".into(),
            )),
            _ => Err(Error::Options(
                "a gate in Redis cannot be saved or merged".into(),
            )),
        }
    }

    /// The gate of a backing that was opened in Redis.
    pub fn redis(&mut self) -> Result<&mut RedisGate, Error> {
        match self {
            Self::Redis(gate) => Ok(gate),
            _ => Err(closed()),
        }
    }

    pub fn clear(&mut self) -> Result<(), Error> {
        match self {
            Self::Null(_) => Ok(()),
            Self::Redis(gate) => gate.clear(),
            Self::Closed(None) => self.gate().map(drop),
            _ => self.local()?.clear(),
        }
    }

    pub fn commit(&mut self) -> Result<(), Error> {
        match self {
            Self::Local(gate, Some(store)) => store.commit(&mut **gate),
            Self::Redis(gate) => gate.commit(),
            _ => Ok(()),
        }
    }

    /// Lets go of the store without committing, and says whether that left keys out.
    pub fn release(&mut self) -> bool {
        let is_behind;
        (is_behind, *self) = match std::mem::replace(self, Self::Closed(None)) {
            Self::Local(gate, Some(store)) => (store.is_behind(&*gate), Self::Closed(Some(gate))),
            Self::Redis(gate) => (gate.is_behind(), Self::Closed(None)),
            other => (false, other),
        };
        is_behind
    }

    /// Asks about the keys that are not [`Key::NONE`]; the others are always new.
    pub fn ask(&mut self, keys: &[Key], question: &Question) -> Result<Vec<bool>, Error> {
        // Not `contains`, which would branch on every key.
        if keys
            .iter()
            .fold(false, |any, key| any | (*key == Key::NONE))
        {
            let mut keyed = Selection::of(keys, question.times(), |_| true);
            let timed = keyed.times.take().map(Question::OfferAt);
            let verdicts = self.ask(&keyed.keys, timed.as_ref().unwrap_or(question))?;
            return Ok(keyed.spread(verdicts, keys.len()));
        }
        match question {
            Question::Offer => self.gate()?.offer_keys(keys),
            Question::OfferAt(times) => self.gate()?.offer_keys_at(keys, times),
            Question::Peek(None) => self.gate()?.peek_keys(keys),
            Question::Peek(Some(span)) => self.gate()?.peek_keys_within(keys, *span),
        }
    }
}

pub enum Question {
    Offer,
    OfferAt(Vec<i64>),
    Peek(Option<Duration>),
}

impl Question {
    pub fn times(&self) -> Option<&[i64]> {
        match self {
            Self::OfferAt(times) => Some(times),
            _ => None,
        }
    }
}

/// Some of a batch's keys, with their places in the batch and their event times.
pub struct Selection {
    pub positions: Vec<usize>,
    pub keys: Vec<Key>,
    pub times: Option<Vec<i64>>,
}

impl Selection {
    /// The keys whose positions are `wanted`, apart from [`Key::NONE`], which no gate is asked about.
    pub fn of(keys: &[Key], times: Option<&[i64]>, wanted: impl Fn(usize) -> bool) -> Self {
        let positions: Vec<_> = (0..keys.len())
            .filter(|&at| keys[at] != Key::NONE && wanted(at))
            .collect();
        Self {
            keys: positions.iter().map(|&at| keys[at]).collect(),
            times: times.map(|times| positions.iter().map(|&at| times[at]).collect()),
            positions,
        }
    }

    /// The verdicts on a batch of `count` keys, of which those that were not selected are new.
    pub fn spread(&self, verdicts: Vec<bool>, count: usize) -> Vec<bool> {
        let mut all = vec![true; count];
        for (&position, new) in self.positions.iter().zip(verdicts) {
            all[position] = new;
        }
        all
    }
}
