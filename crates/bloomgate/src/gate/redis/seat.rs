//! Gives each process a client of its own, across forks.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use super::Worker;
use super::heartbeat::Heartbeat;
use super::member::Member;
use crate::engine::lock;

/// The place of a gate's [`Member`].
///
/// A fork may copy the member while the heartbeat has it locked, and the child could never unlock
/// that copy. So such a child leaves its parent's seat alone and takes a new seat.
pub(super) struct Seat {
    member: Arc<Mutex<Member>>,
    /// The process whose heartbeat shares the member.
    heartbeat_process: OnceLock<u32>,
    /// The seat that has replaced this one in a forked child.
    successor: OnceLock<Box<Seat>>,
}

impl Seat {
    pub(super) fn new(member: Member) -> Self {
        Self {
            member: Arc::new(Mutex::new(member)),
            heartbeat_process: OnceLock::new(),
            successor: OnceLock::new(),
        }
    }

    fn latest(&self) -> &Self {
        match self.successor.get() {
            Some(successor) => successor.latest(),
            None => self,
        }
    }

    /// This process's seat, or `None` in a forked child that must first take a new seat.
    pub(super) fn of_this_process(&self) -> Option<&Self> {
        let seat = self.latest();
        match seat.heartbeat_process.get() {
            Some(process) if *process != std::process::id() => None,
            _ => Some(seat),
        }
    }

    /// Seats a forked child's own member.
    pub(super) fn replace(&self, member: Member) -> &Self {
        let successor = &self.latest().successor;
        successor.get_or_init(|| Box::new(Self::new(member)))
    }

    pub(super) fn member(&self) -> MutexGuard<'_, Member> {
        let mut member = lock(&self.member);
        member.check_process();
        member
    }

    /// Makes the member a worker, with a heartbeat. [`Heartbeat::start`] explains `claim_life`.
    pub(super) fn start_work(&self, worker: Worker, claim_life: Option<Duration>) {
        let renewal_period = worker.renewal_period();
        self.member().client.worker = Some(worker);
        self.heartbeat_process.get_or_init(std::process::id);
        Heartbeat::start(Arc::downgrade(&self.member), renewal_period, claim_life);
    }
}
