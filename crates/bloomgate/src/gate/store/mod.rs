//! Gates in files: a snapshot, and a log of the changes since then.

pub(super) mod codec;
mod format;
mod stored;
mod summed;

use std::fs::{File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use codec::put;
pub(super) use format::Content;
use format::Loaded;
pub use format::{filter_from_bytes, filter_to_bytes, gate_from_bytes, gate_to_bytes};
use stored::{ANY_GATE, Decoder, KEY_GATE};
pub(super) use stored::{NEAR_GATE, Stored};

use super::{AnyGate, GateOptions};
use crate::error::InFile;
use crate::staging::{self, Staged};
use crate::system::{self, identity};
use crate::{Error, Result};

/// A file is rewritten once it is twice its snapshot plus this many bytes.
const LOG_ALLOWANCE: u64 = 8 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// Reads a stored gate of any kind into memory. The file is neither locked nor changed.
pub fn load(path: impl AsRef<Path>) -> Result<Box<dyn AnyGate>> {
    ANY_GATE.load(path.as_ref())
}

/// Writes `gate` to `path`, whole or not at all. A file that is not a gate is never replaced.
pub fn save(gate: &dyn AnyGate, path: impl AsRef<Path>) -> Result<()> {
    let mut store = Store::at(path.as_ref());
    if let Some(file) = store.lock()?
        && !format::is_gate_or_empty(file)
    {
        return Err(store.error("this is not a stored gate, so it is not replaced"));
    }
    store.replace(|out| format::write_gate(out, gate))
}

impl<G: Stored + ?Sized> Decoder<G> {
    pub(super) fn load(&self, path: &Path) -> Result<Box<G>> {
        let name = path.display().to_string();
        let file = File::open(path).in_file(&name)?;
        Ok(self.read_file(&file, &name)?.gate)
    }

    fn read_file(&self, file: &File, name: &str) -> Result<Loaded<G>> {
        let length = file.metadata().in_file(name)?.len();
        let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, file);
        self.read(name, &mut reader, length)
    }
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
    /// The path as the user gave it, for errors.
    name: String,
    file: Option<File>,
    /// The number of the file's bytes that are good.
    length: u64,
    /// About the file's length once the changes that were taken have been applied.
    planned_length: u64,
    /// The gate's count of offers at the last change that was taken from it.
    offered: u64,
    /// A change was taken from the gate and may not have been written, so the log has a gap.
    has_gap: bool,
    /// The process that opened the store.
    process: u32,
}

/// What a gate took between two commits.
pub(crate) enum Change {
    Record(Vec<u8>),
    Snapshot(Vec<u8>),
}

impl Store {
    fn at(path: &Path) -> Self {
        let full_path = path.canonicalize().or_else(|_| std::path::absolute(path));
        Self {
            path: full_path.unwrap_or(path.into()),
            name: path.display().to_string(),
            file: None,
            length: 0,
            planned_length: 0,
            offered: 0,
            has_gap: false,
            process: std::process::id(),
        }
    }

    fn error(&self, problem: &str) -> Error {
        Error::State {
            file: self.name.clone(),
            problem: problem.into(),
        }
    }

    /// Opens the exact gate or Bloom gate at `path`, or makes it if there is no such file.
    pub fn open(path: impl AsRef<Path>, options: &GateOptions) -> Result<(Self, Box<dyn AnyGate>)> {
        Self::open_as(
            path.as_ref(),
            KEY_GATE,
            || options.build(),
            |gate| options.contradiction(gate.settings()),
        )
    }

    /// As [`open`](Self::open), but the file may also hold a [`NearGate`](super::NearGate).
    pub fn open_any(
        path: impl AsRef<Path>,
        options: &GateOptions,
    ) -> Result<(Self, Box<dyn AnyGate>)> {
        Self::open_as(
            path.as_ref(),
            ANY_GATE,
            || options.build(),
            |gate| options.contradiction(gate.settings()),
        )
    }

