//! A file as one row: its content, its folder as a label, and its path.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use super::select::{Plan, RowKind};
use super::{
    BARE_COLUMN, Body, Chunk, Format, Header, Input, MAX_ROW_BYTES, Reading, Rows, Source, stream,
};
use crate::error::{InFile, list};
use crate::key::Value;
use crate::{Dataset, Error, Matching, Result};

pub(crate) const LABEL: &str = "label";
const COLUMNS: [&str; 3] = [BARE_COLUMN, LABEL, "path"];

/// A file that does not fit in a row is never held in memory. Its digest stands for it, which finds exact
/// copies and nothing else, so a job that looks for more must first pass one of these checks.
impl Dataset {
    /// The files whose digest would be given for `fields`.
    fn large_files(&self, fields: &[String]) -> Vec<&Input> {
        if self.options.format != Some(Format::Files) {
            return Vec::new();
        }
        let columns = COLUMNS.map(String::from);
        let header = Header::new(&columns);
        if !fields.is_empty() && !fields.iter().any(|field| header.find(field) == Some(0)) {
            return Vec::new();
        }
        self.inputs
            .iter()
            .filter(|input| input.bytes > Some(MAX_ROW_BYTES as u64))
            .collect()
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
            MAX_ROW_BYTES >> 20,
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

    /// Fails if `fields` cannot be compared at the level `matching`, because a file of text is too large.
    /// Binary data, such as a video, is the same at every level.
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

fn too_large(input: &Input, action: &str) -> Error {
    let limit = MAX_ROW_BYTES >> 20;
    let problem = format!(
        "a file over the limit of {limit} MiB for a row cannot be {action}; split it, leave it out, or read its lines \
         as rows without --files"
    );
    Error::data(&input.name, None, problem)
}

/// Whether the whole file is UTF-8. Binary data shows itself in the first block.
fn is_utf8(input: &Input) -> io::Result<bool> {
    let mut file = File::open(input.path().expect("a file"))?;
    let mut block = Vec::new();
    while file.by_ref().take(64 << 10).read_to_end(&mut block)? > 0 {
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

/// The file is read when the chunk is parsed, so that files are read side by side.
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
    let plan = Plan::for_header(rows.reading.selectors, RowKind::Bare, &rows.chunk.source)?;
    plan.mark_found(&mut rows.found);
    let path = input.path().expect("streams are saved first");
    let within = input
        .folder
        .as_deref()
        .and_then(|folder| path.strip_prefix(folder).ok())
        .unwrap_or(path);
    let label = within.parent().and_then(|folder| folder.file_name());
    let content = if plan.needed[0] {
        content(input, rows.reading)?
    } else {
        Vec::new()
    };
    let content = Value::Text(rows.arena.alloc_slice_copy(&content));
    let label = label.map_or(Value::Null, |label| Value::Text(label.as_encoded_bytes()));
    rows.push(&plan, &[content, label, Value::Text(input.name.as_bytes())]);
    Ok(())
}

fn content(input: &Input, reading: &Reading) -> Result<Vec<u8>> {
    let mut file = File::open(input.path().expect("a file")).in_file(&input.name)?;
    let size = input.bytes.unwrap_or(0);
    reading.session.progress.advance(size);
    // A video does not fit in a row, and its digest stands for it as well.
    if size > MAX_ROW_BYTES as u64 {
        let digest = blake3::Hasher::new()
            .update_reader(file)
            .in_file(&input.name)?
            .finalize();
        return Ok(format!("{size} bytes with the BLAKE3 digest {digest}").into_bytes());
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.read_to_end(&mut bytes).in_file(&input.name)?;
    let Some(label) = &reading.options.encoding else {
        return Ok(bytes);
    };
    let text =
        stream::encoding_named(label)?.decode_without_bom_handling_and_without_replacement(&bytes);
    let text = text
        .ok_or_else(|| Error::data(&input.name, None, format!("this is not valid {label} text")))?;
    Ok(text.into_owned().into_bytes())
}
