//! The pass in which the rows go through the gate.

use std::sync::Mutex;
use std::time::Duration;

use super::keeper::{Gates, HeldKey, Keeper};
use super::rows::RowGuard;
use super::time::event_time;
use crate::engine::{Entries, Scan, lock};
use crate::error::quoted;
use crate::gate::{Sketch, Sketcher};
use crate::jobs::Excerpt;
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::{Dataset, Matching, Result, Session};

/// The position of each selector.
const KEY: usize = 0;
const TIME: usize = 1;

pub(super) struct Pass<'a> {
    pub(super) keeper: &'a Keeper,
    /// The key, and then the time if rows have one.
    pub(super) selectors: Vec<Selector>,
    pub(super) matching: Matching,
    pub(super) sketcher: Option<Sketcher>,
    /// Only if the gate outlives the run.
    pub(super) guard: Option<Mutex<RowGuard>>,
    /// Whether a row's time is the moment at which it is judged.
    pub(super) is_clocked: bool,
    /// Rows that were taken from a pipe cannot be read again, so a signal ends the input and not the run.
    pub(super) drains: bool,
    /// How long a worker in Redis may be silent.
    pub(super) lease: Duration,
}

/// What any thread can work out for a chunk, for its rows that have a key.
pub(super) struct Prepared {
    entries: Entries,
    sketches: Vec<Sketch>,
    times: Option<Vec<i64>>,
}

/// The position of a row whose time cannot be read.
pub(super) struct BadTime(usize);

/// The verdicts on a chunk.
pub(super) struct Judged {
    pub(super) keep: Vec<bool>,
    /// The rows, by position, whose keys another worker has claimed. They are not flagged in `keep`.
    pub(super) held: Vec<(usize, HeldKey)>,
}

impl Pass<'_> {
    pub(super) fn scan<'a>(&'a self, dataset: &'a Dataset, session: &'a Session) -> Scan<'a> {
        // Rows that waited to fill a chunk would share one moment, and repeats far apart would be dropped.
        Scan::new(dataset, &self.selectors, session, "reading")
            .draining(self.drains)
            .promptly(self.is_clocked)
    }

    pub(super) fn prepare(&self, rows: &Rows, matcher: &mut Matcher) -> Result<Prepared, BadTime> {
        let entries = Entries::keyed([rows.keys(KEY, self.matching, matcher)]);
        let keyed_rows = || entries.rows.iter().map(|&row| row as usize);
        let mut times = None;
        if let Some(values) = rows.values.get(TIME) {
            times = Some(
                keyed_rows()
                    .map(|row| event_time(values[row]).ok_or(BadTime(row)))
                    .collect::<Result<_, _>>()?,
            );
        }
        let mut sketches = Vec::new();
        if let Some(sketcher) = &self.sketcher {
            sketches = sketcher.sketch(keyed_rows().map(|row| rows.values[KEY][row]));
        }
        Ok(Prepared {
            entries,
            sketches,
            times,
        })
    }

    /// Takes the chunks in order.
    pub(super) fn judge(
        &self,
        gates: &mut Gates,
        rows: &Rows,
        prepared: Result<Prepared, BadTime>,
    ) -> Result<Judged> {
        let Prepared { entries, sketches, times } = prepared.map_err(|BadTime(row)| {
            let value = quoted(&Excerpt::of(rows, row, TIME, None).value);
            rows.error(
                row,
                format!("a time is ISO 8601, such as 2024-01-31T10:00:00Z, or a number since 1970 that cannot be taken for a date, not {value}"),
            )
        })?;
        let header_rows = match &self.guard {
            Some(guard) => lock(guard).admit(gates, rows)?,
            None => 0,
        };
        let keys = &entries.columns[0];
        let verdicts = gates.offer(keys, sketches, times.as_deref())?;
        let mut held = Vec::new();
        for at in verdicts.claimed {
            let row = entries.rows[at] as usize;
            if row >= header_rows {
                held.push((
                    row,
                    HeldKey {
                        key: keys[at],
                        time: times.as_ref().map(|times| times[at]),
                    },
                ));
            }
        }
        let mut keep = entries.spread(verdicts.new, rows.len());
        for is_kept in &mut keep[..header_rows] {
            gates.kept += u64::from(!*is_kept);
            *is_kept = true;
        }
        Ok(Judged { keep, held })
    }
}
