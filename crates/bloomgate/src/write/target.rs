//! One file that a job writes.

use std::path::{Path, PathBuf};

use crate::Format;
use crate::read::{Compression, Input};

/// Names under which a process finds the files that it was started with.
const DESCRIPTOR_PATHS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

#[derive(Debug, Clone, Default)]
pub(super) struct Target {
    /// `None` is standard output.
    pub(super) path: Option<PathBuf>,
    pub(super) compression: Option<Compression>,
    /// The format that the file's name asks for, unless the inputs' names have that format too.
    pub(super) format: Option<Format>,
    pub(super) append: bool,
    /// The folders above the file that did not exist when the job began, deepest first.
    pub(super) new_folders: Vec<PathBuf>,
}

impl Target {
    pub(super) fn stdout() -> Self {
        Self::default()
    }

    /// A file that takes bytes as they are, whatever its name says.
    pub(super) fn verbatim(path: &Path) -> Self {
        let missing_folders = path.ancestors().skip(1).take_while(|above| !above.exists());
        Self {
            path: Some(path.into()),
            new_folders: missing_folders.map(PathBuf::from).collect(),
            ..Self::default()
        }
    }

    /// A file with the format and the compression that its name says.
    pub(super) fn file(path: &Path) -> Self {
        let name = path.to_string_lossy();
        Self {
            compression: Compression::of_name(&name),
            format: Format::of_name(&name),
            ..Self::verbatim(path)
        }
    }

    /// A file for the rows of `inputs`.
    pub(super) fn for_rows(path: &Path, inputs: &[Input]) -> Self {
        let mut target = Self::file(path);
        let is_named_alike = |input: &Input| Format::of_name(&input.name) == target.format;
        if inputs.iter().all(is_named_alike) {
            target.format = None;
        }
        target
    }

    pub(super) fn name(&self) -> String {
        match &self.path {
            Some(path) => path.display().to_string(),
            None => "stdout".into(),
        }
    }

    /// Whether the rows can be read while the job runs.
    pub(super) fn is_live(&self) -> bool {
        self.append || self.path.as_deref().is_none_or(is_device)
    }
}

/// Whether `path` is written to and never replaced: a pipe, a device, or a file that the shell
/// opened for this process.
pub(super) fn is_device(path: &Path) -> bool {
    if DESCRIPTOR_PATHS.iter().any(|name| path.starts_with(name)) {
        return true;
    }
    path.metadata()
        .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
