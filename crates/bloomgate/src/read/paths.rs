//! From the paths that a user gives to files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stamp::Stamp;
use super::{Input, Listing, Origin};
use crate::error::InFile;
use crate::{Dataset, Error, Result};

fn file(path: PathBuf, folder: Option<Arc<Path>>) -> Result<Input> {
    let name = path.display().to_string();
    let stamp = Stamp::of(&path).in_file(&name)?;
    let bytes = stamp.as_ref().map(Stamp::bytes);
    Ok(Input {
        name,
        origin: Origin::Path(path),
        folder,
        bytes,
        stamp,
    })
}

pub(super) fn add(path: &Path, dataset: &mut Dataset) -> Result<()> {
    let name = path.to_string_lossy();
    if name == "-" {
        dataset.inputs.push(Input::new("stdin", Origin::Stdin));
    } else if path.is_dir() {
        let listing = Listing::of_inputs(path, dataset.options.format)?;
        dataset.notes.extend(listing.note(path));
        if listing.taken.is_empty() {
            return Err(Error::data(
                &name,
                None,
                "this folder has no data files; to compare files by content, pass --files",
            ));
        }
        let folder = Arc::<Path>::from(path);
        for path in listing.taken {
            dataset.inputs.push(file(path, Some(folder.clone()))?);
        }
    } else if !path.exists() && name.contains(['*', '?', '[']) {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let matches = glob::glob_with(&name, options)
            .map_err(|error| Error::data(&name, None, error.to_string()))?;
        let mut matches = matches
            .collect::<Result<Vec<_>, _>>()
            .map_err(io::Error::from)
            .in_file(&name)?;
        // `**` names a folder's files as well as the folder.
        matches.retain(|found| !(found.is_dir() && name.contains("**")));
        if matches.is_empty() {
            return Err(Error::data(&name, None, "no file matches this pattern"));
        }
        dataset.has_glob = true;
        matches.iter().try_for_each(|found| add(found, dataset))?;
    } else {
        dataset.inputs.push(file(path.into(), None)?);
    }
    Ok(())
}
