//! The inputs that make up a dataset.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Vectors;
use super::stamp::{self, Stamp};
use super::stream::{Peeked, RawStream};
use super::text::Recording;
use super::{Extent, Format, Listing, ReadOptions, Reading, Selector, Source, Step, paths};
use crate::error::InFile;
use crate::staging::Staged;
use crate::{Error, Result, Session, system};

/// One or more inputs whose rows follow each other.
///
/// A dataset stands for its files as they were when it was opened. A job fails if one has changed since.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    pub(crate) inputs: Vec<Input>,
    pub(crate) options: ReadOptions,
    /// The fields that the user named. Every pass of a job must find the same header with them.
    pub(crate) expected: Vec<String>,
    pub(crate) assumed: Option<Assumed>,
    /// Which files were passed over.
    pub(crate) notes: Vec<String>,
    /// Whether a glob found some of the inputs. They are then shards, even if there is only one.
    pub(crate) has_glob: bool,
    pub(crate) vectors: Option<Vectors>,
    /// The state of the file that holds `vectors`, if a file does.
    pub(crate) vectors_stamp: Option<Stamp>,
}

/// What text is taken for where neither the user nor its name decides, because a stored gate was made from such rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Assumed {
    /// Lines, even in a file that is named as a table.
    Lines,
    /// JSON objects, or else a table.
    Records,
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
    /// Its state when the dataset was opened, if it is one of the user's files.
    pub(crate) stamp: Option<Stamp>,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Path(PathBuf),
    Stdin,
    /// A stream that was saved so that it can be read twice.
    Saved(Arc<Staged>),
    /// A stream whose first bytes have been looked at.
    Peeked(Arc<Peeked>),
    /// A stream of text that a pass has read.
    Recorded(Arc<Recording>),
    /// The names of the first fields, and chunks of encoded rows.
    Values(Vec<String>, Vec<Arc<[u8]>>),
    #[cfg(feature = "tables")]
    Memory(arrow_schema::SchemaRef, Arc<[arrow_array::RecordBatch]>),
}

impl Dataset {
    /// Each path is a file, `-` for standard input, a glob, or a folder of shards.
    ///
    /// Paths keep their order. Within a glob or a folder, files are sorted by name.
    pub fn open(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        Self::open_with(paths, ReadOptions::default())
    }

    /// As [`open`](Self::open), with a say in how the files are read.
    pub fn open_with(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        options: ReadOptions,
    ) -> Result<Self> {
        let mut dataset = Self {
            options,
            ..Self::default()
        };
        paths
            .into_iter()
            .try_for_each(|path| paths::add(path.as_ref(), &mut dataset))?;
        dataset.notes.extend(dataset.note_on_large_files());
        if dataset.inputs.is_empty() {
            Err(Error::options("a dataset needs at least one file"))
        } else {
            Ok(dataset)
        }
    }

    /// A table in memory, which is not copied. Reports call it `name`.
    #[cfg(feature = "tables")]
    pub fn from_arrow(
        name: &str,
        schema: arrow_schema::SchemaRef,
        batches: Vec<arrow_array::RecordBatch>,
    ) -> Self {
        let bytes = Some(batches.iter().map(super::table::used_bytes).sum::<usize>() as u64);
        let input = Input {
            bytes,
            ..Input::new(name, Origin::Memory(schema, batches.into()))
        };
        Self {
            inputs: vec![input],
            ..Self::default()
        }
    }

    /// Says where its rows' embeddings are, for a job that searches by cosine.
    pub fn with_vectors(self, vectors: Vectors) -> Self {
        // A file that cannot be opened is reported when the vectors are read.
        let vectors_stamp = vectors
            .file()
            .and_then(|path| Stamp::of(path).ok())
            .flatten();
        Self {
            vectors: Some(vectors),
            vectors_stamp,
            ..self
        }
    }

