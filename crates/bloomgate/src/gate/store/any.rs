//! A gate of either kind, chosen at run time, that can be stored and merged.

use std::any::Any;
use std::io::{self, Write};

use bloomgate_core::{KeySet, Ring, Slice};

use super::codec::{Bounded, Codec, damaged, put, put_json, put_keys};
use crate::gate::local::State;
use crate::gate::{Clock, Gate, GateOptions, Kind, LocalGate, OnFull, RowKind, Settings};
use crate::{BloomGate, Error, ExactSetGate, Key, Result};

/// The keys that a gate took since it was last committed, slice by slice.
#[derive(Debug, Clone, Default)]
pub(in crate::gate) struct Journal {
    runs: Vec<(i64, Vec<Key>)>,
    bytes: u64,
    /// Past this, a snapshot is smaller than the log would be, and keys are no longer noted.
    budget: u64,
}

impl Journal {
    pub(in crate::gate) fn add(&mut self, slice: i64, keys: &[Key], only: Option<&mut [bool]>) {
        if self.bytes > self.budget {
            return self.runs.clear();
        }
        if self.runs.last().is_none_or(|(last, _)| *last != slice) {
            self.runs.push((slice, Vec::new()));
            self.bytes += 16;
        }
        let run = &mut self.runs.last_mut().expect("just pushed").1;
        let before = run.len();
        run.extend_from_slice(keys);
        if let Some(new) = only {
            // Without a branch, since no predictor can guess the verdicts.
            let mut length = before;
            for (&key, &mut new) in keys.iter().zip(new) {
                run[length] = key;
                length += usize::from(new);
            }
            run.truncate(length);
        }
        self.bytes += size_of_val(&run[before..]) as u64;
    }
}

/// A [`BloomGate`] or an [`ExactSetGate`]; see [`GateOptions::build`] and [`load`](super::load).
#[allow(private_bounds, reason = "only this crate's gates can be stored")]
pub trait AnyGate: Gate + Storable + Send + Any {
    /// What it is.
    fn settings(&self) -> &Settings;

    /// Gives a windowed gate another clock than the machine's.
    fn set_clock(&mut self, clock: Clock);

    /// Adds the keys of a gate with the same settings. On an error nothing changes.
    ///
    /// Filters merge only while their union fits their capacity, so size each part for the total.
    fn merge(&mut self, other: &dyn AnyGate) -> Result<()>;

    /// Forgets every key and count.
    fn clear(&mut self) -> Result<()>;
}

/// What a [`Store`](super::Store) can keep.
pub(crate) trait Stored {
    fn magic(&self) -> &'static [u8; 8];
    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()>;
    fn snapshot_size(&self) -> u64;
    /// Starts a new journal, and gives the old one as a record unless it passed its budget.
    fn take_record(&mut self, next_budget: u64) -> Option<Vec<u8>>;
    fn replay(&mut self, record: &mut Bounded) -> io::Result<()>;
    fn offered(&self) -> u64;
    /// A change to it is stored with the next commit.
    fn row_kind(&mut self) -> &mut Option<RowKind>;
}

pub(in crate::gate) trait Storable: Stored {
    /// Peeks as at the time `now`, and leaves the gate's own time where it was.
    #[cfg(feature = "redis")]
    fn peek_at(
        &mut self,
        keys: &[Key],
        now: i64,
        span: Option<std::time::Duration>,
    ) -> Result<Vec<bool>>;
}

impl GateOptions {
    /// A new gate in memory.
    pub fn build(&self) -> Result<Box<dyn AnyGate>> {
        self.settings()?.build()
    }
}

impl Settings {
    pub(in crate::gate) fn build(&self) -> Result<Box<dyn AnyGate>> {
        Ok(match self.kind {
            Kind::Exact => Box::new(ExactSetGate::empty(self.clone())?),
            Kind::Bloom => Box::new(BloomGate::empty(self.clone())?),
        })
    }
}

pub(super) fn read_snapshot(bytes: &mut Bounded) -> io::Result<Box<dyn AnyGate>> {
    fn read<S: Codec + Clone + Send + 'static>(
        bytes: &mut Bounded,
        settings: Settings,
    ) -> io::Result<Box<dyn AnyGate>> {
        let (state, [count]) = (
            bytes.json("the counts")?,
            bytes.numbers("a count of slices")?,
        );
        let slice = |_| {
            Ok(Slice {
                number: bytes.numbers::<1>("a slice's number")?[0] as i64,
                set: S::decode(bytes, &settings)?,
            })
        };
        let mut slices = (0..count).map(slice).collect::<io::Result<Vec<_>>>()?;
        let open = slices.pop().ok_or_else(|| damaged("it has no slice"))?;
        Ok(Box::new(LocalGate::of_parts(
            Ring::new(slices, open),
            settings,
            state,
        )))
    }
    let settings: Settings = bytes.json("the settings")?;
    settings
        .check()
        .map_err(|_| damaged("its settings are impossible"))?;
    match settings.kind {
        Kind::Exact => read::<bloomgate_core::KeyIndex>(bytes, settings),
        Kind::Bloom => read::<crate::GrowingFilter>(bytes, settings),
    }
}

