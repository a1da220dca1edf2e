//! The checks, made before any work, that a job's outputs harm no input and mix with no old data.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::target::is_device;
use super::{Destination, naming};
use crate::error::list;
use crate::read::{Input, Listing, could_be_output};
use crate::system::{self, Identity};
use crate::{Dataset, Error, Result};

/// Refuses outputs that are inputs, lie in an input folder, or are each other.
pub(crate) fn check_distinct<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    to_stdout: bool,
    datasets: &[&Dataset],
) -> Result<()> {
    const IS_AN_INPUT: &str = "is an input, and inputs are never changed";

    // Most outputs do not exist yet, and then thousands of inputs need not be looked at.
    let files_read = LazyCell::new(|| files_read_by(datasets));
    let is_read = |file: Option<Identity>| file.is_some_and(|file| files_read.contains(&file));
    if to_stdout && is_read(identity_of_stream(system::unbuffered(io::stdout()))) {
        return Err(refusal(Path::new("standard output"), IS_AN_INPUT));
    }

    let inputs = datasets.iter().flat_map(|dataset| &dataset.inputs);
    let input_folders: Vec<_> = folders_of(inputs).into_iter().map(resolved).collect();
    let mut written = HashSet::new();
    for path in outputs {
        let real = resolved(path);
        if is_read(identity_of_path(&real)) {
            return Err(refusal(path, IS_AN_INPUT));
        }
        if input_folders.iter().any(|folder| real.starts_with(folder)) {
            let why = "lies in an input folder, and inputs are never changed";
            return Err(refusal(path, why));
        }
        let is_repeated = !written.insert(real);
        if is_repeated && !is_device(path) {
            return Err(refusal(path, "would be written twice"));
        }
    }
    Ok(())
}

fn refusal(output: &Path, why: &str) -> Error {
    Error::options(format!("{} {why}; write somewhere else", output.display()))
}

impl Destination {
    /// Refuses to write the shards of `dataset` into a folder where they would lie among an earlier
    /// run's. Nothing shows who wrote those files, so they are never deleted.
    ///
    /// `outputs` and `inputs` are all that the job writes and reads.
    pub(crate) fn check_no_stale_files(
        &self,
        dataset: &Dataset,
        outputs: &[&Path],
        inputs: &[&Dataset],
    ) -> Result<()> {
        let own_files = LazyCell::new(|| {
            let inputs = inputs.iter().flat_map(|dataset| &dataset.inputs);
            let paths = inputs.filter_map(Input::path).chain(outputs.to_vec());
            paths.filter_map(identity_of_path).collect::<HashSet<_>>()
        });
        for folder in self.existing_shard_folders(dataset)? {
            let mut stale = Vec::new();
            for path in Listing::of_files(&folder)?.taken {
                let is_own = identity_of_path(&path).is_some_and(|file| own_files.contains(&file));
                if !is_own && could_be_output(&path, dataset.options.format) {
                    stale.push(path.trim_prefix(&folder).display().to_string());
                }
            }
            if !stale.is_empty() {
                return Err(Error::options(format!(
                    "{} holds data that this run would not replace, perhaps from an earlier run: \
                     {}; nothing is deleted, so remove those files or write to another folder",
                    folder.display(),
                    list(&stale)
                )));
            }
        }
        Ok(())
    }

    /// The folders that exist and are to be filled with the shards of `dataset`. A single file that
    /// is written into a folder makes no claim on the rest of that folder.
    fn existing_shard_folders(&self, dataset: &Dataset) -> Result<BTreeSet<PathBuf>> {
        let input_folders = folders_of(&dataset.inputs);
        let is_sharded = dataset.inputs.len() > 1 || dataset.has_glob || !input_folders.is_empty();
        let mut folders = BTreeSet::new();
        match self {
            Self::Path(path) if is_sharded => {
                folders.insert(path.clone());
            }
            Self::Beside => {
                for folder in input_folders {
                    folders.insert(naming::folder_beside(folder)?);
                }
            }
            _ => {}
        }
        folders.retain(|folder| folder.is_dir());
        Ok(folders)
    }
}

/// The folders that the user named and in which `inputs` were found.
fn folders_of<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> BTreeSet<&'a Path> {
    inputs
        .into_iter()
        .filter_map(|input| input.folder.as_deref())
        .collect()
}

/// The regular files behind `datasets`, their vectors included.
fn files_read_by(datasets: &[&Dataset]) -> HashSet<Identity> {
    let mut files = HashSet::new();
    for dataset in datasets {
        files.extend(dataset.inputs.iter().filter_map(identity_of_input));
        if let Some(vectors) = &dataset.vectors
            && let Some(path) = vectors.file()
            && let Some(file) = identity_of_path(path)
        {
            files.insert(file);
        }
    }
    files
}

fn identity_of_input(input: &Input) -> Option<Identity> {
    if input.name == "stdin" {
        return identity_of_stream(system::unbuffered(io::stdin()));
    }
    identity_of_path(input.path()?)
}

fn identity_of_path(path: &Path) -> Option<Identity> {
    system::identity(path.metadata(), path)
}

/// The file that the shell has opened as standard input or output.
fn identity_of_stream(stream: io::Result<File>) -> Option<Identity> {
    let no_path = Path::new("");
    system::identity(stream.ok()?.metadata(), no_path)
}

/// `path` with links and dots resolved, also where it does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let Some(parent) = path.parent() else {
        return path;
    };
    let real_parent = resolved(parent);
    let Some(name) = path.file_name() else {
        // The path ends in `..`.
        return real_parent.parent().map_or(path, PathBuf::from);
    };
    let joined = real_parent.join(name);
    joined.canonicalize().unwrap_or(joined)
}
