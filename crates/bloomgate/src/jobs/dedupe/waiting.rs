//! The pace of a run that waits for its reader, or for other workers.

use std::time::{Duration, Instant};

use super::pass::Pass;
use crate::{Result, Session};

/// How often a run looks at what was delivered, and at other workers' claims.
pub(super) const TICK: Duration = Duration::from_millis(100);

/// After this long the user hears what the run is waiting for.
const SILENCE: Duration = Duration::from_secs(2);

const SHORTEST_PAUSE: Duration = Duration::from_micros(200);

/// A pause lasts the time waited so far, divided by this.
const WAIT_PER_PAUSE: u32 = 4;

/// After a question, Redis is left alone for this many times as long as the answer took.
const REST_PER_QUESTION: u32 = 4;

/// A standoff is this many leases without progress.
const STANDOFF_LEASES: u32 = 3;

/// The figures that change while the workers get on.
#[derive(Clone, Copy, PartialEq)]
struct Activity {
    /// The offers of all workers.
    offered: u64,
    /// The rows that this run holds.
    held_rows: usize,
}

pub(super) struct Pacer {
    started: Instant,
    next_question: Instant,
    has_told: bool,
    last_look: Instant,
    last_activity: Option<Activity>,
}

impl Pacer {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            started: now,
            next_question: now,
            has_told: false,
            last_look: now,
            last_activity: None,
        }
    }

    /// Calls `ask`, unless that would keep Redis busy for more than a fifth of the time.
    pub(super) fn when_due(&mut self, ask: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        if start >= self.next_question {
            ask()?;
            self.next_question = Instant::now() + REST_PER_QUESTION * start.elapsed();
        }
        Ok(())
    }

    /// Whether for some leases no worker has offered a key, and no held row has been settled. The
    /// claimant may then be waiting for this run, as when one program reads the outputs of both,
    /// one after the other.
    pub(super) fn is_standoff(
        &mut self,
        held_rows: usize,
        pass: &Pass,
        session: &Session,
    ) -> Result<bool> {
        if held_rows == 0 || self.last_look.elapsed() < STANDOFF_LEASES * pass.lease {
            return Ok(false);
        }
        self.last_look = Instant::now();
        let activity = Activity {
            offered: pass.keeper.measure()?.offered,
            held_rows,
        };
        let is_standoff = self.last_activity == Some(activity);
        self.last_activity = Some(activity);
        if is_standoff {
            session.tell(&format!(
                "the other workers are idle, so their claimed rows pass here too ({held_rows})"
            ));
        }
        Ok(is_standoff)
    }

    /// Sleeps for a moment at first, since most waits are short, and later for a tick.
    pub(super) fn pause(&mut self, held_rows: usize, session: &Session) {
        let waited = self.started.elapsed();
        if held_rows > 0 && waited > SILENCE && !self.has_told {
            self.has_told = true;
            session.tell(&format!(
                "waiting for other workers to deliver the rows that they claimed ({held_rows} here)"
            ));
        }
        std::thread::sleep((waited / WAIT_PER_PAUSE).clamp(SHORTEST_PAUSE, TICK));
    }
}
