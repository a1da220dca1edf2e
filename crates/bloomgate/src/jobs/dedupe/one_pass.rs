//! Judging and writing in one pass. A stored gate is committed behind the rows, as they are delivered.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use super::keeper::{Commit, HeldKey};
use super::pass::{BadTime, Judged, Pass, Prepared};
use super::waiting::{Pacer, TICK};
use crate::engine::{Decision, Ledger, lock};
use crate::plan::commit_outputs;
use crate::read::Rows;
use crate::write::{Outlet, Output};
use crate::{Dataset, Error, Result, Session};

/// Past this many bytes of held rows, reading waits until some are settled.
const MOST_HELD_BYTES: usize = 32 << 20;

/// How long a run that has failed or was interrupted waits for a reader that takes nothing.
const GRACE: Duration = Duration::from_secs(1);

/// A row whose key another worker has claimed. It is written only if that claim lapses.
struct HeldRow {
    key: HeldKey,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Held {
    rows: Vec<HeldRow>,
    bytes: usize,
}

impl Held {
    fn add(&mut self, row: HeldRow) {
        self.bytes += size_of::<HeldRow>() + row.bytes.len();
        self.rows.push(row);
    }
}

/// The keys of one offer, on their way to being final.
struct Batch {
    commit: Commit,
    stage: Stage,
}

enum Stage {
    /// A chunk that is not yet written. Its held rows must not overtake it, nor the header.
    Judged(Vec<HeldRow>),
    /// Held rows that were won and are not yet written.
    Won,
    /// The rows end at this byte of the output.
    Written(u64),
}

struct OnePass<'a> {
    pass: &'a Pass<'a>,
    output: Option<&'a Output>,
    session: &'a Session,
    /// In the order of the offers, since a commit covers all earlier offers too.
    batches: Mutex<VecDeque<Batch>>,
    held: Mutex<Held>,
    /// Whether each row can be read as soon as it is written.
    is_row_by_row: AtomicBool,
    outlet: OnceLock<Arc<Outlet>>,
    /// Ends the pass early.
    stopped: Arc<AtomicBool>,
}

/// Returns what was read, and the names of the files written.
pub(super) fn run(
    pass: &Pass,
    dataset: &Dataset,
    output: Option<Output>,
    session: &Session,
) -> Result<(Ledger, Vec<String>)> {
    let run = OnePass {
        pass,
        output: output.as_ref(),
        session,
        batches: Mutex::default(),
        held: Mutex::default(),
        is_row_by_row: AtomicBool::new(false),
        outlet: OnceLock::new(),
        stopped: Arc::default(),
    };
    let is_stored = pass.guard.is_some();
    let outcome = if is_stored {
        run.scan_while_committing(dataset)
    } else {
        run.scan(dataset)
    };
    let mut ledger = outcome.inspect_err(|_| run.salvage())?;
    if is_stored && let Some(outlet) = output.as_ref().and_then(Output::outlet) {
        run.wait_for_delivery(&outlet, false)
            .inspect_err(|_| drop(run.write_held(&outlet)))?;
    }
    drop(run);
    let written = commit_outputs(output, None, &mut ledger.inputs)?;
    pass.keeper.commit()?;
    Ok((ledger, written))
}

