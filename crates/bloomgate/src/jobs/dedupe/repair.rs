//! Takes back the half row that a kill can leave at the end of a file that was being appended to.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::InFile;
use crate::read::MAX_ROW_BYTES;
use crate::write::lock_for_appending;

/// While it lives, a marker names the output and how much of it is whole rows.
/// A marker that is found later means that the run was killed.
pub(super) struct Appending {
    marker: PathBuf,
    file: File,
    output: PathBuf,
}

impl Appending {
    /// `state` is the gate's file, or the output itself for a gate that has none.
    pub(super) fn begin(state: &Path, output: &Path) -> Result<Self> {
        let (marker, output) =
            (state.with_added_extension("appending"), std::path::absolute(output).in_file(output.display())?);
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(&marker);
        let file = open().in_file(marker.display())?;
        lock_for_appending(&file).in_file(output.display())?;
        let left = io::read_to_string(&file).unwrap_or_default();
        if let Some(Ok(whole)) = left.strip_suffix(&*output.to_string_lossy()).map(|length| length.trim().parse()) {
            cut_if_torn(&output, whole).in_file(output.display())?;
        }
        file.set_len(0).in_file(marker.display())?;
        let appending = Self { file, marker, output };
        appending.note(false).map(|()| appending)
    }

    /// Call after each chunk, and with `sync` before the gate is committed, so that no committed
    /// row lies past the marker.
    pub(super) fn note(&self, sync: bool) -> Result<()> {
        let (mut file, length) = (&self.file, self.output.metadata().map_or(0, |file| file.len()));
        let noted =
            file.rewind().and_then(|()| file.write_all(format!("{length:20} {}", self.output.display()).as_bytes()));
        noted.and_then(|()| if sync { file.sync_data() } else { Ok(()) }).in_file(self.marker.display())
    }
}

impl Drop for Appending {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.marker);
    }
}

/// What lies past `whole` was not committed, so it passes again. It is cut only if it ends within a
/// line or within quotes, since it may also be rows that someone else has added since.
fn cut_if_torn(output: &Path, whole: u64) -> io::Result<()> {
    if !output
        .metadata()
        .is_ok_and(|file| file.is_file() && (whole + 1..whole + 2 * MAX_ROW_BYTES as u64).contains(&file.len()))
    {
        return Ok(());
    }
    let (mut file, mut tail) = (File::options().read(true).write(true).open(output)?, Vec::new());
    file.seek(SeekFrom::Start(whole))?;
    file.read_to_end(&mut tail)?;
    // In UTF-16, a line break may have a second byte.
    let ends_line = matches!(tail[..], [.., b'\n' | b'\r'] | [.., b'\n' | b'\r', 0]);
    if ends_line && memchr::memchr_iter(b'"', &tail).count().is_multiple_of(2) { Ok(()) } else { file.set_len(whole) }
}
