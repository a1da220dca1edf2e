//! A gate for texts that are nearly the same, such as a story that several sites carry.

mod index;
mod sketch;
mod stored;

use std::time::Duration;

use index::{KeptText, TextIndex};
pub use sketch::{Sketch, Sketcher};

use super::batch::needs_texts;
use super::local::State;
use super::{AnyGate, Batch, Clock, Gate, GateOptions, Kind, OnFull, Settings, Stats};
use crate::spec::Near;
use crate::{Error, Key, Matching, Result};

/// The fewest texts that a gate keeps between two sweeps.
const TEXTS_BETWEEN_SWEEPS: usize = 64;

/// Says whether a text is new: unlike every text that the gate has kept. Each match is verified, so
/// the gate holds the texts' shingle hashes, 8 bytes each, and only a window bounds its memory.
///
/// ```
/// use bloomgate::gate::{GateOptions, NearGate};
/// use bloomgate::jobs::Near;
///
/// let near = Near { threshold: 0.8, shingle: Some("char:5".parse()?) };
/// let mut gate = NearGate::new(near, &GateOptions::default())?;
/// assert!(gate.offer("Markets rally as the central bank cuts rates")?);
/// assert!(!gate.offer("Markets rally as the central bank cuts rates - AP")?);
/// # Ok::<(), bloomgate::Error>(())
/// ```
pub struct NearGate {
    settings: Settings,
    sketcher: Sketcher,
    state: State,
    clock: Clock,
    index: TextIndex,
    /// When the index has this many texts, the expired ones are swept out.
    sweep_at: usize,
    /// How many of the last texts the gate's store lacks. `None` if only a snapshot will do.
    unstored: Option<usize>,
}

/// The settings of a new near gate.
fn settings_of(options: &GateOptions) -> Result<Settings> {
    // Each text keeps its exact time, so the window is a single step.
    let unsliced = GateOptions {
        resolution: options.resolution.or(options.window),
        ..options.clone()
    };
    let settings = unsliced.settings()?;
    let asks_for_filter = settings.kind == Kind::Bloom || options.error_rate.is_some();
    let asks_for_bound = settings.capacity.is_some() || settings.on_full != OnFull::Grow;
    let asks_for_slices = options.resolution.is_some() || settings.refresh;
    if asks_for_filter || asks_for_bound || asks_for_slices || settings.matching == Matching::Url {
        return Err(Error::options(
            "a near gate verifies each match and keeps exact times; it takes a window, but no \
             filter, capacity, resolution, refreshing or URL matching",
        ));
    }
    Ok(settings)
}

impl NearGate {
    /// `near` must name its shingle, since a stream cannot be sampled. Of `options`, the window,
    /// event time and the fields apply.
    pub fn new(near: Near, options: &GateOptions) -> Result<Self> {
        near.check()?;
        let Some(shingle) = near.shingle else {
            return Err(Error::options(
                "a stream's shingle must be named: word:5 for documents, or char:5 for short texts",
            ));
        };
        let settings = settings_of(options)?;
        Ok(Self::empty(
            settings,
            Sketcher::new(near.threshold, shingle),
        ))
    }

    fn empty(settings: Settings, sketcher: Sketcher) -> Self {
        Self {
            settings,
            sketcher,
            state: State::default(),
            clock: Clock::default(),
            index: TextIndex::default(),
            sweep_at: 0,
            unstored: None,
        }
    }

    /// The gate's threshold and shingle.
    pub fn near(&self) -> Near {
        self.sketcher.near()
    }

    /// Says whether `text` is new, and if so remembers it. A blank text is always new.
    pub fn offer(&mut self, text: impl AsRef<[u8]>) -> Result<bool> {
        Gate::offer(self, text)
    }

    /// What [`offer`](Self::offer) would say, without remembering.
    pub fn peek(&mut self, text: impl AsRef<[u8]>) -> bool {
        let sketches = self.sketcher.of_texts([text]);
        self.peek_sketches(&sketches) == [true]
    }

    /// Peeks at each of `sketches`.
    pub fn peek_sketches(&mut self, sketches: &[Sketch]) -> Vec<bool> {
        self.peek_over(sketches, self.whole_window())
    }

    /// Offers texts in order. On event time, each needs its time in milliseconds since 1970.
    pub fn offer_sketches(
        &mut self,
        sketches: Vec<Sketch>,
        times: Option<&[i64]>,
    ) -> Result<Vec<bool>> {
        let mut verdicts = Vec::with_capacity(sketches.len());
        if let Some(times) = times {
            let window = self.settings.window_for(sketches.len(), times)?;
            for (sketch, &time) in sketches.into_iter().zip(times) {
                if !sketch.shingles.is_empty() {
                    self.state.timeline.observe(time, window);
                }
                verdicts.push(self.decide(sketch, time));
            }
        } else {
            self.settings.check_clocked()?;
            let now = self.now();
            for sketch in sketches {
                verdicts.push(self.decide(sketch, now));
            }
        }
        Ok(verdicts)
    }

