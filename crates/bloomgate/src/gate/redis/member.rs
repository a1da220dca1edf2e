//! One client's dealings with a gate, in either layout: no key is lost to an offer that failed.

use std::collections::HashSet;
use std::time::Duration;

use super::client::Client;
use super::direct::{self, Direct};
use super::link::Link;
use super::log::{self, Log};
use super::spec::Spec;
use super::{Keeper, Layout, Offer};
use crate::gate::{OnFull, Stats};
use crate::{Error, Key, Result};

/// A gate that stops when full takes a batch whole or not at all, up to a size that does not stall the server.
const MOST_REFUSED_WHOLE: usize = 50_000;

pub(super) struct Member {
    pub(super) client: Client,
    keeper: Box<dyn Keeper>,
    /// The most keys in one offer.
    stride: usize,
    /// The keys of the last offer if it failed. Redis may have taken it all the same.
    unanswered: Option<Vec<Key>>,
    /// Keys that this client won in a call that failed. Its caller has not heard, so each is new once more.
    owed: HashSet<Key>,
    /// For when Redis cannot be asked.
    pub(super) last_stats: Stats,
    process: u32,
}

impl Member {
    pub(super) fn new(link: Link, spec: &Spec) -> Result<Self> {
        let (script, keeper): (_, Box<dyn Keeper>) = match spec.layout {
            Layout::Direct => (&*direct::SCRIPT, Box::new(Direct::new(spec))),
            Layout::Log => (&*log::SCRIPT, Box::new(Log::new(&spec.settings)?)),
        };
        let stride = if spec.settings.on_full == OnFull::Error { MOST_REFUSED_WHOLE } else { keeper.stride() };
        let mut client = Client::new(link, script, spec.rules(), spec.shards);
        client.check()?;
        let (owed, last_stats) = Default::default();
        Ok(Self { client, keeper, stride, unanswered: None, owed, last_stats, process: std::process::id() })
    }

    /// Call first: a forked child must share neither its parent's sockets nor its receipts.
    pub(super) fn check_process(&mut self) {
        if self.process != std::process::id() {
            self.client.start_anew();
            self.process = std::process::id();
            self.forget_failures();
        }
    }

    pub(super) fn forget_failures(&mut self) {
        (self.unanswered, self.owed) = Default::default();
    }

    fn owe(&mut self, keys: &[Key], new: &[bool]) {
        self.owed.extend(keys.iter().zip(new).filter(|(_, new)| **new).map(|(key, _)| key));
    }

    /// Finds out what became of an offer that failed, without making it now.
    pub(super) fn recall(&mut self) -> Result<()> {
        let Some(keys) = self.unanswered.take() else { return Ok(()) };
        let offer = Offer { sequence: self.client.offers, keys: &keys, times: &[], only_recall: true };
        match self.keeper.offer(&mut self.client, offer) {
            Ok(new) => self.owe(&keys, &new),
            Err(Error::Full { .. }) => {}
            Err(error) => {
                self.unanswered = Some(keys);
                return Err(error);
            }
        }
        Ok(())
    }

    /// `times` is empty unless the gate runs on event time.
    pub(super) fn offer(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        self.recall()?;
        let (mut new, mut times) = (Vec::with_capacity(keys.len()), times.chunks(self.stride));
        for part in keys.chunks(self.stride) {
            let (sequence, times) = (self.client.next_offer(), times.next().unwrap_or_default());
            match self.keeper.offer(&mut self.client, Offer { sequence, keys: part, times, only_recall: false }) {
                Ok(mut verdicts) => new.append(&mut verdicts),
                Err(error) => {
                    self.owe(keys, &new);
                    self.unanswered = Some(part.into());
                    return Err(error);
                }
            }
        }
        if !self.owed.is_empty() {
            keys.iter().zip(&mut new).for_each(|(key, new)| *new |= self.owed.remove(key));
        }
        Ok(new)
    }

    pub(super) fn peek(&mut self, keys: &[Key], span: Option<Duration>) -> Result<Vec<bool>> {
        let new = self.keeper.peek(&mut self.client, keys, span)?;
        Ok(keys.iter().zip(new).map(|(key, new)| new || self.owed.contains(key)).collect())
    }

    pub(super) fn stats(&mut self) -> Result<Stats> {
        self.keeper.stats(&mut self.client).inspect(|stats| self.last_stats = stats.clone())
    }

    /// Settling would make final the keys of a failed offer, whose rows were never handled.
    pub(super) fn has_failures(&self) -> bool {
        self.unanswered.is_some() || !self.owed.is_empty()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            self.client.leave();
        }
    }
}
