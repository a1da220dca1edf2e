//! Windows.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

/// Standard input or output without the buffer and lock that `std` puts around it.
pub(crate) fn unbuffered(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// What a file is known by under all its names but hard links.
pub(crate) fn identity(_metadata: io::Result<Metadata>, path: &Path) -> Option<PathBuf> {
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
    use std::os::windows::io::{AsRawHandle, RawHandle};

    /// `FILE_BASIC_INFO`. `std` has no stable way to read the change time.
    #[repr(C)]
    #[derive(Default)]
    struct BasicInfo {
        created: i64,
        accessed: i64,
        written: i64,
        changed: i64,
        attributes: u32,
    }
    const BASIC_INFO_CLASS: i32 = 0;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetFileInformationByHandleEx(file: RawHandle, class: i32, info: *mut BasicInfo, size: u32) -> i32;
    }

    let file = File::open(path)?;
    let mut info = BasicInfo::default();
    let size = size_of::<BasicInfo>() as u32;
    // SAFETY: the handle is open, and `info` has the layout and the size that this class fills.
    if unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), BASIC_INFO_CLASS, &raw mut info, size) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Revision { file: info.created, changed: info.changed })
}
