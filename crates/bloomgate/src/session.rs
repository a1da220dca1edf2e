//! The resources of a job, and the means to watch and cancel it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::{Error, Result};

const MOST_THREADS: usize = 256;
/// A chunk of this size stays in a core's own cache from reading to writing.
const DEFAULT_CHUNK_BYTES: usize = 512 << 10;
const LEAST_DEFAULT_MEMORY: u64 = 64 << 20;
/// The cap on memory where the system does not say how much there is.
const FALLBACK_MEMORY: u64 = 2 << 30;

/// What a job may use, and the handle by which another thread watches or cancels it.
///
/// No setting changes a result. Clones share their progress and cancellation.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(default)]
pub struct Session {
    /// Worker threads; one for each core by default.
    pub threads: Option<usize>,
    /// Bytes of tables past which a job moves its hashes to temporary files. By default, half of
    /// what the machine or the container allows.
    #[serde(deserialize_with = "crate::keywords::bytes")]
    pub memory: Option<u64>,
    /// Bytes of text that a worker takes at a time.
    pub chunk_bytes: Option<usize>,
    /// Set this to cancel the job. A signal handler may do it.
    #[serde(skip)]
    pub cancelled: Arc<AtomicBool>,
    /// How far the job has come.
    #[serde(skip)]
    pub progress: Arc<Progress>,
    /// Hears what cannot wait for the report, such as that a shared gate was created.
    #[serde(skip)]
    pub notices: Option<fn(&str)>,
}

impl Session {
    pub(crate) fn thread_count(&self) -> usize {
        let wanted = match self.threads {
            None | Some(0) => std::thread::available_parallelism().map_or(1, usize::from),
            Some(threads) => threads,
        };
        wanted.min(MOST_THREADS)
    }

    pub(crate) fn memory_cap(&self) -> u64 {
        static DEFAULT: LazyLock<u64> = LazyLock::new(default_memory_cap);
        self.memory.unwrap_or_else(|| *DEFAULT)
    }

    pub(crate) fn chunk_size(&self) -> usize {
        self.chunk_bytes.unwrap_or(DEFAULT_CHUNK_BYTES).max(1)
    }

    /// Passes a notice to whoever hears them.
    pub fn tell(&self, notice: &str) {
        if let Some(hear) = self.notices {
            hear(notice);
        }
    }

    /// Fails if the job was cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }
}

fn default_memory_cap() -> u64 {
    match allowed_memory() {
        Some(bytes) => LEAST_DEFAULT_MEMORY.max(bytes / 2),
        None => FALLBACK_MEMORY,
    }
}

/// The machine's memory, or the container's if that is less.
fn allowed_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let machine = system.total_memory();
    match system.cgroup_limits() {
        Some(container) => Some(container.total_memory.min(machine)),
        None => Some(machine),
    }
}

/// The stage that a job is in, and how much of it is done.
#[derive(Debug, Default)]
pub struct Progress {
    stage: Mutex<&'static str>,
    done: AtomicU64,
    /// 0 if the size of the stage is unknown.
    total: AtomicU64,
}

impl Progress {
    /// What the job is doing, such as "reading".
    pub fn stage(&self) -> &'static str {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Bytes done in this stage.
    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// Bytes in this stage; unknown for a pipe.
    pub fn total(&self) -> Option<u64> {
        match self.total.load(Relaxed) {
            0 => None,
            total => Some(total),
        }
    }

    /// Starts a stage of `total` bytes.
    pub fn begin(&self, stage: &'static str, total: Option<u64>) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage;
        self.done.store(0, Relaxed);
        self.total.store(total.unwrap_or(0), Relaxed);
    }

    /// Counts bytes as done.
    pub fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }
}
