//! The names of outputs that the user did not name one by one.

use std::path::{Path, PathBuf};

use super::Destination;
use super::target::{Target, is_device};
use crate::error::InFile;
use crate::message::message;
use crate::read::{Input, Origin, split_extension};
use crate::{Error, Hint, Result};

/// No format has this extension, so a file of bad rows never passes for a shard.
const BAD_ROWS_EXTENSION: &str = "bad-rows";

/// `NAME.clean.EXT` for a file, or the same place in `NAME.clean` for a shard of a folder.
pub(super) fn beside(input: &Input) -> Result<PathBuf> {
    let path = own_path(input)?;
    if let Some(folder) = &input.folder {
        return Ok(folder_beside(folder)?.join(path.trim_prefix(folder)));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = split_extension(&name);
    Ok(path.with_file_name(format!("{stem}.clean{extension}")))
}

/// `NAME.clean` for the folder `NAME`.
pub(super) fn folder_beside(folder: &Path) -> Result<PathBuf> {
    // `.` and `..` have no name of their own.
    let named = match folder.file_name() {
        Some(_) => without_final_slash(folder),
        None => folder.canonicalize().in_file(folder.display())?,
    };
    Ok(named.with_added_extension("clean"))
}

/// Each input's path below the deepest folder that holds them all, moved under `folder`.
pub(super) fn mirrored(inputs: &[Input], folder: &Path) -> Result<Vec<PathBuf>> {
    let mut root: Option<PathBuf> = None;
    let mut real_paths = Vec::new();
    for input in inputs {
        let path = own_path(input)?;
        let base = input.folder.as_deref().or(path.parent()).unwrap_or(path);
        // The parent of a bare file name is empty, and the dot makes that the current folder.
        let real_base = base.join(".").canonicalize().in_file(base.display())?;
        real_paths.push(real_base.join(path.trim_prefix(base)));
        root = match root {
            Some(root) => Some(common_ancestor(&root, &real_base)),
            None => Some(real_base),
        };
    }
    let root = root.unwrap_or_default();
    let moved = |path: &PathBuf| folder.join(path.trim_prefix(&root));
    Ok(real_paths.iter().map(moved).collect())
}

/// A name that no file has yet, so that the rows which an earlier run set aside are not lost.
pub(super) fn for_bad_rows(destination: &Destination, targets: &[Target]) -> PathBuf {
    let output = if let Destination::Path(path) = destination
        && !is_device(path)
    {
        without_final_slash(path)
    } else if let Some(first) = targets.first()
        && let Some(path) = &first.path
        && !is_device(path)
    {
        path.clone()
    } else {
        PathBuf::from("bloomgate")
    };
    let name = output.file_name().unwrap_or_default().to_string_lossy();
    let (stem, _) = split_extension(&name);
    let mut path = output.with_file_name(format!("{stem}.{BAD_ROWS_EXTENSION}"));
    let mut number = 1;
    while path.exists() {
        number += 1;
        path = output.with_file_name(format!("{stem}-{number}.{BAD_ROWS_EXTENSION}"));
    }
    path
}

/// The path of an input that is a regular file.
fn own_path(input: &Input) -> Result<&Path> {
    match &input.origin {
        Origin::Path(path) if input.bytes.is_some() => Ok(path),
        _ => Err(Error::options(message![
            format!("{} has no name to build on; pass ", input.name),
            Hint::value("write", "FILE")
        ])),
    }
}

fn without_final_slash(path: &Path) -> PathBuf {
    path.components().collect()
}

fn common_ancestor(one: &Path, other: &Path) -> PathBuf {
    let mut ancestor = PathBuf::new();
    for (component, other_component) in one.components().zip(other.components()) {
        if component != other_component {
            break;
        }
        ancestor.push(component);
    }
    ancestor
}
