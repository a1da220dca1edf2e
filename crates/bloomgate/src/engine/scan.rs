//! One pass over a dataset.
//!
//! Each worker takes a chunk all the way from reading to writing, so the chunk stays in that core's
//! cache. Only deciding and writing are done in turn.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bumpalo::Bump;

use super::feed::Feed;
use super::turn::Turnstile;
use super::{Ledger, on_threads};
use crate::key::Matcher;
use crate::read::{Extent, Reading, Rows, Selector};
use crate::write::Output;
use crate::{Dataset, Error, Result, Session};

pub(crate) enum Decision {
    /// Go on, writing nothing.
    Next,
    /// Go on, and write the rows that are flagged.
    Keep(Vec<bool>),
    /// End the pass before this chunk.
    Stop,
}

/// Takes a chunk's number and its rows.
type Wanted<'a> = &'a (dyn Fn(usize, Range<u64>) -> bool + Sync);

pub(crate) struct Scan<'a> {
    dataset: &'a Dataset,
    selectors: &'a [Selector],
    session: &'a Session,
    stage: &'static str,
    output: Option<&'a Output>,
    earlier: Option<(&'a Ledger, Wanted<'a>)>,
    after_writing: &'a (dyn Fn() + Sync),
    drains: bool,
    is_prompt: bool,
    stopped: Arc<AtomicBool>,
}

/// What is kept in the turnstile where chunks are decided.
struct Judge<D> {
    decide: D,
    ledger: Ledger,
    failure: Option<Error>,
}

impl<'a> Scan<'a> {
    /// `selectors` must not be empty.
    pub(crate) fn new(
        dataset: &'a Dataset,
        selectors: &'a [Selector],
        session: &'a Session,
        stage: &'static str,
    ) -> Self {
        Self {
            dataset,
            selectors,
            session,
            stage,
            output: None,
            earlier: None,
            after_writing: &|| (),
            drains: false,
            is_prompt: false,
            stopped: Arc::default(),
        }
    }

    pub(crate) fn writing(self, output: Option<&'a Output>) -> Self {
        Self { output, ..self }
    }

    /// `hook` is called in turn after each chunk has been written.
    pub(crate) fn after_writing(self, hook: &'a (dyn Fn() + Sync)) -> Self {
        Self {
            after_writing: hook,
            ..self
        }
    }

    /// If so, cancelling ends the input after the rows that were read, and is no error.
    pub(crate) fn draining(self, drains: bool) -> Self {
        Self { drains, ..self }
    }

    /// If so, a pipe's rows are decided as they come, even when nobody waits for the output.
    pub(crate) fn promptly(self, is_prompt: bool) -> Self {
        Self { is_prompt, ..self }
    }

    /// Another thread may set `stopped` to end the pass early.
    pub(crate) fn stopped_by(self, stopped: Arc<AtomicBool>) -> Self {
        Self { stopped, ..self }
    }

    fn check(&self) -> Result<()> {
        if self.drains {
            Ok(())
        } else {
            self.session.check()
        }
    }

    /// Makes this a later pass, which parses only the chunks that are `wanted`.
    pub(crate) fn revisiting(self, earlier: &'a Ledger, wanted: Wanted<'a>) -> Self {
        Self {
            earlier: Some((earlier, wanted)),
            ..self
        }
    }

