//! A near gate in a file: a snapshot of its texts, and a log of the texts since.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{KeptText, NearGate, Sketcher};
use crate::gate::store::codec::{Bounded, damaged, put, put_json};
use crate::gate::store::{Content, NEAR_GATE, Stored};
use crate::gate::{GateOptions, RowKind, Settings, Store, gate_to_bytes};
use crate::spec::Near;
use crate::{Result, Shingle};

/// The bytes before a text's shingles: its time and their count.
const TEXT_HEAD_BYTES: u64 = 16;
const SHINGLE_BYTES: usize = size_of::<u64>();

impl NearGate {
    /// Opens the gate at `path`, or makes it. What is given must agree with a gate that is there.
    pub fn open(
        path: impl AsRef<Path>,
        threshold: Option<f64>,
        shingle: Option<Shingle>,
        options: &GateOptions,
    ) -> Result<(Store, Self)> {
        let near = Near {
            threshold: threshold.unwrap_or(Near::default().threshold),
            shingle,
        };
        let (store, gate) = Store::open_as(
            path.as_ref(),
            NEAR_GATE,
            || Self::new(near, options).map(Box::new),
            |gate| gate.contradiction(threshold, shingle, options),
        )?;
        Ok((store, *gate))
    }

    /// Names the first thing asked for that the gate is not.
    fn contradiction(
        &self,
        threshold: Option<f64>,
        shingle: Option<Shingle>,
        options: &GateOptions,
    ) -> Result<Option<String>> {
        let own_threshold = self.sketcher.threshold();
        if let Some(asked) = threshold
            && asked != own_threshold
        {
            return Ok(Some(format!(
                "its threshold is {own_threshold}, not {asked}"
            )));
        }
        let own_shingle = self.sketcher.shingle();
        if let Some(asked) = shingle
            && asked != own_shingle
        {
            return Ok(Some(format!("its shingle is {own_shingle}, not {asked}")));
        }
        options.contradiction(&self.settings)
    }

    /// Whether the file at `path` holds a near gate.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        File::open(path).is_ok_and(|file| Content::of_file(file) == Some(Content::NearGate))
    }

    /// As [`load`](crate::gate::load), for a file that must hold a near gate.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(*NEAR_GATE.load(path.as_ref())?)
    }

    /// As [`gate_to_bytes`].
    pub fn to_bytes(&self) -> Vec<u8> {
        gate_to_bytes(self)
    }

    /// As [`gate_from_bytes`](crate::gate::gate_from_bytes), for bytes that must hold a near gate.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(*NEAR_GATE.decode(bytes)?)
    }

    /// As [`Store::commit`]. `store` must be the store that came with this gate.
    pub fn commit(&mut self, store: &mut Store) -> Result<()> {
        store.commit(self)
    }

    /// As [`Store::is_behind`].
    pub fn is_ahead_of(&self, store: &Store) -> bool {
        store.is_behind(self)
    }

    /// Writes the gate's state and `texts`, as a snapshot and a record both have them.
    fn write_texts(&self, texts: &[KeptText], out: &mut dyn Write) -> io::Result<()> {
        put_json(out, &self.state)?;
        put(out, &[texts.len() as u64])?;
        for text in texts {
            let shingles = &text.sketch.shingles;
            put(out, &[text.time as u64, shingles.len() as u64])?;
            put(out, shingles)?;
        }
        Ok(())
    }

    pub(in crate::gate) fn read_snapshot(bytes: &mut Bounded) -> io::Result<Box<Self>> {
        let (settings, threshold, shingle): (Settings, f64, Shingle) =
            bytes.json("the settings")?;
        let near = Near {
            threshold,
            shingle: Some(shingle),
        };
        if settings.check().is_err() || near.check().is_err() {
            return Err(damaged("its settings are impossible"));
        }
        let mut gate = Self::empty(settings, Sketcher::new(threshold, shingle));
        gate.replay(bytes)?;
        Ok(Box::new(gate))
    }
}

impl Stored for NearGate {
    fn content(&self) -> Content {
        Content::NearGate
    }

    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        let threshold = self.sketcher.threshold();
        let shingle = self.sketcher.shingle();
        put_json(out, &(&self.settings, threshold, shingle))?;
        self.write_texts(self.index.texts(), out)
    }

    fn snapshot_size(&self) -> u64 {
        let texts = self.index.texts().len() as u64;
        texts * TEXT_HEAD_BYTES + self.index.shingles() * SHINGLE_BYTES as u64
    }

    /// The gate holds its texts anyway, so noting them takes no budget.
    fn take_record(&mut self, _next_budget: u64) -> Option<Vec<u8>> {
        let unstored = self.unstored.replace(0)?;
        let texts = self.index.texts();
        let mut record = Vec::new();
        self.write_texts(&texts[texts.len() - unstored..], &mut record)
            .ok()?;
        Some(record)
    }

    fn replay(&mut self, record: &mut Bounded) -> io::Result<()> {
        self.state = record.json("the counts")?;
        let texts = record.number("a count of texts")?;
        for _ in 0..texts {
            let [time, count] = record.numbers("a text")?;
            record.expect(count, SHINGLE_BYTES, "a text's shingles")?;
            let mut shingles = vec![0; count as usize];
            record.fill(&mut shingles, "a text's shingles")?;
            self.keep(self.sketcher.of_shingles(shingles), time as i64);
        }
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
        _: &[crate::Key],
        _: i64,
        _: Option<std::time::Duration>,
    ) -> Result<Vec<bool>> {
        Err(super::needs_texts())
    }
}
