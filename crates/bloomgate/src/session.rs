use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{Error, Result};

/// What a job may use, and the handle by which another thread watches or cancels it.
///
/// None of it changes a result. Clones share their progress and cancellation.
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
        const MOST: usize = 256;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads
            .filter(|&threads| threads > 0)
            .unwrap_or_else(cores)
            .min(MOST)
    }

    pub(crate) fn memory_cap(&self) -> u64 {
        static DEFAULT: OnceLock<u64> = OnceLock::new();
        let half_of_allowed =
            || allowed_memory().map_or(2 << 30, |bytes| (bytes / 2).max(64 << 20));
        self.memory
            .unwrap_or_else(|| *DEFAULT.get_or_init(half_of_allowed))
    }

    pub(crate) fn chunk_size(&self) -> usize {
        // Small enough to stay in a core's own cache from reading to writing.
        self.chunk_bytes.unwrap_or(512 << 10).max(1)
    }

    /// Passes a notice to whoever hears them.
    pub fn tell(&self, notice: &str) {
        self.notices.iter().for_each(|hear| hear(notice));
    }

    /// Fails if the job was cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }
}

/// The machine's memory, or the container's if that is less.
fn allowed_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let container = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory);
    Some(container.min(system.total_memory()))
}

/// The stage that a job is in, and how much of it is done.
#[derive(Debug, Default)]
pub struct Progress {
    stage: Mutex<&'static str>,
    done: AtomicU64,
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
        Some(self.total.load(Relaxed)).filter(|&total| total > 0)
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
