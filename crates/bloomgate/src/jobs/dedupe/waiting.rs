//! The pace of a run that waits for its reader, or for other workers.

use std::time::{Duration, Instant};

use crate::{Result, Session};

/// How often a run looks at what was delivered, and at other workers' claims.
pub(super) const TICK: Duration = Duration::from_millis(100);

/// After this long the user hears what the run is waiting for.
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct Pacer {
    started: Instant,
    next_question: Instant,
    has_told: bool,
}

impl Pacer {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { started: now, next_question: now, has_told: false }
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

    /// Sleeps for a moment at first, since most waits are short, and later for a tick.
    pub(super) fn pause(&mut self, held_rows: usize, session: &Session) {
        let waited = self.started.elapsed();
        if held_rows > 0 && waited > SILENCE && !self.has_told {
            self.has_told = true;
            session
                .tell(&format!("waiting for other workers to deliver the rows that they claimed ({held_rows} here)"));
        }
        std::thread::sleep((waited / 4).clamp(Duration::from_micros(200), TICK));
    }
}
