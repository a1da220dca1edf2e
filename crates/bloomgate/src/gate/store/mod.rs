//! Gates in files: a snapshot, and a log of the keys since then.

mod any;
pub(super) mod codec;
mod format;

use std::fs::{File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use any::AnyGate;
pub(super) use any::Journal;
pub(crate) use any::Stored;
use codec::put;
use format::Kind;
pub(super) use format::NEAR_GATE;
pub use format::{filter_from_bytes, filter_to_bytes, gate_from_bytes, gate_to_bytes};
pub(super) use format::{from_bytes_as, stored_bytes};

use super::GateOptions;
use crate::error::InFile;
use crate::staging::{self, Staged};
use crate::system::{self, identity};
use crate::{Error, Result};

/// A file is rewritten once it is twice its snapshot plus this.
const LOG_ALLOWANCE: u64 = 8 << 20;

/// Reads a stored gate into memory. The file is neither locked nor changed.
pub fn load(path: impl AsRef<Path>) -> Result<Box<dyn AnyGate>> {
    load_as(path.as_ref(), format::KEYS)
}

pub(super) fn load_as<G: Stored + ?Sized>(path: &Path, kind: Kind<G>) -> Result<Box<G>> {
    let name = path.display().to_string();
    read(&File::open(path).in_file(&name)?, &name, kind).map(|(gate, _)| gate)
}

/// Writes `gate` to `path`, whole or not at all. A file that is not a gate is never replaced.
pub fn save(gate: &dyn AnyGate, path: impl AsRef<Path>) -> Result<()> {
    let mut store = Store::at(path.as_ref());
    if store
        .lock()?
        .is_some_and(|file| !format::is_gate_or_empty(file))
    {
        return Err(store.error("this is not a stored gate, so it is not replaced"));
    }
    store.replace(|out| format::write_gate(out, gate))
}

fn read<G: Stored + ?Sized>(file: &File, name: &str, kind: Kind<G>) -> Result<(Box<G>, u64)> {
    let length = file.metadata().in_file(name)?.len();
    format::read_gate(
        name,
        &mut BufReader::with_capacity(256 << 10, file),
        length,
        kind,
    )
}

/// The file of a gate, locked against other writers.
///
/// Nothing reaches it until you commit: decide, do your work, and then commit. After a crash, the
/// keys that were not committed are new again, so work may be repeated but is never lost.
///
/// ```
/// use bloomgate::gate::{GateOptions, Store};
/// use bloomgate::Gate;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("seen.bloomgate");
/// let (mut store, mut gate) = Store::open(&path, &GateOptions::default())?;
/// assert!(gate.offer("order 1")?);
/// store.commit(&mut *gate)?;
/// assert!(gate.offer("order 2")?);
/// drop(store);
///
/// let (_store, mut gate) = Store::open(&path, &GateOptions::default())?;
/// assert_eq!(gate.offer_many(["order 1", "order 2"])?, [false, true]);
/// # Ok::<(), bloomgate::Error>(())
/// ```
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    name: String,
    file: Option<File>,
    /// The bytes of the file that are good.
    length: u64,
    /// About its length once the changes that were taken have been applied.
    planned: u64,
    /// The gate's count of offers at the last change that was taken from it.
    offered: u64,
    /// A change was taken from the gate and may not have been written, so the log has a gap.
    behind: bool,
    process: u32,
}

/// What a gate took between two commits.
pub(crate) enum Change {
    Record(Vec<u8>),
    Snapshot(Vec<u8>),
}

impl Store {
    fn at(path: &Path) -> Self {
        let (name, path) = (
            path.display().to_string(),
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .unwrap_or(path.into()),
        );
        Self {
            path,
            name,
            file: None,
            length: 0,
            planned: 0,
            offered: 0,
            behind: false,
            process: std::process::id(),
        }
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::State {
            file: self.name.clone(),
            problem: problem.into(),
        }
    }

    /// Opens the gate at `path`, or makes it if there is no such file.
    pub fn open(path: impl AsRef<Path>, options: &GateOptions) -> Result<(Self, Box<dyn AnyGate>)> {
        Self::open_as(
            path.as_ref(),
            format::KEYS,
            || options.build(),
            |gate| options.contradiction(gate.settings()),
        )
    }

    pub(super) fn open_as<G: Stored + ?Sized>(
        path: &Path,
        kind: Kind<G>,
        make: impl FnOnce() -> Result<Box<G>>,
        contradiction: impl FnOnce(&G) -> Result<Option<String>>,
    ) -> Result<(Self, Box<G>)> {
        let mut store = Self::at(path);
        let name = store.name.clone();
        staging::sweep(staging::folder_of(&store.path));
        let mut gate = match store.lock()? {
            Some(file) => {
                let (gate, length) = read(file, &name, kind)?;
                store.length = length;
                gate
            }
            None => {
                let gate = make()?;
                store
                    .replace(|out| format::write_gate(out, &*gate))
                    .map(|()| gate)?
            }
        };
        if let Some(contradiction) = contradiction(&gate)? {
            return Err(store.error(format!(
                "{contradiction}; leave that option out, or use another file"
            )));
        }
        store.take_record(&mut *gate);
        store.planned = store.length;
        Ok((store, gate))
    }

