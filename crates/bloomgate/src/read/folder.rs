//! Which files of a folder are its data. A file that might hold rows is either read or named in a note.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Format, split_extension};
use crate::error::list;
use crate::{Error, Result};

/// Hidden names that version control, caches and file managers leave in any folder.
const HOUSEKEEPING: [&str; 8] = [
    ".git",
    ".gitattributes",
    ".gitignore",
    ".gitkeep",
    ".hg",
    ".svn",
    ".cache",
    ".ds_store",
];
/// The stems of files that describe a dataset to people.
const DOCUMENTS: [&str; 4] = ["readme", "license", "licence", "changelog"];
/// What Hugging Face writes beside the shards of a saved dataset, apart from `state.json`.
const DESCRIPTIONS: [&str; 3] = [
    "dataset_info.json",
    "dataset_infos.json",
    "dataset_dict.json",
];
/// A larger JSON file is data, whatever it is called.
const LARGEST_DESCRIPTION: u64 = 16 << 20;

/// The contents of a folder, at any depth, sorted by name.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    /// The files that are read.
    pub(crate) taken: Vec<PathBuf>,
    /// What is not read although it might hold rows.
    passed_over: Vec<PathBuf>,
}

/// What a visible file in a folder of shards is.
enum Role {
    Shard(Format),
    /// Its name gives no format.
    Unknown,
    /// Its name says that it is not data, but it could be.
    Doubtful,
    /// It is certain to hold no rows.
    ByProduct,
}

impl Listing {
    /// Every regular file that is not hidden.
    pub(crate) fn of_files(folder: &Path) -> Result<Self> {
        let mut listing = Self::default();
        let mut entries = walkdir::WalkDir::new(folder)
            .follow_links(true)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| {
                Error::data(&folder.display().to_string(), None, error.to_string())
            })?;
            let kind = entry.file_type();
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if is_hidden {
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
                if !is_housekeeping(entry.path()) {
                    listing.passed_over.push(entry.into_path());
                }
            } else if kind.is_file() {
                listing.taken.push(entry.into_path());
            } else if !kind.is_dir() {
                listing.passed_over.push(entry.into_path());
            }
        }
        Ok(listing)
    }

    /// The inputs that `folder` stands for when the user asked for `format`.
    pub(crate) fn of_inputs(folder: &Path, format: Option<Format>) -> Result<Self> {
        let mut listing = Self::of_files(folder)?;
        if format == Some(Format::Files) {
            return Ok(listing);
        }
        let mut shards = Vec::new();
        let mut text_files = Vec::new();
        let mut unknown = Vec::new();
        for path in std::mem::take(&mut listing.taken) {
            match role(&path) {
                Role::Shard(Format::Txt) => text_files.push(path),
                Role::Shard(_) => shards.push(path),
                Role::Unknown => unknown.push(path),
                Role::Doubtful => listing.passed_over.push(path),
                Role::ByProduct => {}
            }
        }
        // Beside tables, a text file is a list of labels or a note.
        if shards.is_empty() {
            shards.append(&mut text_files);
        }
        if shards.is_empty() && format.is_some() {
            shards.append(&mut unknown);
        }
        listing.taken = shards;
        listing.passed_over.append(&mut text_files);
        listing.passed_over.append(&mut unknown);
        listing.passed_over.sort();
        Ok(listing)
    }

    /// Names what was passed over in `folder`, if anything was.
    pub(super) fn note(&self, folder: &Path) -> Option<String> {
        if self.passed_over.is_empty() {
            return None;
        }
        let mut names = Vec::new();
        for path in &self.passed_over {
            names.push(
                path.strip_prefix(folder)
                    .unwrap_or(path)
                    .display()
                    .to_string(),
            );
        }
        Some(format!(
            "{}: not taken as shards: {}",
            folder.display(),
            list(&names)
        ))
    }
}

/// Whether a job that writes inputs of this `format` to a folder could have written the file at `path`.
pub(crate) fn could_be_output(path: &Path, format: Option<Format>) -> bool {
    if format == Some(Format::Files) {
        return true;
    }
    match role(path) {
        Role::Shard(_) => true,
        Role::Unknown => {
            format.is_some()
                && path
                    .extension()
                    .is_none_or(|extension| extension != "bad-rows")
        }
        Role::Doubtful | Role::ByProduct => false,
    }
}

/// The format of a shard with this name. A shard that is packed in a way that bloomgate does not read has
/// one too, so that its reader can say so.
pub(crate) fn shard_format(name: &str) -> Option<Format> {
    let name = name.to_lowercase();
    let unpacked = [".xz", ".bz2", ".zip"]
        .iter()
        .find_map(|packing| name.strip_suffix(packing));
    Format::of_name(unpacked.unwrap_or(&name))
}

fn lower_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Besides [`HOUSEKEEPING`]: macOS's resource forks, Hadoop's checksums and bloomgate's unfinished outputs.
pub(crate) fn is_housekeeping(path: &Path) -> bool {
    let name = lower_name(path);
    HOUSEKEEPING.contains(&&*name)
        || name.starts_with("._")
        || name.starts_with(".bloomgate-")
        || (name.starts_with('.') && name.ends_with(".crc"))
}

fn role(path: &Path) -> Role {
    let name = lower_name(path);
    let (stem, extension) = split_extension(&name);
    let is_document = DOCUMENTS.contains(&stem);
    if is_marker(&name)
        || is_description(path, &name)
        || (is_document && ["", ".md"].contains(&extension))
    {
        return Role::ByProduct;
    }
    if (is_document && extension == ".txt")
        || (name.starts_with('_') && ["", ".json"].contains(&extension))
    {
        return Role::Doubtful;
    }
    shard_format(&name).map_or(Role::Unknown, Role::Shard)
}

/// The markers of Spark and Databricks, and Excel's lock files.
fn is_marker(name: &str) -> bool {
    ["_success", "_metadata", "_common_metadata"].contains(&name)
        || ["_started_", "_committed_", "~$"]
            .iter()
            .any(|start| name.starts_with(start))
        || (name.starts_with('_') && name.ends_with(".crc"))
}

/// Whether the file is one of Hugging Face's descriptions. Its name is not enough: a dataset that is sharded
/// by topic may well have a `state.json`.
fn is_description(path: &Path, name: &str) -> bool {
    let is_state = name == "state.json";
    if !is_state && !DESCRIPTIONS.contains(&name) {
        return false;
    }
    let mut text = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_DESCRIPTION).read_to_end(&mut text));
    match (read, serde_json::from_slice(&text)) {
        (Ok(_), Ok(serde_json::Value::Object(members))) => {
            !is_state || members.contains_key("_data_files")
        }
        _ => false,
    }
}
