//! Linux, macOS and their relatives.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Standard input or output without the buffer and lock that `std` puts around it.
pub(crate) fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    // A pipe's usual 64 KB makes both ends take turns. Anything else refuses, harmlessly.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
    Ok(file)
}

/// What a regular file is known by under all its names.
pub(crate) fn identity(metadata: io::Result<Metadata>, _path: &Path) -> Option<(u64, u64)> {
    let file = metadata.ok().filter(Metadata::is_file)?;
    Some((file.dev(), file.ino()))
}

/// Which file a path leads to, and when that file last changed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Revision {
    /// The device and the inode.
    pub(crate) file: (u64, u64),
    /// Seconds and nanoseconds. Unlike the modification time, no program can put this time back.
    changed: (i64, i64),
}

/// The revision of the file at `path`, which has this `metadata`.
pub(crate) fn revision(metadata: &Metadata, _path: &Path) -> io::Result<Revision> {
    Ok(Revision { file: (metadata.dev(), metadata.ino()), changed: (metadata.ctime(), metadata.ctime_nsec()) })
}
