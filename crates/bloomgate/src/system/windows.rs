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
