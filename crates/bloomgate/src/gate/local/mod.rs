//! Gates of keys in this process's memory: what they do as they fill and as time passes.

mod event_time;
mod journal;
mod merge;
mod stored;

use std::time::Duration;

use bloomgate_core::window::{Timeline, VOTERS, Window};
use bloomgate_core::{KeyIndex, KeySet, Ring, Slice, count_flags};
use journal::Journal;
use serde::{Deserialize, Serialize};
pub(super) use stored::read_snapshot;

use super::{Capacity, Clock, Gate, GateOptions, Kind, OnFull, RowKind, Settings, Stats, keys_of};
use crate::{Error, GrowingFilter, Key, Result};

/// The span that stands for a whole window, however long that is.
const WHOLE_WINDOW: u64 = u64::MAX;

/// A gate on a Bloom filter: about 10 bits a key at 1%, and that share of new keys is called seen.
pub type BloomGate = LocalGate<GrowingFilter>;

/// A gate on a set of 128-bit fingerprints: never wrong, at 16 bytes a key plus the table.
pub type ExactSetGate = LocalGate<KeyIndex>;

/// The gate behind [`BloomGate`] and [`ExactSetGate`].
#[derive(Clone)]
pub struct LocalGate<S> {
    ring: Ring<S>,
    pub(super) settings: Settings,
    state: State,
    /// While `kept` is below this, a single offer needs nothing but the ring.
    plain_until: u64,
    pub(super) clock: Clock,
    /// The keys added since the last commit, if the gate is stored.
    journal: Option<Journal>,
}

/// Everything in a gate that changes, apart from the keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) offered: u64,
    pub(super) kept: u64,
    pub(super) rotations: u64,
    pub(super) timeline: Timeline,
    /// What `dedupe` took for a row, once it has read one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rows: Option<RowKind>,
}

impl State {
    fn count(&mut self, verdicts: &[bool]) {
        self.offered += verdicts.len() as u64;
        self.kept += count_flags(verdicts);
    }

    /// The figures that do not depend on what the gate holds.
    pub(super) fn stats(&self) -> Stats {
        Stats {
            offered: self.offered,
            kept: self.kept,
            dropped: self.offered.saturating_sub(self.kept),
            rotations: self.rotations,
            late: self.timeline.late,
            stray: self.timeline.stray,
            ..Stats::default()
        }
    }

    /// The time now for a windowed gate: that of the last event, or else the clock's.
    pub(super) fn now(&mut self, settings: &Settings, clock: &mut Clock) -> i64 {
        if settings.event_time {
            return self.timeline.latest();
        }
        let reading = clock.now(self.timeline.watermark());
        self.timeline.tick(reading)
    }
}

impl BloomGate {
    /// A gate that calls at most `error_rate` of new keys seen, and grows past `capacity` keys.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self> {
        Self::with(&GateOptions {
            capacity: Some(Capacity::Keys(capacity)),
            error_rate: Some(error_rate),
            ..Default::default()
        })
    }

    /// A gate that rotates, stops or has a window.
    pub fn with(options: &GateOptions) -> Result<Self> {
        let options = GateOptions {
            kind: Some(Kind::Bloom),
            ..options.clone()
        };
        Self::empty(options.settings()?)
    }

    pub(super) fn empty(settings: Settings) -> Result<Self> {
        let filter = GrowingFilter::new(settings.slice_capacity(), settings.slice_rate())?;
        Ok(Self::of_parts(ring_of(filter), settings, State::default()))
    }

    /// The filter that takes new keys.
    pub fn filter(&self) -> &GrowingFilter {
        &self.ring.open().set
    }
}

impl ExactSetGate {
    /// A gate that grows as long as there is memory.
    pub fn new() -> Self {
        Self::with(&GateOptions::default()).expect("the defaults are valid")
    }

    /// A gate that rotates, stops or has a window.
    pub fn with(options: &GateOptions) -> Result<Self> {
        let options = GateOptions {
            kind: Some(Kind::Exact),
            ..options.clone()
        };
        Ok(Self::empty(options.settings()?))
    }

