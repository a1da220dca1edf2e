//! Hidden files that take their final name only when they are whole, and the clearing of the hidden
//! files that a killed run left.
//!
//! A run's hidden files are called `.bloomgate-ID.SOMETHING`, and the run holds a lock on
//! `.bloomgate-ID.lock` beside them. A lock that is free shows that its run has ended.

use std::collections::BTreeMap;
use std::fs::{self, File, FileType, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tempfile::{TempDir, TempPath};

use crate::system;

const PREFIX: &str = ".bloomgate-";
const LOCK_SUFFIX: &str = ".lock";
/// The number of random characters in a run's ID.
const ID_LENGTH: usize = 10;

/// A hidden file. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Staged {
    path: TempPath,
    _owner: Arc<Owner>,
}

impl Staged {
    /// A hidden file for `path`, in the same folder, since only there is renaming atomic.
    pub(crate) fn beside(path: &Path) -> io::Result<(File, Self)> {
        if path.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        fs::create_dir_all(folder_of(path))?;
        let (file, staged) = Self::create(folder_of(path), File::options())?;
        if let Ok(replaced) = path.metadata() {
            file.set_permissions(replaced.permissions())?;
        }
        Ok((file, staged))
    }

    /// A private file in the system's temporary folder.
    pub(crate) fn scratch() -> io::Result<(File, Self)> {
        Self::create(&std::env::temp_dir(), system::private_file())
    }

    fn create(folder: &Path, mut options: OpenOptions) -> io::Result<(File, Self)> {
        let owner = Owner::of(folder)?;
        options.write(true).create_new(true);
        let created = tempfile::Builder::new()
            .prefix(&owner.prefix())
            .make_in(folder, |path| options.open(path))?;
        let (file, path) = created.into_parts();
        let staged = Self {
            path,
            _owner: owner,
        };
        Ok((file, staged))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the file the name `path`, in place of any file that has that name.
    pub(crate) fn replace(mut self, path: &Path) -> io::Result<()> {
        // On Windows, `rename` can replace a file that is open, and `tempfile`'s `persist` cannot.
        fs::rename(&self.path, path)?;
        self.path.disable_cleanup(true);
        Ok(())
    }

    /// Gives the file the name `path`, and fails if a file has that name.
    pub(crate) fn place(self, path: &Path) -> io::Result<()> {
        Ok(self.path.persist_noclobber(path)?)
    }
}

/// A hidden folder. Dropping it removes it with all that it holds.
pub(crate) struct StagedFolder {
    folder: TempDir,
    _owner: Arc<Owner>,
}

impl StagedFolder {
    pub(crate) fn inside(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let owner = Owner::of(parent)?;
        let folder = tempfile::Builder::new()
            .prefix(&owner.prefix())
            .tempdir_in(parent)?;
        Ok(Self {
            folder,
            _owner: owner,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

/// The lock file that marks this process's hidden files in one folder as in use.
#[derive(Debug)]
struct Owner {
    path: TempPath,
    lock: Arc<File>,
}

/// The owners that this process has made, by folder, and the last of them.
struct Owners {
    by_folder: BTreeMap<PathBuf, Weak<Owner>>,
    latest: Weak<Owner>,
}

static OWNERS: Mutex<Owners> = Mutex::new(Owners {
    by_folder: BTreeMap::new(),
    latest: Weak::new(),
});

impl Owner {
    /// The owner of this process's hidden files in `folder`. Making one clears out old files there.
    fn of(folder: &Path) -> io::Result<Arc<Self>> {
        let folder = std::path::absolute(folder)?;
        let mut owners = OWNERS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(owner) = owners.by_folder.get(&folder).and_then(Weak::upgrade) {
            return Ok(owner);
        }
        sweep(&folder);
        let latest = owners.latest.upgrade();
        if latest.is_none() {
            owners.by_folder.retain(|_, owner| owner.strong_count() > 0);
        }
        let owner = if let Some(latest) = latest
            && let Ok(linked) = latest.link_into(&folder)
        {
            Arc::new(linked)
        } else {
            Arc::new(Self::create(&folder)?)
        };
        owners.latest = Arc::downgrade(&owner);
        owners.by_folder.insert(folder, Arc::downgrade(&owner));
        Ok(owner)
    }

    fn create(folder: &Path) -> io::Result<Self> {
        let create_locked = |path: &Path| {
            let file = File::options().write(true).create_new(true).open(path)?;
            // Another run's sweep came between. This error makes the builder try another name.
            if matches!(system::try_lock(&file), Err(fs::TryLockError::WouldBlock)) {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            Ok(file)
        };
        let created = Self::names().make_in(folder, create_locked)?;
        let (lock, path) = created.into_parts();
        Ok(Self {
            path,
            lock: Arc::new(lock),
        })
    }

    /// A second name for the same lock, so that a job which writes into thousands of folders needs
    /// one open file.
    fn link_into(&self, folder: &Path) -> io::Result<Self> {
        let link = Self::names().make_in(folder, |path| fs::hard_link(&self.path, path))?;
        Ok(Self {
            path: link.into_temp_path(),
            lock: self.lock.clone(),
        })
    }

    fn names() -> tempfile::Builder<'static, 'static> {
        let mut names = tempfile::Builder::new();
        names
            .prefix(PREFIX)
            .rand_bytes(ID_LENGTH)
            .suffix(LOCK_SUFFIX);
        names
    }

    /// `.bloomgate-ID.`, which starts the name of each file that the lock stands for.
    fn prefix(&self) -> String {
        format!("{}.", self.path.file_stem().unwrap_or_default().display())
    }
}

/// Removes the hidden files in `folder` whose run has ended. What cannot be removed stays.
pub(crate) fn sweep(folder: &Path) {
    let hidden = hidden_entries(folder);
    for lock in &hidden {
        if let Some(run) = lock.name.strip_suffix(LOCK_SUFFIX)
            && let Some(_held) = lock.take_if_free()
        {
            let prefix = format!("{run}.");
            for entry in &hidden {
                if entry.name.starts_with(&prefix) && entry.name != lock.name {
                    entry.remove();
                }
            }
            // The lock goes last, so that the next sweep can finish one that was cut short.
            lock.remove();
        }
    }
}

/// A file or a folder that some run has staged, or a run's lock.
struct HiddenEntry {
    name: String,
    path: PathBuf,
    kind: FileType,
}

fn hidden_entries(folder: &Path) -> Vec<HiddenEntry> {
    let mut hidden = Vec::new();
    let Ok(entries) = fs::read_dir(folder) else {
        return hidden;
    };
    for entry in entries.flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(PREFIX)
            && let Ok(kind) = entry.file_type()
        {
            let path = entry.path();
            hidden.push(HiddenEntry { name, path, kind });
        }
    }
    hidden
}

impl HiddenEntry {
    /// Takes the lock on this file unless a run holds it. Closing the result ends the lock.
    fn take_if_free(&self) -> Option<File> {
        if !self.kind.is_file() {
            return None;
        }
        let file = File::options().write(true).open(&self.path).ok()?;
        system::try_lock(&file).ok()?;
        Some(file)
    }

    fn remove(&self) {
        if self.kind.is_dir() {
            let _ = fs::remove_dir_all(&self.path);
        } else {
            let _ = fs::remove_file(&self.path);
        }
    }
}
