//! Rows that a program hands over one by one, such as a Python list.

use std::collections::HashMap;
use std::sync::Arc;

use super::picker::{Picker, RowShape};
use super::{
    BARE_COLUMN, Body, Chunk, Dataset, Format, Header, Input, Origin, Reader, Reading, Rows,
    Source, Step,
};
use crate::Result;
use crate::key::{Encoder, Open, Value, View};

const CHUNK_BYTES: usize = 512 << 10;

/// Collects rows for a [`Dataset`]. An object is a row with named fields, as in JSONL; any other
/// value is a row whose one field is `text`.
#[derive(Default)]
pub struct ValueRows {
    /// The finished chunks, each an encoded list of rows.
    chunks: Vec<Arc<[u8]>>,
    encoder: Encoder,
    /// The list of the chunk that is being filled.
    open_list: Option<Open>,
}

impl ValueRows {
    /// Adds the row that `write` puts into the encoder.
    pub fn push<E>(&mut self, write: impl FnOnce(&mut Encoder) -> Result<(), E>) -> Result<(), E> {
        if self.open_list.is_none() {
            self.open_list = Some(self.encoder.open_list());
        }
        write(&mut self.encoder)?;
        if self.encoder.size() >= CHUNK_BYTES {
            self.close_chunk();
        }
        Ok(())
    }

    fn close_chunk(&mut self) {
        let list = self
            .open_list
            .take()
            .unwrap_or_else(|| self.encoder.open_list());
        self.encoder.close(list);
        if let Value::Nested(encoded) = self.encoder.finish() {
            self.chunks.push(encoded.into());
        }
        self.encoder.clear();
    }

    /// The dataset of the rows. `columns` are the fields of the first rows, in the order in which
    /// positions count them.
    pub fn into_dataset(mut self, name: &str, mut columns: Vec<String>) -> Dataset {
        self.close_chunk();
        if columns.is_empty() {
            columns.push(BARE_COLUMN.into());
        }
        let chunks = self.chunks;
        let bytes = chunks.iter().map(|chunk| chunk.len()).sum();
        Dataset::in_memory(name, Origin::Values(EncodedRows { columns, chunks }), bytes)
    }
}

/// The rows that a [`ValueRows`] collected.
#[derive(Debug, Clone)]
pub(crate) struct EncodedRows {
    columns: Vec<String>,
    /// One chunk or more, each an encoded list of rows.
    chunks: Vec<Arc<[u8]>>,
}

impl EncodedRows {
    pub(super) fn reader(&self, input: &Input, index: usize) -> Box<dyn Reader> {
        let source = Source {
            columns: self.columns.clone(),
            ..Source::new(input, index, Format::Values)
        };
        Box::new(ValueReader {
            source: Arc::new(source),
            chunks: self.chunks.clone(),
            next_chunk: 0,
        })
    }
}

struct ValueReader {
    source: Arc<Source>,
    chunks: Vec<Arc<[u8]>>,
    next_chunk: usize,
}

impl Reader for ValueReader {
    fn read(&mut self, reading: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let number = self.next_chunk;
        self.next_chunk += 1;
        let encoded = self.chunks[number].clone();
        reading.session.progress.advance(encoded.len() as u64);
        Ok(Step::of(Chunk {
            source: self.source.clone(),
            body: Body::Values(encoded),
            starts_input: number == 0,
            ends_input: self.next_chunk == self.chunks.len(),
        }))
    }
}

pub(super) fn parse<'a>(encoded: &'a [u8], rows: &mut Rows<'a>) -> Result<()> {
    let source = &*rows.chunk.source;
    let selectors = rows.reading.selectors;
    mark_columns_found(rows);
    let bare = Picker::for_bare_rows(selectors, source)?;
    let View::List(items) = Value::Nested(encoded).view() else {
        return Ok(());
    };
    let mut selections = HashMap::<Vec<&[u8]>, Picker>::new();
    let mut names = Vec::new();
    let mut cells = Vec::new();
    for row in items {
        let View::Object(members) = row.view() else {
            rows.push(&bare, &[row]);
            continue;
        };
        names.clear();
        cells.clear();
        for (name, cell) in members {
            names.push(name);
            cells.push(cell);
        }
        if !selections.contains_key(&names) {
            let columns: Vec<_> = names
                .iter()
                .map(|name| String::from_utf8_lossy(name).into_owned())
                .collect();
            let picker = Picker::new(selectors, &columns, RowShape::Nested, source)?;
            picker.mark_found(&mut rows.found);
            selections.insert(names.clone(), picker);
        }
        rows.push(&selections[&names], &cells);
    }
    Ok(())
}

/// A field that is null in every row is not encoded, and exists all the same.
fn mark_columns_found(rows: &mut Rows) {
    let header = Header::new(&rows.chunk.source.columns);
    let fields = rows
        .reading
        .selectors
        .iter()
        .flat_map(|selector| &selector.fields);
    for (found, field) in rows.found.iter_mut().zip(fields) {
        *found = header.find(field).is_some();
    }
}
