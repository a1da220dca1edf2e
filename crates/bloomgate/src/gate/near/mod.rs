//! A gate for texts that are nearly the same, such as a story that several sites carry.

mod sketch;
mod stored;

use bloomgate_core::text::{Outline, Shingle};
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
pub use sketch::{Sketch, Sketcher};

use super::local::State;
use super::{Clock, GateOptions, Kind, OnFull, Settings, Stats};
use crate::key::Value;
use crate::spec::Near;
use crate::{Error, Matching, Result};

const NO_ROW: u32 = u32::MAX;

struct Kept {
    sketch: Sketch,
    time: i64,
    /// For each band, the row before this one with the same key.
    earlier: Vec<u32>,
    /// The last search that met it.
    met: u64,
}

/// Says whether a text is new: unlike every text that it has kept. Each match is verified, so it holds
/// their shingle hashes, 8 bytes each, and only a window bounds its memory.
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
    threshold: f64,
    sketcher: Sketcher,
    state: State,
    clock: Clock,
    rows: Vec<Kept>,
    /// The last row with each band key.
    latest: HashMap<u64, u32>,
    searches: u64,
    shingles: u64,
    /// When the rows reach this many, the expired ones are swept out.
    sweep_at: usize,
    /// The last rows, which its store does not have yet. `None` if only a snapshot will do.
    unstored: Option<usize>,
}

impl NearGate {
    /// `near` must name its shingle, since a stream cannot be sampled. Of `options`, the window,
    /// event time and the fields apply.
    pub fn new(near: Near, options: &GateOptions) -> Result<Self> {
        near.check()?;
        let shingle = near.shingle.ok_or_else(|| {
            Error::options(
                "a stream's shingle must be named: word:5 for documents, or char:5 for short texts",
            )
        })?;
        let settings = GateOptions {
            resolution: options.resolution.or(options.window),
            ..options.clone()
        }
        .settings()?;
        let is_sized = settings.capacity.is_some()
            || options.error_rate.is_some()
            || settings.on_full != OnFull::Grow;
        if is_sized
            || settings.kind == Kind::Bloom
            || settings.refresh
            || options.resolution.is_some()
            || settings.matching == Matching::Url
        {
            return Err(Error::options(
                "a near gate verifies each match and keeps exact times; it takes a window, but no filter, capacity, resolution, refreshing or URL matching",
            ));
        }
        Ok(Self::empty(settings, near.threshold, shingle))
    }

    fn empty(settings: Settings, threshold: f64, shingle: Shingle) -> Self {
        let (sketcher, (state, clock, rows, latest)) =
            (Sketcher::new(threshold, shingle), Default::default());
        Self {
            settings,
            threshold,
            sketcher,
            state,
            clock,
            rows,
            latest,
            searches: 0,
            shingles: 0,
            sweep_at: 0,
            unstored: None,
        }
    }

    /// Its threshold and shingle.
    pub fn near(&self) -> Near {
        Near {
            threshold: self.threshold,
            shingle: Some(self.sketcher.shingle),
        }
    }

    /// Its window and fields.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What makes texts ready for it.
    pub fn sketcher(&self) -> &Sketcher {
        &self.sketcher
    }

    /// Gives a windowed gate another clock than the machine's.
    pub fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    /// Forgets every text and count.
    pub fn clear(&mut self) {
        *self = Self {
            clock: self.clock.clone(),
            ..Self::empty(self.settings.clone(), self.threshold, self.sketcher.shingle)
        };
    }