impl<S: Codec> Stored for LocalGate<S> {
    fn magic(&self) -> &'static [u8; 8] {
        super::format::GATE
    }

    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        put_json(out, &self.settings)?;
        put_json(out, &self.state)?;
        put(out, &[self.ring.slices().count() as u64])?;
        self.ring.slices().try_for_each(|slice| {
            put(out, &[slice.number as u64]).and_then(|()| slice.set.encode(out))
        })
    }

    fn snapshot_size(&self) -> u64 {
        self.ring.sum(S::encoded_size)
    }

    fn take_record(&mut self, budget: u64) -> Option<Vec<u8>> {
        let journal = self.journal.replace(Journal {
            budget,
            ..Journal::default()
        });
        self.changed();
        let journal = journal.filter(|journal| journal.bytes <= journal.budget)?;
        let mut record = Vec::with_capacity(journal.bytes as usize + 512);
        put_json(&mut record, &self.state).ok()?;
        for (slice, keys) in &journal.runs {
            put(&mut record, &[*slice as u64])
                .and_then(|()| put_keys(&mut record, keys))
                .ok()?;
        }
        Some(record)
    }

    fn replay(&mut self, record: &mut Bounded) -> io::Result<()> {
        let state: State = record.json("the counts")?;
        while record.left > 0 {
            self.move_to(record.numbers::<1>("a slice's number")?[0] as i64)
                .map_err(io::Error::other)?;
            record.keys_into(self.ring.open_set())?;
        }
        self.state = state;
        self.changed();
        self.move_to(self.ring.open().number)
            .map(drop)
            .map_err(io::Error::other)
    }

    fn offered(&self) -> u64 {
        self.state.offered
    }

    fn row_kind(&mut self) -> &mut Option<RowKind> {
        &mut self.state.rows
    }
}

impl<S: Codec> Storable for LocalGate<S> {
    #[cfg(feature = "redis")]
    fn peek_at(
        &mut self,
        keys: &[Key],
        now: i64,
        span: Option<std::time::Duration>,
    ) -> Result<Vec<bool>> {
        let timeline = self.state.timeline.clone();
        self.clock = Clock::new(move || now);
        let new = match span {
            Some(span) => self.peek_keys_within(keys, span),
            None => self.peek_keys(keys),
        };
        self.state.timeline = timeline;
        new
    }
}

#[allow(private_bounds, reason = "only this crate's gates can be stored")]
impl<S: Codec + Clone + Send + 'static> AnyGate for LocalGate<S> {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn set_clock(&mut self, clock: Clock) {
        self.clock = clock;
    }

    fn merge(&mut self, other: &dyn AnyGate) -> Result<()> {
        // A gate that a program made records no fields, and may be merged with any.
        let alike = |other: &&Self| {
            let fields = if self.settings.fields.is_some() {
                other
                    .settings
                    .fields
                    .clone()
                    .or(self.settings.fields.clone())
            } else {
                None
            };
            Settings {
                fields,
                ..other.settings.clone()
            } == self.settings
        };
        let other = (other as &dyn Any).downcast_ref::<Self>().filter(alike);
        let other = other
            .ok_or_else(|| Error::options("only gates with the same settings can be merged"))?;
        if self.settings.on_full == OnFull::Rotate {
            return Err(Error::options(
                "gates that rotate by count cannot be merged, since their generations do not line up",
            ));
        }
        if let (Some(own), Some(theirs)) = (&self.state.rows, &other.state.rows)
            && !own.can_merge_with(theirs)
        {
            return Err(Error::options(
                "these gates were made from different kinds of rows or different columns",
            ));
        }
        let mut merged = self.clone();
        if merged.state.rows.is_none() {
            merged.state.rows.clone_from(&other.state.rows);
        }
        merged.state.timeline.tick(other.state.timeline.watermark());
        for slice in other.ring.slices().filter(|slice| slice.set.count() > 0) {
            merged.move_to(slice.number)?;
            merged.ring.open_set().union(&slice.set)?;
        }
        let limit = self
            .settings
            .capacity
            .filter(|_| self.settings.on_full == OnFull::Error);
        if let Some(capacity) = limit.filter(|capacity| merged.ring.sum(S::count) > *capacity) {
            return Err(Error::Full { capacity });
        }
        merged.state.offered += other.state.offered;
        merged.state.kept += other.state.kept;
        merged.needs_snapshot();
        *self = merged;
        Ok(())
    }

    fn clear(&mut self) -> Result<()> {
        self.ring = Ring::new(
            Vec::new(),
            Slice {
                number: 0,
                set: self.ring.open().set.fresh()?,
            },
        );
        self.state = State::default();
        self.needs_snapshot();
        Ok(())
    }
}

impl<S: KeySet> LocalGate<S> {
    /// After a change that a list of keys cannot describe.
    fn needs_snapshot(&mut self) {
        self.journal
            .iter_mut()
            .for_each(|journal| journal.bytes = u64::MAX);
        self.changed();
    }
}