    /// `prepare` runs on any thread. `decide` gets its result, chunk after chunk in input order.
    pub(crate) fn run<T>(
        self,
        prepare: impl Fn(&Rows, &mut Matcher) -> T + Sync,
        decide: impl FnMut(&Rows, T) -> Result<Decision> + Send,
    ) -> Result<Ledger> {
        let Self {
            dataset,
            selectors,
            session,
            ..
        } = self;
        session.progress.begin(self.stage, dataset.bytes());
        let live = (self.is_prompt || self.output.is_some_and(Output::is_live))
            && dataset.bytes().is_none();
        let extent = if self.output.is_some() {
            Extent::WholeRows
        } else {
            Extent::Selected
        };
        let reading = Reading {
            live,
            drains: self.drains,
            stopped: self.stopped.clone(),
            ..Reading::new(dataset, selectors, session, extent)
        };
        let read_ahead = session.memory.map_or(u64::MAX, |cap| cap / 8).min(64 << 20);
        let feed = Feed::new(dataset, read_ahead as usize);
        let deciding = Turnstile::new(Judge {
            decide,
            ledger: Ledger::new(dataset),
            failure: None,
        });
        let writing = Turnstile::new(Ok(()));

        on_threads(session.thread_count(), || {
            let _guard = OnPanic(|| {
                reading.stopped.store(true, Relaxed);
                feed.abandon();
                deciding.abandon();
                writing.abandon();
            });
            let (mut spare, mut arena, mut matcher) = (Vec::new(), Bump::new(), Matcher::default());
            while let Some((number, chunk)) = feed.next(&reading, &mut spare) {
                let (chunk, unreadable) =
                    chunk.map_or_else(|error| (None, Some(error)), |chunk| (Some(chunk), None));
                let parsed = chunk
                    .iter()
                    .filter(|_| self.wants(number))
                    .map(|chunk| chunk.parse(&reading, &arena))
                    .next();
                let prepared = unreadable.map(Err).or(parsed).map(|rows| {
                    let rows = self.placed(number, rows?);
                    // Checked after reading, so that no row of a changed file is ever judged or written.
                    dataset.inputs[rows.chunk.source.index].check_unchanged()?;
                    Ok((prepare(&rows, &mut matcher), rows))
                });
                let kept = deciding
                    .visit(number, |judge| {
                        self.decide(judge, number, prepared?, &reading)
                    })
                    .flatten();
                if let Some(output) = self.output {
                    let piece = kept
                        .as_ref()
                        .map(|(rows, keep)| (rows, output.encode(rows, keep)));
                    writing.visit(number, |outcome| {
                        if let (Some((rows, piece)), Ok(())) = (piece, &outcome) {
                            *outcome = piece
                                .and_then(|piece| output.write(rows, piece))
                                .map(|()| (self.after_writing)());
                            reading.stopped.fetch_or(outcome.is_err(), Relaxed);
                        }
                    });
                }
                drop(kept);
                arena.reset();
                chunk
                    .into_iter()
                    .for_each(|chunk| chunk.recycle(&mut spare));
            }
        });

        self.check()?;
        // A change comes before any other error, since it may be the cause of a malformed row.
        dataset.check_unchanged()?;
        writing.into_inner()?;
        let Judge {
            ledger, failure, ..
        } = deciding.into_inner();
        failure.map_or(
            Ok(Ledger {
                complete: !reading.stopped.load(Relaxed),
                ..ledger
            }),
            Err,
        )
    }

    /// In a later pass, `prepare` too can tell the rows' numbers.
    fn placed<'r>(&self, chunk: u64, mut rows: Rows<'r>) -> Rows<'r> {
        rows.place = self
            .earlier
            .and_then(|(ledger, _)| ledger.rows_of_chunk(chunk))
            .map_or(rows.place, |(place, _)| place);
        rows
    }

    fn wants(&self, chunk: u64) -> bool {
        self.earlier.is_none_or(|(ledger, wanted)| {
            ledger
                .rows_of_chunk(chunk)
                .is_none_or(|(_, rows)| wanted(chunk as usize, rows))
        })
    }

    /// The rows and their flags, if they are to be written.
    fn decide<'r, T>(
        &self,
        judge: &mut Judge<impl FnMut(&Rows, T) -> Result<Decision>>,
        number: u64,
        prepared: Result<(T, Rows<'r>)>,
        reading: &Reading,
    ) -> Option<(Rows<'r>, Vec<bool>)> {
        if reading.stopped.load(Relaxed) {
            return None;
        }
        let decided = self.check().and(prepared).and_then(|(work, mut rows)| {
            self.place(&mut judge.ledger, number, &mut rows, reading.live)?;
            Ok(((judge.decide)(&rows, work)?, rows))
        });
        match decided {
            Ok((Decision::Keep(keep), rows)) => return Some((rows, keep)),
            Ok((Decision::Next, _)) => return None,
            Ok((Decision::Stop, _)) => {}
            Err(error) => judge.failure = Some(error),
        }
        reading.stopped.store(true, Relaxed);
        None
    }

    fn place(&self, ledger: &mut Ledger, number: u64, rows: &mut Rows, live: bool) -> Result<()> {
        let Some((earlier, _)) = self.earlier else {
            ledger.enter(rows, self.selectors)?;
            ledger
                .chunks
                .extend((!live).then_some((rows.place, rows.len() as u64)));
            return Ok(());
        };
        let known = earlier
            .rows_of_chunk(number)
            .filter(|(_, known)| known.end - known.start == rows.len() as u64);
        rows.place = known
            .ok_or_else(|| {
                Error::data(
                    &rows.chunk.source.name,
                    None,
                    "the file changed while it was being read",
                )
            })?
            .0;
        Ok(())
    }
}

/// Releases the other workers, who would otherwise wait for ever for one that panicked.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0();
        }
    }
}
