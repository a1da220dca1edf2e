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
use crate::plan::commit_outputs;
use crate::read::Rows;
use crate::read::text::Recording;
use crate::write::{Output, commit};
use crate::{Dataset, Destination, Result, Session};

struct TwoPasses<'a> {
    pass: &'a Pass<'a>,
    /// The input, in which each stream is replaced by its recording after the first pass.
    dataset: Dataset,
    /// For each input and each of its rows, whether to write the row. A log may grow between the passes, so
    /// rows are not counted through the whole dataset.
    keep: Vec<Vec<bool>>,
    held: Vec<HeldRow>,
}

/// A row whose key another worker has claimed.
#[derive(Clone, Copy)]
struct HeldRow {
    input: usize,
    row: usize,
    key: HeldKey,
}

/// `output` was made for `dataset` as it is, with its streams. Returns what was read, and the names of the files written.
pub(super) fn run(
    pass: &Pass,
    dataset: &Dataset,
    output: Output,
    destination: &Destination,
    session: &Session,
) -> Result<(Ledger, Vec<String>)> {
    let mut run = TwoPasses {
        pass,
        dataset: dataset.clone(),
        keep: vec![Vec::new(); dataset.inputs.len()],
        held: Vec::new(),
    };
    let mut ledger = run.judge(session)?;
    // A signal that ended a pipe's input must not end the writing too.
    let writing = &if pass.drains {
        Session {
            cancelled: Default::default(),
            ..session.clone()
        }
    } else {
        session.clone()
    };

    if !run.held.is_empty() {
        // The claims of a worker that is already dead lapse now, which saves writing twice.
        if session.check().is_ok() {
            let waited = pass.keeper.lock().wait_for_silent_workers(session);
            // An interruption is dealt with below.
            if session.check().is_ok() {
                waited?;
            }
        }
        run.settle_held(false, session)?;
    }
    let new_output = |dataset: &Dataset| -> Result<Output> {
        Ok(Output::new(dataset, destination, STYLE, writing)?
            .expect("the destination had an output before"))
    };
    let output = if dataset.bytes().is_some() {
        output
    } else {
        new_output(&run.dataset)?
    };
    run.write(&output, writing)?;
    let written = commit_outputs([output], None, &mut ledger.inputs)?;
    pass.keeper.commit()?;

    let mut pacer = Pacer::new();
    while !run.held.is_empty() {
        pacer.pause(run.held.len(), session);
        let is_standoff = pacer.is_standoff(run.held.len(), pass, session)?;
        let mut settle = || {
            if matches!(destination, Destination::Append(_)) {
                for flags in &mut run.keep {
                    flags.fill(false);
                }
            }
            if !run.settle_held(is_standoff, session)? {
                return Ok(());
            }
            let output = new_output(&run.dataset)?;
            run.write(&output, writing)?;
            // The malformed rows were set aside the first time.
            let (files, _bad_rows) = output.finish()?;
            commit(files)?;
            pass.keeper.commit()
        };
        if is_standoff {
            settle()?;
        } else {
            pacer.when_due(settle)?;
        }
    }
    Ok((ledger, written))
}

impl TwoPasses<'_> {
    fn judge(&mut self, session: &Session) -> Result<Ledger> {
        let Self {
            pass,
            dataset,
            keep,
            held,
        } = self;
        let mut recordings = BTreeMap::new();
        let ledger = pass.scan(dataset, session).run(
            |rows, matcher| pass.prepare(rows, matcher),
            |rows, prepared| {
                let judged = pass.judge(&mut pass.keeper.lock(), rows, prepared)?;
                let source = &rows.chunk.source;
                let flags = &mut keep[source.index];
                for (position, key) in judged.held {
                    held.push(HeldRow {
                        input: source.index,
                        row: flags.len() + position,
                        key,
                    });
                }
                flags.extend(judged.keep);
                if let Some(chunk) = rows.chunk.text()
                    && dataset.inputs[source.index].bytes.is_none()
                {
                    if rows.chunk.starts_input {
                        recordings.insert(source.index, Recording::new(source)?);
                    }
                    recordings
                        .get_mut(&source.index)
                        .expect("made at the input's start")
                        .add(chunk)?;
                }
                Ok(Decision::Next)
            },
        )?;
        for (index, recording) in recordings {
            dataset.inputs[index].replace_by(recording);
        }
        Ok(ledger)
    }

    /// Flags the held rows whose claims have lapsed, or in a standoff or after a signal, all of them.
    /// Says whether it flagged any.
    fn settle_held(&mut self, is_standoff: bool, session: &Session) -> Result<bool> {
        if !self.pass.drains {
            session.check()?;
        }
        let mut gates = self.pass.keeper.lock();
        if is_standoff || session.check().is_err() {
            gates.kept += self.held.len() as u64;
            for held in self.held.drain(..) {
                self.keep[held.input][held.row] = true;
            }
            return Ok(true);
        }
        let verdicts = gates.offer_again(self.held.iter().map(|held| held.key))?;
        for (held, &is_new) in self.held.iter().zip(&verdicts.new) {
            self.keep[held.input][held.row] = is_new;
        }
        self.held = verdicts.claimed.iter().map(|&at| self.held[at]).collect();
        Ok(verdicts.new.contains(&true))
    }

    fn write(&self, output: &Output, session: &Session) -> Result<()> {
        let decide = |rows: &Rows, ()| {
            let flags = &self.keep[rows.chunk.source.index];
            let first = rows.place.in_input as usize;
            // A log may have grown by rows that were not judged. They are left for the next run.
            let keep = (first..first + rows.len()).map(|row| flags.get(row) == Some(&true));
            Ok(Decision::Keep(keep.collect()))
        };
        Scan::new(&self.dataset, &self.pass.selectors, session, "writing")
            .writing(Some(output))
            .run(|_, _| (), decide)?;
        Ok(())
    }
}
