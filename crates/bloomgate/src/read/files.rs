//! A file as one row: its content, its folder as a label, and its path.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::picker::{Picker, RowShape};
use super::{
    BARE_COLUMN, Body, Chunk, Dataset, Format, Header, Input, MAX_ROW_BYTES, MIB, Reading, Rows,
    Source, decode,
};
use crate::error::{InFile, list};
use crate::key::{Matching, Value};
use crate::message::message;
use crate::{Error, Hint, Result};

pub(super) const LABEL: &str = "label";
const COLUMNS: [&str; 3] = [BARE_COLUMN, LABEL, "path"];
/// The position of a file's content among [`COLUMNS`].
pub(super) const CONTENT_COLUMN: usize = 0;

/// A file that does not fit in a row is never held in memory. The file's digest stands for it,
/// which finds exact copies and nothing else, so a job that looks for more must first pass one of
/// these checks.
impl Dataset {
    /// The files whose digest would be given for `fields`.
    fn large_files(&self, fields: &[String]) -> Vec<&Input> {
        if !self.has_files_as_rows() || !selects_content(fields) {
            return Vec::new();
        }
        self.inputs.iter().filter(|input| is_large(input)).collect()
    }

    pub(super) fn note_on_large_files(&self) -> Option<String> {
        let names: Vec<_> = self
            .large_files(&[])
            .iter()
            .map(|input| input.name.clone())
            .collect();
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "over {} MiB, so matched only with exact copies: {}",
            MAX_ROW_BYTES / MIB,
            list(&names)
        ))
    }

    /// Fails if the words in `fields` cannot be read, because a file is too large.
    pub(crate) fn check_searchable(&self, fields: &[String]) -> Result<()> {
        match self.large_files(fields).first() {
            Some(input) => Err(too_large(input, "searched")),
            None => Ok(()),
        }
    }

    /// Fails if `fields` cannot be compared at the level `matching`, because a file of text is too
    /// large. Binary data, such as a video, is the same at every level.
    pub(crate) fn check_comparable(&self, fields: &[String], matching: Matching) -> Result<()> {
        if matching == Matching::Exact {
            return Ok(());
        }
        for input in self.large_files(fields) {
            if self.options.encoding.is_some() || is_utf8(input).in_file(&input.name)? {
                return Err(too_large(input, "normalised"));
            }
        }
        Ok(())
    }
}

fn selects_content(fields: &[String]) -> bool {
    let columns = COLUMNS.map(String::from);
    let header = Header::new(&columns);
    let is_content = |field: &String| header.find(field) == Some(CONTENT_COLUMN);
    fields.is_empty() || fields.iter().any(is_content)
}

fn is_large(input: &Input) -> bool {
    input.bytes > Some(MAX_ROW_BYTES as u64)
}

fn too_large(input: &Input, action: &str) -> Error {
    let limit = MAX_ROW_BYTES / MIB;
    let problem = message![
        format!("a file over the limit of {limit} MiB for a row cannot be {action}; "),
        "split it, leave it out, or read its lines as rows without ",
        Hint::Switch("files"),
    ];
    Error::data(&input.name, None, problem)
}

/// Whether the whole file is UTF-8. Binary data shows itself in the first block.
fn is_utf8(input: &Input) -> io::Result<bool> {
    const BLOCK_BYTES: u64 = 64 << 10;
    let mut file = File::open(input.path().expect("a file"))?;
    let mut block = Vec::new();
    while file.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        let valid = match std::str::from_utf8(&block) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_some() => return Ok(false),
            // The block ends inside a character.
            Err(error) => error.valid_up_to(),
        };
        block.drain(..valid);
    }
    Ok(block.is_empty())
}

/// The only chunk of a file. The file is read when the chunk is parsed, so that files are read
/// side by side.
pub(super) fn chunk(input: &Input, index: usize) -> Chunk {
    let source = Source {
        columns: COLUMNS.map(String::from).into(),
        ..Source::new(input, index, Format::Files)
    };
    Chunk {
        source: Arc::new(source),
        body: Body::File(input.clone()),
        starts_input: true,
        ends_input: true,
    }
}

pub(super) fn parse<'a>(input: &'a Input, rows: &mut Rows<'a>) -> Result<()> {
    let picker = Picker::for_header(rows.reading.selectors, RowShape::Bare, &rows.chunk.source)?;
    picker.mark_found(&mut rows.found);
    let content = if picker.needed[CONTENT_COLUMN] {
        content(input, rows.reading)?
    } else {
        Vec::new()
    };
    let content = Value::Text(rows.arena.alloc_slice_copy(&content));
    let path = Value::Text(input.name.as_bytes());
    rows.push(&picker, &[content, label(input), path]);
    Ok(())
}

/// The name of the file's folder. A file right in the folder that the user named has no label.
fn label(input: &Input) -> Value<'_> {
    let mut path = input.path().expect("streams are saved first");
    if let Some(folder) = &input.folder {
        path = path.strip_prefix(folder).unwrap_or(path);
    }
    match path.parent().and_then(|parent| parent.file_name()) {
        Some(name) => Value::Text(name.as_encoded_bytes()),
        None => Value::Null,
    }
}

fn content(input: &Input, reading: &Reading) -> Result<Vec<u8>> {
    let mut file = File::open(input.path().expect("a file")).in_file(&input.name)?;
    let size = input.bytes.unwrap_or(0);
    reading.session.progress.advance(size);
    // A video does not fit in a row, and its digest stands for it as well.
    if is_large(input) {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(file).in_file(&input.name)?;
        let digest = hasher.finalize();
        return Ok(format!("{size} bytes with the BLAKE3 digest {digest}").into_bytes());
    }
    // The spare byte lets the last read find the end without growing the buffer.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.read_to_end(&mut bytes).in_file(&input.name)?;
    let Some(encoding_name) = &reading.options.encoding else {
        return Ok(bytes);
    };
    let encoding = decode::encoding_named(encoding_name)?;
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
        Some(text) => Ok(text.into_owned().into_bytes()),
        None => {
            let problem = format!("this is not valid {encoding_name} text");
            Err(Error::data(&input.name, None, problem))
        }
    }
}
