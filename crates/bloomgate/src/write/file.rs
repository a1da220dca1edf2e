//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::targets::{Target, is_device};
use crate::error::InFile;
use crate::read::Input;
use crate::system::unbuffered;
use crate::{Error, Result};

/// A file being written.
pub(super) struct OutputFile {
    file: File,
    pub(super) finished: Finished,
    /// Bytes written, and how many of them the disk has been asked to take.
    written: u64,
    sent: u64,
}

/// A file that is written and closed. Dropping it without [`commit`] undoes it.
pub(crate) struct Finished {
    name: String,
    undo: Undo,
}

enum Undo {
    /// What went down a pipe cannot be taken back.
    Nothing,
    /// Fields drop in order: the file, and then the folders that were made for it.
    Remove {
        temporary: TempPath,
        path: PathBuf,
        _folders: NewFolders,
    },
    Truncate(Appended),
}

/// The folders that were missing, deepest first. Those still empty are removed in the end.
struct NewFolders(Vec<PathBuf>);

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

struct Appended {
    file: File,
    /// The length to go back to.
    length: Option<u64>,
    /// Its path, if it did not exist before.
    created: Option<PathBuf>,
}

impl Drop for Appended {
    fn drop(&mut self) {
        let _ =
            self.length.map(|length| self.created.as_ref().map_or_else(|| self.file.set_len(length), fs::remove_file));
    }
}

/// Gives the reader of a pipe a moment to take what was written. Fails if it has left some unread for good.
pub(super) fn wait_for_reader() -> io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let (out, start) = (io::stdout(), std::time::Instant::now());
        let is_pipe =
            rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(&out)?.st_mode) == rustix::fs::FileType::Fifo;
        while is_pipe
            && rustix::io::ioctl_fionread(&out).is_ok_and(|unread| unread > 0)
            && start.elapsed().as_millis() < 100
        {
            let pause = Timespec { tv_sec: 0, tv_nsec: 100_000 };
            let has_left =
                poll(&mut [PollFd::new(&out, PollFlags::empty())], Some(&pause)).is_ok_and(|events| events > 0);
            if has_left && rustix::io::ioctl_fionread(&out)? > 0 {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
    }
    Ok(())
}

