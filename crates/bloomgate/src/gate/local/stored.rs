//! A gate of keys in a file: a snapshot of its slices, and a log of the keys since.

use std::io::{self, Write};

use bloomgate_core::{Ring, Slice};

use super::{Journal, LocalGate, State};
use crate::gate::store::codec::{Bounded, Codec, damaged, put, put_json};
use crate::gate::store::{Content, Stored};
use crate::gate::{AnyGate, BloomGate, ExactSetGate, Kind, RowKind, Settings};

/// Enough room in a record for the gate's state, as a rule.
const STATE_BYTES: usize = 512;

/// Reads the snapshot of an exact gate or a Bloom gate.
pub(in crate::gate) fn read_snapshot(bytes: &mut Bounded) -> io::Result<Box<dyn AnyGate>> {
    let settings: Settings = bytes.json("the settings")?;
    if settings.check().is_err() {
        return Err(damaged("its settings are impossible"));
    }
    Ok(match settings.kind {
        Kind::Exact => Box::new(ExactSetGate::read(bytes, settings)?),
        Kind::Bloom => Box::new(BloomGate::read(bytes, settings)?),
    })
}

#[allow(private_bounds, reason = "only this crate's sets can be stored")]
impl<S: Codec> LocalGate<S> {
    /// Reads the part of a snapshot that follows the settings.
    fn read(bytes: &mut Bounded, settings: Settings) -> io::Result<Self> {
        let state = bytes.json("the counts")?;
        let count = bytes.number("a count of slices")?;
        let mut slices = Vec::new();
        for _ in 0..count {
            let number = bytes.number("a slice's number")? as i64;
            let set = S::decode(bytes, &settings)?;
            slices.push(Slice { number, set });
        }
        let open = slices.pop().ok_or_else(|| damaged("it has no slice"))?;
        Ok(Self::of_parts(Ring::new(slices, open), settings, state))
    }
}

impl<S: Codec> Stored for LocalGate<S> {
    fn content(&self) -> Content {
        Content::KeyGate
    }

    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        put_json(out, &self.settings)?;
        put_json(out, &self.state)?;
        put(out, &[self.ring.slices().count() as u64])?;
        for slice in self.ring.slices() {
            put(out, &[slice.number as u64])?;
            slice.set.encode(out)?;
        }
        Ok(())
    }

    fn snapshot_size(&self) -> u64 {
        self.ring.sum(S::encoded_size)
    }

    fn take_record(&mut self, next_budget: u64) -> Option<Vec<u8>> {
        let journal = self.journal.replace(Journal::new(next_budget));
        self.note_change();
        let journal = journal.filter(Journal::is_complete)?;
        let mut record = Vec::with_capacity(journal.bytes() as usize + STATE_BYTES);
        put_json(&mut record, &self.state).ok()?;
        journal.write(&mut record).ok()?;
        Some(record)
    }

    fn replay(&mut self, record: &mut Bounded) -> io::Result<()> {
        let state: State = record.json("the counts")?;
        while record.left > 0 {
            let slice = record.number("a slice's number")? as i64;
            self.move_to(slice).map_err(io::Error::other)?;
            record.keys_into(self.ring.open_set())?;
        }
        self.state = state;
        self.note_change();
        // The record's watermark may have made slices expire.
        let open = self.ring.open().number;
        self.move_to(open).map_err(io::Error::other)?;
        Ok(())
    }

    fn offered(&self) -> u64 {
        self.state.offered
    }

    fn row_kind(&mut self) -> &mut Option<RowKind> {
        &mut self.state.rows
    }

    #[cfg(feature = "redis")]
    fn peek_at(
        &mut self,
        keys: &[crate::Key],
        now: i64,
        span: Option<std::time::Duration>,
    ) -> crate::Result<Vec<bool>> {
        use crate::gate::{Batch, Clock, Gate};

        let timeline = self.state.timeline.clone();
        self.clock = Clock::new(move || now);
        let verdicts = self.peek_batch(Batch::Keys(keys), span);
        self.state.timeline = timeline;
        verdicts
    }
}
