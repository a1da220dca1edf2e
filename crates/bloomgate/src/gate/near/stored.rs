//! A near gate in a file: a snapshot of its texts, and a log of those since.

use std::io::{self, Write};
use std::path::Path;

use super::{Kept, NearGate};
use crate::gate::store::codec::{Bounded, damaged, put, put_json};
use crate::gate::store::{NEAR_GATE, Stored, from_bytes_as, load_as, stored_bytes};
use crate::gate::{GateOptions, RowKind, Settings, Store};
use crate::spec::Near;
use crate::{Result, Shingle};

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
        let contradiction = |gate: &Self| {
            let Near {
                threshold: own,
                shingle: Some(own_shingle),
            } = gate.near()
            else {
                return Ok(None);
            };
            let threshold = threshold
                .filter(|asked| *asked != own)
                .map(|asked| format!("its threshold is {own}, not {asked}"));
            let shingle = shingle
                .filter(|asked| *asked != own_shingle)
                .map(|asked| format!("its shingle is {own_shingle}, not {asked}"));
            Ok(threshold
                .or(shingle)
                .or(options.contradiction(&gate.settings)?))
        };
        let (store, gate) = Store::open_as(
            path.as_ref(),
            (NEAR_GATE, Self::read),
            || Self::new(near, options).map(Box::new),
            contradiction,
        )?;
        Ok((store, *gate))
    }

    /// Whether the file at `path` holds a near gate.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        let mut start = [0; 8];
        std::fs::File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok()
            && start == *NEAR_GATE
    }

    /// A copy in memory of a stored one. The file is neither locked nor changed.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load_as(path.as_ref(), (NEAR_GATE, Self::read)).map(|gate| *gate)
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        stored_bytes(self)
    }

    /// The gate in these bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        from_bytes_as(bytes, (NEAR_GATE, Self::read)).map(|gate| *gate)
    }

    /// As [`Store::commit`]. `store` must be the one that came with this gate.
    pub fn commit(&mut self, store: &mut Store) -> Result<()> {
        store.commit_any(self)
    }

    /// Whether it was offered texts since the last commit to `store`.
    pub fn is_ahead_of(&self, store: &Store) -> bool {
        store.lags(self)
    }

    fn write_rows(&self, rows: &[Kept], out: &mut dyn Write) -> io::Result<()> {
        put_json(out, &self.state)?;
        put(out, &[rows.len() as u64])?;
        rows.iter().try_for_each(|row| {
            put(out, &[row.time as u64, row.sketch.set.len() as u64])
                .and_then(|()| put(out, &row.sketch.set))
        })
    }

    fn read(bytes: &mut Bounded) -> io::Result<Box<Self>> {
        let (settings, threshold, shingle): (Settings, _, _) = bytes.json("the settings")?;
        settings
            .check()
            .and(
                Near {
                    threshold,
                    shingle: None,
                }
                .check(),
            )
            .map_err(|_| damaged("its settings are impossible"))?;
        let mut gate = Box::new(Self::empty(settings, threshold, shingle));
        gate.replay(bytes).map(|()| gate)
    }
}

impl Stored for NearGate {
    fn magic(&self) -> &'static [u8; 8] {
        NEAR_GATE
    }

    fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        put_json(
            out,
            &(&self.settings, self.threshold, self.sketcher.shingle),
        )?;
        self.write_rows(&self.rows, out)
    }

    fn snapshot_size(&self) -> u64 {
        8 * self.shingles + 16 * self.rows.len() as u64
    }

    fn take_record(&mut self, _: u64) -> Option<Vec<u8>> {
        let (mut record, unstored) = (Vec::new(), self.unstored.replace(0)?);
        self.write_rows(&self.rows[self.rows.len() - unstored..], &mut record)
            .ok()
            .map(|()| record)
    }

    fn replay(&mut self, record: &mut Bounded) -> io::Result<()> {
        self.state = record.json("the counts")?;
        for _ in 0..record.numbers::<1>("a count of texts")?[0] {
            let [time, size] = record.numbers("a text")?;
            record.expect(size, 8, "a text's shingles")?;
            let mut set = vec![0; size as usize];
            record.fill(&mut set, "a text's shingles")?;
            self.sweep();
            self.keep(self.sketcher.of_set(set), time as i64);
        }
        Ok(())
    }

    fn offered(&self) -> u64 {
        self.state.offered
    }

    fn row_kind(&mut self) -> &mut Option<RowKind> {
        &mut self.state.rows
    }
}
