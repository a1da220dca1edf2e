//! The rows go through the gate, and a stored gate is committed behind them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::keeper::{Commit, Judge, Keeper};
use super::repair::Appending;
use super::time::event_time;
use crate::engine::{Decision, Entries, Ledger, Scan, lock};
use crate::error::quoted;
use crate::gate::{Sketch, Sketcher};
use crate::jobs::Excerpt;
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::write::Output;
use crate::{BloomGate, Dataset, Error, Gate, Key, Matching, Result, Session, Stats};

/// How often a file that is appended to is synced, so that the gate can be committed behind it.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);

/// The gate that decides, and beside an exact one, the filter whose mistakes are counted.
pub(super) struct Gates {
    pub(super) judge: Judge,
    pub(super) trial: Option<BloomGate>,
    pub(super) false_positives: u64,
    /// This run's own counts. A stored gate's include other runs.
    pub(super) offered: u64,
    pub(super) kept: u64,
}

impl Gates {
    pub(super) fn new(judge: Judge, trial: Option<BloomGate>) -> Self {
        Self { judge, trial, false_positives: 0, offered: 0, kept: 0 }
    }

    fn offer(&mut self, keys: &[Key], sketches: Vec<Sketch>, times: Option<&[i64]>) -> Result<Vec<bool>> {
        let offer = |gate: &mut dyn Gate| match times {
            Some(times) => gate.offer_keys_at(keys, times),
            None => gate.offer_keys(keys),
        };
        let new = match &mut self.judge {
            Judge::Keys(gate) => offer(&mut **gate),
            Judge::Near(gate) => gate.lock().offer_sketches(sketches, times),
        }?;
        self.offered += keys.len() as u64;
        self.kept += bloomgate_core::count_flags(&new);
        if let Some(trial) = &mut self.trial {
            self.false_positives +=
                new.iter().zip(offer(trial)?).filter(|(new, passed)| **new & !passed).count() as u64;
        }
        Ok(new)
    }

    /// The filter's figures if there is one, with the counts of the gate that decides.
    pub(super) fn stats(&self) -> Stats {
        let judge = match &self.judge {
            Judge::Keys(gate) => gate.stats(),
            Judge::Near(gate) => gate.lock().stats(),
        };
        let Some(trial) = self.trial.as_ref().map(Gate::stats) else { return judge };
        let Stats { fill_ratio, error_rate, growths, .. } = trial;
        Stats {
            bytes: judge.bytes + trial.bytes,
            fill_ratio,
            error_rate,
            growths,
            false_positives: Some(self.false_positives),
            ..judge
        }
    }
}

pub(super) struct Pass<'a> {
    pub(super) gates: Arc<Mutex<Gates>>,
    /// The key, and then the time if rows have one.
    pub(super) selectors: Vec<Selector>,
    pub(super) matching: Matching,
    pub(super) sketcher: Option<Sketcher>,
    pub(super) output: Option<&'a Output>,
    /// Only if the gate outlives the run.
    pub(super) keeper: Option<&'a dyn Keeper>,
    pub(super) appending: Option<&'a Appending>,
}

/// The rows that have a key, their sketches for a near gate, and their times.
type Prepared = (Entries, Vec<Sketch>, Option<Vec<i64>>);

impl Pass<'_> {
    /// Fails with the position of a row whose time cannot be read.
    fn prepare(&self, rows: &Rows, matcher: &mut Matcher) -> Result<Prepared, usize> {
        let entries = Entries::keyed([rows.keys(0, self.matching, matcher)]);
        let times = rows
            .values
            .get(1)
            .map(|times| entries.rows.iter().map(|&row| event_time(times[row as usize]).ok_or(row as usize)).collect());
        let keyed = entries.rows.iter().map(|&row| rows.values[0][row as usize]);
        let sketches = self.sketcher.as_ref().map(|sketcher| sketcher.sketch(keyed)).unwrap_or_default();
        times.transpose().map(|times| (entries, sketches, times))
    }

    pub(super) fn run(&self, dataset: &Dataset, session: &Session) -> Result<Ledger> {
        // A file that appears only at the end is committed only then.
        let live = self.keeper.zip(self.output.filter(|output| output.is_live()));
        let (changes, written) = (Mutex::new(VecDeque::<Commit>::new()), Mutex::new((0, Instant::now())));
        let commit_behind = || {
            let Some((_, output)) = live else { return Ok(()) };
            let (chunks, synced) = &mut *lock(&written);
            *chunks += 1;
            let is_due = !output.is_appending() || synced.elapsed() >= SYNC_INTERVAL;
            self.appending.iter().try_for_each(|appending| appending.note(is_due))?;
            if !is_due || lock(&changes).is_empty() {
                return Ok(());
            }
            output.wait_for_reader()?;
            output.secure()?;
            *synced = Instant::now();
            let ready: Vec<_> = lock(&changes).drain(..std::mem::take(chunks)).collect();
            ready.into_iter().try_for_each(|commit| commit())
        };
        let decide = |rows: &Rows, prepared: Result<Prepared, usize>| {
            let (entries, sketches, times) = prepared.map_err(|row| {
                let value = quoted(&Excerpt::of(rows, row, 1, None).value);
                rows.error(
                    row,
                    format!("a time is ISO 8601, such as 2024-01-31T10:00:00Z, or a number since 1970 that cannot be taken for a date, not {value}"),
                )
            })?;
            let gates = &mut *lock(&self.gates);
            let keep = entries.spread(gates.offer(&entries.columns[0], sketches, times.as_deref())?, rows.len());
            if let Some((keeper, _)) = live.filter(|(_, output)| output.holds_nothing_back(rows)) {
                let commit = keeper.cut()?;
                lock(&changes).extend(commit);
            }
            Ok(Decision::Keep(keep))
        };
        // Rows that were taken from a pipe cannot be read again, so a signal ends the input instead.
        let drains =
            dataset.bytes().is_none() && self.output.is_some_and(|output| output.is_live() || self.keeper.is_some());
        let scan =
            Scan::new(dataset, &self.selectors, session, "reading").writing(self.output).after_writing(&commit_behind);
        let outcome = scan.draining(drains).run(|rows, matcher| self.prepare(rows, matcher), decide);
        // For the same reason, a bad row or a failing gate does not undo what was appended from a pipe before it.
        let keeps_rows = outcome.is_ok()
            || drains
                && outcome.as_ref().is_err_and(|error| {
                    matches!(
                        error,
                        Error::Data { line: Some(_), .. }
                            | Error::Full { .. }
                            | Error::Redis { .. }
                            | Error::Forgotten { .. }
                    )
                });
        if let Some(output) = self.output.filter(|output| keeps_rows && output.is_live()) {
            self.appending.iter().try_for_each(|appending| appending.note(true))?;
            output.secure()?;
            lock(&changes).drain(..).try_for_each(|commit| commit())?;
        }
        outcome
    }
}
