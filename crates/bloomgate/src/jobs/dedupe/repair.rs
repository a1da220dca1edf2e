//! Takes back the half row that a kill can leave at the end of a file that was being appended to.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::InFile;

/// While it lives, a marker beside the gate names the output and its length at the start.
/// A marker that is found later means that the run was killed.
pub(super) struct Appending(PathBuf);

impl Appending {
    /// Call with the gate locked.
    pub(super) fn begin(state: &Path, output: &Path) -> Result<Self> {
        let marker = state.with_added_extension("appending");
        let name = std::path::absolute(output).in_file(output.display())?.display().to_string();
        let left = fs::read_to_string(&marker).unwrap_or_default();
        if let Some(Ok(start)) = left.strip_suffix(&name).map(|start| start.trim_end().parse()) {
            cut_half_row(output, start).in_file(output.display())?;
        }
        let length = output.metadata().map_or(0, |file| file.len());
        fs::write(&marker, format!("{length} {name}")).in_file(marker.display())?;
        Ok(Self(marker))
    }
}

impl Drop for Appending {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Cuts what follows the last line break, but nothing that was there before `start`. That row was
/// not committed, so it passes again.
fn cut_half_row(output: &Path, start: u64) -> io::Result<()> {
    let Some(mut end) =
        output.metadata().ok().filter(|file| file.is_file() && file.len() > start).map(|file| file.len())
    else {
        return Ok(());
    };
    let mut file = File::options().read(true).write(true).open(output)?;
    while end > start {
        let mut block = vec![0; (end - start).min(1 << 16) as usize];
        end = file.seek(SeekFrom::Start(end - block.len() as u64))?;
        file.read_exact(&mut block)?;
        if let Some(at) = memchr::memrchr2(b'\n', b'\r', &block) {
            // In UTF-16, the line break has a second byte.
            return file.set_len(end + at as u64 + 1 + u64::from(block.get(at + 1) == Some(&0)));
        }
    }
    file.set_len(start)
}
