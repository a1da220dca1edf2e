//! Which files a job writes, and that none of them is one that it reads.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf, absolute};

use crate::error::{InFile, list};
use crate::read::{Compression, Input, Listing, Origin, could_be_output, split_extension};
use crate::system::{identity, unbuffered};
use crate::{Dataset, Error, Format, Result};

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

#[derive(Debug, Clone, Default)]
pub(super) struct Target {
    /// `None` is standard output.
    pub(super) path: Option<PathBuf>,
    pub(super) compression: Option<Compression>,
    /// The format that its name asks for, if that is not the one of the input's name.
    pub(super) format: Option<Format>,
    pub(super) append: bool,
    /// The folders above it that did not exist when the job began, deepest first.
    pub(super) new_folders: Vec<PathBuf>,
}

impl Target {
    pub(super) fn file(path: &Path) -> Self {
        let name = path.to_string_lossy();
        Self {
            path: Some(path.into()),
            compression: Compression::of_name(&name),
            format: Format::of_name(&name),
            append: false,
            new_folders: path
                .ancestors()
                .skip(1)
                .take_while(|above| !above.exists())
                .map(PathBuf::from)
                .collect(),
        }
    }

    fn for_rows(path: &Path, inputs: &[Input]) -> Self {
        let target = Self::file(path);
        let renamed = inputs
            .iter()
            .any(|input| Format::of_name(&input.name) != target.format);
        Self {
            format: target.format.filter(|_| renamed),
            ..target
        }
    }

    pub(super) fn name(&self) -> String {
        self.path
            .as_ref()
            .map_or("stdout".into(), |path| path.display().to_string())
    }

    pub(super) fn is_live(&self) -> bool {
        self.append || self.path.as_ref().is_none_or(|path| is_device(path))
    }
}

/// A pipe or a device is written to, never replaced. So is a file that the shell opened for us.
pub(super) fn is_device(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name));
    is_descriptor
        || path
            .metadata()
            .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

impl Destination {
    /// Whether a stream in `dataset` must be saved before it is written here: because it or its
    /// output is in a format that cannot be streamed, or because a conversion must see all rows first.
    pub(crate) fn converts(&self, dataset: &Dataset) -> bool {
        let wanted = if let Self::Path(path) | Self::Append(path) = self {
            Format::of_name(&path.to_string_lossy())
        } else {
            None
        };
        (0..dataset.inputs.len())
            .filter(|&input| dataset.inputs[input].bytes.is_none())
            .any(|input| {
                let given = dataset.format_of(input);
                given
                    .into_iter()
                    .chain(wanted)
                    .any(|format| !format.is_text())
                    || given.zip(wanted).is_some_and(|(a, b)| a != b)
            })
    }

    /// Whether `dataset` is text of one format that is written here as it is read. A conversion is not: it
    /// learns the columns in an earlier pass.
    pub(crate) fn copies_lines(&self, dataset: &Dataset) -> Result<bool> {
        let format = dataset.format_of(0);
        if format.is_some_and(|format| !format.is_text() || format == Format::Json) {
            return Ok(false);
        }
        let has_one_format =
            (1..dataset.inputs.len()).all(|input| dataset.format_of(input) == format);
        Ok(has_one_format
            && self
                .targets(dataset)?
                .iter()
                .all(|target| target.format.is_none()))
    }

    /// A file with content that writing `dataset` here would replace.
    pub(crate) fn replaced(&self, dataset: &Dataset) -> Result<Option<PathBuf>> {
        let replaced = self
            .targets(dataset)?
            .into_iter()
            .filter(|target| !target.is_live())
            .filter_map(|target| target.path);
        Ok({ replaced }.find(|path| path.metadata().is_ok_and(|file| file.len() > 0)))
    }

    /// The folders that are filled with the shards of `dataset`. A single file that is written into a folder
    /// makes no claim on the rest of that folder.
    fn folders(&self, dataset: &Dataset) -> Result<BTreeSet<PathBuf>> {
        let mut folders = BTreeSet::new();
        let input_folders: BTreeSet<_> = dataset
            .inputs
            .iter()
            .filter_map(|input| input.folder.as_deref())
            .collect();
        match self {
            Self::Path(path)
                if dataset.inputs.len() > 1 || dataset.has_glob || !input_folders.is_empty() =>
            {
                folders.insert(path.clone());
            }
            Self::Beside => {
                for folder in input_folders {
                    folders.insert(folder_beside(folder)?);
                }
            }
            _ => {}
        }
        folders.retain(|folder| folder.is_dir());
        Ok(folders)
    }