/// Undoing one run's rows would also cut off another's. On Windows a lock would keep readers out too.
pub(crate) fn lock_for_appending(file: &File) -> io::Result<()> {
    match cfg!(unix) && matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        true => Err(io::Error::other("another run is appending to this file; give each its own")),
        false => Ok(()),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes a new name last through a power cut, on systems that let a folder be synced.
pub(crate) fn sync_folder_of(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

/// A hidden file in the same folder, since only there is renaming atomic.
pub(crate) fn temporary_beside(path: &Path) -> io::Result<(File, TempPath)> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    fs::create_dir_all(folder_of(path))?;
    // Not `tempfile`'s own way of opening, which would leave the output private to its owner.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let (file, temporary) =
        tempfile::Builder::new().prefix(".bloomgate-").make_in(folder_of(path), create)?.into_parts();
    if let Ok(replaced) = path.metadata() {
        file.set_permissions(replaced.permissions())?;
    }
    Ok((file, temporary))
}

fn stage(path: &Path, _folders: NewFolders) -> io::Result<(File, Undo)> {
    // Writing through a link must replace the file, not the link.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    temporary_beside(&path).map(|(file, temporary)| (file, Undo::Remove { temporary, path, _folders }))
}

impl OutputFile {
    pub(super) fn create(target: &Target) -> Result<Self> {
        let open = || match &target.path {
            None => Ok((unbuffered(io::stdout())?, Undo::Nothing)),
            Some(path) if is_device(path) => Ok((File::options().append(true).open(path)?, Undo::Nothing)),
            Some(path) if target.append => {
                let created = (!path.exists()).then(|| path.clone());
                let file = File::options().append(true).create(true).open(path)?;
                lock_for_appending(&file)?;
                let length = Some(file.metadata()?.len());
                Ok((file.try_clone()?, Undo::Truncate(Appended { file, length, created })))
            }
            Some(path) => stage(path, NewFolders(target.new_folders.clone())),
        };
        let (file, undo) = open().in_file(target.name())?;
        Ok(Self { file, finished: Finished { name: target.name(), undo }, written: 0, sent: 0 })
    }

    #[cfg(feature = "tables")]
    pub(super) fn create_binary(target: &Target) -> Result<Self> {
        let output = Self::create(target)?;
        if io::IsTerminal::is_terminal(&output.file) {
            return Err(Error::options("this output is binary, and not for a terminal; pass --write FILE"));
        }
        Ok(output)
    }

    pub(super) fn had_content(&self) -> bool {
        matches!(self.finished.undo, Undo::Truncate(Appended { length: Some(1..), .. }))
    }

    pub(super) fn close(self) -> Finished {
        self.finished
    }

    /// Lets the disk work while we do, so that little is left for the sync at the end.
    fn start_writeback(&mut self) {
        #[cfg(target_os = "linux")]
        if matches!(self.finished.undo, Undo::Remove { .. }) {
            use std::os::fd::AsRawFd;
            let (start, length) = (self.sent as i64, (self.written - self.sent) as i64);
            // SAFETY: the descriptor is open, and the call takes no pointers.
            unsafe { libc::sync_file_range(self.file.as_raw_fd(), start, length, libc::SYNC_FILE_RANGE_WRITE) };
        }
        self.sent = self.written;
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.sent >= 16 << 20 {
            self.start_writeback();
        }
        Ok(count)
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
pub fn save_files(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Result<Vec<String>> {
    commit(files.into_iter().map(|(path, bytes)| whole_file(path.as_ref(), bytes.as_ref())).collect::<Result<_>>()?)
}

/// Copies a file that is a row, if it is kept.
pub(super) fn copy(input: &Input, target: &Target, kept: bool) -> Result<Option<Finished>> {
    if !kept {
        let stale = target.path.as_ref().is_some_and(|path| path.exists());
        let problem = "this is a duplicate that an earlier run left, and nothing is deleted; write to a new folder";
        return if stale { Err(Error::data(&target.name(), None, problem)) } else { Ok(None) };
    }
    let (mut from, mut to) =
        (File::open(input.path().expect("a file")).in_file(&input.name)?, OutputFile::create(target)?);
    io::copy(&mut from, &mut to.file).in_file(target.name())?;
    Ok(Some(to.close()))
}

impl Finished {
    /// What has been appended is synced, and is no longer undone.
    pub(super) fn secure(&mut self) -> Result<()> {
        let Undo::Truncate(appended) = &mut self.undo else { return Ok(()) };
        let length = appended.file.sync_data().and_then(|()| appended.file.metadata()).in_file(&self.name)?.len();
        appended.length = Some(length);
        appended.created.take().iter().for_each(|path| sync_folder_of(path));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        match &self.undo {
            Undo::Nothing => Ok(()),
            Undo::Remove { temporary, .. } => {
                File::options().read(true).write(cfg!(windows)).open(temporary)?.sync_all()
            }
            Undo::Truncate(appended) => appended.file.sync_all(),
        }
    }
}

/// One call for the whole file system beats thousands for single shards. Says whether it was made.
#[cfg(target_os = "linux")]
fn sync_together(files: &[Finished]) -> bool {
    let temporary = |file: &Finished| {
        if let Undo::Remove { temporary, .. } = &file.undo { File::open(temporary).ok() } else { None }
    };
    files.get(32).and_then(temporary).is_some_and(|file| rustix::fs::syncfs(file).is_ok())
}

#[cfg(not(target_os = "linux"))]
fn sync_together(_: &[Finished]) -> bool {
    false
}

/// Gives the files their names, once all of them are safely on disk, and returns those names.
pub(crate) fn commit(files: Vec<Finished>) -> Result<Vec<String>> {
    // The last two may be evidence and bad rows, on another file system.
    let synced = if sync_together(&files) { files.len() - 2 } else { 0 };
    files[synced..].iter().try_for_each(|file| file.sync().in_file(&file.name))?;
    let commit = |Finished { name, undo }| {
        match undo {
            Undo::Nothing => {}
            Undo::Remove { temporary, path, .. } => temporary.persist(path).map_err(io::Error::from).in_file(&name)?,
            Undo::Truncate(mut appended) => appended.length = None,
        }
        Ok(name)
    };
    let renamed = files
        .iter()
        .filter_map(|file| if let Undo::Remove { path, .. } = &file.undo { Some(path.clone()) } else { None });
    let mut renamed: Vec<_> = renamed.collect();
    renamed.dedup_by(|a, b| a.parent() == b.parent());
    let names = files.into_iter().map(commit).collect();
    renamed.iter().for_each(|path| sync_folder_of(path));
    names
}
