//! A file that is being written: under a hidden name, or in the open if it has to be.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::finished::{Finished, Hidden, Place, commit};
use super::outlet::Outlet;
use super::target::{Target, is_device};
use crate::error::InFile;
use crate::read::Input;
use crate::{Error, Result, system};

/// The disk is asked to start on each stretch of this size, so little is left for the final sync.
const WRITEBACK_BYTES: u64 = 16 << 20;

pub(super) struct OutputFile {
    name: String,
    sink: Sink,
}

enum Sink {
    Live(Arc<Outlet>),
    Hidden(HiddenWriter),
}

/// An open file that has not got its name yet.
struct HiddenWriter {
    file: File,
    hidden: Hidden,
    bytes_written: u64,
    /// How many of the bytes written the disk has been asked to take.
    bytes_sent: u64,
}

impl HiddenWriter {
    fn create(path: &Path, target: &Target) -> io::Result<Self> {
        let (file, hidden) = Hidden::create(path, target.new_folders.clone())?;
        Ok(Self {
            file,
            hidden,
            bytes_written: 0,
            bytes_sent: 0,
        })
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.bytes_written += bytes.len() as u64;
        if self.bytes_written - self.bytes_sent >= WRITEBACK_BYTES {
            system::start_writeback(&self.file, self.bytes_sent..self.bytes_written);
            self.bytes_sent = self.bytes_written;
        }
        Ok(())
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
            Some(path) => return Ok(Self::Hidden(HiddenWriter::create(path, target)?)),
        };
        Ok(Self::Live(Arc::new(outlet)))
    }
}

impl OutputFile {
    pub(super) fn create(target: &Target) -> Result<Self> {
        let name = target.name();
        let sink = Sink::open(target).in_file(&name)?;
        Ok(Self { name, sink })
    }

    /// Like [`create`](Self::create), but refuses a terminal.
    #[cfg(feature = "tables")]
    pub(super) fn create_binary(target: &Target) -> Result<Self> {
        use std::io::IsTerminal;

        use crate::Hint;
        use crate::message::message;

        let output = Self::create(target)?;
        if output.file().is_terminal() {
            return Err(Error::options(message![
                "this output is binary, and not for a terminal; pass ",
                Hint::value("write", "FILE")
            ]));
        }
        Ok(output)
    }

    pub(super) fn file(&self) -> &File {
        match &self.sink {
            Sink::Live(outlet) => outlet.file(),
            Sink::Hidden(writer) => &writer.file,
        }
    }

    pub(super) fn outlet(&self) -> Option<&Arc<Outlet>> {
        match &self.sink {
            Sink::Live(outlet) => Some(outlet),
            Sink::Hidden(_) => None,
        }
    }

    pub(super) fn close(self) -> Finished {
        let place = match self.sink {
            Sink::Live(outlet) => Place::Live(outlet),
            Sink::Hidden(writer) => Place::Hidden(writer.hidden),
        };
        Finished::new(self.name, place)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Live(outlet) => outlet.write_all(bytes)?,
            Sink::Hidden(writer) => writer.write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file that holds `bytes`, ready to [`commit`].
fn whole_file(path: &Path, bytes: &[u8]) -> Result<Finished> {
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

/// Copies a file that is a kept row.
pub(super) fn copy(input: &Input, target: &Target) -> Result<Finished> {
    let path = input.path().expect("a row that is a file has a path");
    let mut original = File::open(path).in_file(&input.name)?;
    let copy = OutputFile::create(target)?;
    io::copy(&mut original, &mut copy.file()).in_file(target.name())?;
    Ok(copy.close())
}

/// Fails if a file that is a dropped row is already in the output folder.
pub(super) fn check_no_earlier_copy(target: &Target) -> Result<()> {
    if target.path.as_deref().is_some_and(Path::exists) {
        let problem = "this is a duplicate that an earlier run left, and nothing is deleted; write \
                       to a new folder";
        return Err(Error::data(&target.name(), None, problem));
    }
    Ok(())
}
