//! One client's dealings with a gate, in either layout: no key is lost to an offer that failed.

use std::collections::HashSet;
use std::time::Duration;

use super::client::Client;
use super::direct::{self, Direct};
use super::link::Link;
use super::log::{self, Log};
use super::spec::Spec;
use super::{Keeper, Layout, Look, Offer, Purpose, Standing, Verdict};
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
    /// Whether any verdict has been `Claimed`.
    has_met_claims: bool,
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
        Ok(Self {
            client,
            keeper,
            stride,
            unanswered: None,
            owed: HashSet::new(),
            has_met_claims: false,
            last_stats: Stats::default(),
            process: std::process::id(),
        })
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

    /// Notes the keys that were won, as keys whose verdicts the caller has not heard.
    fn owe(&mut self, keys: &[Key], verdicts: &[Verdict]) {
        for (key, verdict) in keys.iter().zip(verdicts) {
            if *verdict == Verdict::New {
                self.owed.insert(*key);
            }
        }
    }

    /// Finds out what became of an offer that failed, without making it now.
    pub(super) fn recall(&mut self) -> Result<()> {
        let Some(keys) = self.unanswered.take() else { return Ok(()) };
        let offer = Offer { sequence: self.client.offers, keys: &keys, times: &[], purpose: Purpose::Recall };
        match self.keeper.offer(&mut self.client, offer) {
            Ok(verdicts) => self.owe(&keys, &verdicts),
            Err(Error::Full { .. }) => {}
            Err(error) => {
                self.unanswered = Some(keys);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Sends one offer. `times` is empty unless the gate runs on event time.
    fn send_part(&mut self, keys: &[Key], times: &[i64], purpose: Purpose) -> Result<Vec<Verdict>> {
        self.client.keep_lease()?;
        let sequence = self.client.next_offer();
        let outcome = self.keeper.offer(&mut self.client, Offer { sequence, keys, times, purpose });
        if outcome.is_err() {
            self.unanswered = Some(keys.into());
        }
        outcome
    }

    /// Sends any number of keys. If a part fails, the keys that earlier parts won are owed.
    fn send(&mut self, keys: &[Key], times: &[i64], purpose: Purpose) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(keys.len());
        while verdicts.len() < keys.len() {
            let part = verdicts.len()..keys.len().min(verdicts.len() + self.stride);
            let part_times = times.get(part.clone()).unwrap_or_default();
            match self.send_part(&keys[part], part_times, purpose) {
                Ok(mut part_verdicts) => verdicts.append(&mut part_verdicts),
                Err(error) => {
                    self.owe(keys, &verdicts);
                    return Err(error);
                }
            }
        }
        Ok(verdicts)
    }

    /// `times` is empty unless the gate runs on event time.
    pub(super) fn offer(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<Verdict>> {
        self.recall()?;
        if !self.has_met_claims {
            self.client.may_miss_lapses = false;
        }
        let mut verdicts = self.send(keys, times, Purpose::Offer)?;
        if !self.owed.is_empty() {
            for (key, verdict) in keys.iter().zip(&mut verdicts) {
                if self.owed.remove(key) {
                    *verdict = Verdict::New;
                }
            }
        }
        self.has_met_claims = self.has_met_claims || verdicts.contains(&Verdict::Claimed);
        Ok(verdicts)
    }

    fn look(&mut self, keys: &[Key]) -> Result<Look> {
        let mut whole = Look::default();
        for part in keys.chunks(self.stride) {
            self.client.keep_lease()?;
            let look = self.keeper.look(&mut self.client, part)?;
            whole.standings.extend(look.standings);
            whole.claimants.extend(look.claimants);
        }
        Ok(whole)
    }

    /// Tries to win the keys whose standing is `wanted`. The keys that it wins are owed.
    fn take(&mut self, keys: &[Key], times: &[i64], look: &Look, wanted: Standing) -> Result<()> {
        let mut chosen_keys = Vec::new();
        let mut chosen_times = Vec::new();
        for (position, standing) in look.standings.iter().enumerate() {
            if *standing == wanted {
                chosen_keys.push(keys[position]);
                chosen_times.extend(times.get(position));
            }
        }
        let purpose = if wanted == Standing::Released { Purpose::Retake } else { Purpose::Offer };
        let verdicts = self.send(&chosen_keys, &chosen_times, purpose)?;
        self.owe(&chosen_keys, &verdicts);
        Ok(())
    }

    /// Decides again on keys that were `Claimed`. Only keys that are free to be won are offered.
    pub(super) fn reclaim(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<Verdict>> {
        self.recall()?;
        let look = self.look(keys)?;
        self.take(keys, times, &look, Standing::Released)?;
        self.take(keys, times, &look, Standing::Forgotten)?;
        let mut won = HashSet::new();
        let mut verdicts = Vec::with_capacity(keys.len());
        for (key, standing) in keys.iter().zip(look.standings) {
            if !self.owed.is_empty() && self.owed.remove(key) {
                won.insert(key);
                verdicts.push(Verdict::New);
            } else if standing == Standing::Final || won.contains(key) {
                verdicts.push(Verdict::Seen);
            } else {
                // Also a free key that another client won first. The next look says what became of that.
                verdicts.push(Verdict::Claimed);
            }
        }
        Ok(verdicts)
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

    /// Frees this client's claims and removes its receipts.
    pub(super) fn leave(&mut self) {
        self.client.leave();
        // The heartbeat must not renew a lease that could not be given up.
        self.client.worker = None;
    }
}
