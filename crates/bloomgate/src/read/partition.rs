//! Columns that exist only in folders' names, as in `label=1/part.parquet`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf, absolute};

use super::{Input, Origin};

/// A folder called `column=value`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Partition {
    column: String,
    value: String,
}

/// A column that `inputs` have only in their paths.
///
/// Such a column is any partition inside a folder that the user named, and any partition that some
/// inputs are in and others are not. A partition above all inputs tells no rows apart.
pub(super) fn column(inputs: &[Input]) -> Option<String> {
    let mut parents = BTreeSet::new();
    for input in inputs {
        let Origin::Path(path) = &input.origin else {
            continue;
        };
        let Some(parent) = path.parent() else {
            continue;
        };
        if let Some(folder) = &input.folder
            && let Ok(within) = parent.strip_prefix(folder)
            && let Some(partition) = partitions(within).pop_first()
        {
            return Some(partition.column);
        }
        if input.stamp.is_some() {
            // The parent of a bare file name is empty, which names no folder.
            parents.insert(Path::new(".").join(parent));
        }
    }
    // A partition's name may be that of a link, or that of the folder which a link leads to.
    let as_named = parents.iter().filter_map(|parent| absolute(parent).ok());
    let as_stored = parents
        .iter()
        .filter_map(|parent| parent.canonicalize().ok());
    differing_column(as_named).or_else(|| differing_column(as_stored))
}

/// The column of a partition that some of `folders` lie in and others do not.
fn differing_column(mut folders: impl Iterator<Item = PathBuf>) -> Option<String> {
    let first = partitions(&folders.next()?);
    for folder in folders {
        if let Some(partition) = first.symmetric_difference(&partitions(&folder)).next() {
            return Some(partition.column.clone());
        }
    }
    None
}

/// The partitions that `folder` is or lies in.
fn partitions(folder: &Path) -> BTreeSet<Partition> {
    let mut names = Vec::new();
    for component in folder.components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy()),
            Component::ParentDir => {
                names.pop();
            }
            _ => {}
        }
    }
    let mut partitions = BTreeSet::new();
    for name in names {
        if let Some((column, value)) = name.split_once('=') {
            partitions.insert(Partition {
                column: column.into(),
                value: value.into(),
            });
        }
    }
    partitions
}
