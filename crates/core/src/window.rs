//! Time windows: which slice takes a key, which slices still count, and how event time advances.
//! Times are milliseconds since 1970.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The most slices that a window may have. Each slice costs every key a lookup.
pub const MOST_SLICES: u64 = 4096;
/// The bound on times, either way: far beyond any date, and far from overflowing.
const LATEST: i64 = 1 << 60;
/// The bound on a window's length, so that adding a length to a time cannot overflow.
const TOO_LONG: u64 = 1 << 50;

/// "Within the last `length`, at this `resolution`", in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// A key is remembered at least this long.
    pub length: u64,
    /// The length of a slice. A key is remembered at most this much longer.
    pub resolution: u64,
}

impl Window {
    /// Whether a gate can keep this window: a slice fits in it, and the slices are not too many.
    pub fn is_valid(self) -> bool {
        (1..=self.length).contains(&self.resolution)
            && self.length < TOO_LONG
            && self.steps() <= MOST_SLICES
    }

    /// The slices that span the window. One more is being filled.
    pub fn steps(self) -> u64 {
        self.length.div_ceil(self.resolution)
    }

    /// The slice that holds `time`.
    #[inline]
    pub fn slice(self, time: i64) -> i64 {
        time.clamp(-LATEST, LATEST)
            .div_euclid(self.resolution as i64)
    }

    /// The slices that may hold a time within `span` of `time`. Later slices exist when rows come
    /// out of order.
    #[inline]
    pub fn around(self, time: i64, span: u64) -> RangeInclusive<i64> {
        let span = span.min(self.length) as i64;
        self.slice(time.saturating_sub(span))..=self.slice(time.saturating_add(span))
    }
}

/// The rows that vote on the watermark together.
pub const VOTERS: usize = 15;

/// The votes in a row that it takes to move the watermark back.
const PATIENCE: u32 = 4;

/// How far time has surely come. Only the watermark makes a gate forget.
///
/// With event time the watermark is the median of each fifteen rows, so a stray date cannot move
/// it, and a real gap soon does. A row is judged at its own time, whether that is ahead of the
/// watermark or behind it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    watermark: Option<i64>,
    /// The event times since the last vote.
    votes: Vec<i64>,
    /// Votes in a row that were more than a window behind the watermark.
    behind: u32,
    /// The last two event times, the earlier row first.
    last: [Option<i64>; 2],
    /// Rows that came after the watermark had left their slice, so that some of their window
    /// was forgotten.
    pub late: u64,
    /// Rows that were more than a window ahead of the rows before and after them.
    pub stray: u64,
}

impl Timeline {
    /// The time before which nothing new happens.
    #[inline]
    pub fn watermark(&self) -> i64 {
        self.watermark.unwrap_or(-LATEST)
    }

    /// The present: the time of the last row, unless that row was behind the watermark.
    pub fn latest(&self) -> i64 {
        let [_, last] = self.last;
        last.unwrap_or(-LATEST).max(self.watermark())
    }

    /// Takes the word of a clock, and returns the time to use.
    pub fn tick(&mut self, now: i64) -> i64 {
        let time = now.max(self.watermark());
        self.watermark = Some(time);
        time
    }

    /// Takes a row's event time.
    #[inline]
    pub fn observe(&mut self, time: i64, window: Window) {
        if self.votes.len() >= VOTERS {
            self.count_votes(window);
        }
        self.votes.push(time);

        let [before_last, last] = self.last;
        self.last = [last, Some(time)];
        let watermark = self.watermark();

        // Only now, with a row on each side of it, can the last row be called stray.
        let neighbours = time.max(before_last.unwrap_or(time)).max(watermark);
        let farthest_likely = neighbours.saturating_add(window.length as i64);
        let last_was_stray = last.is_some_and(|last| last > farthest_likely);
        self.stray += u64::from(last_was_stray);

        let is_late = time < watermark && window.slice(time) < window.slice(watermark);
        self.late += u64::from(is_late);
    }

    /// Moves the watermark to the median of the votes, and starts a new round.
    #[inline]
    fn count_votes(&mut self, window: Window) {
        let (_, &mut median, _) = self.votes.select_nth_unstable(VOTERS / 2);
        self.votes.clear();
        if median.saturating_add(window.length as i64) < self.watermark() {
            self.behind += 1;
        } else {
            self.behind = 0;
        }
        // If the rows stay far behind, it is the watermark that a burst of bad dates has misled.
        if self.behind >= PATIENCE {
            self.watermark = None;
        }
        self.tick(median);
    }
}
