//! Windows.

use std::fs::{File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::ops::Range;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_TYPE_DISK, FILE_TYPE_PIPE, FileBasicInfo, GetFileInformationByHandleEx,
    GetFileType, LockFile, UnlockFile,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use super::Backlog;

/// The high half of the offset of the one byte that is locked. A Windows lock keeps readers from
/// the bytes that it covers, so the byte lies far past the end of any file.
const LOCKED_OFFSET_HIGH: u32 = 0x7FFF_FFFF;

/// Standard input or output without the buffer and lock that `std` puts around it.
pub(crate) fn unbuffered(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// What a file is known by under all its names but hard links.
pub(crate) type Identity = PathBuf;

/// The identity of the file at `path`, which has this `metadata`.
pub(crate) fn identity(_metadata: io::Result<Metadata>, path: &Path) -> Option<Identity> {
    path.canonicalize().ok()
}

/// Which file a path leads to, and when that file last changed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Revision {
    /// The creation time.
    pub(crate) file: i64,
    /// The change time, which also moves when a program puts the modification time back.
    changed: i64,
}

/// The revision of the file at `path`, which has this `metadata`.
pub(crate) fn revision(_metadata: &Metadata, path: &Path) -> io::Result<Revision> {
    let file = File::open(path)?;
    let mut info = FILE_BASIC_INFO::default();
    let size = size_of::<FILE_BASIC_INFO>() as u32;
    // SAFETY: the handle is open, and `info` has the layout and the size that this class fills.
    let succeeded = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut info).cast(),
            size,
        )
    };
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Revision {
        file: info.CreationTime,
        changed: info.ChangeTime,
    })
}

/// Whether `file` is on a disk. The metadata cannot tell, since it calls a pipe a file.
pub(crate) fn is_regular_file(file: &File) -> bool {
    // SAFETY: the handle is open.
    unsafe { GetFileType(file.as_raw_handle()) == FILE_TYPE_DISK }
}

/// A name by which the file behind standard output can be read. Windows has none.
pub(crate) fn stdout_path() -> Option<&'static Path> {
    None
}

/// The bytes that wait in a pipe. Fails at the end of the pipe, and on a console.
fn peek(pipe: &File) -> io::Result<u64> {
    let mut bytes = 0;
    // SAFETY: the handle is open, and the only pointer that is not null is to a `u32`.
    let succeeded = unsafe {
        PeekNamedPipe(
            pipe.as_raw_handle(),
            null_mut(),
            0,
            null_mut(),
            &raw mut bytes,
            null_mut(),
        )
    };
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(bytes.into())
}

/// Whether a read from a pipe would return within `wait`, if the system can tell.
pub(crate) fn has_input(pipe: &File, wait: Duration) -> Option<bool> {
    if peek(pipe).ok()? > 0 {
        return Some(true);
    }
    // An anonymous pipe cannot be waited on, so the caller asks again soon.
    std::thread::sleep(wait.min(Duration::from_millis(1)));
    Some(false)
}

/// The bytes that can be read from a pipe without waiting.
pub(crate) fn bytes_waiting(pipe: &File) -> u64 {
    peek(pipe).unwrap_or(0)
}

/// What the reader of `output` has not taken yet. Windows has no count, but flushing a pipe waits
/// until the pipe is read.
pub(crate) fn backlog(output: &File) -> io::Result<Backlog> {
    // SAFETY: the handle is open.
    let is_pipe = unsafe { GetFileType(output.as_raw_handle()) } == FILE_TYPE_PIPE;
    if is_pipe && output.sync_all().is_err() {
        return Ok(Backlog::UNKNOWN);
    }
    Ok(Backlog::default())
}

/// Locks `file` against other writers, until it is closed. Readers are not kept out.
pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
    // SAFETY: the handle is open, and the call takes no pointers.
    if unsafe { LockFile(file.as_raw_handle(), 0, LOCKED_OFFSET_HIGH, 1, 0) } != 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) {
        return Err(TryLockError::WouldBlock);
    }
    Err(TryLockError::Error(error))
}

/// Ends the lock now. Closing the file may take a while to end it.
pub(crate) fn unlock(file: &File) {
    // SAFETY: the handle is open, and the call takes no pointers.
    unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_OFFSET_HIGH, 1, 0) };
}

/// Shortens the file at `path`. A handle that is open for appending may not do that.
pub(crate) fn truncate(_file: &File, path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
}

/// Options that make a new file which only its owner can read. A user's temporary folder is private
/// already.
pub(crate) fn private_file() -> OpenOptions {
    File::options()
}

/// Waits until the file at `path` is on disk, which takes a handle that may write.
pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_all()
}

/// Does nothing: Windows cannot sync a folder, and NTFS logs the changes to its names.
pub(crate) fn sync_folder(_folder: &Path) {}

/// Says that the system cannot sync a whole file system.
pub(crate) fn sync_file_system(_path: &Path) -> bool {
    false
}

/// Does nothing: Windows starts writing by itself.
pub(crate) fn start_writeback(_file: &File, _bytes: Range<u64>) {}
