//! Finds a folder's splits by their usual names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Splits;
use crate::error::{InFile, list};
use crate::read::{is_housekeeping, shard_format};
use crate::{Dataset, Error, Format, ReadOptions, Result};

/// In the order in which splits are checked.
const NAMES: [&[&str]; 3] = [
    &["train", "training", "trainset"],
    &[
        "val",
        "valid",
        "validation",
        "dev",
        "eval",
        "devset",
        "valset",
    ],
    &["test", "testing", "testset", "holdout", "heldout"],
];

const TRAIN: usize = 0;
const TEST: usize = 2;

/// Each split's place in `NAMES`: by its file's name, or by its folders' if those give every split one.
fn roles(splits: &Splits) -> Vec<Option<usize>> {
    let paths: Vec<Vec<_>> = splits
        .iter()
        .map(|(name, _)| name.split(std::path::is_separator).collect())
        .collect();
    let is_shared = |at: &usize| {
        paths
            .iter()
            .all(|path| at + 1 < path.len() && path[*at] == paths[0][*at])
    };
    let shared = (0..).take_while(is_shared).count();
    let roles = |depth| -> Vec<_> {
        let parts = paths.iter().map(|path| {
            path[shared..]
                .iter()
                .rev()
                .filter(|part| !part.is_empty())
                .take(depth)
        });
        parts
            .map(|mut parts| Some(parts.find_map(|part| role(part))?.0))
            .collect()
    };
    Some(roles(usize::MAX))
        .filter(|by_folder| !by_folder.contains(&None))
        .unwrap_or_else(|| roles(1))
}

/// Training splits first and test splits last, whatever order a shell or a dict gave them in, since it is the
/// later split that keeps a shared row. One with a name of its own stays behind the split before it.
pub(super) fn in_order(splits: Vec<(String, Dataset)>) -> Vec<(String, Dataset)> {
    let mut roles = roles(&splits);
    let lacks_training =
        roles[0].is_none() || roles.contains(&Some(TEST)) && !roles.contains(&Some(TRAIN));
    if lacks_training && let Some(unnamed) = roles.iter().position(Option::is_none) {
        roles[unnamed] = Some(TRAIN);
    }
    let ranks = roles.into_iter().scan(TRAIN, |last, role| {
        *last = role.unwrap_or((*last).min(TEST - 1));
        Some(*last)
    });
    let mut ranked: Vec<_> = ranks.zip(splits).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, split)| split).collect()
}

/// The place in `NAMES` and the name itself, if just one word of `file` is such a name.
fn role(file: &str) -> Option<(usize, String)> {
    let lowered = file.to_lowercase();
    let words = lowered.split(|sign: char| !sign.is_alphabetic());
    let mut roles = words.filter_map(|word| {
        Some((
            NAMES.iter().position(|names| names.contains(&word))?,
            word.to_string(),
        ))
    });
    roles
        .next()
        .filter(|(first, _)| roles.all(|(other, _)| other == *first))
}

/// Data that is not taken as a split is added to `others`.
fn look_in(
    folder: &Path,
    any_format: bool,
    others: &mut Vec<String>,
) -> Result<BTreeMap<(usize, String), Vec<PathBuf>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for entry in folder.read_dir().in_file(folder.display())? {
        let entry = entry.in_file(folder.display())?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        let is_data = path.is_dir() || any_format || shard_format(&name).is_some();
        let has_manifest =
            || folder.join("manifest.json").is_file() && folder.join("removed").is_dir();
        let is_evidence = ["manifest.json", "removed"].contains(&&*name) && has_manifest();
        if is_evidence || is_housekeeping(&path) || name.starts_with("~$") {
            continue;
        }
        // What `prep` writes beside a split is not another split.
        let is_set_aside =
            name.contains(".clean.") || name.ends_with(".clean") || name.starts_with(['.', '~']);
        match role(&name) {
            Some(role) if is_data && !is_set_aside => found.entry(role).or_default().push(path),
            // A file in an unknown format is worth naming if it is called like a split.
            Some(_) => others.push(name),
            None if is_data => others.push(name),
            None => {}
        }
    }
    Ok(found)
}

/// The files, shards or folders called train, validation and test in `folder` or its `data`, in that
/// order. If there are none, the folder is one split.
pub fn find_splits(folder: &Path, options: &ReadOptions) -> Result<Vec<(String, Dataset)>> {
    let any_format = options.format.is_some_and(|format| format != Format::Files);
    let mut others = Vec::new();
    let mut found = look_in(folder, any_format, &mut others)?;
    if found.is_empty() && folder.join("data").is_dir() {
        others.retain(|name| name != "data");
        found = look_in(&folder.join("data"), any_format, &mut others)?;
    }
    if found.is_empty() {
        return Ok(vec![(
            folder.display().to_string(),
            Dataset::open_with([folder], options.clone())?,
        )]);
    }
    let open = |((_, name), mut paths): ((usize, String), Vec<PathBuf>)| {
        paths.sort();
        let files: Vec<_> = paths
            .iter()
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .collect();
        // Shards differ only in their numbers, and perhaps a digest after them.
        let pattern = |file: &String| {
            (
                file.split(|sign: char| sign.is_ascii_digit())
                    .next()
                    .map(String::from),
                Format::of_name(file),
            )
        };
        if files.iter().any(|file| pattern(file) != pattern(&files[0])) {
            let problem = format!(
                "any of {} could be the {name} split; name each split, as in {name}=FILE",
                list(&files)
            );
            return Err(Error::data(&folder.display().to_string(), None, problem));
        }
        Ok((name, Dataset::open_with(paths, options.clone())?))
    };
    let mut splits = found.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    others.sort();
    splits[0].1.notes.extend((!others.is_empty()).then(|| {
        format!(
            "not audited, since they were not taken as splits: {}",
            list(&others)
        )
    }));
    Ok(splits)
}
