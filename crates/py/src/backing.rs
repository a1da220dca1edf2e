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

impl Backing {
    #[inline(always)]
    pub fn gate(&mut self) -> Result<&mut dyn Gate, Error> {
        match self {
            Self::Local(gate, _) => Ok(&mut **gate),
            Self::Null(gate) => Ok(gate),
            Self::Redis(gate) => Ok(&mut **gate),
            Self::Closed(..) => Err(Error::Options("this gate is closed".into())),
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
        matches!(self, Self::Redis(_)) || self.settings().is_some_and(|settings| settings.on_full == OnFull::Error)
    }

    pub fn local(&mut self) -> Result<&mut dyn AnyGate, Error> {
        match self {
            Self::Local(gate, _) | Self::Closed(Some(gate)) => Ok(&mut **gate),
            Self::Null(_) => Err(Error::Options("a NullGate holds nothing to save or merge".into())),
            _ => Err(Error::Options("a gate in Redis cannot be saved or merged".into())),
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
        if keys.iter().fold(false, |any, key| any | (*key == Key::NONE)) {
            let keyed = || (0..keys.len()).filter(|&at| keys[at] != Key::NONE);
            let question = match question {
                Question::OfferAt(times) => &Question::OfferAt(keyed().map(|at| times[at]).collect()),
                other => other,
            };
            let mut all = vec![true; keys.len()];
            keyed()
                .zip(self.ask(&keyed().map(|at| keys[at]).collect::<Vec<_>>(), question)?)
                .for_each(|(at, new)| all[at] = new);
            return Ok(all);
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
