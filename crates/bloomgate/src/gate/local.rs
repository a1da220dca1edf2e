//! Gates in this process's memory: what they do as they fill and as time passes.

use std::ops::RangeInclusive;
use std::time::Duration;

use bloomgate_core::window::{Timeline, VOTERS, Window};
use bloomgate_core::{KeyIndex, KeySet, Ring, Slice, count_flags};
use serde::{Deserialize, Serialize};

use super::store::Journal;
use super::{Capacity, Clock, Gate, GateOptions, Kind, OnFull, RowKind, Settings, Stats};
use crate::{Error, GrowingFilter, Key, Result};

/// A gate on a Bloom filter: about 10 bits a key at 1%, and that share of new keys is called seen.
pub type BloomGate = LocalGate<GrowingFilter>;

/// A gate on a set of 128-bit fingerprints: never wrong, at 16 bytes a key plus the table.
pub type ExactSetGate = LocalGate<KeyIndex>;

/// The gate behind [`BloomGate`] and [`ExactSetGate`].
#[derive(Clone)]
pub struct LocalGate<S> {
    pub(super) ring: Ring<S>,
    pub(super) settings: Settings,
    pub(super) state: State,
    /// While `kept` is below this, a single offer needs nothing but the ring.
    plain_until: u64,
    pub(super) clock: Clock,
    /// The keys added since the last commit, if the gate is stored.
    pub(super) journal: Option<Journal>,
}

/// All that changes, apart from the keys.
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

/// The slices that concern a key with an event time.
#[derive(Clone, PartialEq)]
struct View {
    /// The slice that takes the key. `None` if the key is so late that its slice has expired.
    slice: Option<i64>,
    /// The slices within the window of the key's own time that have not expired.
    visible: RangeInclusive<i64>,
}

impl View {
    fn at(time: i64, watermark: i64, window: Window) -> Self {
        let oldest = *window.around(watermark, u64::MAX).start();
        let own = window.slice(time);
        let around = window.around(time, u64::MAX);
        Self {
            slice: (own >= oldest).then_some(own),
            visible: oldest.max(*around.start())..=*around.end(),
        }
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
        Self::empty(
            GateOptions {
                kind: Some(Kind::Bloom),
                ..options.clone()
            }
            .settings()?,
        )
    }

    pub(super) fn empty(settings: Settings) -> Result<Self> {
        Ok(Self::over(
            GrowingFilter::new(settings.slice_capacity(), settings.slice_rate())?,
            settings,
        ))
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
        Self::empty(
            GateOptions {
                kind: Some(Kind::Exact),
                ..options.clone()
            }
            .settings()?,
        )
    }

