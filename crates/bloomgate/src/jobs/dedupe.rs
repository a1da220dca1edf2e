//! One pass through a gate.

use serde::Serialize;

use super::sizing::{DEFAULT_HEADROOM, with_headroom};
use super::{Inputs, finish_output, inspect};
use crate::engine::{Decision, Entries, Ledger, Partitions, Scan};
use crate::read::Selector;
use crate::write::{Output, Style, check_distinct};
use crate::{
    BloomGate, ConfirmedGate, Dataset, Destination, Error, ExactSetGate, Gate, GrowingFilter, Matching, OnFull, Result,
    Session, Stats, units,
};

/// Where a gate starts when nothing says how many keys will come.
const PIPE_CAPACITY: u64 = 1_000_000;

/// How large a filter starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Capacity {
    /// Large enough for this many keys.
    Keys(u64),
    /// As many keys as fit in this many bytes.
    Bytes(u64),
}

impl std::str::FromStr for Capacity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A bare `10B` is more likely ten billion than ten bytes, and is refused as neither.
        let is_size = text.ends_with(['B', 'b']) && text[..text.len() - 1].ends_with(char::is_alphabetic);
        if is_size { units::parse_bytes(text).map(Self::Bytes) } else { units::parse_count(text).map(Self::Keys) }
    }
}

/// The options of `dedupe`.
#[derive(Debug, Clone)]
pub struct Dedupe {
    /// What to compare; the whole row if empty.
    pub fields: Vec<String>,
    /// How alike rows must be.
    pub matching: Matching,
    /// Check the filter against an exact set, so that no new row is lost.
    pub confirm: bool,
    /// By default, a file's distinct keys times `headroom`, or a million for a pipe.
    pub capacity: Option<Capacity>,
    /// The share of new rows that the filter may call seen.
    pub error_rate: f64,
    /// See `capacity`.
    pub headroom: f64,
    /// What happens past the capacity.
    pub on_full: OnFull,
    /// Where the new rows go.
    pub write: Destination,
}

impl Default for Dedupe {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            matching: Matching::Exact,
            confirm: true,
            capacity: None,
            error_rate: 0.01,
            headroom: DEFAULT_HEADROOM,
            on_full: OnFull::Grow,
            write: Destination::Nowhere,
        }
    }
}

/// What `dedupe` did. `rows` is `kept` + `dropped`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DedupeReport {
    /// All rows.
    pub rows: u64,
    /// Rows passed on, those with no key among them.
    pub kept: u64,
    /// Rows that the gate had seen.
    pub dropped: u64,
    /// Rows whose fields are all blank.
    pub no_key: u64,
    /// The filter.
    pub gate: GateReport,
    /// The files written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

/// What the filter did, or in a confirmed run, what it would have done alone.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// Whether an exact set had the last word.
    pub confirmed: bool,
    /// The memory of that exact set.
    pub exact_bytes: Option<u64>,
    /// The rate that the filter was sized for.
    pub target_error_rate: f64,
    /// The filter's own figures. Its false positives are known only in a confirmed run.
    #[serde(flatten)]
    pub filter: Stats,
}

impl Dedupe {
    /// Passes on each row that the gate has not seen. From a pipe to a pipe, that happens at once.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<DedupeReport> {
        with_headroom(1, self.headroom)?;
        crate::Shape::check_rate(self.error_rate)?;
        let dataset = dataset.expecting(&self.fields);
        let dataset = &if self.write.converts(&dataset) { dataset.rereadable(session)? } else { dataset };
        let output = Output::new(dataset, &self.write, Style { terminate: true, mark: false }, session)?;
        check_distinct(output.iter().flat_map(Output::paths), self.write == Destination::Stdout, &[dataset])?;
        let pass = |gate: &mut (dyn Gate + Send)| self.pass(dataset, gate, output.as_ref(), session);
        let filter = |capacity| BloomGate::bounded(capacity, self.error_rate, self.on_full);

