//! Which files of a folder are its data. A file that might hold rows is either read or named in a
//! note.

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
    /// A file whose name gives no format.
    Unknown,
    /// A file whose name says that it is not data, although it could be.
    Doubtful,
    /// A file that is certain to hold no rows.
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
            let entry = match entry {
                Ok(entry) => entry,
                // A hidden link may lead nowhere, as an editor's lock on an open file does.
                Err(ref error)
                    if error.depth() > 0
                        && let Some(path) = error.path()
                        && is_hidden(path) =>
                {
                    listing.pass_over_hidden(path);
                    continue;
                }
                Err(error) => {
                    let name = folder.display().to_string();
                    return Err(Error::data(&name, None, error.to_string()));
                }
            };
            let kind = entry.file_type();
            if is_hidden(entry.path()) {
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
                listing.pass_over_hidden(entry.path());
            } else if kind.is_file() {
                listing.taken.push(entry.into_path());
            } else if !kind.is_dir() {
                listing.passed_over.push(entry.into_path());
            }
        }
        Ok(listing)
    }

    fn pass_over_hidden(&mut self, path: &Path) {
        if !is_housekeeping(path) {
            self.passed_over.push(path.into());
        }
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
            let within = path.strip_prefix(folder).unwrap_or(path);
            names.push(within.display().to_string());
        }
        Some(format!(
            "{}: not taken as shards: {}",
            folder.display(),
            list(&names)
        ))
    }
}

/// Whether a job that writes inputs of this `format` to a folder could have written the file at
/// `path`.
pub(crate) fn could_be_output(path: &Path, format: Option<Format>) -> bool {
    if format == Some(Format::Files) {
        return true;
    }
    match role(path) {
        Role::Shard(_) => true,
        Role::Unknown => format.is_some() && path.extension() != Some("bad-rows".as_ref()),
        Role::Doubtful | Role::ByProduct => false,
    }
}

/// The format of a shard with this name. A shard that is packed in a way that bloomgate does not
/// read has a format too, so that its reader can say so.
pub(crate) fn shard_format(name: &str) -> Option<Format> {
    let name = name.to_lowercase();
    let unpacked = [".xz", ".bz2", ".zip"]
        .iter()
        .find_map(|packing| name.strip_suffix(packing));
    Format::of_name(unpacked.unwrap_or(&name))
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn lower_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Whether the name is among [`HOUSEKEEPING`], or is that of a resource fork of macOS, an
/// unfinished output of bloomgate or a checksum of Hadoop.
pub(crate) fn is_housekeeping(path: &Path) -> bool {
    let name = lower_name(path);
    HOUSEKEEPING.contains(&name.as_str())
        || name.starts_with("._")
        || name.starts_with(".bloomgate-")
        || (name.starts_with('.') && name.ends_with(".crc"))
}

fn role(path: &Path) -> Role {
    let name = lower_name(path);
    let (stem, extension) = split_extension(&name);
    let is_document = DOCUMENTS.contains(&stem);
    let is_prose = is_document && ["", ".md"].contains(&extension);
    if is_prose || is_marker(&name) || is_description(path, &name) {
        return Role::ByProduct;
    }
    let may_be_prose = is_document && extension == ".txt";
    let may_be_marker = name.starts_with('_') && ["", ".json"].contains(&extension);
    if may_be_prose || may_be_marker {
        return Role::Doubtful;
    }
    shard_format(&name).map_or(Role::Unknown, Role::Shard)
}

/// Whether the name is that of a marker of Spark or Databricks, or of a lock file of Excel.
fn is_marker(name: &str) -> bool {
    let is_spark = ["_success", "_metadata", "_common_metadata"].contains(&name);
    // A transaction's number ends the name, so `_started_jobs.csv` is data.
    let is_transaction = name.starts_with("_started_") || name.starts_with("_committed_");
    let is_databricks = is_transaction && !name.contains('.');
    let is_checksum = name.starts_with('_') && name.ends_with(".crc");
    let is_excel_lock = name.starts_with("~$");
    is_spark || is_databricks || is_checksum || is_excel_lock
}

/// Whether the file is one of Hugging Face's descriptions. The name is not enough: a dataset that
/// is sharded by topic may well have a `state.json`.
fn is_description(path: &Path, name: &str) -> bool {
    if name == "state.json" {
        return json_object(path).is_some_and(|members| members.contains_key("_data_files"));
    }
    DESCRIPTIONS.contains(&name) && json_object(path).is_some()
}

/// The members of a small file that is one JSON object.
fn json_object(path: &Path) -> Option<serde_json::Map<String, serde_json::Value>> {
    let file = File::open(path).ok()?;
    let mut text = Vec::new();
    file.take(LARGEST_DESCRIPTION).read_to_end(&mut text).ok()?;
    serde_json::from_slice(&text).ok()
}
