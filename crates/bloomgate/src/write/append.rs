//! Appending to a file that other runs and programs also append to.
//!
//! A kill can stop a write in the middle of a row. So each write is first copied to a hidden note
//! beside the file, and the next run that appends finishes the write from that note. Repair never
//! removes a byte.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::staging::{self, folder_of};
use crate::system;

/// A file that this run appends to. Dropping it takes back what was written since the last
/// [`keep`](Self::keep).
pub(super) struct Appended {
    file: File,
    path: PathBuf,
    /// Whether this run made the file, and has kept nothing in it yet.
    is_new: bool,
    /// The last stretch of the file that holds only bytes of this run which are not yet kept.
    undoable: Range<u64>,
    note: Note,
    /// After a kill: the start of the row from which the file holds bytes that the killed run did
    /// not write.
    pub(super) unexplained_from: Option<u64>,
}

impl Appended {
    pub(super) fn open(path: &Path, is_compressed: bool) -> io::Result<Self> {
        let is_new = !path.exists();
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        if matches!(system::try_lock(&file), Err(TryLockError::WouldBlock)) {
            return Err(io::Error::other(
                "another run is appending to this file; give each its own",
            ));
        }
        let path = path.canonicalize()?;
        staging::sweep(folder_of(&path));
        let note = Note::beside(&path);
        let unexplained_from = repair(&file, &note, is_compressed)?;
        let length = file.metadata()?.len();
        Ok(Self {
            file,
            path,
            is_new,
            undoable: length..length,
            note,
            unexplained_from,
        })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Writes whole rows, or on an error, nothing.
    pub(super) fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        let offset = self.file.metadata()?.len();
        if offset != self.undoable.end {
            // Another program has appended, and its rows must stay.
            self.undoable = offset..offset;
        }
        self.note.write(offset, rows, &self.file)?;
        let mut rest = rows;
        while !rest.is_empty() {
            match self.file.write(rest) {
                Ok(count) => {
                    self.undoable.end += count as u64;
                    rest = &rest[count..];
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.take_back_to(offset);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Makes what has been written so far stay, whatever happens to the job.
    pub(super) fn keep(&mut self) {
        self.undoable.start = self.undoable.end;
        self.note.is_spent = true;
        if self.is_new {
            self.is_new = false;
            system::sync_folder(folder_of(&self.path));
        }
    }

    /// Shortens the file to `length`, unless the end of the file is no longer this run's.
    fn take_back_to(&mut self, length: u64) {
        let ends_with_own_bytes = self
            .file
            .metadata()
            .is_ok_and(|file| file.len() == self.undoable.end);
        if ends_with_own_bytes && system::truncate(&self.file, &self.path, length).is_ok() {
            self.undoable.end = length;
        }
    }
}

impl Drop for Appended {
    fn drop(&mut self) {
        if !self.undoable.is_empty() {
            self.take_back_to(self.undoable.start);
        }
        if self.is_new && self.file.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
        if self.note.is_spent {
            let _ = fs::remove_file(&self.note.path);
        }
    }
}

/// Finishes the write that a killed run left in `note`, if there is one. If `file` holds other
/// bytes there, returns the offset from which it does.
fn repair(file: &File, note: &Note, is_compressed: bool) -> io::Result<Option<u64>> {
    let Some(write) = note.read() else {
        return Ok(None);
    };
    let write_had_begun = file.metadata()?.len() > write.offset;
    if !write_had_begun {
        return Ok(None);
    }
    if is_compressed {
        return Err(io::Error::other(
            "a run was killed while it appended here, and rows after its unfinished stream could \
             not be read; write a new file",
        ));
    }
    write.finish(file)
}

/// The file `.NAME.appending`, which holds the last write. A note outlives only a killed run.
struct Note {
    path: PathBuf,
    file: Option<File>,
    /// Whether no later run needs the note. The note of a killed run stays until this run gets
    /// past it.
    is_spent: bool,
}

/// What a run was about to append, and where.
struct NotedWrite {
    offset: u64,
    rows: Vec<u8>,
}

impl Note {
    /// The size of a note's head: the offset, the length and the checksum of the rows.
    const HEAD_BYTES: usize = size_of::<[u64; 3]>();

    fn beside(path: &Path) -> Self {
        let name = format!(
            ".{}.appending",
            path.file_name().unwrap_or_default().display()
        );
        Self {
            path: path.with_file_name(name),
            file: None,
            is_spent: false,
        }
    }

    /// `None` if there is no note, or if the kill tore the note and so came before its write.
    fn read(&self) -> Option<NotedWrite> {
        let bytes = fs::read(&self.path).ok()?;
        let (head, rest) = bytes.split_at_checked(Self::HEAD_BYTES)?;
        let [offset, length, checksum]: [u64; 3] = bytemuck::pod_read_unaligned(head);
        let rows = rest.get(..usize::try_from(length).ok()?)?;
        if u64::from(crc32fast::hash(rows)) != checksum {
            return None;
        }
        Some(NotedWrite {
            offset,
            rows: rows.to_vec(),
        })
    }

    /// Notes that `rows` are about to be written to `output` at `offset`.
    fn write(&mut self, offset: u64, rows: &[u8], output: &File) -> io::Result<()> {
        if self.file.is_none() {
            self.file = self.create(output)?;
            self.is_spent = true;
        }
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let length = rows.len() as u64;
        let checksum = u64::from(crc32fast::hash(rows));
        let head = [offset, length, checksum];
        file.rewind()?;
        file.write_all(bytemuck::bytes_of(&head))?;
        file.write_all(rows)
    }

    /// `None` in a folder where the user may append to the file but not make another.
    fn create(&self, output: &File) -> io::Result<Option<File>> {
        let _ = fs::remove_file(&self.path);
        let mut options = system::private_file();
        options.write(true).create_new(true);
        let file = match options.open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            created => created?,
        };
        // The note holds rows, so it is for those who may read the rows.
        let _ = file.set_permissions(output.metadata()?.permissions());
        Ok(Some(file))
    }
}

impl NotedWrite {
    /// Appends the rest of the rows if the file ends with their start.
    /// Otherwise returns the offset from which the file may hold anything.
    fn finish(&self, mut file: &File) -> io::Result<Option<u64>> {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(self.offset))?;
        // One byte more than the rows shows whether anything follows them.
        file.take(self.rows.len() as u64 + 1)
            .read_to_end(&mut tail)?;
        let Some(rest) = self.rows.strip_prefix(tail.as_slice()) else {
            return Ok(Some(self.offset));
        };
        file.write_all(rest)?;
        Ok(None)
    }
}
