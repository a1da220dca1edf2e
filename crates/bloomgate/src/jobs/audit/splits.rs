//! Finds a folder's splits by their usual names, and puts splits in order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Splits;
use crate::error::{InFile, list};
use crate::read::{is_housekeeping, shard_format};
use crate::{Dataset, Error, Format, ReadOptions, Result};

/// What a split is for, in the order in which splits are checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Train,
    Validation,
    Test,
}

impl Purpose {
    fn of_word(word: &str) -> Option<Self> {
        match word {
            "train" | "training" | "trainset" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" | "eval" | "devset" | "valset" => {
                Some(Self::Validation)
            }
            "test" | "testing" | "testset" | "holdout" | "heldout" => Some(Self::Test),
            _ => None,
        }
    }
}

/// The word of a file's name that makes the file a split.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SplitName {
    purpose: Purpose,
    word: String,
}

impl SplitName {
    /// `None` if no word of `file` names a split, or if its words name different purposes.
    fn in_name(file: &str) -> Option<Self> {
        let mut found: Option<Self> = None;
        for word in file
            .to_lowercase()
            .split(|sign: char| !sign.is_alphabetic())
        {
            let Some(purpose) = Purpose::of_word(word) else {
                continue;
            };
            if found
                .get_or_insert_with(|| Self {
                    purpose,
                    word: word.into(),
                })
                .purpose
                != purpose
            {
                return None;
            }
        }
        found
    }
}

/// Each split's purpose: by its file's name, or by its folders' names if those give every split one.
fn purposes(splits: &Splits) -> Vec<Option<Purpose>> {
    let paths: Vec<Vec<&str>> = splits
        .iter()
        .map(|(name, _)| name.split(std::path::is_separator).collect())
        .collect();
    let is_shared_folder = |&depth: &usize| {
        paths
            .iter()
            .all(|path| depth + 1 < path.len() && path[depth] == paths[0][depth])
    };
    let shared_folders = (0..).take_while(is_shared_folder).count();
    let within = |levels: usize| -> Vec<Option<Purpose>> {
        let purpose = |path: &Vec<&str>| {
            let upwards = path[shared_folders..]
                .iter()
                .rev()
                .filter(|part| !part.is_empty());
            let name = upwards
                .take(levels)
                .find_map(|part| SplitName::in_name(part))?;
            Some(name.purpose)
        };
        paths.iter().map(purpose).collect()
    };
    let by_folder = within(usize::MAX);
    if by_folder.contains(&None) {
        within(1)
    } else {
        by_folder
    }
}

/// Training splits first and test splits last, whatever order a shell or a dict gave them in, since
/// it is the later split that keeps a shared row. A split with another name stays behind the split before it.
pub(super) fn in_order(splits: Vec<(String, Dataset)>) -> Vec<(String, Dataset)> {
    let mut purposes = purposes(&splits);
    let has_only_test =
        purposes.contains(&Some(Purpose::Test)) && !purposes.contains(&Some(Purpose::Train));
    if (purposes[0].is_none() || has_only_test)
        && let Some(unnamed) = purposes.iter().position(Option::is_none)
    {
        purposes[unnamed] = Some(Purpose::Train);
    }
    let mut ranked = Vec::new();
    let mut last = Purpose::Train;
    for (purpose, split) in purposes.into_iter().zip(splits) {
        last = purpose.unwrap_or(last.min(Purpose::Validation));
        ranked.push((last, split));
    }
    ranked.sort_by_key(|(purpose, _)| *purpose);
    ranked.into_iter().map(|(_, split)| split).collect()
}

/// What a folder holds.
#[derive(Default)]
struct Contents {
    splits: BTreeMap<SplitName, Vec<PathBuf>>,
    /// The names of the data that is not taken as a split.
    others: Vec<String>,
}

impl Contents {
    /// With `any_format`, a file is data whatever its extension.
    fn add(&mut self, folder: &Path, any_format: bool) -> Result<()> {
        let is_audit_output =
            folder.join("manifest.json").is_file() && folder.join("removed").is_dir();
        for entry in folder.read_dir().in_file(folder.display())? {
            let entry = entry.in_file(folder.display())?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            let is_evidence = is_audit_output && ["manifest.json", "removed"].contains(&&*name);
            if is_evidence || is_housekeeping(&path) || name.starts_with("~$") {
                continue;
            }
            let is_data = path.is_dir() || any_format || shard_format(&name).is_some();
            // What `prep` writes beside a split is not another split.
            let is_set_aside = name.contains(".clean.")
                || name.ends_with(".clean")
                || name.starts_with(['.', '~']);
            match SplitName::in_name(&name) {
                Some(split) if is_data && !is_set_aside => {
                    self.splits.entry(split).or_default().push(path)
                }
                // A file in an unknown format is worth naming if it is called like a split.
                Some(_) => self.others.push(name),
                None if is_data => self.others.push(name),
                None => {}
            }
        }
        Ok(())
    }
}

/// Shards differ only in their numbers, and perhaps in a digest after them.
fn are_shards(one: &str, other: &str) -> bool {
    let is_digit = |sign: char| sign.is_ascii_digit();
    one.split(is_digit).next() == other.split(is_digit).next()
        && Format::of_name(one) == Format::of_name(other)
}

/// The files, shards or folders called train, validation and test in `folder` or its `data`, in that
/// order. If there are none, the folder is one split.
pub fn find_splits(folder: &Path, options: &ReadOptions) -> Result<Vec<(String, Dataset)>> {
    let any_format = options.format.is_some_and(|format| format != Format::Files);
    let mut contents = Contents::default();
    contents.add(folder, any_format)?;
    if contents.splits.is_empty() && folder.join("data").is_dir() {
        contents.others.retain(|name| name != "data");
        contents.add(&folder.join("data"), any_format)?;
    }
    if contents.splits.is_empty() {
        let whole = Dataset::open_with([folder], options.clone())?;
        return Ok(vec![(folder.display().to_string(), whole)]);
    }

    let mut splits = Vec::new();
    for (SplitName { word: name, .. }, mut paths) in contents.splits {
        paths.sort();
        let file_name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let files: Vec<String> = paths.iter().map(file_name).collect();
        if !files
            .array_windows()
            .all(|[one, next]| are_shards(one, next))
        {
            let problem = format!(
                "any of {} could be the {name} split; name each split, as in {name}=FILE",
                list(&files)
            );
            return Err(Error::data(&folder.display().to_string(), None, problem));
        }
        splits.push((name, Dataset::open_with(paths, options.clone())?));
    }
    if let Some((_, first)) = splits.first_mut()
        && !contents.others.is_empty()
    {
        contents.others.sort();
        first.notes.push(format!(
            "not audited, since they were not taken as splits: {}",
            list(&contents.others)
        ));
    }
    Ok(splits)
}
