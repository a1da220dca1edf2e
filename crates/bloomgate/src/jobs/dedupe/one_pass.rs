//! Judging and writing in one pass. A stored gate is committed behind the rows, as they are
//! delivered.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use super::held::{HeldRow, HeldRows};
use super::pass::{BadTime, Judged, Outcome, Pass, Prepared};
use super::run_gate::Commit;
use super::waiting::{Pacer, TICK};
use crate::engine::{Decision, Ledger, lock};
use crate::plan::commit_outputs;
use crate::read::Rows;
use crate::write::{Outlet, Output};
use crate::{Dataset, Error, Result, Session};

/// How long a run that has failed or was interrupted waits for a reader that takes nothing.
const GRACE: Duration = Duration::from_secs(1);

/// The keys of one offer, on their way to being final.
struct Offer {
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
    /// The offers that are not committed, in order, since a commit covers all earlier offers too.
    offers: Mutex<VecDeque<Offer>>,
    held: Mutex<HeldRows>,
    /// Whether each row can be read as soon as it is written.
    is_row_by_row: AtomicBool,
    outlet: OnceLock<Arc<Outlet>>,
    /// The flag that ends the pass early.
    stopped: Arc<AtomicBool>,
}

pub(super) fn run(
    pass: &Pass,
    dataset: &Dataset,
    output: Option<Output>,
    session: &Session,
) -> Result<Outcome> {
    let run = OnePass {
        pass,
        output: output.as_ref(),
        session,
        offers: Mutex::default(),
        held: Mutex::default(),
        is_row_by_row: AtomicBool::new(false),
        outlet: OnceLock::new(),
        stopped: Arc::default(),
    };
    let is_stored = pass.guard.is_some();
    let scanned = if is_stored {
        run.scan_while_committing(dataset)
    } else {
        run.scan(dataset)
    };
    if scanned.is_err() {
        run.salvage();
    }
    let mut ledger = scanned?;
    if is_stored
        && let Some(outlet) = output.as_ref().and_then(Output::outlet)
        && let Err(error) = run.wait_for_delivery(&outlet, false)
    {
        // The first error is the one to report.
        let _ = run.write_held(&outlet);
        return Err(error);
    }
    drop(run);
    let written = commit_outputs(output, None, &mut ledger.inputs)?;
    pass.keeper.commit()?;
    Ok(Outcome { ledger, written })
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

    /// Commits in a thread of its own, because rows are delivered and claims lapse while the input
    /// is idle too.
    fn scan_while_committing(&self, dataset: &Dataset) -> Result<Ledger> {
        std::thread::scope(|scope| {
            let (scanning, scan_ended) = mpsc::channel();
            let committer = scope.spawn(move || self.commit_until(&scan_ended));
            let ledger = self.scan(dataset);
            drop(scanning);
            committer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            ledger
        })
    }

    /// Takes a step at each tick, until the sender of `scan_ended` is dropped.
    fn commit_until(&self, scan_ended: &mpsc::Receiver<()>) -> Result<()> {
        let mut pacer = Pacer::new();
        while scan_ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
            let Some(outlet) = self.outlet.get() else {
                continue;
            };
            let is_blocked = lock(&self.held).is_full();
            if let Err(error) = self.step(outlet, &mut pacer, is_blocked) {
                self.stopped.store(true, Relaxed);
                return Err(error);
            }
        }
        Ok(())
    }

    fn wait_for_room_to_hold_rows(&self) {
        while lock(&self.held).is_full()
            && self.session.check().is_ok()
            && !self.stopped.load(Relaxed)
        {
            std::thread::sleep(TICK);
        }
    }

    fn decide(&self, rows: &Rows, prepared: Result<Prepared, BadTime>) -> Result<Decision> {
        self.wait_for_room_to_hold_rows();
        let mut gates = self.pass.keeper.lock();
        let Judged { mut keep, claimed } = self.pass.judge(&mut gates, rows, prepared)?;
        let output = match self.output {
            Some(output) if output.is_live() && output.holds_nothing_back(rows) => output,
            _ => {
                // No row can be added to this output later, and a repeat is better than a loss.
                for claimed in claimed {
                    keep[claimed.row] = true;
                    gates.kept += 1;
                }
                return Ok(Decision::Keep(keep));
            }
        };
        self.is_row_by_row.store(true, Relaxed);
        if let Some(commit) = gates.deciding.cut()? {
            let mut held_rows = Vec::new();
            for claimed in claimed {
                held_rows.push(HeldRow {
                    key: claimed.key,
                    bytes: output.encode_row(rows, claimed.row)?,
                });
            }
            lock(&self.offers).push_back(Offer {
                commit,
                stage: Stage::Judged(held_rows),
            });
        }
        Ok(Decision::Keep(keep))
    }

    /// The scan calls this after each chunk is written, in the order of the chunks.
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

    /// Marks the oldest offer that `is_meant` accepts, and returns the stage that the offer leaves.
    fn mark_written(&self, outlet: &Outlet, is_meant: impl Fn(&Stage) -> bool) -> Option<Stage> {
        let mut offers = lock(&self.offers);
        let offer = offers.iter_mut().find(|offer| is_meant(&offer.stage))?;
        let written = Stage::Written(outlet.written());
        Some(std::mem::replace(&mut offer.stage, written))
    }

    /// Commits what was delivered, and looks after the held rows. `is_blocked` says that the run
    /// can do nothing else until its held rows are settled.
    fn step(&self, outlet: &Outlet, pacer: &mut Pacer, is_blocked: bool) -> Result<()> {
        self.commit_delivered(outlet)?;
        let held = lock(&self.held).count();
        if is_blocked && pacer.is_standoff(held, self.pass, self.session)? {
            self.write_held(outlet)?;
        } else if held > 0 {
            pacer.when_due(|| self.settle_held(outlet))?;
        }
        Ok(())
    }

    /// The byte at which the rows of the oldest offer end, if they have been written.
    fn end_of_oldest_offer(&self) -> Option<u64> {
        match lock(&self.offers).front()?.stage {
            Stage::Written(end) => Some(end),
            _ => None,
        }
    }

    /// Commits the offers whose rows have been read from the pipe, or are on disk.
    fn commit_delivered(&self, outlet: &Outlet) -> Result<()> {
        if self.end_of_oldest_offer().is_none() {
            return Ok(());
        }
        let delivery = outlet.deliver()?;
        while let Some(end) = self.end_of_oldest_offer() {
            if end > delivery.bytes {
                if delivery.reader_left {
                    return Err(outlet.closed());
                }
                break;
            }
            let offer = lock(&self.offers)
                .pop_front()
                .expect("only one thread takes offers");
            self.pass.keeper.apply(offer.commit)?;
        }
        Ok(())
    }

    /// Writes the held rows whose claims have lapsed, and forgets the rows whose claims are final.
    fn settle_held(&self, outlet: &Outlet) -> Result<()> {
        let mut gates = self.pass.keeper.lock();
        let mut held = lock(&self.held);
        let verdicts = gates.offer_again(&held.keys())?;
        let won = held.settle(verdicts);
        drop(held);
        if won.is_empty() {
            return Ok(());
        }
        if let Some(commit) = gates.deciding.cut()? {
            lock(&self.offers).push_back(Offer {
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
        let held = std::mem::take(&mut *lock(&self.held));
        self.pass.keeper.lock().kept += held.count() as u64;
        outlet.add_rows(&held.into_bytes())?;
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
            let held = lock(&self.held).count();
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

    /// After an error: what was written from a pipe stays, since it cannot be read again, and a
    /// stored gate is committed as far as its rows were delivered.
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