    pub(super) fn empty(settings: Settings) -> Self {
        Self::of_parts(ring_of(KeyIndex::default()), settings, State::default())
    }

    /// The keys of the open slice, in order of arrival.
    pub(crate) fn newest_keys(&self) -> &[Key] {
        self.ring.open().set.keys()
    }
}

impl Default for ExactSetGate {
    fn default() -> Self {
        Self::new()
    }
}

/// A ring whose only slice is `set`.
fn ring_of<S: KeySet>(set: S) -> Ring<S> {
    Ring::new(Vec::new(), Slice { number: 0, set })
}

impl<S: KeySet> LocalGate<S> {
    fn of_parts(ring: Ring<S>, settings: Settings, state: State) -> Self {
        Self {
            ring,
            settings,
            state,
            plain_until: 0,
            clock: Clock::default(),
            journal: None,
        }
    }

    /// The number of new keys that can be taken before `on_full` applies.
    fn room(&self) -> u64 {
        match self.settings.capacity {
            Some(capacity) if self.settings.on_full != OnFull::Grow => {
                capacity.saturating_sub(self.ring.open().set.count())
            }
            _ => u64::MAX,
        }
    }

    /// Works out `plain_until` again. Call it after any change but a plain offer.
    fn note_change(&mut self) {
        let is_plain = self.settings.window.is_none() && self.journal.is_none();
        self.plain_until = if is_plain {
            self.state.kept.saturating_add(self.room())
        } else {
            0
        };
    }

    fn full(&self) -> Error {
        Error::Full {
            capacity: self.settings.capacity.unwrap_or(u64::MAX),
        }
    }

    /// Opens a slice, and forgets the slices that no longer count.
    fn move_to(&mut self, slice: i64) -> Result<bool> {
        let current = match self.settings.window {
            Some(window) => window.around(self.state.timeline.watermark(), WHOLE_WINDOW),
            None => slice - 1..=slice,
        };
        // Room for rows ahead of the watermark, and a bound on what stray dates can take.
        let most_slices = self.settings.slices() as usize + 2 * VOTERS;
        Ok(self.ring.move_to(slice, current, most_slices)?)
    }

    fn rotate_to(&mut self, slice: i64) -> Result<()> {
        let had_keys = self.ring.open().set.count() > 0;
        let has_moved = self.move_to(slice)?;
        if has_moved && had_keys {
            self.state.rotations += 1;
        }
        Ok(())
    }

    /// Adds keys for which the open slice has room. `new` comes in all true.
    fn insert(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        self.ring.insert_all(keys, new, self.settings.refresh)?;
        self.state.count(new);
        if let Some(journal) = &mut self.journal {
            let slice = self.ring.open().number;
            if self.settings.refresh {
                journal.add_all(slice, keys);
            } else {
                journal.add_new(slice, keys, new);
            }
        }
        Ok(())
    }

    /// Decides keys that share a moment. `new` comes in all true.
    fn decide(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        const STRIDE: u64 = 4096;
        let mut start = 0;
        while let Some(&next) = keys.get(start) {
            // A repeat never fills or rotates a gate.
            if self.room() == 0 && !self.ring.contains(next) {
                match self.settings.on_full {
                    OnFull::Rotate => self.rotate_to(self.ring.open().number + 1)?,
                    _ => return Err(self.full()),
                }
            }
            let stride = self.room().clamp(1, STRIDE) as usize;
            let end = keys.len().min(start + stride);
            self.insert(&keys[start..end], &mut new[start..end])?;
            start = end;
        }
        self.note_change();
        Ok(())
    }

    /// Refuses a batch whole, because a caller who gets an error gets no verdicts either.
    fn check_room_for(&self, keys: &[Key]) -> Result<()> {
        if self.settings.on_full != OnFull::Error || keys.len() as u64 <= self.room() {
            return Ok(());
        }
        let mut new = self.absent(keys);
        // Only the first of several equal keys takes room.
        KeyIndex::default().insert_flagged(keys, &mut new)?;
        if count_flags(&new) > self.room() {
            return Err(self.full());
        }
        Ok(())
    }

