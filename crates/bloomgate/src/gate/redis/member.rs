//! One client's dealings with a gate, in either layout: no key is lost to an offer that failed.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::Layout;
use super::batch::{Batch, OwnedBatch, positions_of};
use super::client::{Client, RECEIPT_LIFE};
use super::direct::{self, Direct};
use super::driver::{LayoutDriver, Look, Offer, Purpose, Standing, Verdict};
use super::link::Link;
use super::log::{self, Log};
use super::spec::Spec;
use super::wins::Wins;
use crate::gate::{OnFull, Stats};
use crate::{Error, Key, Result};

/// A gate that stops when full takes a batch whole or not at all, up to this many keys. A larger
/// batch would stall the server.
const MOST_REFUSED_WHOLE: usize = 50_000;

/// A client of a gate, with the keys that Redis has taken and whose rows nobody has handled.
pub(super) struct Member {
    pub(super) client: Client,
    driver: Box<dyn LayoutDriver>,
    /// Whether the gate stops when full, and then takes no key of the batch that would overfill it.
    refuses_whole: bool,
    /// The last offer, if it failed. Redis may have taken it all the same.
    unanswered: Option<Unanswered>,
    /// Keys that this client won, and whose rows its caller has not handled. Each is new once more.
    pub(super) owed: Wins,
    /// Whether any verdict has been `Claimed`.
    has_met_claims: bool,
    /// The figures to give when Redis cannot be asked.
    pub(super) last_stats: Stats,
    /// The process that this member's sockets and receipts belong to.
    process: u32,
}

