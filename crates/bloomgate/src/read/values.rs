//! Rows that a program hands over one by one, such as a Python list.

use std::collections::HashMap;
use std::sync::Arc;

use super::select::{Plan, RowKind};
use super::{
    BARE_COLUMN, Body, Chunk, Dataset, Format, Header, Input, Origin, Reader, Reading, Rows,
    Source, Step,
};
use crate::Result;
use crate::key::{Encoder, Value, View};

const CHUNK_BYTES: usize = 512 << 10;

/// Collects rows for a [`Dataset`]. An object is a row with named fields, as in JSONL; any other
/// value is a row whose one field is `text`.
#[derive(Default)]
pub struct ValueRows {
    /// Each is an encoded list of rows.
    chunks: Vec<Arc<[u8]>>,
    encoder: Encoder,
    open: Option<crate::key::Open>,
}

impl ValueRows {
    /// Adds the row that `write` puts into the encoder.
    pub fn push<E>(&mut self, write: impl FnOnce(&mut Encoder) -> Result<(), E>) -> Result<(), E> {
        self.open.get_or_insert_with(|| self.encoder.open_list());
        write(&mut self.encoder)?;
        if self.encoder.size() >= CHUNK_BYTES {
            self.close_chunk();
        }
        Ok(())
    }

    fn close_chunk(&mut self) {
        let list = self.open.take().unwrap_or_else(|| self.encoder.open_list());
        self.encoder.close(list);
        if let Value::Nested(encoded) = self.encoder.finish() {
            self.chunks.push(encoded.into());
        }
        self.encoder.clear();
    }

    /// `columns` are the fields of the first rows, in order; positions count them.
    pub fn into_dataset(mut self, name: &str, mut columns: Vec<String>) -> Dataset {
        self.close_chunk();
        columns.extend(columns.is_empty().then(|| BARE_COLUMN.into()));
        let bytes = Some(self.chunks.iter().map(|chunk| chunk.len() as u64).sum());
        let input = Input {
            name: name.into(),
            origin: Origin::Values(columns, self.chunks),
            folder: None,
            stamp: None,
            bytes,
        };
        Dataset {
            inputs: vec![input],
            ..Dataset::default()
        }
    }
}

struct ValueReader {
    source: Arc<Source>,
    chunks: std::iter::Enumerate<std::vec::IntoIter<Arc<[u8]>>>,
}

pub(super) fn open(
    input: &Input,
    index: usize,
    columns: &[String],
    chunks: &[Arc<[u8]>],
) -> Box<dyn Reader> {
    let source = Arc::new(Source {
        columns: columns.to_vec(),
        ..Source::new(input, index, Format::Values)
    });
    Box::new(ValueReader {
        source,
        chunks: Vec::from(chunks).into_iter().enumerate(),
    })
}

impl Reader for ValueReader {
    fn read(&mut self, reading: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let (number, rows) = self.chunks.next().expect("there is a chunk until the last");
        reading.session.progress.advance(rows.len() as u64);
        let ends_input = self.chunks.len() == 0;
        let chunk = Chunk {
            source: self.source.clone(),
            body: Body::Values(rows),
            starts_input: number == 0,
            ends_input,
        };
        Ok(if ends_input {
            Step::Last(chunk)
        } else {
            Step::More(chunk)
        })
    }
}

pub(super) fn parse<'a>(encoded: &'a [u8], rows: &mut Rows<'a>) -> Result<()> {
    let (source, selectors) = (&*rows.chunk.source, rows.reading.selectors);
    // A field that is null in every row is not encoded, and exists all the same.
    let header = Header::new(&source.columns);
    let fields = selectors.iter().flat_map(|selector| &selector.fields);
    rows.found
        .iter_mut()
        .zip(fields)
        .for_each(|(found, field)| *found = header.find(field).is_some());

    let bare = Plan::new(selectors, &[BARE_COLUMN.into()], RowKind::Bare, source)?;
    let (mut plans, mut names, mut cells) =
        (HashMap::<Vec<&[u8]>, Plan>::new(), Vec::new(), Vec::new());
    let View::List(items) = Value::Nested(encoded).view() else {
        return Ok(());
    };
    for row in items {
        let View::Object(members) = row.view() else {
            rows.push(&bare, &[row]);
            continue;
        };
        names.clear();
        cells.clear();
        members.for_each(|(name, cell)| {
            names.push(name);
            cells.push(cell);
        });
        if !plans.contains_key(&names) {
            let texts: Vec<_> = names
                .iter()
                .map(|name| String::from_utf8_lossy(name).into_owned())
                .collect();
            let plan = Plan::new(selectors, &texts, RowKind::Nested, source)?;
            plan.mark_found(&mut rows.found);
            plans.insert(names.clone(), plan);
        }
        rows.push(&plans[&names], &cells);
    }
    Ok(())
}