    /// For each key, whether the visible slices lack it.
    fn absent(&self, keys: &[Key]) -> Vec<bool> {
        let mut absent = vec![true; keys.len()];
        self.ring.unflag_present(keys, &mut absent);
        absent
    }

    /// Makes the slices of the last `span` visible, and returns the time now.
    fn look_back(&mut self, window: Window, span: u64) -> i64 {
        let now = self.state.now(&self.settings, &mut self.clock);
        self.ring.look_at(window.around(now, span));
        now
    }

    #[inline]
    fn look_at_window(&mut self) {
        if let Some(window) = self.settings.window {
            self.look_back(window, WHOLE_WINDOW);
        }
    }

    /// Brings a windowed gate to the present.
    fn catch_up(&mut self) -> Result<()> {
        let Some(window) = self.settings.window else {
            return Ok(());
        };
        self.settings.check_clocked()?;
        let now = self.look_back(window, WHOLE_WINDOW);
        self.rotate_to(window.slice(now))
    }

    /// A single offer to a gate that has a window or a journal, or may be full.
    #[inline(never)]
    fn offer_with_care(&mut self, key: Key) -> Result<bool> {
        let mut is_new = true;
        self.catch_up()?;
        self.decide(&[key], std::slice::from_mut(&mut is_new))?;
        Ok(is_new)
    }
}

impl<S: KeySet> Gate for LocalGate<S> {
    #[inline(always)]
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        if self.state.kept >= self.plain_until {
            return self.offer_with_care(key);
        }
        self.state.offered += 1;
        let is_new = self.ring.insert(key)?;
        self.state.kept += u64::from(is_new);
        Ok(is_new)
    }

    #[inline]
    fn peek_key(&mut self, key: Key) -> Result<bool> {
        self.look_at_window();
        Ok(!self.ring.contains(key))
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let mut new = vec![true; keys.len()];
        self.catch_up()?;
        self.check_room_for(keys)?;
        self.decide(keys, &mut new)?;
        Ok(new)
    }

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        let window = self.settings.window_for(keys.len(), times)?;
        self.decide_events(window, keys, times)
    }

    /// Hashes a few keys at a time, so that their memory arrives while the next are hashed.
    fn offer_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>> {
        const STRIDE: usize = 256;
        if self.settings.on_full == OnFull::Error || self.settings.window.is_some() {
            return self.offer_keys(&keys_of(items));
        }
        let mut items = items.into_iter().fuse();
        let (fewest_items, _) = items.size_hint();
        let mut verdicts = Vec::with_capacity(fewest_items);
        let mut keys = [Key::NONE; STRIDE];
        loop {
            let mut count = 0;
            for (key, item) in keys.iter_mut().zip(&mut items) {
                *key = Key::of(item);
                self.ring.open().set.prefetch(*key);
                count += 1;
            }
            let done = verdicts.len();
            verdicts.resize(done + count, true);
            self.decide(&keys[..count], &mut verdicts[done..])?;
            if count < STRIDE {
                return Ok(verdicts);
            }
        }
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.look_at_window();
        Ok(self.absent(keys))
    }

    fn peek_keys_within(&mut self, keys: &[Key], span: Duration) -> Result<Vec<bool>> {
        let (window, span) = self.settings.window_over(span)?;
        self.look_back(window, span);
        Ok(self.absent(keys))
    }

    fn stats(&self) -> Stats {
        Stats {
            keys: self.ring.sum(S::count),
            capacity: self.settings.capacity,
            bytes: self.ring.sum(S::bytes),
            fill_ratio: self.ring.fill_ratio(),
            error_rate: self.ring.error_rate(),
            growths: self.ring.sum(S::growths),
            ..self.state.stats()
        }
    }
}
