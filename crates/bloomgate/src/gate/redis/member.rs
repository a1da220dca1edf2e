//! One client's dealings with a gate, in either layout: no key is lost to an offer that failed.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::client::{Client, RECEIPT_LIFE};
use super::direct::{self, Direct};
use super::link::Link;
use super::log::{self, Log};
use super::spec::Spec;
use super::wins::{Batch, Wins};
use super::{Keeper, Layout, Look, Offer, Purpose, Standing, Verdict};
use crate::gate::{OnFull, Stats};
use crate::{Error, Key, Result};

/// A gate that stops when full takes a batch whole or not at all, up to a size that does not stall the server.
const MOST_REFUSED_WHOLE: usize = 50_000;

pub(super) struct Member {
    pub(super) client: Client,
    keeper: Box<dyn Keeper>,
    refuses_whole: bool,
    /// The last offer if it failed. Redis may have taken it all the same.
    unanswered: Option<Unanswered>,
    /// Keys that this client won, and whose rows its caller has not handled. Each is new once more.
    pub(super) owed: Wins,
    /// Whether any verdict has been `Claimed`.
    has_met_claims: bool,
    /// For when Redis cannot be asked.
    pub(super) last_stats: Stats,
    process: u32,
}

struct Unanswered {
    batch: Batch,
    /// On the wall clock, which runs on while the machine sleeps.
    sent_at: SystemTime,
}

impl Unanswered {
    /// Whether Redis still has the offer's receipt, if it took the offer.
    fn has_receipt(&self) -> bool {
        self.sent_at.elapsed().unwrap_or_default() < Duration::from_millis(RECEIPT_LIFE as u64)
    }
}

/// The verdicts on keys that were `Claimed` before.
pub(super) struct Reclaimed {
    pub(super) verdicts: Vec<Verdict>,
    /// The workers behind the keys that are still claimed. `None` if some of those workers are not known.
    pub(super) claimants: Option<HashSet<String>>,
}

/// A client of the gate that has made no call yet.
pub(super) fn new_client(link: Link, spec: &Spec) -> Client {
    let script = match spec.layout {
        Layout::Direct => &*direct::SCRIPT,
        Layout::Log => &*log::SCRIPT,
    };
    Client::new(link, script, spec.rules(), spec.shards)
}