    /// Opens the gate at `path`, or stores the one that `make` gives. `contradiction` names the
    /// first thing that the caller asked for and the gate is not.
    pub(super) fn open_as<G: Stored + ?Sized>(
        path: &Path,
        decoder: Decoder<G>,
        make: impl FnOnce() -> Result<Box<G>>,
        contradiction: impl FnOnce(&G) -> Result<Option<String>>,
    ) -> Result<(Self, Box<G>)> {
        let mut store = Self::at(path);
        let name = store.name.clone();
        staging::sweep(staging::folder_of(&store.path));
        let mut gate = match store.lock()? {
            Some(file) => {
                let loaded = decoder.read_file(file, &name)?;
                store.length = loaded.good_length;
                loaded.gate
            }
            None => {
                let gate = make()?;
                store.replace(|out| format::write_gate(out, &*gate))?;
                gate
            }
        };
        if let Some(contradiction) = contradiction(&gate)? {
            return Err(store.error(&format!(
                "{contradiction}; leave that option out, or use another file"
            )));
        }
        // The gate notes its changes from here on.
        store.take_record(&mut *gate);
        store.planned_length = store.length;
        Ok((store, gate))
    }

    /// Opens the file and locks it. `None` if there is no file.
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

    fn open_file(&self) -> &File {
        self.file.as_ref().expect("an open store has a file")
    }

    /// Puts a new file in the place of the old one. `write` returns the number of bytes written.
    fn replace(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<u64>) -> Result<()> {
        self.write_new_file(write).in_file(&self.name)
    }

    fn write_new_file(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<u64>,
    ) -> io::Result<()> {
        let (file, temporary) = Staged::beside(&self.path)?;
        system::try_lock(&file)?;
        let mut out = BufWriter::new(&file);
        let length = write(&mut out)?;
        out.flush()?;
        drop(out);
        file.sync_all()?;
        if self.file.is_some() {
            temporary.replace(&self.path)?;
        } else {
            temporary.place(&self.path)?;
        }
        system::sync_folder(staging::folder_of(&self.path));
        self.file = Some(file);
        self.length = length;
        Ok(())
    }

    /// The gate's changes as a record, unless it is time for a snapshot.
    fn take_record(&mut self, gate: &mut (impl Stored + ?Sized)) -> Option<Vec<u8>> {
        let longest_file = 2 * gate.snapshot_size() + LOG_ALLOWANCE;
        self.offered = gate.offered();
        if let Some(record) = gate.take_record(longest_file) {
            self.planned_length += record.len() as u64;
            if self.planned_length <= longest_file {
                return Some(record);
            }
        }
        self.planned_length = gate.snapshot_size();
        None
    }

    /// Whether `gate` was offered items since the last commit.
    pub fn is_behind(&self, gate: &dyn AnyGate) -> bool {
        self.has_gap || self.offered != gate.offered()
    }

    /// Makes all that `gate` has taken last through a crash. `gate` must be the gate that came with
    /// this store.
    pub fn commit(&mut self, gate: &mut dyn AnyGate) -> Result<()> {
        if self.process != std::process::id() {
            return Err(
                self.error("this gate was opened before a fork; only the parent can commit it")
            );
        }
        let had_gap = self.has_gap;
        self.has_gap = true;
        match self.take_record(gate) {
            Some(record) if !had_gap => self.apply(Change::Record(record))?,
            _ => self.replace(|out| format::write_gate(out, gate))?,
        }
        self.seal().in_file(&self.name)?;
        self.has_gap = false;
        Ok(())
    }

    /// Records in the header that the file is whole up to its length.
    fn seal(&self) -> io::Result<()> {
        let mut file = self.open_file();
        // Only what is on disk may be called whole.
        file.sync_data()?;
        file.seek(SeekFrom::Start(format::COMMITTED_AT))?;
        put(&mut file, &format::committed(self.length))
    }

    /// The first half of a commit, for a pipeline that goes on deciding while rows are written.
    pub(crate) fn take_change(&mut self, gate: &mut dyn AnyGate) -> Change {
        match self.take_record(gate) {
            Some(record) => Change::Record(record),
            None => Change::Snapshot(gate_to_bytes(gate)),
        }
    }

    /// The second half of a commit. The change then outlasts the process, and after
    /// [`commit`](Self::commit), the machine.
    pub(crate) fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Record(record) => self.append(&record).in_file(&self.name),
            Change::Snapshot(bytes) => self.replace(|out| {
                out.write_all(&bytes)?;
                Ok(bytes.len() as u64)
            }),
        }
    }

    fn append(&mut self, record: &[u8]) -> io::Result<()> {
        let mut file = self.open_file();
        // A crash may have left a torn record after the good bytes.
        if file.seek(SeekFrom::End(0))? != self.length {
            file.set_len(self.length)?;
            file.seek(SeekFrom::End(0))?;
        }
        put(&mut file, &format::record_head(record))?;
        file.write_all(record)?;
        self.length += format::RECORD_HEAD_BYTES + record.len() as u64;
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
