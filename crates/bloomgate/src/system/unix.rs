//! Linux, macOS and their relatives.

use std::fs::{File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Backlog;

/// The size that a pipe is given. The usual 64 KB makes both ends take turns.
#[cfg(target_os = "linux")]
const PIPE_BYTES: usize = 1 << 20;

/// Standard input or output without the buffer and lock that `std` puts around it.
pub(crate) fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    // A file that is not a pipe refuses, harmlessly.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES);
    Ok(file)
}

/// What a file is known by under all its names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// The identity of the file at `path`, which has this `metadata`, if that is a regular file.
pub(crate) fn identity(metadata: io::Result<Metadata>, _path: &Path) -> Option<Identity> {
    match metadata {
        Ok(metadata) if metadata.is_file() => Some(Identity::of(&metadata)),
        _ => None,
    }
}

/// Which file a path leads to, and when that file last changed. Unlike the modification time, the
/// change time cannot be put back by a program.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Revision {
    pub(crate) file: Identity,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

/// The revision of the file at `path`, which has this `metadata`.
pub(crate) fn revision(metadata: &Metadata, _path: &Path) -> io::Result<Revision> {
    Ok(Revision {
        file: Identity::of(metadata),
        changed_seconds: metadata.ctime(),
        changed_nanoseconds: metadata.ctime_nsec(),
    })
}

/// Whether `file` is on a disk, and is no pipe, terminal or device.
pub(crate) fn is_regular_file(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

/// A name by which the file behind standard output can be read.
pub(crate) fn stdout_path() -> Option<&'static Path> {
    Some(Path::new("/dev/stdout"))
}

/// Whether a read from a pipe would return within `wait`, if the system can tell.
#[cfg(not(target_vendor = "apple"))]
pub(crate) fn has_input(pipe: &File, wait: Duration) -> Option<bool> {
    let timeout = Timespec::try_from(wait).ok()?;
    let ready = poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&timeout));
    Some(ready.is_ok_and(|count| count > 0))
}

/// Whether a read from a pipe would return within `wait`. This uses `select`, because on macOS
/// `poll` misses the end of a named pipe.
#[cfg(target_vendor = "apple")]
pub(crate) fn has_input(pipe: &File, wait: Duration) -> Option<bool> {
    use rustix::event::{FdSetElement, fd_set_insert, fd_set_num_elements, select};

    let timeout = Timespec::try_from(wait).ok()?;
    let bound = pipe.as_raw_fd() + 1;
    let mut watched = vec![FdSetElement::default(); fd_set_num_elements(1, bound)];
    fd_set_insert(&mut watched, pipe.as_raw_fd());
    // SAFETY: the only descriptor in the set is borrowed, so it stays open during the call.
    match unsafe { select(bound, Some(&mut watched), None, None, Some(&timeout)) } {
        Ok(count) => Some(count > 0),
        Err(rustix::io::Errno::INTR) => Some(false),
        Err(_) => None,
    }
}

/// The bytes that can be read from a pipe without waiting.
pub(crate) fn bytes_waiting(pipe: &File) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

/// What the reader of `output` has not taken yet. A terminal or another device has no backlog.
pub(crate) fn backlog(output: &File) -> io::Result<Backlog> {
    let metadata = output.metadata()?;
    let kind = metadata.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(Backlog::default());
    }
    if cfg!(target_os = "linux") && kind.is_fifo() {
        // Linux keeps the bytes of a pipe that has no reader, so the count is final once the reader
        // has left.
        let reader_left = has_hung_up(output);
        return Ok(Backlog {
            unread: rustix::io::ioctl_fionread(output)?,
            reader_left,
        });
    }
    // Elsewhere the bytes vanish with the reader, so the count holds only if the reader is still
    // there afterwards.
    let unread = if kind.is_socket() {
        unsent(output)
    } else {
        metadata.len().max(bytes_waiting(output))
    };
    if has_hung_up(output) {
        return Ok(Backlog::UNKNOWN);
    }
    Ok(Backlog {
        unread,
        reader_left: false,
    })
}

fn has_hung_up(output: &File) -> bool {
    let mut watched = PollFd::new(output, PollFlags::OUT);
    let no_wait = Timespec::default();
    if poll(std::slice::from_mut(&mut watched), Some(&no_wait)).is_err() {
        return false;
    }
    watched
        .revents()
        .intersects(PollFlags::ERR | PollFlags::HUP)
}

/// The bytes in a socket's queue. Node.js and ssh give a child a socket where a shell gives a pipe.
fn unsent(socket: &File) -> u64 {
    let mut bytes: libc::c_int = 0;
    // A refusal leaves the count at zero.
    // SAFETY: the descriptor is open, and this request writes one `int`.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    bytes.unsigned_abs().into()
}

/// Locks `file` against other writers, until it is closed. Readers are not kept out.
pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

/// Ends the lock now, even if a forked child still has the file open.
pub(crate) fn unlock(file: &File) {
    let _ = file.unlock();
}

/// Shortens `file`, which is open for appending at `path`.
pub(crate) fn truncate(file: &File, _path: &Path, length: u64) -> io::Result<()> {
    file.set_len(length)
}

/// Options that make a new file which only its owner can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Waits until the file at `path` is on disk.
pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Makes the names in `folder` last through a power cut.
pub(crate) fn sync_folder(folder: &Path) {
    let _ = sync_file(folder);
}

/// Syncs the whole file system that holds `path`, and says whether the system could.
pub(crate) fn sync_file_system(_path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => File::open(_path).is_ok_and(|file| rustix::fs::syncfs(file).is_ok()),
        _ => false,
    }
}

/// Asks the disk to start taking these bytes of `file`, without waiting for it.
pub(crate) fn start_writeback(_file: &File, _bytes: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        let start = _bytes.start as i64;
        let length = (_bytes.end - _bytes.start) as i64;
        // SAFETY: the descriptor is open, and the call takes no pointers.
        unsafe {
            libc::sync_file_range(
                _file.as_raw_fd(),
                start,
                length,
                libc::SYNC_FILE_RANGE_WRITE,
            )
        };
    }
}