impl Member {
    pub(super) fn new(link: Link, spec: &Spec) -> Result<Self> {
        let keeper: Box<dyn Keeper> = match spec.layout {
            Layout::Direct => Box::new(Direct::new(spec)),
            Layout::Log => Box::new(Log::new(&spec.settings)?),
        };
        let mut client = new_client(link, spec);
        client.check()?;
        Ok(Self {
            client,
            keeper,
            refuses_whole: spec.settings.on_full == OnFull::Error,
            unanswered: None,
            owed: Wins::new(&spec.settings),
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
        self.unanswered = None;
        self.owed = self.owed.fresh();
    }

    /// The part of `count` keys that the next call takes, after the first `done`.
    fn next_part(&self, done: usize, count: usize) -> Range<usize> {
        done..count.min(done + self.keeper.stride())
    }

    /// Notes the keys that were won, as keys whose verdicts the caller has not heard.
    pub(super) fn owe(&mut self, keys: &[Key], times: &[i64], verdicts: &[Verdict]) {
        for (position, verdict) in verdicts.iter().enumerate() {
            if *verdict == Verdict::New {
                self.owed.insert(keys[position], times.get(position));
            }
        }
    }

    /// Finds out what became of an offer that failed, without making it now.
    fn recall(&mut self) -> Result<()> {
        let Some(unanswered) = self.unanswered.take() else {
            return Ok(());
        };
        let Batch { keys, times } = &unanswered.batch;
        let offer = Offer {
            sequence: self.client.offers,
            keys,
            times,
            purpose: Purpose::Recall,
        };
        match self.keeper.offer(&mut self.client, offer) {
            Ok(verdicts) if unanswered.has_receipt() => self.owe(keys, times, &verdicts),
            // Nothing tells which keys the offer won, and a repeat is better than a loss.
            Ok(_) => self.owed.insert_all(keys, times),
            Err(Error::Full { .. }) => {}
            Err(error) => {
                self.unanswered = Some(unanswered);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Sends one offer. `times` is empty unless the gate runs on event time.
    fn send_part(&mut self, keys: &[Key], times: &[i64], purpose: Purpose) -> Result<Vec<Verdict>> {
        self.client.keep_lease()?;
        let sequence = self.client.next_offer();
        let sent_at = SystemTime::now();
        let outcome = self.keeper.offer(
            &mut self.client,
            Offer {
                sequence,
                keys,
                times,
                purpose,
            },
        );
        let may_have_won =
            purpose != Purpose::GiveBack && !matches!(outcome, Err(Error::Full { .. }));
        if outcome.is_err() && may_have_won {
            self.unanswered = Some(Unanswered {
                batch: Batch::new(keys, times),
                sent_at,
            });
        }
        outcome
    }

    /// Sends any number of keys. If a part fails, the keys that earlier parts won are owed.
    fn send(&mut self, keys: &[Key], times: &[i64], purpose: Purpose) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(keys.len());
        while verdicts.len() < keys.len() {
            let done = verdicts.len();
            let part = if self.refuses_whole {
                done..keys.len().min(done + MOST_REFUSED_WHOLE)
            } else {
                self.next_part(done, keys.len())
            };
            let part_times = times.get(part.clone()).unwrap_or_default();
            match self.send_part(&keys[part], part_times, purpose) {
                Ok(mut part_verdicts) => verdicts.append(&mut part_verdicts),
                Err(error) => {
                    self.owe(keys, times, &verdicts);
                    return Err(error);
                }
            }
        }
        Ok(verdicts)
    }

    /// `times` is empty unless the gate runs on event time.
    pub(super) fn offer(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<Verdict>> {
        self.recall()?;
        if !self.has_met_claims && self.owed.is_empty() {
            self.client.may_miss_lapses = false;
        }
        let mut verdicts = self.send(keys, times, Purpose::Offer)?;
        if !self.owed.is_empty() {
            for (position, key) in keys.iter().enumerate() {
                if self.owed.take(key, times.get(position)) {
                    verdicts[position] = Verdict::New;
                }
            }
        }
        self.has_met_claims = self.has_met_claims || verdicts.contains(&Verdict::Claimed);
        Ok(verdicts)
    }

    fn look(&mut self, keys: &[Key], times: &[i64]) -> Result<Look> {
        let mut whole = Look::default();
        while whole.standings.len() < keys.len() {
            self.client.keep_lease()?;
            let part = self.next_part(whole.standings.len(), keys.len());
            let part_times = times.get(part.clone()).unwrap_or_default();
            let look = self
                .keeper
                .look(&mut self.client, &keys[part], part_times)?;
            whole.standings.extend(look.standings);
            whole.claimants.extend(look.claimants);
        }
        Ok(whole)
    }

    /// Tries to win the keys whose standing is `wanted`. The keys that it wins are owed.
    fn take(
        &mut self,
        keys: &[Key],
        times: &[i64],
        standings: &mut [Standing],
        wanted: Standing,
    ) -> Result<()> {
        let positions: Vec<_> = (0..keys.len())
            .filter(|position| standings[*position] == wanted)
            .collect();
        let batch = Batch::select(keys, times, positions.iter().copied());
        let purpose = if wanted == Standing::Released {
            Purpose::Retake
        } else {
            Purpose::Offer
        };
        let verdicts = self.send(&batch.keys, &batch.times, purpose)?;
        self.owe(&batch.keys, &batch.times, &verdicts);
        for (position, verdict) in positions.into_iter().zip(verdicts) {
            // A retake does not ask the gate, so its "seen" decides nothing.
            if purpose == Purpose::Offer && verdict == Verdict::Seen {
                standings[position] = Standing::Final;
            }
        }
        Ok(())
    }

    /// Decides again on keys that were `Claimed`. Only keys that are free to be won are offered.
    pub(super) fn reclaim(&mut self, keys: &[Key], times: &[i64]) -> Result<Reclaimed> {
        self.recall()?;
        let Look {
            mut standings,
            claimants,
        } = self.look(keys, times)?;
        self.take(keys, times, &mut standings, Standing::Released)?;
        self.take(keys, times, &mut standings, Standing::Forgotten)?;
        let mut claimants = Some(claimants);
        let mut won = self.owed.fresh();
        let mut verdicts = Vec::with_capacity(keys.len());
        for (position, key) in keys.iter().enumerate() {
            let time = times.get(position);
            if self.owed.take(key, time) {
                won.insert(*key, time);
                verdicts.push(Verdict::New);
            } else if standings[position] == Standing::Pending {
                verdicts.push(Verdict::Claimed);
            } else if standings[position] == Standing::Final || won.contains(key, time) {
                verdicts.push(Verdict::Seen);
            } else {
                // Another client won the free key first. The next look says what became of that.
                claimants = None;
                verdicts.push(Verdict::Claimed);
            }
        }
        Ok(Reclaimed {
            verdicts,
            claimants,
        })
    }

    /// Makes the keys that are owed new for every client.
    fn give_back(&mut self) -> Result<()> {
        self.recall()?;
        self.send(&self.owed.untimed(), &[], Purpose::GiveBack)?;
        let timed = self.owed.timed();
        self.send(&timed.keys, &timed.times, Purpose::GiveBack)?;
        self.forget_failures();
        Ok(())
    }

    /// Makes final the keys that the caller was told are new, and no others.
    pub(super) fn commit(&mut self) -> Result<()> {
        self.give_back()?;
        self.client.settle(self.client.offers)
    }

    pub(super) fn peek(&mut self, keys: &[Key], span: Option<Duration>) -> Result<Vec<bool>> {
        let mut new = Vec::with_capacity(keys.len());
        while new.len() < keys.len() {
            if !new.is_empty() {
                self.client.keep_lease()?;
            }
            let part = self.next_part(new.len(), keys.len());
            new.append(&mut self.keeper.peek(&mut self.client, &keys[part], span)?);
        }
        Ok(keys
            .iter()
            .zip(new)
            .map(|(key, new)| new || self.owed.contains(key, None))
            .collect())
    }

    pub(super) fn stats(&mut self) -> Result<Stats> {
        self.keeper
            .stats(&mut self.client)
            .inspect(|stats| self.last_stats = stats.clone())
    }

    /// Whether Redis may have keys whose rows were never handled.
    pub(super) fn has_failures(&self) -> bool {
        self.unanswered.is_some() || !self.owed.is_empty()
    }

    /// Gives back the keys that are owed, frees this client's claims and removes its receipts, in one try each.
    pub(super) fn leave(&mut self) {
        self.client.link.retries = false;
        let _ = self.give_back();
        self.client.leave();
        // The heartbeat must not renew a lease that could not be given up.
        self.client.worker = None;
    }
}