    /// `None` if there is no file.
    fn lock(&mut self) -> Result<Option<&File>> {
        loop {
            let file = match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                opened => opened.in_file(&self.name)?,
            };
            match system::try_lock(&file) {
                Err(TryLockError::WouldBlock) => {
                    return Err(self.error("another writer has this gate open"));
                }
                locked => locked.map_err(io::Error::from).in_file(&self.name)?,
            }
            // The last writer may have put a new file in its place meanwhile.
            if identity(file.metadata(), &self.path) == identity(self.path.metadata(), &self.path) {
                return Ok(Some(self.file.insert(file)));
            }
        }
    }

    fn replace(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<u64>) -> Result<()> {
        let replace = || {
            let (file, temporary) = Staged::beside(&self.path)?;
            system::try_lock(&file)?;
            let mut out = BufWriter::new(&file);
            let length = write(&mut out).and_then(|length| out.flush().map(|()| length))?;
            drop(out);
            file.sync_all()?;
            if self.file.is_some() {
                temporary.replace(&self.path)?;
            } else {
                temporary.place(&self.path)?;
            }
            system::sync_folder(staging::folder_of(&self.path));
            Ok((Some(file), length))
        };
        (self.file, self.length) = replace().in_file(&self.name)?;
        Ok(())
    }

    /// The journal as a record, unless it is time for a snapshot.
    fn take_record(&mut self, gate: &mut (impl Stored + ?Sized)) -> Option<Vec<u8>> {
        let limit = 2 * gate.snapshot_size() + LOG_ALLOWANCE;
        self.offered = gate.offered();
        let record = gate
            .take_record(limit)
            .filter(|record| self.planned + record.len() as u64 <= limit);
        self.planned = record.as_ref().map_or(gate.snapshot_size(), |record| {
            self.planned + record.len() as u64
        });
        record
    }

    /// Whether `gate` was offered keys since the last commit.
    pub fn is_behind(&self, gate: &dyn AnyGate) -> bool {
        self.lags(gate)
    }

    pub(super) fn lags(&self, gate: &dyn Stored) -> bool {
        self.behind || self.offered != gate.offered()
    }

    /// Makes all that `gate` has taken last through a crash. It must be the gate that came with this store.
    pub fn commit(&mut self, gate: &mut dyn AnyGate) -> Result<()> {
        self.commit_any(gate)
    }

    pub(crate) fn commit_any(&mut self, gate: &mut dyn Stored) -> Result<()> {
        if self.process != std::process::id() {
            return Err(
                self.error("this gate was opened before a fork; only the parent can commit it")
            );
        }
        let was_behind = std::mem::replace(&mut self.behind, true);
        match self.take_record(gate).filter(|_| !was_behind) {
            Some(record) => self.apply(Change::Record(record))?,
            None => self.replace(|out| format::write_gate(out, gate))?,
        }
        let mut file = self.file.as_ref().expect("an open store has a file");
        // Only what is on disk may be called whole.
        let seal = file
            .sync_data()
            .and_then(|()| file.seek(SeekFrom::Start(format::COMMITTED_AT)));
        seal.and_then(|_| put(&mut file, &format::committed(self.length)))
            .in_file(&self.name)?;
        self.behind = false;
        Ok(())
    }

    /// The first half of a commit, for a pipeline that goes on deciding while rows are written.
    pub(crate) fn take_change(&mut self, gate: &mut dyn Stored) -> Change {
        self.take_record(gate).map_or_else(
            || Change::Snapshot(format::stored_bytes(gate)),
            Change::Record,
        )
    }

    /// The second half. It outlasts the process, and after [`commit`](Self::commit), the machine.
    pub(crate) fn apply(&mut self, change: Change) -> Result<()> {
        let record = match change {
            Change::Snapshot(bytes) => {
                return self.replace(|out| out.write_all(&bytes).map(|()| bytes.len() as u64));
            }
            Change::Record(record) => record,
        };
        let mut file = self.file.as_ref().expect("an open store has a file");
        let mut append = || {
            // Cuts off what a crash tore.
            if file.seek(SeekFrom::End(0))? != self.length {
                file.set_len(self.length)?;
                file.seek(SeekFrom::End(0))?;
            }
            put(&mut file, &format::record_head(&record))?;
            file.write_all(&record)
        };
        append().in_file(&self.name)?;
        self.length += 16 + record.len() as u64;
        Ok(())
    }
}

/// A forked child shares the lock, and would hold it for as long as it lives.
impl Drop for Store {
    fn drop(&mut self) {
        if let Some(file) = &self.file
            && self.process == std::process::id()
        {
            system::unlock(file);
        }
    }
}
