//! The workers of a [`Scan`].
//!
//! Each worker takes a chunk all the way from reading to writing, so the chunk stays in that core's
//! cache. Only deciding and writing are done in turn.

use std::sync::atomic::Ordering::Relaxed;

use bumpalo::Bump;

use super::feed::Feed;
use super::turn::Turnstile;
use super::{Decision, Ledger, RowSink, Scan};
use crate::key::Matcher;
use crate::read::{Chunk, Extent, Reading, Rows};
use crate::{Error, Result};

const MOST_READ_AHEAD_BYTES: u64 = 64 << 20;
/// Reading ahead may take one part in this many of the session's memory.
const READ_AHEAD_DIVISOR: u64 = 8;

/// What the workers of one scan share.
pub(super) struct Pass<'a, Prepare, Decide> {
    scan: Scan<'a>,
    reading: Reading<'a>,
    feed: Feed,
    prepare: Prepare,
    deciding: Turnstile<Decider<Decide>>,
    /// The first error in writing.
    writing: Turnstile<Result<()>>,
}

/// The job's `decide`, and the record of the chunks that it has been given.
struct Decider<Decide> {
    decide: Decide,
    ledger: Ledger,
    failure: Option<Error>,
}

/// A parsed chunk, and what the job's `prepare` made of it.
struct Prepared<'r, T> {
    rows: Rows<'r>,
    work: T,
}

/// A chunk that is to be written, with a flag for each row.
struct Kept<'r> {
    rows: Rows<'r>,
    keep: Vec<bool>,
}

