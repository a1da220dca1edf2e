//! The pace of a run that waits for its reader, or for other workers.

use std::time::{Duration, Instant};

use super::pass::Pass;
use crate::{Result, Session};

/// How often a run looks at what was delivered, and at other workers' claims.
pub(super) const TICK: Duration = Duration::from_millis(100);

/// After this long the user hears what the run is waiting for.
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Pacer {
    started: Instant,
    next_question: Instant,
    has_told: bool,
    last_look: Instant,
    /// At the last look: the offers of all workers, and the rows that this run held.
    last_seen: Option<(u64, usize)>,
}

impl Pacer {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            started: now,
            next_question: now,
            has_told: false,
            last_look: now,
            last_seen: None,
        }
    }

    /// Calls `ask`, unless that would keep Redis busy for more than a fifth of the time.
    pub(super) fn when_due(&mut self, ask: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        if start >= self.next_question {
            ask()?;
            self.next_question = Instant::now() + 4 * start.elapsed();
        }
        Ok(())
    }

    /// Whether for three leases no worker has offered a key, and no held row has been settled. The claimant may
    /// then be waiting for this run, as when one program reads the outputs of both, one after the other.
    pub(super) fn is_standoff(
        &mut self,
        held_rows: usize,
        pass: &Pass,
        session: &Session,
    ) -> Result<bool> {
        if held_rows == 0 || self.last_look.elapsed() < 3 * pass.lease {
            return Ok(false);
        }
        self.last_look = Instant::now();
        let seen = Some((pass.keeper.measure()?.offered, held_rows));
        let is_standoff = std::mem::replace(&mut self.last_seen, seen) == seen;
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
        std::thread::sleep((waited / 4).clamp(Duration::from_micros(200), TICK));
    }
}