    /// Refuses to write the shards of `dataset` into a folder where they would lie among an earlier run's.
    /// Nothing shows who wrote those files, so they are never deleted.
    ///
    /// `outputs` and `inputs` are all that the job writes and reads.
    pub(crate) fn check_no_stale_files(
        &self,
        dataset: &Dataset,
        outputs: &[&Path],
        inputs: &[&Dataset],
    ) -> Result<()> {
        let of_path = |path: &Path| identity(path.metadata(), path);
        let own_files = LazyCell::new(|| {
            let read = inputs
                .iter()
                .flat_map(|dataset| &dataset.inputs)
                .filter_map(Input::path);
            read.chain(outputs.iter().copied())
                .filter_map(of_path)
                .collect::<HashSet<_>>()
        });
        for folder in self.folders(dataset)? {
            let mut stale = Vec::new();
            for path in Listing::of_files(&folder)?.taken {
                let is_own = of_path(&path).is_some_and(|file| own_files.contains(&file));
                if !is_own && could_be_output(&path, dataset.options.format) {
                    stale.push(
                        path.strip_prefix(&folder)
                            .unwrap_or(&path)
                            .display()
                            .to_string(),
                    );
                }
            }
            if !stale.is_empty() {
                return Err(Error::options(format!(
                    "{} holds data that this run would not replace, perhaps from an earlier run: {}; nothing is \
                     deleted, so remove those files or write to another folder",
                    folder.display(),
                    list(&stale)
                )));
            }
        }
        Ok(())
    }

    pub(super) fn targets(&self, dataset: &Dataset) -> Result<Vec<Target>> {
        let inputs = &dataset.inputs;
        let sharded = inputs.len() > 1 || inputs[0].folder.is_some();
        let is_folder = |path: &Path| {
            let name = path.to_string_lossy();
            let is_file = Format::of_name(&name).is_some()
                || Compression::of_name(&name).is_some()
                || is_device(path);
            path.is_dir() || name.ends_with(std::path::is_separator) || (sharded && !is_file)
        };
        let paths = match self {
            Self::Nowhere => return Ok(Vec::new()),
            Self::Stdout => {
                return Ok(vec![Target::default()]);
            }
            Self::Append(path) => {
                return Ok(vec![Target {
                    append: true,
                    ..Target::for_rows(path, inputs)
                }]);
            }
            Self::Path(path)
                if dataset.options.format == Some(Format::Files) && !is_folder(path) =>
            {
                let list = Target::file(path);
                return Ok(vec![Target {
                    format: list.format.or(Some(Format::Csv)),
                    ..list
                }]);
            }
            Self::Path(path) if !is_folder(path) => {
                return Ok(vec![Target::for_rows(path, inputs)]);
            }
            Self::Path(folder) => mirror(inputs, folder)?,
            Self::Beside => inputs.iter().map(beside).collect::<Result<_>>()?,
        };
        if dataset.options.format == Some(Format::Files) {
            return Ok(paths
                .iter()
                .map(|path| Target {
                    compression: None,
                    format: None,
                    ..Target::file(path)
                })
                .collect());
        }
        Ok(paths
            .iter()
            .zip(inputs.chunks(1))
            .map(|(path, input)| Target::for_rows(path, input))
            .collect())
    }
}

fn own_path(input: &Input) -> Result<&Path> {
    match &input.origin {
        Origin::Path(path) if input.bytes.is_some() => Ok(path),
        _ => Err(Error::options(format!(
            "{} has no name to build on; pass --write FILE",
            input.name
        ))),
    }
}

/// `path` with `infix` before its extension.
fn with_infix(path: &Path, infix: &str, extension: Option<&str>) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, own) = split_extension(&name);
    path.with_file_name(format!("{stem}{infix}{}", extension.unwrap_or(own)))
}

fn beside(input: &Input) -> Result<PathBuf> {
    let path = own_path(input)?;
    let Some(folder) = &input.folder else {
        return Ok(with_infix(path, ".clean", None));
    };
    Ok(folder_beside(folder)?.join(path.strip_prefix(folder).unwrap_or(path)))
}

/// `NAME.clean` for the folder `NAME`.
fn folder_beside(folder: &Path) -> Result<PathBuf> {
    // `.` and `..` have no name of their own.
    let named: PathBuf = if folder.file_name().is_some() {
        folder.components().collect()
    } else {
        folder.canonicalize().in_file(folder.display())?
    };
    Ok(named.with_added_extension("clean"))
}