impl OnePass<'_> {
    fn scan(&self, dataset: &Dataset) -> Result<Ledger> {
        let after_writing = || self.note_written();
        let scan = self
            .pass
            .scan(dataset, self.session)
            .writing(self.output)
            .after_writing(&after_writing);
        scan.stopped_by(self.stopped.clone()).run(
            |rows, matcher| self.pass.prepare(rows, matcher),
            |rows, prepared| self.decide(rows, prepared),
        )
    }

    /// Commits go on in a thread of their own, because rows are delivered and claims lapse while the input is idle too.
    fn scan_while_committing(&self, dataset: &Dataset) -> Result<Ledger> {
        std::thread::scope(|scope| {
            let (scanning, scan_ended) = mpsc::channel::<()>();
            let committer = scope.spawn(move || -> Result<()> {
                let mut pacer = Pacer::new();
                while scan_ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    if let Some(outlet) = self.outlet.get() {
                        let is_blocked = lock(&self.held).bytes > MOST_HELD_BYTES;
                        self.step(outlet, &mut pacer, is_blocked)
                            .inspect_err(|_| self.stopped.store(true, Relaxed))?;
                    }
                }
                Ok(())
            });
            let ledger = self.scan(dataset);
            drop(scanning);
            committer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            ledger
        })
    }

    fn decide(&self, rows: &Rows, prepared: Result<Prepared, BadTime>) -> Result<Decision> {
        while lock(&self.held).bytes > MOST_HELD_BYTES
            && self.session.check().is_ok()
            && !self.stopped.load(Relaxed)
        {
            std::thread::sleep(TICK);
        }
        let mut gates = self.pass.keeper.lock();
        let Judged { mut keep, held } = self.pass.judge(&mut gates, rows, prepared)?;
        let output = match self.output {
            Some(output) if output.is_live() && output.holds_nothing_back(rows) => output,
            _ => {
                // No row can be added to this output later, and a repeat is better than a loss.
                for (row, _) in held {
                    keep[row] = true;
                    gates.kept += 1;
                }
                return Ok(Decision::Keep(keep));
            }
        };
        self.is_row_by_row.store(true, Relaxed);
        if let Some(commit) = self.pass.keeper.cut(&mut gates)? {
            let mut held_rows = Vec::new();
            for (row, key) in held {
                held_rows.push(HeldRow {
                    key,
                    bytes: output.encode_row(rows, row)?,
                });
            }
            lock(&self.batches).push_back(Batch {
                commit,
                stage: Stage::Judged(held_rows),
            });
        }
        Ok(Decision::Keep(keep))
    }

    /// Called in turn after each chunk.
    fn note_written(&self) {
        if !self.is_row_by_row.load(Relaxed) {
            return;
        }
        let Some(outlet) = self.output.and_then(Output::outlet) else {
            return;
        };
        let outlet = self.outlet.get_or_init(|| outlet);
        let stage = self.mark_written(outlet, |stage| matches!(stage, Stage::Judged(_)));
        if let Some(Stage::Judged(rows)) = stage {
            let mut held = lock(&self.held);
            for row in rows {
                held.add(row);
            }
        }
    }

    /// Marks the oldest batch that `is_meant` accepts, and returns the stage that it leaves.
    fn mark_written(&self, outlet: &Outlet, is_meant: impl Fn(&Stage) -> bool) -> Option<Stage> {
        let mut batches = lock(&self.batches);
        let batch = batches.iter_mut().find(|batch| is_meant(&batch.stage))?;
        Some(std::mem::replace(
            &mut batch.stage,
            Stage::Written(outlet.written()),
        ))
    }

    /// `is_blocked` says that the run can do nothing else until its held rows are settled.
    fn step(&self, outlet: &Outlet, pacer: &mut Pacer, is_blocked: bool) -> Result<()> {
        self.commit_delivered(outlet)?;
        let held = lock(&self.held).rows.len();
        if is_blocked && pacer.is_standoff(held, self.pass, self.session)? {
            self.write_held(outlet)?;
        } else if held > 0 {
            pacer.when_due(|| self.settle_held(outlet))?;
        }
        Ok(())
    }

    /// Commits the batches whose rows have been read from the pipe, or are on disk.
    fn commit_delivered(&self, outlet: &Outlet) -> Result<()> {
        let next_end = || match lock(&self.batches).front()?.stage {
            Stage::Written(end) => Some(end),
            _ => None,
        };
        if next_end().is_none() {
            return Ok(());
        }
        let delivery = outlet.deliver()?;
        while let Some(end) = next_end() {
            if end > delivery.bytes {
                return if delivery.reader_left {
                    Err(outlet.closed())
                } else {
                    Ok(())
                };
            }
            let batch = lock(&self.batches)
                .pop_front()
                .expect("only one thread takes batches");
            self.pass.keeper.apply(batch.commit)?;
        }
        Ok(())
    }

    /// Writes the held rows whose claims have lapsed, and forgets those whose claims are final.
    fn settle_held(&self, outlet: &Outlet) -> Result<()> {
        let mut gates = self.pass.keeper.lock();
        let mut held = lock(&self.held);
        let verdicts = gates.offer_again(held.rows.iter().map(|row| row.key))?;
        let mut won = Vec::new();
        let mut still_claimed = verdicts.claimed.into_iter().peekable();
        for (at, row) in std::mem::take(&mut *held).rows.into_iter().enumerate() {
            if verdicts.new[at] {
                won.extend(row.bytes);
            } else if still_claimed.next_if_eq(&at).is_some() {
                held.add(row);
            }
        }
        drop(held);
        if won.is_empty() {
            return Ok(());
        }
        if let Some(commit) = self.pass.keeper.cut(&mut gates)? {
            lock(&self.batches).push_back(Batch {
                commit,
                stage: Stage::Won,
            });
        }
        drop(gates);
        outlet.add_rows(&won)?;
        self.mark_written(outlet, |stage| matches!(stage, Stage::Won));
        Ok(())
    }

    /// Writes the held rows without waiting for their verdicts, so they may repeat.
    fn write_held(&self, outlet: &Outlet) -> Result<()> {
        let rows = std::mem::take(&mut *lock(&self.held)).rows;
        self.pass.keeper.lock().kept += rows.len() as u64;
        outlet.add_rows(
            &rows
                .into_iter()
                .flat_map(|row| row.bytes)
                .collect::<Vec<_>>(),
        )?;
        outlet.keep();
        Ok(())
    }

    /// After the pass: waits until no row is held, and all that was written has been delivered.
    fn wait_for_delivery(&self, outlet: &Outlet, has_failed: bool) -> Result<()> {
        let mut pacer = Pacer::new();
        let mut delivered = 0;
        let mut last_progress = Instant::now();
        loop {
            let is_hurried = has_failed || self.session.check().is_err();
            if is_hurried {
                self.write_held(outlet)?;
            }
            let delivery = outlet.deliver()?;
            self.step(outlet, &mut pacer, true)?;
            let held = lock(&self.held).rows.len();
            if delivery.bytes == outlet.written() && held == 0 {
                return Ok(());
            }
            if delivery.reader_left {
                return Err(outlet.closed());
            }
            if delivery.bytes > delivered || !is_hurried {
                delivered = delivery.bytes;
                last_progress = Instant::now();
            } else if last_progress.elapsed() > GRACE {
                return Err(Error::Cancelled);
            }
            pacer.pause(held, self.session);
        }
    }

    /// After an error: what was written from a pipe stays, since it cannot be read again, and a stored gate is
    /// committed as far as its rows were delivered.
    fn salvage(&self) {
        let Some(outlet) = self.outlet.get() else {
            return;
        };
        if self.pass.drains {
            outlet.keep();
        }
        if self.pass.guard.is_some() {
            // The first error is the one to report.
            let _ = self.wait_for_delivery(outlet, true);
        }
    }
}