    /// Says whether a text is new, and if so keeps it. A blank text is neither kept nor counted.
    fn decide(&mut self, sketch: Sketch, time: i64) -> bool {
        if sketch.shingles.is_empty() {
            return true;
        }
        self.state.offered += 1;
        if self.has_match(&sketch, time, self.whole_window()) {
            return false;
        }
        self.state.kept += 1;
        self.keep(sketch, time);
        if let Some(unstored) = &mut self.unstored {
            *unstored += 1;
        }
        true
    }

    fn peek_over(&mut self, sketches: &[Sketch], span: u64) -> Vec<bool> {
        let now = self.now();
        sketches
            .iter()
            .map(|sketch| !self.has_match(sketch, now, span))
            .collect()
    }

    /// The time now. A gate with no window gives every text the time 0.
    fn now(&mut self) -> i64 {
        match self.settings.window {
            Some(_) => self.state.now(&self.settings, &mut self.clock),
            None => 0,
        }
    }

    /// The longest time between two texts that match, in milliseconds.
    fn whole_window(&self) -> u64 {
        self.settings
            .window
            .map_or(u64::MAX, |window| window.length)
    }

    fn has_match(&mut self, sketch: &Sketch, time: i64, span: u64) -> bool {
        let threshold = self.sketcher.threshold();
        self.index.has_match(sketch, threshold, time, span)
    }

    fn keep(&mut self, sketch: Sketch, time: i64) {
        if self.settings.window.is_some() && self.index.texts().len() >= self.sweep_at {
            self.sweep();
        }
        self.index.add(sketch, time);
    }

    fn is_live(&self, text: &KeptText) -> bool {
        let Some(window) = self.settings.window else {
            return true;
        };
        text.time.saturating_add(window.length as i64) >= self.state.timeline.watermark()
    }

    /// Forgets the expired texts. The next sweep comes when the texts have doubled, so that
    /// sweeping costs each text a constant time.
    fn sweep(&mut self) {
        let texts = std::mem::take(&mut self.index).into_texts();
        let first_unstored = texts.len() - self.unstored.unwrap_or(0);
        for (position, text) in texts.into_iter().enumerate() {
            if self.is_live(&text) {
                self.index.add(text.sketch, text.time);
            } else if position >= first_unstored
                && let Some(unstored) = &mut self.unstored
            {
                *unstored -= 1;
            }
        }
        self.sweep_at = 2 * self.index.texts().len() + TEXTS_BETWEEN_SWEEPS;
    }
}

impl Gate for NearGate {
    fn offer_key(&mut self, _: Key) -> Result<bool> {
        Err(needs_texts())
    }

    fn peek_key(&mut self, _: Key) -> Result<bool> {
        Err(needs_texts())
    }

    fn offer_keys(&mut self, _: &[Key]) -> Result<Vec<bool>> {
        Err(needs_texts())
    }

    fn peek_keys(&mut self, _: &[Key]) -> Result<Vec<bool>> {
        Err(needs_texts())
    }

    fn offer_keys_at(&mut self, _: &[Key], _: &[i64]) -> Result<Vec<bool>> {
        Err(needs_texts())
    }

    fn peek_keys_within(&mut self, _: &[Key], _: Duration) -> Result<Vec<bool>> {
        Err(needs_texts())
    }

    fn sketcher(&self) -> Option<&Sketcher> {
        Some(&self.sketcher)
    }

    fn offer_batch(&mut self, batch: Batch, times: Option<&[i64]>) -> Result<Vec<bool>> {
        self.offer_sketches(batch.into_sketches()?, times)
    }

    fn peek_batch(&mut self, batch: Batch, span: Option<Duration>) -> Result<Vec<bool>> {
        let sketches = batch.into_sketches()?;
        let Some(span) = span else {
            return Ok(self.peek_sketches(&sketches));
        };
        let (_, span) = self.settings.window_over(span)?;
        Ok(self.peek_over(&sketches, span))
    }

    fn stats(&self) -> Stats {
        let live_texts = self.index.texts().iter().filter(|text| self.is_live(text));
        Stats {
            keys: live_texts.count() as u64,
            bytes: self.index.bytes(self.sketcher.bands.count),
            ..self.state.stats()
        }
    }
}

impl AnyGate for NearGate {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    fn merge(&mut self, _: &dyn AnyGate) -> Result<()> {
        Err(Error::options("near gates cannot be merged"))
    }

    fn clear(&mut self) -> Result<()> {
        *self = Self {
            clock: self.clock.clone(),
            ..Self::empty(self.settings.clone(), self.sketcher.clone())
        };
        Ok(())
    }
}