    /// Fails if one of its files has changed since it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        for input in &self.inputs {
            input.check_unchanged()?;
        }
        self.vectors_stamp.as_ref().map_or(Ok(()), Stamp::check)
    }

    /// Fails if a folder that it was opened from has gained a file that would have been read.
    pub(crate) fn check_no_new_files(&self) -> Result<()> {
        let folders: BTreeSet<_> = self
            .inputs
            .iter()
            .filter_map(|input| input.folder.as_deref())
            .collect();
        if folders.is_empty() {
            return Ok(());
        }
        let known: HashSet<_> = self.inputs.iter().filter_map(Input::path).collect();
        for folder in folders {
            for path in Listing::of_inputs(folder, self.options.format)?.taken {
                if !known.contains(&*path) {
                    return Err(stamp::changed(
                        folder,
                        &format!("gained {}", path.display()),
                    ));
                }
            }
        }
        Ok(())
    }

    /// Lets its files grow at the end, as logs do. This is safe only for a job that judges and writes each row
    /// in the pass that reads it.
    pub(crate) fn allow_growth(&mut self) -> Result<()> {
        for input in &mut self.inputs {
            if let Some(stamp) = &mut input.stamp {
                stamp.allow_growth()?;
            }
        }
        Ok(())
    }

    /// The columns of its first input, which must not be a stream.
    pub fn columns(&self) -> Result<Vec<String>> {
        Ok(self.describe(0, &Session::default())?.data_columns().into())
    }

    /// Its file's name, or the first with a count of the rest.
    pub fn name(&self) -> String {
        match &self.inputs[..] {
            [] => String::new(),
            [only] => only.name.clone(),
            [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
        }
    }

    /// The total size, unless an input is a stream.
    pub(crate) fn bytes(&self) -> Option<u64> {
        self.inputs.iter().map(|input| input.bytes).sum()
    }

    /// The format of an input, if it is known before the input is read.
    pub(crate) fn format_of(&self, input: usize) -> Option<Format> {
        self.inputs[input].format(&self.options)
    }

    /// A column that its shards have only in their paths, as in `label=1/part.parquet`.
    pub(crate) fn partition_column(&self) -> Option<String> {
        if self.options.format == Some(Format::Files) {
            return None;
        }
        super::partition::column(&self.inputs)
    }

    /// Fails if rows could be dropped as equal although they differ in such a column.
    pub(crate) fn check_whole_rows(&self, fields: &[String]) -> Result<()> {
        if fields.is_empty()
            && let Some(column) = self.partition_column()
        {
            return Err(Error::options(format!(
                "the column {column:?} is in the folders' names and is not read; say what to compare with --fields"
            )));
        }
        Ok(())
    }

    /// Fails if a position that the user named means different columns in `datasets`, which must not be streams.
    pub(crate) fn check_positions(datasets: &[&Self], session: &Session) -> Result<()> {
        let (first, fields) = (datasets[0], &datasets[0].expected);
        if fields.iter().all(|field| field.parse::<usize>().is_err()) {
            return Ok(());
        }
        let first = first.describe(0, session)?;
        datasets[1..]
            .iter()
            .try_for_each(|other| other.describe(0, session)?.check_positions(&first, fields))
    }

    /// The label that goes without saying: a file's folder.
    pub(crate) fn own_label(&self) -> Option<String> {
        (self.options.format == Some(Format::Files)).then(|| super::files::LABEL.into())
    }

    /// Opens one input, which must not be a stream, for its columns and layout.
    pub(crate) fn describe(&self, input: usize, session: &Session) -> Result<Arc<Source>> {
        let selectors = [Selector::default()];
        let session = &Session {
            chunk_bytes: Some(1 << 10),
            ..session.clone()
        };
        let reading = Reading::new(self, &selectors, session, Extent::Header);
        let mut reader = self.inputs[input].reader(input);
        loop {
            match reader.read(&reading, &mut Vec::new())? {
                Step::More(chunk) | Step::Last(chunk) => return Ok(chunk.source),
                Step::Parts(mut parts) => reader = parts.swap_remove(0),
            }
        }
    }

    pub(crate) fn expecting<'a>(&self, fields: impl IntoIterator<Item = &'a String>) -> Self {
        Self {
            expected: fields.into_iter().cloned().collect(),
            ..self.clone()
        }
    }

    /// Whether an input is a pipe, whose rows cannot be had again. Standard input may also be a file.
    pub(crate) fn has_pipe(&self) -> bool {
        let is_stdin_a_file =
            || system::unbuffered(io::stdin()).is_ok_and(|stdin| system::is_regular_file(&stdin));
        self.inputs
            .iter()
            .any(|input| input.bytes.is_none() && !(input.name == "stdin" && is_stdin_a_file()))
    }

    /// Whether every stream is text, as far as its name or its first bytes say. Waits for those bytes.
    pub(crate) fn streams_are_text(&mut self, session: &Session) -> Result<bool> {
        for input in self.inputs.iter_mut().filter(|input| input.bytes.is_none()) {
            if input.format(&self.options).is_none() {
                input.origin = Origin::Peeked(Arc::new(Peeked::open(input, session)?));
            }
            if input
                .format(&self.options)
                .is_some_and(|format| !format.is_text())
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Saves any stream to a temporary file.
    pub(crate) fn rereadable(mut self, session: &Session) -> Result<Self> {
        for input in self.inputs.iter_mut().filter(|input| input.bytes.is_none()) {
            session.progress.begin("receiving", None);
            let (mut file, saved) = Staged::scratch().in_file(std::env::temp_dir().display())?;
            let copied = io::copy(
                &mut io::BufReader::with_capacity(1 << 20, RawStream::open(input, session)?),
                &mut file,
            );
            session.check()?;
            input.bytes = Some(copied.in_file(format_args!(
                "saving {} to {}",
                input.name,
                saved.path().display()
            ))?);
            input.origin = Origin::Saved(Arc::new(saved));
        }
        Ok(self)
    }
}

impl Input {
    /// An input of unknown size that is in no folder.
    pub(super) fn new(name: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            folder: None,
            bytes: None,
            stamp: None,
        }
    }

    /// Fails if it is a file that has changed since the dataset was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        self.stamp.as_ref().map_or(Ok(()), Stamp::check)
    }

    /// Lets a stream that was read be read again.
    pub(crate) fn replace_by(&mut self, recording: Recording) {
        self.bytes = Some(recording.bytes());
        self.origin = Origin::Recorded(Arc::new(recording));
    }

    /// Where its bytes are on disk.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Path(path) => Some(path),
            Origin::Saved(saved) => Some(saved.path()),
            _ => None,
        }
    }

    /// What the options, the name or the first bytes say. Text with no name is judged as it is read.
    pub(super) fn format(&self, options: &ReadOptions) -> Option<Format> {
        #[cfg(feature = "tables")]
        if matches!(self.origin, Origin::Memory(..)) {
            return Some(Format::Arrow);
        }
        if matches!(self.origin, Origin::Values(..)) {
            return Some(Format::Values);
        }
        options
            .format
            .or_else(|| Format::of_name(&self.name))
            .or_else(|| {
                if let Origin::Peeked(peeked) = &self.origin {
                    return Format::of_start(&peeked.start);
                }
                let (mut start, path) = ([0; 8], self.path().filter(|_| self.bytes.is_some())?);
                File::open(path)
                    .and_then(|mut file| file.read_exact(&mut start))
                    .ok()?;
                Format::of_start(&start)
            })
    }
}
