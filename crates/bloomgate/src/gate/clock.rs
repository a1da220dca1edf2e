use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

/// Tells a windowed gate the time, in milliseconds since 1970. It never goes back: if its source
/// does, it carries on from where it was, so keys still expire on time.
#[derive(Clone)]
pub struct Clock {
    source: Arc<dyn Fn() -> i64 + Send + Sync>,
    /// The sum of the steps back that the source has made.
    correction: i64,
}

impl Clock {
    /// A clock of your own, such as a test's.
    pub fn new(source: impl Fn() -> i64 + Send + Sync + 'static) -> Self {
        Self {
            source: Arc::new(source),
            correction: 0,
        }
    }

    /// The time now, which is not before `latest`.
    pub(super) fn now(&mut self, latest: i64) -> i64 {
        let now = (self.source)().saturating_add(self.correction);
        let step_back = latest.saturating_sub(now).max(0);
        self.correction = self.correction.saturating_add(step_back);
        now.max(latest)
    }
}

/// The machine's wall time at the start, so that it means the same after a restart, and its
/// monotonic clock from there.
impl Default for Clock {
    fn default() -> Self {
        let wall_at_start = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let start = Instant::now();
        Self::new(move || (wall_at_start + start.elapsed()).as_millis() as i64)
    }
}
