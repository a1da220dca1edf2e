//! An offer that must answer "new" or "seen" for keys that another worker has only claimed.
//!
//! A claimant that is alive after the offer began will write its rows, or have its input replayed
//! later. So the offer is no replay of a dead worker's input, and the key is seen. A claimant that
//! stays silent may have been killed, so the offer waits for its lease to lapse, and then wins its
//! keys. To wait for a live claimant's commit would hang two `with` blocks on each other.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::batch::{Batch, OwnedBatch, positions_of};
use super::client::Lease;
use super::driver::Verdict;
use super::heartbeat::ask_for_pulses;
use super::member::Member;
use crate::Result;

/// The pause between two steps. It grows by a quarter with each step.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// An offer that may have to wait; see [`RedisGate::start_offer`](super::RedisGate::start_offer).
///
/// If it is dropped before it ends, the keys that it won stay new.
pub struct WaitingOffer {
    /// The keys of the offer, or none if there was nothing to wait for.
    batch: OwnedBatch,
    /// The verdicts so far. Until the offer ends, the member owes the keys that are `New` here.
    verdicts: Vec<Verdict>,
    is_decided: bool,
    /// The claimants that have shown a sign of life since the offer began.
    alive: HashSet<String>,
    /// The claimants that are being waited for, each with its pulse at the last step.
    silent: HashMap<String, Option<u64>>,
    /// The leases as they were at the last step.
    leases: Option<Vec<Lease>>,
    pause: Duration,
}

impl WaitingOffer {
    pub(super) fn start(member: &mut Member, batch: Batch) -> Result<Self> {
        let mut offer = Self {
            batch: OwnedBatch::default(),
            verdicts: member.offer(batch)?,
            is_decided: true,
            alive: HashSet::new(),
            silent: HashMap::new(),
            leases: None,
            pause: Duration::ZERO,
        };
        if offer.verdicts.contains(&Verdict::Claimed) {
            member.owe(batch, &offer.verdicts);
            offer.batch = batch.to_owned_batch();
            offer.is_decided = false;
        }
        Ok(offer)
    }

    /// Whether each key is new, once the offer has ended.
    pub fn verdicts(&self) -> Option<Vec<bool>> {
        if !self.is_decided {
            return None;
        }
        let new = self.verdicts.iter().map(|verdict| *verdict == Verdict::New);
        Some(new.collect())
    }

    /// How long to sleep before the next step.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    pub(super) fn step(&mut self, member: &mut Member) -> Result<()> {
        if self.is_decided {
            return Ok(());
        }
        self.pause = (self.pause + self.pause / 4).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        if !self.silent.is_empty() {
            self.listen(member)?;
        }
        if !self.silent.is_empty() {
            return Ok(());
        }
        let Some(claimants) = self.ask_again(member)? else {
            return Ok(());
        };
        for claimant in claimants.difference(&self.alive) {
            self.silent.insert(claimant.clone(), None);
        }
        if self.silent.is_empty() {
            self.collect_wins(member);
            Ok(())
        } else {
            self.listen(member)
        }
    }

    /// Asks what has become of the claimed keys. Returns the workers that still claim any of them,
    /// or `None` if some of those workers are not known yet.
    fn ask_again(&mut self, member: &mut Member) -> Result<Option<HashSet<String>>> {
        let positions = positions_of(&self.verdicts, Verdict::Claimed);
        let claimed = self.batch.as_batch().select(positions.iter().copied());
        let reclaimed = member.reclaim(claimed.as_batch())?;
        member.owe(claimed.as_batch(), &reclaimed.verdicts);
        for (position, verdict) in positions.into_iter().zip(reclaimed.verdicts) {
            self.verdicts[position] = verdict;
        }
        Ok(reclaimed.claimants)
    }

    /// Stops waiting for each claimant that has shown a sign of life, or has no lease any more.
    fn listen(&mut self, member: &mut Member) -> Result<()> {
        let leases = member.client.leases()?;
        self.note_renewals(&leases);
        self.note_pulses(member);
        let has_lease = |claimant: &String| leases.iter().any(|lease| lease.client == *claimant);
        self.silent
            .retain(|claimant, _| !self.alive.contains(claimant) && has_lease(claimant));
        self.leases = Some(leases);
        Ok(())
    }

    /// Counts as alive the workers whose leases have moved since the last step.
    fn note_renewals(&mut self, leases: &[Lease]) {
        let Some(earlier) = &self.leases else {
            return;
        };
        for lease in leases {
            if !earlier.contains(lease) {
                self.alive.insert(lease.client.clone());
            }
        }
    }

    /// Counts as alive the silent claimants whose pulses have risen since the last step.
    fn note_pulses(&mut self, member: &mut Member) {
        let claimants: Vec<_> = self.silent.keys().map(String::as_str).collect();
        let pulses = ask_for_pulses(&mut member.client.link, &claimants);
        for ((claimant, last_pulse), pulse) in self.silent.iter_mut().zip(pulses) {
            if last_pulse.is_some_and(|last_pulse| pulse > last_pulse) {
                self.alive.insert(claimant.clone());
            }
            *last_pulse = Some(pulse);
        }
    }

    /// Ends the offer, unless another thread has taken or given back one of its wins meanwhile.
    fn collect_wins(&mut self, member: &mut Member) {
        let batch = self.batch.as_batch();
        self.is_decided = true;
        for position in positions_of(&self.verdicts, Verdict::New) {
            if !member
                .owed
                .take(&batch.keys[position], batch.time(position))
            {
                self.verdicts[position] = Verdict::Claimed;
                self.is_decided = false;
            }
        }
        if !self.is_decided {
            member.owe(batch, &self.verdicts);
        }
    }
}
