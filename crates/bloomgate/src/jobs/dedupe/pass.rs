//! The pass in which the rows go through the gate.

use std::sync::Mutex;
use std::time::Duration;

use super::keeper::{Gates, Keeper};
use super::rows::RowGuard;
use super::run_gate::HeldKey;
use super::time::event_time;
use crate::engine::{Entries, Ledger, Scan, lock};
use crate::error::quoted;
use crate::gate::{Batch, Sketch, Sketcher};
use crate::jobs::Excerpt;
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::{Dataset, Error, Matching, Result, Session};

/// The position of the key's selector.
const KEY: usize = 0;
/// The position of the time's selector.
const TIME: usize = 1;

pub(super) struct Pass<'a> {
    pub(super) keeper: &'a Keeper,
    /// The key, and then the time if rows have one.
    pub(super) selectors: Vec<Selector>,
    pub(super) matching: Matching,
    /// The gate's sketcher, if it is a near gate.
    pub(super) sketcher: Option<Sketcher>,
    /// The check of each input against the gate's record, if the gate outlives the run.
    pub(super) guard: Option<Mutex<RowGuard>>,
    /// Whether a row's time is the moment at which it is judged.
    pub(super) is_clocked: bool,
    /// Rows that were taken from a pipe cannot be read again, so a signal ends the input and not
    /// the run.
    pub(super) drains: bool,
    /// How long a worker in Redis may be silent.
    pub(super) lease: Duration,
}

/// What any thread can work out for a chunk, for its rows that have a key.
pub(super) struct Prepared {
    entries: Entries,
    sketches: Option<Vec<Sketch>>,
    times: Option<Vec<i64>>,
}

/// A row whose time cannot be read.
pub(super) struct BadTime {
    row: usize,
}

impl BadTime {
    fn into_error(self, rows: &Rows) -> Error {
        let value = quoted(&Excerpt::of(rows, self.row, TIME, None).value);
        let problem = format!(
            "a time is ISO 8601, such as 2024-01-31T10:00:00Z, or a number since 1970 that cannot \
             be taken for a date, not {value}"
        );
        rows.error(self.row, problem)
    }
}

/// A row of a chunk whose key another worker has claimed.
pub(super) struct ClaimedRow {
    /// The row's position in the chunk.
    pub(super) row: usize,
    pub(super) key: HeldKey,
}

/// The verdicts on a chunk.
pub(super) struct Judged {
    pub(super) keep: Vec<bool>,
    /// The rows that have no verdict yet. They are not flagged in `keep`.
    pub(super) claimed: Vec<ClaimedRow>,
}

/// What a run read and wrote.
pub(super) struct Outcome {
    pub(super) ledger: Ledger,
    /// The names of the files written.
    pub(super) written: Vec<String>,
}

impl Pass<'_> {
    pub(super) fn scan<'a>(&'a self, dataset: &'a Dataset, session: &'a Session) -> Scan<'a> {
        // Rows that waited to fill a chunk would share one moment, and repeats far apart would be
        // dropped.
        Scan::new(dataset, &self.selectors, session, "reading")
            .draining(self.drains)
            .promptly(self.is_clocked)
    }

    pub(super) fn prepare(&self, rows: &Rows, matcher: &mut Matcher) -> Result<Prepared, BadTime> {
        let entries = Entries::keyed([rows.keys(KEY, self.matching, matcher)]);
        let keyed_rows = || entries.rows.iter().map(|&row| row as usize);
        let mut times = None;
        if let Some(values) = rows.values.get(TIME) {
            let parsed = keyed_rows().map(|row| event_time(values[row]).ok_or(BadTime { row }));
            times = Some(parsed.collect::<Result<_, _>>()?);
        }
        let mut sketches = None;
        if let Some(sketcher) = &self.sketcher {
            sketches = Some(sketcher.sketch(keyed_rows().map(|row| rows.values[KEY][row])));
        }
        Ok(Prepared {
            entries,
            sketches,
            times,
        })
    }

    /// Offers a chunk's rows. The chunks must come in order.
    pub(super) fn judge(
        &self,
        gates: &mut Gates,
        rows: &Rows,
        prepared: Result<Prepared, BadTime>,
    ) -> Result<Judged> {
        let prepared = prepared.map_err(|bad_time| bad_time.into_error(rows))?;
        let header_rows = match &self.guard {
            Some(guard) => lock(guard).admit(&mut *gates.deciding, rows)?,
            None => 0,
        };
        let keys = &prepared.entries.columns[KEY];
        let times = prepared.times.as_deref();
        let batch = match prepared.sketches {
            Some(sketches) => Batch::Sketches(sketches),
            None => Batch::Keys(keys),
        };
        let verdicts = gates.offer(batch, times)?;

        let mut claimed = Vec::new();
        for position in verdicts.claimed {
            let row = prepared.entries.rows[position] as usize;
            if row >= header_rows {
                let key = HeldKey {
                    key: keys[position],
                    time: times.map(|times| times[position]),
                };
                claimed.push(ClaimedRow { row, key });
            }
        }
        let mut keep = prepared.entries.spread(verdicts.new, rows.len());
        // A header is written even if the gate has seen it.
        for is_kept in &mut keep[..header_rows] {
            if !*is_kept {
                *is_kept = true;
                gates.kept += 1;
            }
        }
        Ok(Judged { keep, claimed })
    }
}
