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
