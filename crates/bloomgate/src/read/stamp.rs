//! Notices that a file has changed since a job first saw it.
//!
//! A job reads an input several times and refers to rows by number, so verdicts on one version of
//! a file must never be applied to another.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::InFile;
use crate::key::Key;
use crate::system::{self, Revision};
use crate::{Error, Result};

/// How many bytes at each end of a growing file are compared.
const END_BYTES: u64 = 4096;
/// How long an append that is under way is given to show in the file's size.
const APPEND_PATIENCE: Duration = Duration::from_millis(50);

/// What the file system said about a regular file at one moment.
#[derive(Debug, Clone)]
pub(crate) struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified: Option<SystemTime>,
    revision: Revision,
    /// Set if the file may grow: a hash of both ends of its first `bytes` bytes.
    ends: Option<Key>,
}

impl Stamp {
    /// The state of the file at `path` now. `None` for a pipe, a device or a folder.
    pub(crate) fn of(path: &Path) -> io::Result<Option<Self>> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Ok(None);
        }
        Ok(Some(Self {
            path: path.into(),
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            revision: system::revision(&metadata, path)?,
            ends: None,
        }))
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// From now on, bytes that are added to the end of the file are not a change.
    pub(crate) fn allow_growth(&mut self) -> Result<()> {
        let ends = self.hash_ends().in_file(self.path.display())?;
        self.ends = Some(ends);
        Ok(())
    }

    /// Fails if the file was replaced, written to or removed.
    pub(crate) fn check(&self) -> Result<()> {
        let now = match Self::of(&self.path) {
            Ok(Some(now)) => now,
            Ok(None) => return Err(changed(&self.path, "was replaced")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(changed(&self.path, "was removed"));
            }
            Err(error) => return Err(error).in_file(self.path.display()),
        };
        if now.revision.file != self.revision.file {
            return Err(changed(&self.path, "was replaced"));
        }
        let is_untouched = now.bytes == self.bytes
            && now.modified == self.modified
            && now.revision == self.revision;
        if is_untouched || self.was_appended_to(&now) {
            return Ok(());
        }
        Err(changed(&self.path, "was modified"))
    }

    /// Whether the file may grow, and has done no more than that. The ends tell a log that grew
    /// from one that was emptied and then filled further.
    fn was_appended_to(&self, now: &Self) -> bool {
        let Some(ends) = self.ends else { return false };
        // A write sets the file's times before its size, so an append that is under way looks like
        // a rewrite.
        if now.bytes == self.bytes {
            std::thread::sleep(APPEND_PATIENCE);
        }
        let has_grown = self
            .path
            .metadata()
            .is_ok_and(|metadata| metadata.len() > self.bytes);
        has_grown && self.hash_ends().is_ok_and(|hash| hash == ends)
    }

    fn hash_ends(&self) -> io::Result<Key> {
        let length = self.bytes.min(END_BYTES);
        let mut file = File::open(&self.path)?;
        let mut ends = Vec::new();
        for start in [0, self.bytes - length] {
            file.seek(SeekFrom::Start(start))?;
            file.by_ref().take(length).read_to_end(&mut ends)?;
        }
        Ok(Key::of(&ends[..]))
    }
}

/// The error for an input that changed. `how` continues "it …".
pub(super) fn changed(path: &Path, how: &str) -> Error {
    let problem = format!(
        "this input changed during the job: it {how}; run again when nothing is writing to it"
    );
    Error::data(&path.display().to_string(), None, problem)
}