    pub(super) fn empty(settings: Settings) -> Result<Self> {
        Ok(Self::over(KeyIndex::default(), settings))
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

impl<S: KeySet> LocalGate<S> {
    fn over(set: S, settings: Settings) -> Self {
        Self::of_parts(
            Ring::new(Vec::new(), Slice { number: 0, set }),
            settings,
            State::default(),
        )
    }

    pub(super) fn of_parts(ring: Ring<S>, settings: Settings, state: State) -> Self {
        Self {
            ring,
            settings,
            state,
            plain_until: 0,
            clock: Clock::default(),
            journal: None,
        }
    }

    /// New keys that can be taken before `on_full` applies.
    fn room(&self) -> u64 {
        let bound = self
            .settings
            .capacity
            .filter(|_| self.settings.on_full != OnFull::Grow);
        bound.map_or(u64::MAX, |capacity| {
            capacity.saturating_sub(self.ring.open().set.count())
        })
    }

    /// Call after any change but a plain offer.
    pub(super) fn changed(&mut self) {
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

    /// Opens a slice, and forgets those that no longer count.
    pub(super) fn move_to(&mut self, slice: i64) -> Result<bool> {
        let watermark = self.state.timeline.watermark();
        let current = self.settings.window.map_or(slice - 1..=slice, |window| {
            window.around(watermark, u64::MAX)
        });
        // Room for rows ahead of the watermark, and a bound on what stray dates can take.
        Ok(self
            .ring
            .move_to(slice, current, self.settings.slices() as usize + 2 * VOTERS)?)
    }

    fn rotate_to(&mut self, slice: i64) -> Result<()> {
        let had_keys = self.ring.open().set.count() > 0;
        self.state.rotations += u64::from(self.move_to(slice)? && had_keys);
        Ok(())
    }

    /// `new` comes in all true, and the open slice has room.
    fn insert(&mut self, keys: &[Key], new: &mut [bool]) -> Result<()> {
        self.ring.insert_all(keys, new, self.settings.refresh)?;
        self.state.offered += keys.len() as u64;
        self.state.kept += count_flags(new);
        if let Some(journal) = &mut self.journal {
            journal.add(
                self.ring.open().number,
                keys,
                (!self.settings.refresh).then_some(new),
            );
        }
        Ok(())
    }

    /// Decides keys that share a moment. `new` comes in all true.
    fn decide(&mut self, mut keys: &[Key], mut new: &mut [bool]) -> Result<()> {
        const STRIDE: u64 = 4096;
        while let [next, ..] = keys {
            // A repeat never fills or rotates a gate.
            if self.room() == 0 && !self.ring.contains(*next) {
                match self.settings.on_full {
                    OnFull::Rotate => self.rotate_to(self.ring.open().number + 1)?,
                    _ => return Err(self.full()),
                }
            }
            let count = keys.len().min(self.room().clamp(1, STRIDE) as usize);
            self.insert(
                keys.split_off(..count).unwrap_or_default(),
                new.split_off_mut(..count).unwrap_or_default(),
            )?;
        }
        self.changed();
        Ok(())
    }

    /// Decides keys with event times. The view's slice is open, if it has one.
    fn decide_in(&mut self, view: &View, keys: &[Key], new: &mut [bool]) -> Result<()> {
        self.ring.look_at(view.visible.clone());
        if view.slice.is_some() {
            return self.decide(keys, new);
        }
        self.ring.unflag_present(keys, new);
        self.state.offered += keys.len() as u64;
        self.state.kept += count_flags(new);
        Ok(())
    }

    /// Refuses a batch whole, because a caller who gets an error gets no verdicts either.
    fn check_room_for(&self, keys: &[Key]) -> Result<()> {
        if self.settings.on_full != OnFull::Error || keys.len() as u64 <= self.room() {
            return Ok(());
        }
        let mut new = vec![true; keys.len()];
        self.ring.unflag_present(keys, &mut new);
        KeyIndex::default().insert_flagged(keys, &mut new)?;
        if count_flags(&new) > self.room() {
            Err(self.full())
        } else {
            Ok(())
        }
    }

    /// Looks back over `span` from now: the clock's time, or that of the last event.
    fn look_back(&mut self, window: Window, span: u64) -> i64 {
        let timeline = &mut self.state.timeline;
        let now = if self.settings.event_time {
            timeline.latest()
        } else {
            timeline.tick(self.clock.now(timeline.watermark()))
        };
        self.ring.look_at(window.around(now, span));
        now
    }

    #[inline]
    fn look_at_window(&mut self) {
        if let Some(window) = self.settings.window {
            self.look_back(window, u64::MAX);
        }
    }

    /// Brings a windowed gate to the present.
    fn catch_up(&mut self) -> Result<()> {
        let Some(window) = self.settings.window else {
            return Ok(());
        };
        self.settings.check_clocked()?;
        let now = self.look_back(window, u64::MAX);
        self.rotate_to(window.slice(now))
    }

    #[inline(never)]
    fn offer_with_care(&mut self, key: Key) -> Result<bool> {
        let mut new = [true];
        self.catch_up()?;
        self.decide(&[key], &mut new).map(|()| new[0])
    }
}

impl<S: KeySet> Gate for LocalGate<S> {
    #[inline(always)]
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        if self.state.kept >= self.plain_until {
            return self.offer_with_care(key);
        }
        self.state.offered += 1;
        let new = self.ring.insert(key)?;
        self.state.kept += u64::from(new);
        Ok(new)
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
        self.decide(keys, &mut new).map(|()| new)
    }

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        let window = self.settings.window_for(keys.len(), times)?;
        // Keys are decided in runs that see the same slices and go into the same one.
        let mut new = vec![true; keys.len()];
        let mut run_start = 0;
        let mut run_view = None;
        let mut last_time = None;
        for (at, &time) in times.iter().enumerate() {
            self.state.timeline.observe(time, window);
            let watermark = self.state.timeline.watermark();
            if last_time.replace((time, watermark)) == Some((time, watermark)) {
                continue;
            }
            let view = View::at(time, watermark, window);
            if run_view.as_ref() == Some(&view) {
                continue;
            }
            if let Some(finished) = run_view.replace(view.clone()) {
                self.decide_in(&finished, &keys[run_start..at], &mut new[run_start..at])?;
            }
            run_start = at;
            if let Some(slice) = view.slice {
                self.rotate_to(slice)?;
            }
        }
        if let Some(view) = &run_view {
            self.decide_in(view, &keys[run_start..], &mut new[run_start..])?;
        }
        Ok(new)
    }

    /// Hashes a few keys at a time, so that their memory arrives while the next are hashed.
    fn offer_many(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>> {
        const STRIDE: usize = 256;
        let mut items = items.into_iter().fuse();
        if self.settings.on_full == OnFull::Error || self.settings.window.is_some() {
            return self.offer_keys(&items.map(Key::of).collect::<Vec<_>>());
        }
        let (mut keys, mut verdicts) =
            ([Key::NONE; STRIDE], Vec::with_capacity(items.size_hint().0));
        loop {
            let (mut count, done) = (0, verdicts.len());
            for (key, item) in keys.iter_mut().zip(&mut items) {
                *key = Key::of(item);
                self.ring.open().set.prefetch(*key);
                count += 1;
            }
            verdicts.resize(done + count, true);
            self.decide(&keys[..count], &mut verdicts[done..])?;
            if count < STRIDE {
                return Ok(verdicts);
            }
        }
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        let mut new = vec![true; keys.len()];
        self.look_at_window();
        self.ring.unflag_present(keys, &mut new);
        Ok(new)
    }

    fn peek_keys_within(&mut self, keys: &[Key], span: Duration) -> Result<Vec<bool>> {
        let (mut new, (window, span)) = (vec![true; keys.len()], self.settings.window_over(span)?);
        self.look_back(window, span);
        self.ring.unflag_present(keys, &mut new);
        Ok(new)
    }

    fn stats(&self) -> Stats {
        let State {
            offered,
            kept,
            rotations,
            ref timeline,
            ..
        } = self.state;
        Stats {
            offered,
            kept,
            dropped: offered.saturating_sub(kept),
            keys: self.ring.sum(S::count),
            capacity: self.settings.capacity,
            bytes: self.ring.sum(S::bytes),
            fill_ratio: self.ring.fill_ratio(),
            error_rate: self.ring.error_rate(),
            growths: self.ring.sum(S::growths),
            rotations,
            late: timeline.late,
            stray: timeline.stray,
            false_positives: None,
        }
    }
}