        let (mut ledger, decided, filter) = match (self.known_capacity(dataset)?, self.confirm) {
            (Some(capacity), true) => {
                let mut gate = ConfirmedGate::new(filter(capacity)?, ExactSetGate::bounded(capacity, self.on_full)?);
                let (ledger, both) = (pass(&mut gate)?, gate.stats());
                let alone = Stats { false_positives: both.false_positives, ..gate.filter().stats() };
                (ledger, Stats { bytes: both.bytes - alone.bytes, ..both }, alone)
            }
            // The exact set is also the count, so the filter can be sized and tried afterwards.
            (None, true) => {
                let mut gate = ExactSetGate::new();
                let (ledger, exact) = (pass(&mut gate)?, gate.stats());
                let mut filter = filter(with_headroom(exact.kept, self.headroom)?)?;
                gate.newest_keys().chunks(1 << 16).try_for_each(|keys| filter.offer_keys(keys).map(drop))?;
                let alone = filter.stats();
                let (offered, dropped) = (exact.offered, alone.dropped + exact.dropped);
                (ledger, exact, Stats { offered, dropped, false_positives: Some(alone.dropped), ..alone })
            }
            (capacity, false) => {
                let counted = || with_headroom(self.count_distinct(dataset, session)?, self.headroom);
                let mut gate = filter(capacity.map_or_else(counted, Ok)?)?;
                (pass(&mut gate)?, gate.stats(), gate.stats())
            }
        };
        let written = finish_output(output, None, &mut ledger.inputs)?;
        let exact_bytes = self.confirm.then_some(decided.bytes);
        Ok(DedupeReport {
            rows: ledger.rows,
            kept: ledger.rows - decided.dropped,
            dropped: decided.dropped,
            no_key: ledger.rows - decided.offered,
            gate: GateReport { confirmed: self.confirm, exact_bytes, target_error_rate: self.error_rate, filter },
            written,
            inputs: ledger.inputs,
        })
    }

    fn known_capacity(&self, dataset: &Dataset) -> Result<Option<u64>> {
        Ok(match self.capacity {
            Some(Capacity::Keys(keys)) => Some(keys),
            Some(Capacity::Bytes(bytes)) => {
                let generations = self.on_full.generations();
                Some(GrowingFilter::capacity_within(
                    bytes / u64::from(generations),
                    self.error_rate / f64::from(generations),
                )?)
            }
            None => dataset.bytes().is_none().then_some(PIPE_CAPACITY),
        })
    }

    fn pass(
        &self,
        dataset: &Dataset,
        gate: &mut (dyn Gate + Send),
        output: Option<&Output>,
        session: &Session,
    ) -> Result<Ledger> {
        Scan::new(dataset, &[Selector::of(&self.fields)], session, "reading").writing(output).run(
            |rows, matcher| Entries::keyed([rows.keys(0, self.matching, matcher)]),
            |rows, entries| {
                let mut keep = gate.offer_keys(&entries.columns[0])?;
                if keep.len() < rows.len() {
                    let new = std::mem::replace(&mut keep, vec![true; rows.len()]);
                    entries.rows.iter().zip(new).for_each(|(&row, new)| keep[row as usize] = new);
                }
                Ok(Decision::Keep(keep))
            },
        )
    }

    fn count_distinct(&self, dataset: &Dataset, session: &Session) -> Result<u64> {
        // Whoever runs the filter alone wants to save memory.
        let session = &Session { memory: Some(session.memory_cap().min(32 << 20)), ..session.clone() };
        let mut keys = Partitions::for_keys(dataset.bytes(), 0.5, session);
        Scan::new(dataset, &[Selector::of(&self.fields)], session, "counting").run(
            |rows, matcher| Entries::keyed([rows.keys(0, self.matching, matcher)]),
            |_, entries| keys.add(&entries, 0).map(|()| Decision::Next),
        )?;
        Ok(inspect::tally(&keys, 0, session)?.distinct)
    }
}