/// An offer whose verdicts never came.
struct Unanswered {
    batch: OwnedBatch,
    /// A time on the wall clock, which runs on while the machine sleeps.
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
    /// The workers behind the keys that are still claimed, or `None` if some are not known.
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
        let driver: Box<dyn LayoutDriver> = match spec.layout {
            Layout::Direct => Box::new(Direct::new(spec)),
            Layout::Log => Box::new(Log::new(&spec.settings)?),
        };
        let mut client = new_client(link, spec);
        client.check()?;
        Ok(Self {
            client,
            driver,
            refuses_whole: spec.settings.on_full == OnFull::Error,
            unanswered: None,
            owed: Wins::new(&spec.settings),
            has_met_claims: false,
            last_stats: Stats::default(),
            process: std::process::id(),
        })
    }

    /// Makes a forked child a new client, which shares no socket or receipt with its parent.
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

    /// Whether Redis may have keys whose rows were never handled.
    pub(super) fn has_failures(&self) -> bool {
        self.unanswered.is_some() || !self.owed.is_empty()
    }

    /// Notes the keys that were won, as keys whose verdicts the caller has not heard.
    pub(super) fn owe(&mut self, batch: Batch, verdicts: &[Verdict]) {
        for (position, verdict) in verdicts.iter().enumerate() {
            if *verdict == Verdict::New {
                self.owed.insert(batch.keys[position], batch.time(position));
            }
        }
    }

    /// Finds out what became of an offer that failed, without making that offer now.
    fn recall(&mut self) -> Result<()> {
        let Some(unanswered) = self.unanswered.take() else {
            return Ok(());
        };
        let batch = unanswered.batch.as_batch();
        let offer = Offer {
            sequence: self.client.last_offer,
            batch,
            purpose: Purpose::Recall,
        };
        match self.driver.offer(&mut self.client, offer) {
            Ok(verdicts) if unanswered.has_receipt() => self.owe(batch, &verdicts),
            // Nothing tells which keys the offer won, and a repeat is better than a loss.
            Ok(_) => self.owed.insert_all(batch),
            Err(Error::Full { .. }) => {}
            Err(error) => {
                self.unanswered = Some(unanswered);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Sends as many keys as one call takes.
    fn send_part(&mut self, batch: Batch, purpose: Purpose) -> Result<Vec<Verdict>> {
        self.client.keep_lease()?;
        let sent_at = SystemTime::now();
        let offer = Offer {
            sequence: self.client.next_offer(),
            batch,
            purpose,
        };
        let outcome = self.driver.offer(&mut self.client, offer);
        if let Err(error) = &outcome {
            // In a gate that grows, one shard may be full while the other shards take their keys.
            let is_refused_whole = self.refuses_whole && matches!(error, Error::Full { .. });
            if purpose != Purpose::GiveBack && !is_refused_whole {
                self.unanswered = Some(Unanswered {
                    batch: batch.to_owned_batch(),
                    sent_at,
                });
            }
        }
        outcome
    }

    /// Sends any number of keys. If a part fails, the keys that earlier parts won are owed.
    fn send(&mut self, batch: Batch, purpose: Purpose) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(batch.len());
        while verdicts.len() < batch.len() {
            let stride = if self.refuses_whole {
                MOST_REFUSED_WHOLE
            } else {
                self.driver.stride()
            };
            match self.send_part(batch.next_part(verdicts.len(), stride), purpose) {
                Ok(mut part_verdicts) => verdicts.append(&mut part_verdicts),
                Err(error) => {
                    self.owe(batch, &verdicts);
                    return Err(error);
                }
            }
        }
        Ok(verdicts)
    }

    pub(super) fn offer(&mut self, batch: Batch) -> Result<Vec<Verdict>> {
        self.recall()?;
        // A lapse that was missed matters only to a caller that waits on an earlier claim.
        if !self.has_met_claims && self.owed.is_empty() {
            self.client.may_miss_lapses = false;
        }
        let mut verdicts = self.send(batch, Purpose::Offer)?;
        if !self.owed.is_empty() {
            for (position, key) in batch.keys.iter().enumerate() {
                if self.owed.take(key, batch.time(position)) {
                    verdicts[position] = Verdict::New;
                }
            }
        }
        self.has_met_claims = self.has_met_claims || verdicts.contains(&Verdict::Claimed);
        Ok(verdicts)
    }

    fn look(&mut self, batch: Batch) -> Result<Look> {
        let mut whole = Look::default();
        while whole.standings.len() < batch.len() {
            self.client.keep_lease()?;
            let part = batch.next_part(whole.standings.len(), self.driver.stride());
            let look = self.driver.look(&mut self.client, part)?;
            whole.standings.extend(look.standings);
            whole.claimants.extend(look.claimants);
        }
        Ok(whole)
    }

    /// Tries to win the keys at `positions`, and returns their verdicts. The wins are owed.
    fn try_to_win(
        &mut self,
        batch: Batch,
        positions: &[usize],
        purpose: Purpose,
    ) -> Result<Vec<Verdict>> {
        let selected = batch.select(positions.iter().copied());
        let verdicts = self.send(selected.as_batch(), purpose)?;
        self.owe(selected.as_batch(), &verdicts);
        Ok(verdicts)
    }

    /// Decides again on keys that were `Claimed`. Only keys that are free to be won are offered.
    pub(super) fn reclaim(&mut self, batch: Batch) -> Result<Reclaimed> {
        self.recall()?;
        let mut look = self.look(batch)?;

        // A retake does not ask the gate, so its "seen" decides nothing.
        let released = positions_of(&look.standings, Standing::Released);
        self.try_to_win(batch, &released, Purpose::Retake)?;

        let forgotten = positions_of(&look.standings, Standing::Forgotten);
        let verdicts = self.try_to_win(batch, &forgotten, Purpose::Offer)?;
        for (position, verdict) in forgotten.into_iter().zip(verdicts) {
            if verdict == Verdict::Seen {
                look.standings[position] = Standing::Final;
            }
        }
        Ok(self.hand_out_wins(batch, look))
    }

    /// Gives each win that is owed to the first row of its key, and the other rows their standing.
    fn hand_out_wins(&mut self, batch: Batch, look: Look) -> Reclaimed {
        let mut claimants = Some(look.claimants);
        let mut handed_out = self.owed.fresh();
        let mut verdicts = Vec::with_capacity(batch.len());
        for (position, key) in batch.keys.iter().enumerate() {
            let time = batch.time(position);
            let standing = look.standings[position];
            if self.owed.take(key, time) {
                handed_out.insert(*key, time);
                verdicts.push(Verdict::New);
            } else if standing == Standing::Pending {
                verdicts.push(Verdict::Claimed);
            } else if standing == Standing::Final || handed_out.contains(key, time) {
                verdicts.push(Verdict::Seen);
            } else {
                // Another client won the free key first. The next look says what became of that.
                claimants = None;
                verdicts.push(Verdict::Claimed);
            }
        }
        Reclaimed {
            verdicts,
            claimants,
        }
    }

    /// Makes the keys that are owed new for every client.
    fn give_back(&mut self) -> Result<()> {
        self.recall()?;
        let untimed = self.owed.untimed();
        self.send(Batch::untimed(&untimed), Purpose::GiveBack)?;
        let timed = self.owed.timed();
        self.send(timed.as_batch(), Purpose::GiveBack)?;
        self.forget_failures();
        Ok(())
    }

    /// Makes final the keys that the caller was told are new, and no others.
    pub(super) fn commit(&mut self) -> Result<()> {
        self.give_back()?;
        self.client.settle(self.client.last_offer)
    }

    pub(super) fn peek(&mut self, keys: &[Key], span: Option<Duration>) -> Result<Vec<bool>> {
        let mut new = Vec::with_capacity(keys.len());
        while new.len() < keys.len() {
            // A peek of one call writes nothing. A longer peek must not let the lease lapse.
            if !new.is_empty() {
                self.client.keep_lease()?;
            }
            let part = Batch::untimed(keys).next_part(new.len(), self.driver.stride());
            new.append(&mut self.driver.peek(&mut self.client, part.keys, span)?);
        }
        self.owed.mark_new(keys, &mut new);
        Ok(new)
    }

    pub(super) fn stats(&mut self) -> Result<Stats> {
        self.last_stats = self.driver.stats(&mut self.client)?;
        Ok(self.last_stats.clone())
    }

    /// Gives back the keys that are owed, frees this client's claims and removes its receipts, in
    /// one try each.
    pub(super) fn leave(&mut self) {
        self.client.link.retries = false;
        let _ = self.give_back();
        self.client.leave();
        // The heartbeat must not renew a lease that could not be given up.
        self.client.worker = None;
    }
}
