//! Judging all rows first, and writing them in a second pass.
//!
//! A conversion must see every row before it writes one. And a worker whose file appears only at
//! the end cannot wait for other workers before it writes, since they may be waiting for its own
//! claims. So the worker writes the file without the rows that it holds, commits, and writes the
//! file again if it then wins some of those rows.

use std::collections::BTreeMap;

use super::STYLE;
use super::pass::{Outcome, Pass};
use super::run_gate::HeldKey;
use super::waiting::Pacer;
use crate::engine::{Decision, Ledger, Scan};
use crate::plan::commit_outputs;
use crate::read::Rows;
use crate::read::text::Recording;
use crate::write::{Output, commit};
use crate::{Dataset, Destination, Result, Session};

struct TwoPasses<'a> {
    pass: &'a Pass<'a>,
    destination: &'a Destination,
    session: &'a Session,
    /// The session for writing. A signal that ended a pipe's input must not end the writing too.
    writing_session: Session,
    /// The input, in which each stream is replaced by its recording after the first pass.
    dataset: Dataset,
    /// For each input and each of its rows, whether to write the row. A log may grow between the
    /// passes, so rows are not counted through the whole dataset.
    keep: Vec<Vec<bool>>,
    held: Vec<HeldPlace>,
}

/// The place of a row whose key another worker has claimed.
#[derive(Clone, Copy)]
struct HeldPlace {
    input: usize,
    row: usize,
    key: HeldKey,
}

/// `output` was made for `dataset` as it is, with its streams.
pub(super) fn run(
    pass: &Pass,
    dataset: &Dataset,
    output: Output,
    destination: &Destination,
    session: &Session,
) -> Result<Outcome> {
    let mut writing_session = session.clone();
    if pass.drains {
        writing_session.cancelled = Default::default();
    }
    let mut run = TwoPasses {
        pass,
        destination,
        session,
        writing_session,
        dataset: dataset.clone(),
        keep: vec![Vec::new(); dataset.inputs.len()],
        held: Vec::new(),
    };
    let mut ledger = run.judge()?;
    if !run.held.is_empty() {
        // The claims of a worker that is already dead lapse now, which saves writing twice.
        run.wait_for_silent_workers()?;
        run.settle_held(false)?;
    }

    let has_streams = dataset.bytes().is_none();
    let output = if has_streams {
        run.new_output()?
    } else {
        output
    };
    run.write(&output)?;
    let written = commit_outputs([output], None, &mut ledger.inputs)?;
    pass.keeper.commit()?;

    let mut pacer = Pacer::new();
    while !run.held.is_empty() {
        pacer.pause(run.held.len(), session);
        if pacer.is_standoff(run.held.len(), pass, session)? {
            run.settle_and_write_again(true)?;
        } else {
            pacer.when_due(|| run.settle_and_write_again(false))?;
        }
    }
    Ok(Outcome { ledger, written })
}

impl TwoPasses<'_> {
    /// The first pass, which also records each stream so that it can be read again.
    fn judge(&mut self) -> Result<Ledger> {
        let Self {
            pass,
            session,
            dataset,
            keep,
            held,
            ..
        } = self;
        let mut recordings = BTreeMap::new();
        let ledger = pass.scan(dataset, session).run(
            |rows, matcher| pass.prepare(rows, matcher),
            |rows, prepared| {
                let judged = pass.judge(&mut pass.keeper.lock(), rows, prepared)?;
                let source = &rows.chunk.source;
                let flags = &mut keep[source.index];
                for claimed in judged.claimed {
                    held.push(HeldPlace {
                        input: source.index,
                        row: flags.len() + claimed.row,
                        key: claimed.key,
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

    fn is_interrupted(&self) -> bool {
        self.session.check().is_err()
    }

    /// An interruption ends the wait but is no error here, since `settle_held` deals with it.
    fn wait_for_silent_workers(&self) -> Result<()> {
        if self.is_interrupted() {
            return Ok(());
        }
        let mut gates = self.pass.keeper.lock();
        let waited = gates.deciding.wait_for_silent_workers(self.session);
        if self.is_interrupted() {
            return Ok(());
        }
        waited
    }

    /// Flags the held rows whose claims have lapsed, or in a standoff or after a signal, all held
    /// rows. Says whether any row was flagged.
    fn settle_held(&mut self, is_standoff: bool) -> Result<bool> {
        if !self.pass.drains {
            self.session.check()?;
        }
        let mut gates = self.pass.keeper.lock();
        if is_standoff || self.is_interrupted() {
            gates.kept += self.held.len() as u64;
            for held in self.held.drain(..) {
                self.keep[held.input][held.row] = true;
            }
            return Ok(true);
        }
        let keys: Vec<HeldKey> = self.held.iter().map(|held| held.key).collect();
        let verdicts = gates.offer_again(&keys)?;
        for (held, &is_new) in self.held.iter().zip(&verdicts.new) {
            self.keep[held.input][held.row] = is_new;
        }
        self.held = verdicts.claimed.iter().map(|&at| self.held[at]).collect();
        Ok(verdicts.new.contains(&true))
    }

    /// Adds the held rows that can now be settled to an output that has been written already.
    fn settle_and_write_again(&mut self, is_standoff: bool) -> Result<()> {
        if matches!(self.destination, Destination::Append(_)) {
            // The rows that were appended before stay in the file.
            for flags in &mut self.keep {
                flags.fill(false);
            }
        }
        let has_rows_to_add = self.settle_held(is_standoff)?;
        if !has_rows_to_add {
            return Ok(());
        }
        let output = self.new_output()?;
        self.write(&output)?;
        // The malformed rows were set aside the first time.
        let (files, _bad_rows) = output.finish()?;
        commit(files)?;
        self.pass.keeper.commit()
    }

    fn new_output(&self) -> Result<Output> {
        let output = Output::new(
            &self.dataset,
            self.destination,
            STYLE,
            &self.writing_session,
        )?;
        Ok(output.expect("the destination had an output before"))
    }

    /// The second pass.
    fn write(&self, output: &Output) -> Result<()> {
        let session = &self.writing_session;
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
