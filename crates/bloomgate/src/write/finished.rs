//! Files that are written, and how they appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outlet::Outlet;
use crate::error::InFile;
use crate::staging::{Staged, folder_of};
use crate::{Result, system};

/// From this many files on, one sync of the whole file system beats a sync of each.
const MANY_FILES: usize = 33;
/// The last files of a job may be its evidence and its bad rows, on another file system.
const MOST_FILES_ELSEWHERE: usize = 2;

/// A file that is written and closed. Dropping it without [`commit`] undoes it, where possible.
pub(crate) struct Finished {
    name: String,
    place: Place,
}

/// Where the bytes of a finished file are.
pub(super) enum Place {
    Live(Arc<Outlet>),
    Hidden(Hidden),
}

/// A file under a hidden name. The fields drop in order: the file, and then its new folders.
pub(super) struct Hidden {
    staged: Staged,
    final_path: PathBuf,
    _new_folders: NewFolders,
}

/// The folders that are made for a file. Those still empty are removed in the end.
struct NewFolders {
    deepest_first: Vec<PathBuf>,
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in &self.deepest_first {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Hidden {
    /// Opens a hidden file that is to become `path`. `new_folders` are listed deepest first.
    pub(super) fn create(path: &Path, new_folders: Vec<PathBuf>) -> io::Result<(File, Self)> {
        let new_folders = NewFolders {
            deepest_first: new_folders,
        };
        // Writing through a link must replace the file, not the link.
        let final_path = path.canonicalize().unwrap_or_else(|_| path.into());
        let (file, staged) = Staged::beside(&final_path)?;
        let hidden = Self {
            staged,
            final_path,
            _new_folders: new_folders,
        };
        Ok((file, hidden))
    }

    /// Gives the file its name, and returns the folder that holds it.
    fn reveal(self) -> io::Result<PathBuf> {
        self.staged.replace(&self.final_path)?;
        Ok(folder_of(&self.final_path).into())
    }
}

impl Finished {
    pub(super) fn new(name: String, place: Place) -> Self {
        Self { name, place }
    }

    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        match &self.place {
            Place::Live(outlet) => Some(outlet),
            Place::Hidden(_) => None,
        }
    }

    fn sync(&self) -> io::Result<()> {
        match &self.place {
            Place::Live(outlet) => outlet.sync(),
            Place::Hidden(hidden) => system::sync_file(hidden.staged.path()),
        }
    }
}

/// Gives the files their names, once all of them are safely on disk, and returns those names.
pub(crate) fn commit(files: Vec<Finished>) -> Result<Vec<String>> {
    let synced_count = sync_together(&files);
    for file in &files[synced_count..] {
        file.sync().in_file(&file.name)?;
    }
    let mut names = Vec::new();
    let mut folders = Vec::new();
    for file in files {
        match file.place {
            Place::Live(outlet) => outlet.keep(),
            Place::Hidden(hidden) => folders.push(hidden.reveal().in_file(&file.name)?),
        }
        names.push(file.name);
    }
    folders.dedup();
    for folder in &folders {
        system::sync_folder(folder);
    }
    Ok(names)
}

/// Syncs many files in one call if the system can. Returns how many of the first files that covers.
fn sync_together(files: &[Finished]) -> usize {
    if files.len() < MANY_FILES {
        return 0;
    }
    let covered = &files[..files.len() - MOST_FILES_ELSEWHERE];
    if let Some(file) = covered.first()
        && let Place::Hidden(hidden) = &file.place
        && system::sync_file_system(hidden.staged.path())
    {
        return covered.len();
    }
    0
}
