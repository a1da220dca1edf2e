//! Deciding keys that bring their own times, in any order.

use std::ops::RangeInclusive;

use bloomgate_core::KeySet;
use bloomgate_core::window::Window;

use super::{LocalGate, WHOLE_WINDOW};
use crate::{Key, Result};

/// A key's time, and the gate's watermark once it has seen that time.
#[derive(Clone, Copy, PartialEq)]
struct Moment {
    time: i64,
    watermark: i64,
}

/// The slices that concern a key.
#[derive(Clone, PartialEq)]
struct View {
    /// The slice that takes the key. `None` if the key is so late that its slice has expired.
    slice: Option<i64>,
    /// The slices within the window of the key's own time that have not expired.
    visible: RangeInclusive<i64>,
}

impl View {
    fn at(moment: Moment, window: Window) -> Self {
        let oldest = *window.around(moment.watermark, WHOLE_WINDOW).start();
        let own = window.slice(moment.time);
        let around = window.around(moment.time, WHOLE_WINDOW);
        Self {
            slice: (own >= oldest).then_some(own),
            visible: oldest.max(*around.start())..=*around.end(),
        }
    }
}

impl<S: KeySet> LocalGate<S> {
    /// Decides the keys in runs that see the same slices and go into the same one.
    pub(super) fn decide_events(
        &mut self,
        window: Window,
        keys: &[Key],
        times: &[i64],
    ) -> Result<Vec<bool>> {
        let mut new = vec![true; keys.len()];
        let mut run_start = 0;
        let mut run_view = None;
        let mut last_moment = None;
        for (at, &time) in times.iter().enumerate() {
            self.state.timeline.observe(time, window);
            let moment = Moment {
                time,
                watermark: self.state.timeline.watermark(),
            };
            if last_moment == Some(moment) {
                continue;
            }
            last_moment = Some(moment);
            let view = View::at(moment, window);
            if run_view.as_ref() == Some(&view) {
                continue;
            }
            if let Some(finished) = &run_view {
                self.decide_run(finished, &keys[run_start..at], &mut new[run_start..at])?;
            }
            if let Some(slice) = view.slice {
                self.rotate_to(slice)?;
            }
            run_start = at;
            run_view = Some(view);
        }
        if let Some(view) = &run_view {
            self.decide_run(view, &keys[run_start..], &mut new[run_start..])?;
        }
        Ok(new)
    }

    /// Decides keys that share a view. The view's slice is open, if it has one.
    fn decide_run(&mut self, view: &View, keys: &[Key], new: &mut [bool]) -> Result<()> {
        self.ring.look_at(view.visible.clone());
        if view.slice.is_some() {
            return self.decide(keys, new);
        }
        self.ring.unflag_present(keys, new);
        self.state.count(new);
        Ok(())
    }
}
