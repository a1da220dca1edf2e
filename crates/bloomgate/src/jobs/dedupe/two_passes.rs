//! Judging all rows first, and writing them in a second pass.
//!
//! A conversion must see every row before it writes one. And a worker whose file appears only at the end
//! cannot wait for other workers before it writes, since they may be waiting for its own claims. So it writes
//! the file without the rows that it holds, commits, and writes the file again if it then wins some of them.

use std::collections::BTreeMap;

use super::STYLE;
use super::keeper::HeldKey;
use super::pass::Pass;
use super::waiting::Pacer;
use crate::engine::{Decision, Ledger, Scan};
use crate::jobs::finish_output;
use crate::read::text::Recording;
use crate::write::{Output, commit};
use crate::{Dataset, Destination, Result, Session};

struct TwoPasses<'a> {
    pass: &'a Pass<'a>,
    /// The input, in which each stream is replaced by its recording after the first pass.
    dataset: Dataset,
    /// For each row, whether to write it.
    keep: Vec<bool>,
    /// The rows, by number, whose keys another worker has claimed.
    held: Vec<(usize, HeldKey)>,
}

/// `output` was made for `dataset` as it is, with its streams. Returns what was read, and the names of the files written.
pub(super) fn run(
    pass: &Pass,
    dataset: &Dataset,
    output: Output,
    destination: &Destination,
    session: &Session,
) -> Result<(Ledger, Vec<String>)> {
    let mut run = TwoPasses { pass, dataset: dataset.clone(), keep: Vec::new(), held: Vec::new() };
    let mut ledger = run.judge(session)?;
    // A signal that ended a pipe's input must not end the writing too.
    let writing =
        &if pass.drains { Session { cancelled: Default::default(), ..session.clone() } } else { session.clone() };

    if !run.held.is_empty() {
        // The claims of a worker that is already dead lapse now, which saves writing twice.
        if session.check().is_ok() {
            let waited = pass.keeper.lock().wait_for_silent_workers(session);
            // An interruption is dealt with below.
            if session.check().is_ok() {
                waited?;
            }
        }
        run.settle_held(session)?;
    }
    let new_output = |dataset: &Dataset| -> Result<Output> {
        Ok(Output::new(dataset, destination, STYLE, writing)?.expect("the destination had an output before"))
    };
    let output = if dataset.bytes().is_some() { output } else { new_output(&run.dataset)? };
    run.write(&output, writing)?;
    let written = finish_output([output], None, &mut ledger.inputs)?;
    pass.keeper.commit()?;

    let mut pacer = Pacer::new();
    while !run.held.is_empty() {
        pacer.pause(run.held.len(), session);
        pacer.when_due(|| {
            if matches!(destination, Destination::Append(_)) {
                run.keep.fill(false);
            }
            if !run.settle_held(session)? {
                return Ok(());
            }
            let output = new_output(&run.dataset)?;
            run.write(&output, writing)?;
            // The malformed rows were set aside the first time.
            let (files, _bad_rows) = output.finish()?;
            commit(files)?;
            pass.keeper.commit()
        })?;
    }
    Ok((ledger, written))
}

impl TwoPasses<'_> {
    fn judge(&mut self, session: &Session) -> Result<Ledger> {
        let Self { pass, dataset, keep, held } = self;
        let mut recordings = BTreeMap::new();
        let ledger = pass.scan(dataset, session).run(
            |rows, matcher| pass.prepare(rows, matcher),
            |rows, prepared| {
                let judged = pass.judge(&mut pass.keeper.lock(), rows, prepared)?;
                for (position, key) in judged.held {
                    held.push((keep.len() + position, key));
                }
                keep.extend(judged.keep);
                let source = &rows.chunk.source;
                if let Some(chunk) = rows.chunk.text()
                    && dataset.inputs[source.index].bytes.is_none()
                {
                    if rows.chunk.starts_input {
                        recordings.insert(source.index, Recording::new(source)?);
                    }
                    recordings.get_mut(&source.index).expect("made at the input's start").add(chunk)?;
                }
                Ok(Decision::Next)
            },
        )?;
        for (index, recording) in recordings {
            dataset.inputs[index].replace_by(recording);
        }
        Ok(ledger)
    }

    /// Flags the held rows whose claims have lapsed, or after a signal all of them. Says whether it flagged any.
    fn settle_held(&mut self, session: &Session) -> Result<bool> {
        let mut gates = self.pass.keeper.lock();
        if let Err(cancelled) = session.check() {
            if !self.pass.drains {
                return Err(cancelled);
            }
            gates.kept += self.held.len() as u64;
            for (row, _) in self.held.drain(..) {
                self.keep[row] = true;
            }
            return Ok(true);
        }
        let verdicts = gates.offer_again(self.held.iter().map(|(_, key)| *key))?;
        for (&(row, _), &is_new) in self.held.iter().zip(&verdicts.new) {
            self.keep[row] = is_new;
        }
        self.held = verdicts.claimed.iter().map(|&at| self.held[at]).collect();
        Ok(verdicts.new.contains(&true))
    }

    fn write(&self, output: &Output, session: &Session) -> Result<()> {
        // A log may have grown by rows that were not judged. They are left for the next run.
        let is_kept = |row: u64| self.keep.get(row as usize) == Some(&true);
        Scan::new(&self.dataset, &self.pass.selectors, session, "writing")
            .writing(Some(output))
            .run(|_, _| (), |rows, ()| Ok(Decision::Keep(rows.numbers().map(is_kept).collect())))?;
        Ok(())
    }
}
