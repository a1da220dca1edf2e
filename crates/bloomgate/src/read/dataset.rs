//! The inputs that make up a dataset.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::stamp::{self, Stamp};
use super::stream::Peeked;
use super::{
    Extent, Format, Input, Listing, Origin, ReadOptions, Reading, Selector, Source, Step, Vectors,
    files, partition,
};
use crate::{Error, Result, Session};

/// The size of the chunk that is read along with an input's header. Its rows are not used.
const DESCRIBING_CHUNK_BYTES: usize = 1 << 10;

/// One or more inputs whose rows follow each other.
///
/// A dataset stands for its files as they were when it was opened. A job fails if one has changed
/// since.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    pub(crate) inputs: Vec<Input>,
    pub(crate) options: ReadOptions,
    /// The fields that the user named. Every pass of a job must find the same header with them.
    pub(crate) expected: Vec<String>,
    pub(crate) assumed: Option<Assumed>,
    /// Notes on the files that were passed over.
    pub(crate) notes: Vec<String>,
    /// Whether a glob found some of the inputs. They are then shards, even if there is only one.
    pub(crate) has_glob: bool,
    pub(crate) vectors: Option<Vectors>,
    /// The state of the file that holds `vectors`, if a file does.
    pub(crate) vectors_stamp: Option<Box<Stamp>>,
}

/// What text is taken for where neither the user nor a file name decides, because a stored gate
/// was made from such rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Assumed {
    /// Lines, even in a file that is named as a table.
    Lines,
    /// JSON objects, or else a table.
    Records,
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
        for path in paths {
            dataset.add(path.as_ref())?;
        }
        if dataset.inputs.is_empty() {
            return Err(Error::options("a dataset needs at least one file"));
        }
        if let Some(note) = dataset.note_on_large_files() {
            dataset.notes.push(note);
        }
        Ok(dataset)
    }

    /// A table in memory, which is not copied. Reports call it `name`.
    #[cfg(feature = "tables")]
    pub fn from_arrow(
        name: &str,
        schema: arrow_schema::SchemaRef,
        batches: Vec<arrow_array::RecordBatch>,
    ) -> Self {
        let bytes = batches.iter().map(super::table::used_bytes).sum();
        let batches = batches.into();
        Self::in_memory(name, Origin::Memory { schema, batches }, bytes)
    }

    /// A dataset of one input that a program handed over.
    pub(super) fn in_memory(name: &str, origin: Origin, bytes: usize) -> Self {
        let input = Input {
            bytes: Some(bytes as u64),
            ..Input::new(name, origin)
        };
        Self {
            inputs: vec![input],
            ..Self::default()
        }
    }

    /// Says where the rows' embeddings are, for a job that searches by cosine.
    pub fn with_vectors(self, vectors: Vectors) -> Self {
        let vectors_stamp = match vectors.file() {
            // A file that cannot be opened is reported when the vectors are read.
            Some(path) => Stamp::of(path).unwrap_or(None),
            None => None,
        };
        Self {
            vectors: Some(vectors),
            vectors_stamp: vectors_stamp.map(Box::new),
            ..self
        }
    }

    /// Fails if a file has changed since the dataset was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        for input in &self.inputs {
            input.check_unchanged()?;
        }
        if let Some(stamp) = &self.vectors_stamp {
            stamp.check()?;
        }
        Ok(())
    }

    /// Fails if one of the dataset's folders has gained a file that would have been read.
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
                if !known.contains(path.as_path()) {
                    let change = format!("gained {}", path.display());
                    return Err(stamp::changed(folder, &change));
                }
            }
        }
        Ok(())
    }

    /// Lets the files grow at the end, as logs do. This is safe only for a job that judges and
    /// writes each row in the pass that reads it.
    pub(crate) fn allow_growth(&mut self) -> Result<()> {
        for input in &mut self.inputs {
            if let Some(stamp) = &mut input.stamp {
                stamp.allow_growth()?;
            }
        }
        Ok(())
    }

    /// The columns of the first input, which must not be a stream.
    pub fn columns(&self) -> Result<Vec<String>> {
        let first = self.describe(0, &Session::default())?;
        Ok(first.data_columns().into())
    }

    /// The name of the only file, or that of the first with a count of the rest.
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

    /// Whether each file is one row.
    pub(super) fn has_files_as_rows(&self) -> bool {
        self.options.format == Some(Format::Files)
    }

    /// A column that the shards have only in their paths, as in `label=1/part.parquet`.
    pub(crate) fn partition_column(&self) -> Option<String> {
        if self.has_files_as_rows() {
            return None;
        }
        partition::column(&self.inputs)
    }

    /// The label that goes without saying: a file's folder.
    pub(crate) fn own_label(&self) -> Option<String> {
        self.has_files_as_rows().then(|| files::LABEL.into())
    }

    /// Opens one input, which must not be a stream, for its columns and layout.
    pub(crate) fn describe(&self, input: usize, session: &Session) -> Result<Arc<Source>> {
        let selectors = [Selector::default()];
        let session = Session {
            chunk_bytes: Some(DESCRIBING_CHUNK_BYTES),
            ..session.clone()
        };
        let reading = Reading::new(self, &selectors, &session, Extent::Header);
        let mut reader = self.inputs[input].reader(input);
        loop {
            match reader.read(&reading, &mut Vec::new())? {
                Step::More(chunk) | Step::Last(chunk) => return Ok(chunk.source),
                Step::Parts(parts) => reader = parts.into_iter().next().expect("a first part"),
            }
        }
    }

    /// A copy whose readers look for a header that has `fields`. A job within a job keeps the outer
    /// job's fields, so that both read the same rows.
    pub(crate) fn expecting<'a>(&self, fields: impl IntoIterator<Item = &'a String>) -> Self {
        let mut dataset = self.clone();
        if dataset.expected.is_empty() {
            dataset.expected = fields.into_iter().cloned().collect();
        }
        dataset
    }

    /// Whether an input is a pipe, whose rows cannot be had again.
    pub(crate) fn has_pipe(&self) -> bool {
        self.inputs.iter().any(Input::is_pipe)
    }

    /// Whether every stream is text, as far as its name or its first bytes say. Waits for those
    /// bytes.
    pub(crate) fn streams_are_text(&mut self, session: &Session) -> Result<bool> {
        for input in self.inputs.iter_mut().filter(|input| input.is_stream()) {
            if input.format(&self.options).is_none() {
                input.origin = Origin::Peeked(Arc::new(Peeked::open(input, session)?));
            }
            if let Some(format) = input.format(&self.options)
                && !format.is_text()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Saves any stream to a temporary file.
    pub(crate) fn rereadable(mut self, session: &Session) -> Result<Self> {
        for input in &mut self.inputs {
            if input.is_stream() {
                input.save(session)?;
            }
        }
        Ok(self)
    }
}