    /// Says whether `text` is new, and if so remembers it. A blank text is always new.
    pub fn offer(&mut self, text: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.offer_sketches(self.sketcher.sketch([Value::Text(text.as_ref())]), None)?[0])
    }

    /// What [`offer`](Self::offer) would say, without remembering.
    pub fn peek(&mut self, text: impl AsRef<[u8]>) -> bool {
        self.peek_sketches(&self.sketcher.sketch([Value::Text(text.as_ref())]))[0]
    }

    fn now(&mut self) -> i64 {
        let timeline = &mut self.state.timeline;
        match self.settings.window {
            None => 0,
            Some(_) if self.settings.event_time => timeline.latest(),
            Some(_) => timeline.tick(self.clock.now(timeline.watermark())),
        }
    }

    /// Peeks at each.
    pub fn peek_sketches(&mut self, sketches: &[Sketch]) -> Vec<bool> {
        let now = self.now();
        sketches
            .iter()
            .map(|sketch| !self.has_match(sketch, now))
            .collect()
    }

    /// Offers texts in order. On event time, each needs its time in milliseconds since 1970.
    pub fn offer_sketches(
        &mut self,
        sketches: Vec<Sketch>,
        times: Option<&[i64]>,
    ) -> Result<Vec<bool>> {
        let timed = match times {
            Some(times) => Some((times, self.settings.window_for(sketches.len(), times)?)),
            None => self.settings.check_clocked().map(|()| None)?,
        };
        let now = self.now();
        let offer = |(at, sketch): (usize, Sketch)| {
            if sketch.set.is_empty() {
                return true;
            }
            let mut time = now;
            if let Some((times, window)) = timed {
                time = times[at];
                self.state.timeline.observe(time, window);
            }
            let is_new = !self.has_match(&sketch, time);
            if is_new {
                self.sweep();
                self.keep(sketch, time);
                self.unstored.iter_mut().for_each(|rows| *rows += 1);
            }
            (self.state.offered, self.state.kept) =
                (self.state.offered + 1, self.state.kept + u64::from(is_new));
            is_new
        };
        Ok(sketches.into_iter().enumerate().map(offer).collect())
    }

    fn has_match(&mut self, sketch: &Sketch, time: i64) -> bool {
        let (slack, span) = (
            Outline::slack(self.threshold),
            self.settings
                .window
                .map_or(u64::MAX, |window| window.length),
        );
        self.searches += 1;
        // For the instructions that count bits.
        dispatch!(Level::new(), _simd => {
            for (band, key) in sketch.keys.iter().enumerate() {
                let mut at = self.latest.get(key).copied().unwrap_or(NO_ROW);
                while let Some(row) = self.rows.get_mut(at as usize) {
                    if std::mem::replace(&mut row.met, self.searches) != self.searches
                        && row.time.abs_diff(time) <= span
                        && row.sketch.matches(sketch, self.threshold, slack)
                    {
                        return true;
                    }
                    at = row.earlier[band];
                }
            }
            false
        })
    }

    fn keep(&mut self, sketch: Sketch, time: i64) {
        let earlier = sketch
            .keys
            .iter()
            .map(|key| {
                self.latest
                    .insert(*key, self.rows.len() as u32)
                    .unwrap_or(NO_ROW)
            })
            .collect();
        self.shingles += sketch.set.len() as u64;
        self.rows.push(Kept {
            sketch,
            time,
            earlier,
            met: 0,
        });
    }

    fn is_live(&self, row: &Kept) -> bool {
        self.settings.window.is_none_or(|window| {
            row.time.saturating_add(window.length as i64) >= self.state.timeline.watermark()
        })
    }

    /// Each time that the rows have doubled, so that it costs each a constant.
    fn sweep(&mut self) {
        if self.settings.window.is_some() && self.rows.len() >= self.sweep_at {
            let first_unstored = self.rows.len() - self.unstored.unwrap_or(0);
            (self.latest, self.shingles) = Default::default();
            for (at, row) in std::mem::take(&mut self.rows).into_iter().enumerate() {
                match self.is_live(&row) {
                    true => self.keep(row.sketch, row.time),
                    false => self
                        .unstored
                        .iter_mut()
                        .for_each(|rows| *rows -= usize::from(at >= first_unstored)),
                }
            }
            self.sweep_at = 2 * self.rows.len() + 64;
        }
    }

    /// Counts and measures the gate.
    pub fn stats(&self) -> Stats {
        let State {
            offered,
            kept,
            ref timeline,
            ..
        } = self.state;
        let each = size_of::<Kept>() + 12 * self.sketcher.bands.count;
        Stats {
            offered,
            kept,
            dropped: offered.saturating_sub(kept),
            keys: self.rows.iter().filter(|row| self.is_live(row)).count() as u64,
            bytes: self.shingles * 17 / 2
                + (each * self.rows.len() + 17 * self.latest.capacity()) as u64,
            late: timeline.late,
            stray: timeline.stray,
            ..Stats::default()
        }
    }
}