/// Each input's path below the deepest folder that holds them all, moved under `folder`.
fn mirror(inputs: &[Input], folder: &Path) -> Result<Vec<PathBuf>> {
    let mut root: Option<PathBuf> = None;
    let mut paths = Vec::new();
    for input in inputs {
        let path = own_path(input)?;
        let base = input.folder.as_deref().or(path.parent()).unwrap_or(path);
        let real_base = base.join(".").canonicalize().in_file(base.display())?;
        paths.push(real_base.join(path.strip_prefix(base).unwrap_or(path)));
        let shared = |root: PathBuf| {
            root.components()
                .zip(real_base.components())
                .take_while(|(a, b)| a == b)
                .map(|(a, _)| a)
                .collect()
        };
        root = Some(root.map_or(real_base.clone(), shared));
    }
    let root = root.unwrap_or_default();
    Ok(paths
        .iter()
        .map(|path| folder.join(path.strip_prefix(&root).unwrap_or(path)))
        .collect())
}

/// A name that no file has yet, so that the rows which an earlier run set aside are not lost.
pub(super) fn for_bad_rows(destination: &Destination, targets: &[Target]) -> PathBuf {
    let base = match (
        destination,
        targets.first().and_then(|target| target.path.as_deref()),
    ) {
        (Destination::Path(path), _) if !is_device(path) => path.components().collect(),
        (_, Some(path)) if !is_device(path) => path.into(),
        _ => PathBuf::from("bloomgate"),
    };
    // Not an extension that we read, so the file never passes for a shard.
    let named = |number: u32| {
        with_infix(
            &base,
            &if number > 1 {
                format!("-{number}")
            } else {
                String::new()
            },
            Some(".bad-rows"),
        )
    };
    (1..).map(named).find(|path| !path.exists()).unwrap_or(base)
}

/// `path` with links and dots resolved, also where it does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let path = absolute(path).unwrap_or_else(|_| path.into());
    path.canonicalize()
        .unwrap_or_else(|_| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => {
                let joined = resolved(parent).join(name);
                joined.canonicalize().unwrap_or(joined)
            }
            (Some(parent), None) => resolved(parent)
                .parent()
                .map_or(path.clone(), PathBuf::from),
            (None, _) => path.clone(),
        })
}

/// Refuses outputs that are inputs, lie in an input folder, or are each other.
pub(crate) fn check_distinct<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    to_stdout: bool,
    datasets: &[&Dataset],
) -> Result<()> {
    let inputs = || datasets.iter().flat_map(|dataset| &dataset.inputs);
    let folders: HashSet<_> = inputs()
        .filter_map(|input| input.folder.as_deref())
        .collect();
    let folders: Vec<_> = folders.into_iter().map(resolved).collect();
    let of_path = |path: &Path| identity(path.metadata(), path);
    let of_stream =
        |stream: io::Result<File>| identity(stream.and_then(|file| file.metadata()), Path::new(""));
    let of_input = |input: &Input| {
        if input.name == "stdin" {
            of_stream(unbuffered(io::stdin()))
        } else {
            of_path(input.path()?)
        }
    };
    let vector_files = || {
        datasets
            .iter()
            .filter_map(|dataset| dataset.vectors.as_ref()?.file())
    };
    let read = LazyCell::new(|| {
        inputs()
            .filter_map(of_input)
            .chain(vector_files().filter_map(of_path))
            .collect::<HashSet<_>>()
    });

    let refuse = |path: &Path, why| {
        Err(Error::options(format!(
            "{} {why}; write somewhere else",
            path.display()
        )))
    };
    if to_stdout && of_stream(unbuffered(io::stdout())).is_some_and(|stdout| read.contains(&stdout))
    {
        return refuse(
            Path::new("standard output"),
            "is an input, and inputs are never changed",
        );
    }
    let mut written = HashSet::new();
    for path in outputs {
        let real = resolved(path);
        if of_path(&real).is_some_and(|file| read.contains(&file)) {
            return refuse(path, "is an input, and inputs are never changed");
        } else if folders.iter().any(|folder| real.starts_with(folder)) {
            return refuse(
                path,
                "lies in an input folder, and inputs are never changed",
            );
        } else if !written.insert(real) && !is_device(path) {
            return refuse(path, "would be written twice");
        }
    }
    Ok(())
}
