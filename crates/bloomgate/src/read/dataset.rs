//! Which inputs make up a dataset.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use super::stream::RawStream;
use super::{Format, ReadOptions, Reading, Selector, Source, Step};
use crate::error::InFile;
use crate::{Error, Result, Session};

/// One or more inputs whose rows follow each other.
#[derive(Debug, Clone)]
pub struct Dataset {
    pub(crate) inputs: Vec<Input>,
    pub(crate) options: ReadOptions,
}

#[derive(Debug, Clone)]
pub(crate) struct Input {
    /// What messages and reports call it.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// The folder through which it was found, if it was.
    pub(crate) folder: Option<Arc<Path>>,
    /// Its size, unless it is a stream.
    pub(crate) bytes: Option<u64>,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Path(PathBuf),
    Stdin,
    /// A stream that was saved so that it can be read twice.
    Saved(Arc<TempPath>),
}

impl Dataset {
    /// Each path is a file, `-` for standard input, a glob, or a folder of shards.
    ///
    /// Paths keep their order. Within a glob or a folder, files are sorted by name.
    pub fn open(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let mut inputs = Vec::new();
        for path in paths {
            add_path(path.as_ref(), &mut inputs)?;
        }
        if inputs.is_empty() {
            return Err(Error::options("a dataset needs at least one file"));
        }
        Ok(Self { inputs, options: ReadOptions::default() })
    }

    /// Sets how the files are read.
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// The total size, unless an input is a stream.
    pub(crate) fn bytes(&self) -> Option<u64> {
        self.inputs.iter().map(|input| input.bytes).sum()
    }

    /// Opens one input, which must not be a stream, for its columns and layout.
    pub(crate) fn describe(&self, input: usize, session: &Session) -> Result<Arc<Source>> {
        let (options, selectors) = (&self.options, &[Selector::default()]);
        let reading = Reading { options, selectors, session, live: false, stopped: Arc::default() };
        let mut reader = self.inputs[input].reader(input);
        loop {
            match reader.read(&reading, &mut Vec::new())? {
                Step::More(chunk) | Step::Last(chunk) => return Ok(chunk.source),
                Step::Parts(mut parts) => reader = parts.swap_remove(0),
            }
        }
    }

    /// The same dataset, with any stream saved to a temporary file.
    pub(crate) fn rereadable(&self, session: &Session) -> Result<Cow<'_, Self>> {
        let mut dataset = Cow::Borrowed(self);
        for (position, input) in self.inputs.iter().enumerate().filter(|(_, input)| input.bytes.is_none()) {
            session.progress.begin("receiving", None);
            let mut file = NamedTempFile::with_prefix("bloomgate-").in_file(std::env::temp_dir().display())?;
            let copied =
                io::copy(&mut io::BufReader::with_capacity(1 << 20, RawStream::open(input, session, None)?), &mut file);
            session.check()?;
            let bytes = copied.in_file(format_args!("saving {} to {}", input.name, file.path().display()))?;
            let origin = Origin::Saved(Arc::new(file.into_temp_path()));
            dataset.to_mut().inputs[position] = Input { origin, bytes: Some(bytes), ..input.clone() };
        }
        Ok(dataset)
    }
}

impl Input {
    fn file(path: PathBuf, folder: Option<Arc<Path>>) -> Result<Self> {
        let name = path.display().to_string();
        let metadata = path.metadata().in_file(&name)?;
        Ok(Self { name, origin: Origin::Path(path), folder, bytes: metadata.is_file().then_some(metadata.len()) })
    }

    /// Where its bytes are on disk.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Path(path) => Some(path),
            Origin::Saved(path) => Some(path),
            Origin::Stdin => None,
        }
    }
}

fn add_path(path: &Path, inputs: &mut Vec<Input>) -> Result<()> {
    let name = path.to_string_lossy();
    if name == "-" {
        inputs.push(Input { name: "stdin".into(), origin: Origin::Stdin, folder: None, bytes: None });
    } else if path.is_dir() {
        let folder: Arc<Path> = path.into();
        for shard in shards(path)? {
            inputs.push(Input::file(shard, Some(folder.clone()))?);
        }
    } else if !path.exists() && name.contains(['*', '?', '[']) {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(&name, options).map_err(|error| Error::data(&name, None, error))?;
        let before = inputs.len();
        for found in matches {
            let found = found.map_err(io::Error::from).in_file(&name)?;
            // `**` names a folder's files as well as the folder.
            if !(found.is_dir() && name.contains("**")) {
                add_path(&found, inputs)?;
            }
        }
        if inputs.len() == before {
            return Err(Error::data(&name, None, "no file matches this pattern"));
        }
    } else {
        inputs.push(Input::file(path.into(), None)?);
    }
    Ok(())
}

/// Every file under `folder` that is not hidden, sorted by name.
pub(super) fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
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

/// The data files of a folder, without the notes and markers that tools leave beside them.
fn shards(folder: &Path) -> Result<Vec<PathBuf>> {
    const NOT_DATA: [&str; 7] = ["readme", "license", "licence", "changelog", "dataset_info", "dataset_dict", "state"];
    let format = |path: &PathBuf| {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let stem = super::split_extension(&name).0;
        Format::of_name(&name).filter(|format| {
            let note = NOT_DATA.contains(&stem) && !matches!(format, Format::Csv | Format::Tsv | Format::Jsonl);
            !note && !name.starts_with('_')
        })
    };
    let mut files = files_under(folder)?;
    files.retain(|path| format(path).is_some());
    // Beside tables, a text file is a list of labels or a note.
    if files.iter().any(|path| format(path) != Some(Format::Txt)) {
        files.retain(|path| format(path) != Some(Format::Txt));
    }
    if files.is_empty() {
        let problem = "this folder has no data files; to compare its files by content, pass --files";
        return Err(Error::data(&folder.display().to_string(), None, problem));
    }
    Ok(files)
}
