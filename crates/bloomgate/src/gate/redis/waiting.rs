//! An offer that must answer "new" or "seen" for keys that another worker has only claimed.
//!
//! A claimant that is alive after the offer began will write its rows, or have its input replayed
//! later. So the offer is no replay of that worker's input, and "seen" loses nothing. A claimant that
//! stays silent may have been killed, so the offer waits for its lease to lapse, and then wins its keys.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Verdict;
use super::client::Lease;
use super::heartbeat::ask_for_pulses;
use super::member::Member;
use super::wins::Batch;
use crate::{Key, Result};

const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// An offer that may have to wait; see [`RedisGate::start_offer`](super::RedisGate::start_offer).
///
/// If it is dropped before it ends, the keys that it won stay new.
pub struct WaitingOffer {
    /// Empty if there was nothing to wait for.
    batch: Batch,
    /// The member owes the keys that are `New` here until the offer ends.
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
    pub(super) fn start(member: &mut Member, keys: &[Key], times: &[i64]) -> Result<Self> {
        let verdicts = member.offer(keys, times)?;
        let is_decided = !verdicts.contains(&Verdict::Claimed);
        let mut batch = Batch::default();
        if !is_decided {
            member.owe(keys, times, &verdicts);
            batch = Batch::new(keys, times);
        }
        Ok(Self {
            batch,
            verdicts,
            is_decided,
            alive: HashSet::new(),
            silent: HashMap::new(),
            leases: None,
            pause: Duration::ZERO,
        })
    }

    /// Whether each key is new, once the offer has ended.
    pub fn verdicts(&self) -> Option<Vec<bool>> {
        self.is_decided.then(|| {
            self.verdicts
                .iter()
                .map(|verdict| *verdict == Verdict::New)
                .collect()
        })
    }

    /// How long to sleep before the next step.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    pub(super) fn step(&mut self, member: &mut Member) -> Result<()> {
        if self.is_decided {
            return Ok(());
        }
        self.pause = (self.pause * 5 / 4).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        if !self.silent.is_empty() {
            self.listen(member)?;
        }
        if self.silent.is_empty() && self.ask_again(member)? {
            self.collect_wins(member);
        }
        Ok(())
    }

    /// Asks what has become of the claimed keys. Returns whether all that are still claimed have live claimants.
    fn ask_again(&mut self, member: &mut Member) -> Result<bool> {
        let positions = self.positions_of(Verdict::Claimed);
        let claimed = Batch::select(
            &self.batch.keys,
            &self.batch.times,
            positions.iter().copied(),
        );
        let reclaimed = member.reclaim(&claimed.keys, &claimed.times)?;
        member.owe(&claimed.keys, &claimed.times, &reclaimed.verdicts);
        for (position, verdict) in positions.into_iter().zip(reclaimed.verdicts) {
            self.verdicts[position] = verdict;
        }
        let Some(claimants) = reclaimed.claimants else {
            return Ok(false);
        };
        for claimant in claimants.difference(&self.alive) {
            self.silent.insert(claimant.clone(), None);
        }
        if self.silent.is_empty() {
            return Ok(true);
        }
        self.listen(member)?;
        Ok(false)
    }

    /// Stops waiting for the claimants that have shown a sign of life, and for those that have no lease any more.
    fn listen(&mut self, member: &mut Member) -> Result<()> {
        let leases = member.client.leases()?;
        if let Some(earlier) = &self.leases {
            for lease in &leases {
                if !earlier.contains(lease) {
                    self.alive.insert(lease.client.clone());
                }
            }
        }
        let claimants: Vec<_> = self.silent.keys().map(String::as_str).collect();
        let pulses = ask_for_pulses(&mut member.client.link, &claimants);
        for ((claimant, last_pulse), pulse) in self.silent.iter_mut().zip(pulses) {
            if last_pulse.is_some_and(|last_pulse| pulse > last_pulse) {
                self.alive.insert(claimant.clone());
            }
            *last_pulse = Some(pulse);
        }
        let has_lease = |claimant: &String| leases.iter().any(|lease| lease.client == *claimant);
        self.silent
            .retain(|claimant, _| !self.alive.contains(claimant) && has_lease(claimant));
        self.leases = Some(leases);
        Ok(())
    }

    /// Ends the offer, unless another thread has taken or given back one of its wins meanwhile.
    fn collect_wins(&mut self, member: &mut Member) {
        let Batch { keys, times } = &self.batch;
        self.is_decided = true;
        for position in self.positions_of(Verdict::New) {
            if !member.owed.take(&keys[position], times.get(position)) {
                self.verdicts[position] = Verdict::Claimed;
                self.is_decided = false;
            }
        }
        if !self.is_decided {
            member.owe(keys, times, &self.verdicts);
        }
    }

    fn positions_of(&self, wanted: Verdict) -> Vec<usize> {
        (0..self.verdicts.len())
            .filter(|position| self.verdicts[*position] == wanted)
            .collect()
    }
}
