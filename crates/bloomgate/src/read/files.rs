//! A file as one row: its content, its folder as a label, and its path.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use super::select::{Plan, RowKind};
use super::{BARE_COLUMN, Body, Chunk, Format, Input, MAX_ROW_BYTES, Reading, Rows, Source, stream};
use crate::error::InFile;
use crate::key::Value;
use crate::{Error, Result};

pub(crate) const LABEL: &str = "label";
const COLUMNS: [&str; 3] = [BARE_COLUMN, LABEL, "path"];

/// The file is read when the chunk is parsed, so that files are read side by side.
pub(super) fn chunk(input: &Input, index: usize) -> Chunk {
    let source = Source { columns: COLUMNS.map(String::from).into(), ..Source::new(input, index, Format::Files) };
    Chunk { source: Arc::new(source), body: Body::File(input.clone()), starts_input: true, ends_input: true }
}

pub(super) fn parse<'a>(input: &'a Input, rows: &mut Rows<'a>) -> Result<()> {
    let plan = Plan::for_header(rows.reading.selectors, RowKind::Bare, &rows.chunk.source)?;
    plan.mark_found(&mut rows.found);
    let path = input.path().expect("streams are saved first");
    let within = input.folder.as_deref().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
    let label = within.parent().and_then(|folder| folder.file_name());
    let content = if plan.needed[0] { content(input, rows.reading)? } else { Vec::new() };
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
        let digest = blake3::Hasher::new().update_reader(file).in_file(&input.name)?.finalize();
        return Ok(format!("{size} bytes with the BLAKE3 digest {digest}").into_bytes());
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.read_to_end(&mut bytes).in_file(&input.name)?;
    let Some(label) = &reading.options.encoding else { return Ok(bytes) };
    let text = stream::encoding_named(label)?.decode_without_bom_handling_and_without_replacement(&bytes);
    let text = text.ok_or_else(|| Error::data(&input.name, None, format!("this is not valid {label} text")))?;
    Ok(text.into_owned().into_bytes())
}
