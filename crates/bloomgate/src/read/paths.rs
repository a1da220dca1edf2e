//! From the paths that a user gives to files.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Dataset, Input, Listing};
use crate::error::InFile;
use crate::message::message;
use crate::{Error, Hint, Result};

impl Dataset {
    /// Adds the inputs that `path` stands for, as the user typed it.
    pub(super) fn add(&mut self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy();
        if name == "-" {
            self.inputs.push(Input::stdin());
            Ok(())
        } else if !path.exists() && name.contains(['*', '?', '[']) {
            self.add_glob(&name)
        } else {
            self.add_file_or_folder(path)
        }
    }

    fn add_file_or_folder(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            return self.add_folder(path);
        }
        self.inputs.push(Input::at(path.into(), None)?);
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let listing = Listing::of_inputs(folder, self.options.format)?;
        if listing.taken.is_empty() {
            let problem = message![
                "this folder has no data files; to compare files by content, pass ",
                Hint::Switch("files"),
            ];
            return Err(Error::data(&folder.to_string_lossy(), None, problem));
        }
        if let Some(note) = listing.note(folder) {
            self.notes.push(note);
        }
        let folder = Arc::<Path>::from(folder);
        for path in listing.taken {
            self.inputs.push(Input::at(path, Some(folder.clone()))?);
        }
        Ok(())
    }

    fn add_glob(&mut self, pattern: &str) -> Result<()> {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let search = glob::glob_with(pattern, options)
            .map_err(|error| Error::data(pattern, None, error.to_string()))?;
        let mut matches = Vec::new();
        for found in search {
            matches.push(found.map_err(io::Error::from).in_file(pattern)?);
        }
        // `**` names a folder's files as well as the folder.
        if pattern.contains("**") {
            matches.retain(|found| !found.is_dir());
        }
        if matches.is_empty() {
            return Err(Error::data(pattern, None, "no file matches this pattern"));
        }
        self.has_glob = true;
        for found in &matches {
            self.add_file_or_folder(found)?;
        }
        Ok(())
    }
}
