//! From the paths that a user gives to files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stamp::Stamp;
use super::{Format, Input, Origin, split_extension};
use crate::error::{InFile, list};
use crate::{Dataset, Error, Result};

fn file(path: PathBuf, folder: Option<Arc<Path>>) -> Result<Input> {
    let name = path.display().to_string();
    let stamp = Stamp::of(&path).in_file(&name)?;
    let bytes = stamp.as_ref().map(Stamp::bytes);
    Ok(Input { name, origin: Origin::Path(path), folder, bytes, stamp })
}

pub(super) fn add(path: &Path, dataset: &mut Dataset) -> Result<()> {
    let name = path.to_string_lossy();
    if name == "-" {
        dataset.inputs.push(Input::new("stdin", Origin::Stdin));
    } else if path.is_dir() {
        let (folder, mut files) = (Arc::<Path>::from(path), files_under(path)?);
        if dataset.options.format != Some(Format::Files) {
            files = shards(&name, files, dataset)?;
        }
        if files.is_empty() {
            return Err(Error::data(
                &name,
                None,
                "this folder has no data files; to compare files by content, pass --files",
            ));
        }
        for path in files {
            dataset.inputs.push(file(path, Some(folder.clone()))?);
        }
    } else if !path.exists() && name.contains(['*', '?', '[']) {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(&name, options).map_err(|error| Error::data(&name, None, error))?;
        let mut matches = matches.collect::<Result<Vec<_>, _>>().map_err(io::Error::from).in_file(&name)?;
        // `**` names a folder's files as well as the folder.
        matches.retain(|found| !(found.is_dir() && name.contains("**")));
        if matches.is_empty() {
            return Err(Error::data(&name, None, "no file matches this pattern"));
        }
        matches.iter().try_for_each(|found| add(found, dataset))?;
    } else {
        dataset.inputs.push(file(path.into(), None)?);
    }
    Ok(())
}

/// Every file under `folder` that is not hidden, sorted by name.
pub(crate) fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
    {
        let entry = entry.map_err(|error| Error::data(&folder.display().to_string(), None, error))?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What Hugging Face, Spark, Excel and people leave beside their shards.
fn is_by_product(path: &Path) -> bool {
    const STEMS: [&str; 8] =
        ["readme", "license", "licence", "changelog", "dataset_info", "dataset_infos", "dataset_dict", "state"];
    let name = lower_name(path);
    let (stem, extension) = split_extension(&name);
    let is_marker = name.starts_with('_') && ["", ".json", ".crc"].contains(&extension);
    is_marker || name.starts_with("~$") || (STEMS.contains(&stem) && ["", ".md", ".txt", ".json"].contains(&extension))
}

/// The data files among `files`. Any others are named in a note, unless they are by-products.
fn shards(folder: &str, mut files: Vec<PathBuf>, dataset: &mut Dataset) -> Result<Vec<PathBuf>> {
    files.retain(|path| !is_by_product(path));
    // One that is compressed in a way that we do not read is a shard too, and its reader says so.
    let format = |path: &PathBuf| {
        let name = lower_name(path);
        Format::of_name([".xz", ".bz2", ".zip"].iter().find_map(|packed| name.strip_suffix(packed)).unwrap_or(&name))
    };
    // Beside tables, a text file is a list of labels or a note.
    let has_tables = files.iter().any(|path| format(path).is_some_and(|format| format != Format::Txt));
    let (mut shards, mut others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|path| format(path).is_some_and(|format| format != Format::Txt || !has_tables));
    if shards.is_empty() && dataset.options.format.is_some() {
        shards = std::mem::take(&mut others);
    }
    if !others.is_empty() {
        let names: Vec<_> =
            others.iter().map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string()).collect();
        dataset.notes.push(format!("{folder}: not taken as shards: {}", list(&names)));
    }
    Ok(shards)
}