impl<'a, T, Prepare, Decide> Pass<'a, Prepare, Decide>
where
    Prepare: Fn(&Rows, &mut Matcher) -> T,
    Decide: FnMut(&Rows, T) -> Result<Decision>,
{
    pub(super) fn new(scan: Scan<'a>, prepare: Prepare, decide: Decide) -> Self {
        let read_ahead = match scan.session.memory {
            Some(cap) => MOST_READ_AHEAD_BYTES.min(cap / READ_AHEAD_DIVISOR),
            None => MOST_READ_AHEAD_BYTES,
        };
        Self {
            reading: reading_for(&scan),
            feed: Feed::new(scan.dataset, read_ahead as usize),
            prepare,
            deciding: Turnstile::new(Decider {
                decide,
                ledger: Ledger::new(scan.dataset),
                failure: None,
            }),
            writing: Turnstile::new(Ok(())),
            scan,
        }
    }

    /// One worker's loop, which ends when no chunk is left or the pass is stopped.
    pub(super) fn work(&self) {
        // The other workers would wait for ever for the turn of one that panicked.
        let _guard = OnPanic(|| self.abandon());
        let mut spare = Vec::new();
        let mut arena = Bump::new();
        let mut matcher = Matcher::default();
        while let Some((number, chunk)) = self.feed.next(&self.reading, &mut spare) {
            match chunk {
                Ok(chunk) => {
                    let prepared = self.prepare_chunk(number, &chunk, &arena, &mut matcher);
                    self.take_turns(number, prepared);
                    arena.reset();
                    chunk.recycle(&mut spare);
                }
                Err(error) => self.take_turns(number, Err(error)),
            }
        }
    }

    /// The ledger or the first error, once all workers have ended.
    pub(super) fn finish(self) -> Result<Ledger> {
        self.check_not_cancelled()?;
        // A change comes before any other error, since it may be the cause of a malformed row.
        self.scan.dataset.check_unchanged()?;
        let complete = !self.is_stopped();
        self.writing.into_inner()?;
        let decider = self.deciding.into_inner();
        if let Some(failure) = decider.failure {
            return Err(failure);
        }
        Ok(Ledger {
            complete,
            ..decider.ledger
        })
    }

    /// Parses a chunk and calls the job's `prepare`. Returns `None` for a skipped chunk.
    fn prepare_chunk<'r>(
        &'r self,
        number: u64,
        chunk: &'r Chunk,
        arena: &'r Bump,
        matcher: &mut Matcher,
    ) -> Result<Option<Prepared<'r, T>>> {
        let mut known_place = None;
        if let Some(revisit) = self.scan.revisit
            && let Some(known) = revisit.earlier.chunk(number)
        {
            if !(revisit.wanted)(number as usize, known.row_numbers()) {
                return Ok(None);
            }
            known_place = Some(known.place);
        }
        let mut rows = chunk.parse(&self.reading, arena)?;
        // In a later pass, `prepare` too can tell the rows' numbers.
        if let Some(place) = known_place {
            rows.place = place;
        }
        // This check follows the reading, so that no row of a changed file is decided or written.
        self.scan.dataset.inputs[chunk.source.index].check_unchanged()?;
        let work = (self.prepare)(&rows, matcher);
        Ok(Some(Prepared { rows, work }))
    }

    /// Decides and writes a chunk. A chunk that was skipped or failed must take its turns too,
    /// since the next chunk waits for them.
    fn take_turns(&self, number: u64, prepared: Result<Option<Prepared<T>>>) {
        let kept = self.deciding.visit(number, |decider| {
            let prepared = prepared.transpose()?;
            if self.is_stopped() {
                return None;
            }
            self.decide(decider, number, prepared)
                .unwrap_or_else(|error| {
                    decider.failure = Some(error);
                    self.stop();
                    None
                })
        });
        if let Some(sink) = self.scan.sink {
            self.write(sink, number, kept.flatten().as_ref());
        }
    }

    /// Calls the job's `decide`, and returns the rows if they are to be written.
    fn decide<'r>(
        &self,
        decider: &mut Decider<Decide>,
        number: u64,
        prepared: Result<Prepared<'r, T>>,
    ) -> Result<Option<Kept<'r>>> {
        self.check_not_cancelled()?;
        let Prepared { mut rows, work } = prepared?;
        if let Some(revisit) = self.scan.revisit {
            rows.place = revisit.earlier.place_again(number, &rows)?;
        } else {
            decider.ledger.enter(&mut rows, self.scan.selectors)?;
            // A live input may have no end, and is never revisited.
            if !self.reading.live {
                decider.ledger.remember_chunk(&rows);
            }
        }
        match (decider.decide)(&rows, work)? {
            Decision::Keep(keep) => Ok(Some(Kept { rows, keep })),
            Decision::Next => Ok(None),
            Decision::Stop => {
                self.stop();
                Ok(None)
            }
        }
    }

    /// Encodes the kept rows at once, and writes them in the chunk's turn.
    fn write(&self, sink: &dyn RowSink, number: u64, kept: Option<&Kept>) {
        let encoded = kept.map(|kept| sink.encode(&kept.rows, &kept.keep));
        self.writing.visit(number, |outcome| {
            if let Some(encoded) = encoded
                && outcome.is_ok()
            {
                *outcome = encoded.and_then(|write| write());
                match outcome {
                    Ok(()) => (self.scan.after_writing)(),
                    Err(_) => self.stop(),
                }
            }
        });
    }

    fn check_not_cancelled(&self) -> Result<()> {
        if self.scan.drains {
            return Ok(());
        }
        self.scan.session.check()
    }

    fn is_stopped(&self) -> bool {
        self.reading.stopped.load(Relaxed)
    }

    fn stop(&self) {
        self.reading.stopped.store(true, Relaxed);
    }

    /// Stops the pass, and releases every worker that is waiting.
    fn abandon(&self) {
        self.stop();
        self.feed.abandon();
        self.deciding.abandon();
        self.writing.abandon();
    }
}

/// What the readers need to know of `scan`.
fn reading_for<'a>(scan: &Scan<'a>) -> Reading<'a> {
    let is_awaited = scan.is_prompt || scan.sink.is_some_and(RowSink::is_live);
    let is_stream = scan.dataset.bytes().is_none();
    let extent = match scan.sink {
        Some(_) => Extent::WholeRows,
        None => Extent::Selected,
    };
    Reading {
        live: is_awaited && is_stream,
        drains: scan.drains,
        stopped: scan.stopped.clone(),
        ..Reading::new(scan.dataset, scan.selectors, scan.session, extent)
    }
}

/// A guard that calls its function if a panic drops it.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        let Self(clean_up) = self;
        if std::thread::panicking() {
            clean_up();
        }
    }
}
