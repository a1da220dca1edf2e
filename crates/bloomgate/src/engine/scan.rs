//! One pass over a dataset, as a job asks for it. [`Pass`] carries it out.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::pass::Pass;
use super::{Ledger, on_threads};
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::{Dataset, Result, Session};

/// What a job wants done with a chunk.
pub(crate) enum Decision {
    /// Go on, writing nothing.
    Next,
    /// Go on, and write the rows that are flagged.
    Keep(Vec<bool>),
    /// End the pass before this chunk.
    Stop,
}

/// Where a scan writes the rows that are kept.
pub(crate) trait RowSink: Sync {
    /// Whether someone may be waiting for each row.
    fn is_live(&self) -> bool;

    /// Does the part of writing that needs no order, on any thread, and returns the rest.
    fn encode<'a>(&'a self, rows: &'a Rows, keep: &[bool]) -> Result<PendingWrite<'a>>;
}

/// Writes a chunk that has been encoded. A scan makes these calls one at a time, in input order.
pub(crate) type PendingWrite<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// Says whether a chunk is to be parsed, given the chunk's number and the numbers of its rows.
type Wanted<'a> = &'a (dyn Fn(usize, Range<u64>) -> bool + Sync);

/// What makes a scan a later pass over the same dataset.
#[derive(Clone, Copy)]
pub(super) struct Revisit<'a> {
    pub(super) earlier: &'a Ledger,
    pub(super) wanted: Wanted<'a>,
}

/// The settings of one pass over a dataset.
pub(crate) struct Scan<'a> {
    pub(super) dataset: &'a Dataset,
    pub(super) selectors: &'a [Selector],
    pub(super) session: &'a Session,
    stage: &'static str,
    pub(super) sink: Option<&'a dyn RowSink>,
    pub(super) revisit: Option<Revisit<'a>>,
    pub(super) after_writing: &'a (dyn Fn() + Sync),
    pub(super) drains: bool,
    pub(super) is_prompt: bool,
    pub(super) stopped: Arc<AtomicBool>,
}

impl<'a> Scan<'a> {
    /// `selectors` must not be empty. `stage` names the pass in the session's progress.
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
            sink: None,
            revisit: None,
            after_writing: &|| (),
            drains: false,
            is_prompt: false,
            stopped: Arc::default(),
        }
    }

    /// Writes the rows of each [`Decision::Keep`] to `sink`, if there is one.
    pub(crate) fn writing(mut self, sink: Option<&'a impl RowSink>) -> Self {
        self.sink = sink.map(|sink| sink as &dyn RowSink);
        self
    }

    /// Calls `hook` after each chunk has been written, before the next chunk is.
    pub(crate) fn after_writing(mut self, hook: &'a (dyn Fn() + Sync)) -> Self {
        self.after_writing = hook;
        self
    }

    /// With `drains`, cancelling ends the input after the rows that were read, and is no error.
    pub(crate) fn draining(mut self, drains: bool) -> Self {
        self.drains = drains;
        self
    }

    /// With `is_prompt`, a pipe's rows are decided as they come, even if nobody waits for them.
    pub(crate) fn promptly(mut self, is_prompt: bool) -> Self {
        self.is_prompt = is_prompt;
        self
    }

    /// Lets another thread end the pass early, by setting `stopped`.
    pub(crate) fn stopped_by(mut self, stopped: Arc<AtomicBool>) -> Self {
        self.stopped = stopped;
        self
    }

    /// Makes the scan a later pass, which parses only the chunks that are `wanted`.
    pub(crate) fn revisiting(mut self, earlier: &'a Ledger, wanted: Wanted<'a>) -> Self {
        self.revisit = Some(Revisit { earlier, wanted });
        self
    }

    /// `prepare` runs on any thread. `decide` gets its result, chunk after chunk in input order.
    pub(crate) fn run<T>(
        self,
        prepare: impl Fn(&Rows, &mut Matcher) -> T + Sync,
        decide: impl FnMut(&Rows, T) -> Result<Decision> + Send,
    ) -> Result<Ledger> {
        let session = self.session;
        session.progress.begin(self.stage, self.dataset.bytes());
        let pass = Pass::new(self, prepare, decide);
        on_threads(session.thread_count(), || pass.work());
        pass.finish()
    }
}
