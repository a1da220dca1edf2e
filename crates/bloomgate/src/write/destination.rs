//! Where the user wants the kept rows, and which files that means.

use std::path::{Path, PathBuf};

use super::naming;
use super::target::{Target, is_device};
use crate::read::Compression;
use crate::{Dataset, Format, Result};

/// Where a job puts the rows that it keeps.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Destination {
    /// Nowhere: a dry run.
    #[default]
    Nowhere,
    /// Standard output.
    Stdout,
    /// A file, whose extension gives the format, or a folder that mirrors the shards.
    Path(PathBuf),
    /// The end of a file.
    Append(PathBuf),
    /// `NAME.clean.EXT` beside each file, or `NAME.clean/` beside a folder.
    Beside,
}

impl Destination {
    /// Whether the destination is a pipe or a device, which can be written only once.
    pub(crate) fn is_stream(&self) -> bool {
        match self {
            Self::Stdout => true,
            Self::Path(path) | Self::Append(path) => is_device(path),
            Self::Nowhere | Self::Beside => false,
        }
    }

    /// Whether a stream in `dataset` must be saved before it is written here. Only text can be
    /// streamed, in or out, and a conversion must see all rows first.
    pub(crate) fn converts(&self, dataset: &Dataset) -> bool {
        let wanted = match self {
            Self::Path(path) | Self::Append(path) => Format::of_name(&path.to_string_lossy()),
            Self::Nowhere | Self::Stdout | Self::Beside => None,
        };
        for (index, input) in dataset.inputs.iter().enumerate() {
            let is_stream = input.bytes.is_none();
            if is_stream && !can_stream(dataset.format_of(index), wanted) {
                return true;
            }
        }
        false
    }

    /// Whether `dataset` is text of one format that is written here as it is read. A conversion
    /// does not count, since it learns the columns in an earlier pass.
    pub(crate) fn copies_lines(&self, dataset: &Dataset) -> Result<bool> {
        let format = dataset.format_of(0);
        if format.is_some_and(|format| !format.is_text() || format == Format::Json) {
            return Ok(false);
        }
        if (1..dataset.inputs.len()).any(|input| dataset.format_of(input) != format) {
            return Ok(false);
        }
        let targets = self.targets(dataset)?;
        Ok(targets.iter().all(|target| target.format.is_none()))
    }

    /// A file with content that writing `dataset` here would replace.
    pub(crate) fn replaced(&self, dataset: &Dataset) -> Result<Option<PathBuf>> {
        for target in self.targets(dataset)? {
            if !target.is_live()
                && let Some(path) = target.path
                && path.metadata().is_ok_and(|file| file.len() > 0)
            {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// The files that take the rows of `dataset`: none, one for all inputs, or one for each.
    pub(super) fn targets(&self, dataset: &Dataset) -> Result<Vec<Target>> {
        let inputs = &dataset.inputs;
        match self {
            Self::Nowhere => Ok(Vec::new()),
            Self::Stdout => Ok(vec![Target::stdout()]),
            Self::Append(path) => {
                let mut target = Target::for_rows(path, inputs);
                target.append = true;
                Ok(vec![target])
            }
            Self::Path(path) if means_folder(path, dataset) => {
                let paths = naming::mirrored(inputs, path)?;
                Ok(target_for_each_input(dataset, &paths))
            }
            Self::Path(path) if has_files_as_rows(dataset) => {
                let mut list_of_files = Target::file(path);
                list_of_files.format.get_or_insert(Format::Csv);
                Ok(vec![list_of_files])
            }
            Self::Path(path) => Ok(vec![Target::for_rows(path, inputs)]),
            Self::Beside => {
                let paths: Vec<_> = inputs.iter().map(naming::beside).collect::<Result<_>>()?;
                Ok(target_for_each_input(dataset, &paths))
            }
        }
    }
}

/// Whether rows can be written as they arrive. A format that no name gives is `None`.
fn can_stream(given: Option<Format>, wanted: Option<Format>) -> bool {
    match (given, wanted) {
        (Some(given), Some(wanted)) => given == wanted && given.is_text(),
        (Some(only), None) | (None, Some(only)) => only.is_text(),
        (None, None) => true,
    }
}

fn has_files_as_rows(dataset: &Dataset) -> bool {
    dataset.options.format == Some(Format::Files)
}

/// Whether the user means a folder by `path`, which may not exist yet.
fn means_folder(path: &Path, dataset: &Dataset) -> bool {
    let name = path.to_string_lossy();
    if path.is_dir() || name.ends_with(std::path::is_separator) {
        return true;
    }
    let inputs = &dataset.inputs;
    let is_sharded = inputs.len() > 1 || inputs.iter().any(|input| input.folder.is_some());
    let has_extension = Format::of_name(&name).is_some() || Compression::of_name(&name).is_some();
    is_sharded && !has_extension && !is_device(path)
}

/// `paths` has one path for each input of `dataset`.
fn target_for_each_input(dataset: &Dataset, paths: &[PathBuf]) -> Vec<Target> {
    let mut targets = Vec::with_capacity(paths.len());
    for (path, input) in paths.iter().zip(&dataset.inputs) {
        if has_files_as_rows(dataset) {
            targets.push(Target::verbatim(path));
        } else {
            targets.push(Target::for_rows(path, std::slice::from_ref(input)));
        }
    }
    targets
}
