//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outlet::Outlet;
use super::targets::{Target, is_device};
use crate::error::InFile;
use crate::read::Input;
use crate::staging::{Staged, folder_of};
use crate::{Error, Result, system};

/// After this many bytes the disk is asked to start on them, so that little is left for the sync at the end.
const WRITEBACK_BYTES: u64 = 16 << 20;

/// From this many files on, one sync of the whole file system beats a sync of each.
const MANY_FILES: usize = 33;

/// A file being written.
pub(super) struct OutputFile {
    name: String,
    sink: Sink,
}

enum Sink {
    Live(Arc<Outlet>),
    Hidden {
        file: File,
        hidden: Hidden,
        written: u64,
        /// How many of the bytes written the disk has been asked to take.
        sent: u64,
    },
}

/// A file that is written and closed. Dropping it without [`commit`] undoes it, where that can be done.
pub(crate) struct Finished {
    name: String,
    place: Place,
}

enum Place {
    Live(Arc<Outlet>),
    Hidden(Hidden),
}

/// Fields drop in order: the file, and then the folders that were made for it.
struct Hidden {
    staged: Staged,
    final_path: PathBuf,
    _folders: NewFolders,
}

/// The folders that were missing, deepest first. Those still empty are removed in the end.
struct NewFolders(Vec<PathBuf>);

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in &self.0 {
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Sink {
    fn open(target: &Target) -> io::Result<Self> {
        let outlet = match &target.path {
            None => Outlet::stream(target.name(), system::unbuffered(io::stdout())?)?,
            Some(path) if is_device(path) => {
                Outlet::stream(target.name(), File::options().append(true).open(path)?)?
            }
            Some(path) if target.append => {
                Outlet::appending(target.name(), path, target.compression.is_some())?
            }
            Some(path) => return Self::hidden(path, NewFolders(target.new_folders.clone())),
        };
        Ok(Self::Live(Arc::new(outlet)))
    }

    fn hidden(path: &Path, folders: NewFolders) -> io::Result<Self> {
        // Writing through a link must replace the file, not the link.
        let final_path = path.canonicalize().unwrap_or_else(|_| path.into());
        let (file, staged) = Staged::beside(&final_path)?;
        Ok(Self::Hidden {
            file,
            hidden: Hidden {
                staged,
                final_path,
                _folders: folders,
            },
            written: 0,
            sent: 0,
        })
    }
}

impl OutputFile {
    pub(super) fn create(target: &Target) -> Result<Self> {
        let sink = Sink::open(target).in_file(target.name())?;
        Ok(Self {
            name: target.name(),
            sink,
        })
    }

    #[cfg(feature = "tables")]
    pub(super) fn create_binary(target: &Target) -> Result<Self> {
        let output = Self::create(target)?;
        if io::IsTerminal::is_terminal(output.file()) {
            return Err(Error::options(
                "this output is binary, and not for a terminal; pass --write FILE",
            ));
        }
        Ok(output)
    }

    pub(super) fn file(&self) -> &File {
        match &self.sink {
            Sink::Live(outlet) => outlet.file(),
            Sink::Hidden { file, .. } => file,
        }
    }

    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        match &self.sink {
            Sink::Live(outlet) => Some(outlet),
            Sink::Hidden { .. } => None,
        }
    }

    pub(super) fn close(self) -> Finished {
        let place = match self.sink {
            Sink::Live(outlet) => Place::Live(outlet),
            Sink::Hidden { hidden, .. } => Place::Hidden(hidden),
        };
        Finished {
            name: self.name,
            place,
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Live(outlet) => outlet.write_all(bytes)?,
            Sink::Hidden {
                file,
                written,
                sent,
                ..
            } => {
                file.write_all(bytes)?;
                *written += bytes.len() as u64;
                if *written - *sent >= WRITEBACK_BYTES {
                    system::start_writeback(file, *sent..*written);
                    *sent = *written;
                }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn whole_file(path: &Path, bytes: &[u8]) -> Result<Finished> {
    let mut output = OutputFile::create(&Target::file(path))?;
    output.write_all(bytes).in_file(path.display())?;
    Ok(output.close())
}

/// Writes files so that all appear whole or none does, and returns their names.
pub fn save_files(
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
) -> Result<Vec<String>> {
    let mut finished = Vec::new();
    for (path, bytes) in files {
        finished.push(whole_file(path.as_ref(), bytes.as_ref())?);
    }
    commit(finished)
}

/// Copies a file that is a row, if it is kept.
pub(super) fn copy(input: &Input, target: &Target, kept: bool) -> Result<Option<Finished>> {
    if !kept {
        let stale = target.path.as_ref().is_some_and(|path| path.exists());
        let problem = "this is a duplicate that an earlier run left, and nothing is deleted; write to a new folder";
        return if stale {
            Err(Error::data(&target.name(), None, problem))
        } else {
            Ok(None)
        };
    }
    let mut original = File::open(input.path().expect("a file")).in_file(&input.name)?;
    let copy = OutputFile::create(target)?;
    io::copy(&mut original, &mut copy.file()).in_file(target.name())?;
    Ok(Some(copy.close()))
}

impl Finished {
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

/// Syncs many files in one call if the system can, and returns how many of the first files that covers.
fn sync_together(files: &[Finished]) -> usize {
    if let Some(Finished {
        place: Place::Hidden(hidden),
        ..
    }) = files.get(MANY_FILES - 1)
        && system::sync_file_system(hidden.staged.path())
    {
        // The last two may be evidence and bad rows, on another file system.
        return files.len() - 2;
    }
    0
}

/// Gives the files their names, once all of them are safely on disk, and returns those names.
pub(crate) fn commit(files: Vec<Finished>) -> Result<Vec<String>> {
    for file in &files[sync_together(&files)..] {
        file.sync().in_file(&file.name)?;
    }
    let mut names = Vec::new();
    let mut folders = Vec::new();
    for Finished { name, place } in files {
        match place {
            Place::Live(outlet) => outlet.keep(),
            Place::Hidden(Hidden {
                staged,
                final_path,
                _folders,
            }) => {
                staged.replace(&final_path).in_file(&name)?;
                folders.push(folder_of(&final_path).to_path_buf());
            }
        }
        names.push(name);
    }
    folders.dedup();
    for folder in &folders {
        system::sync_folder(folder);
    }
    Ok(names)
}
