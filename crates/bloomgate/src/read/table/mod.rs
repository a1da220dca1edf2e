//! Typed tables: Parquet, Arrow and Excel files, and Arrow batches in memory.

mod batches;
pub(crate) mod cells;
mod chunk;
mod damage;
mod expansion;
mod ipc;
pub(crate) mod kind;
mod parquet;
pub(crate) mod sheet;

use std::sync::Arc;

use arrow_schema::SchemaRef;

pub(crate) use batches::used_bytes;
pub(crate) use chunk::TableChunk;
pub use damage::is_decoding;

use super::{Format, Input, MIB, Origin, Reader, Reading, Source};
use crate::Result;
use batches::BatchReader;
use damage::unless_damaged;

/// The most rows in a chunk.
const CHUNK_ROWS: usize = 128 << 10;
/// About the most decoded bytes in a chunk.
const CHUNK_BYTES: usize = 16 * MIB;

/// What is needed to write rows back as they came.
#[derive(Debug, Clone)]
pub(crate) struct TableLayout {
    pub(crate) schema: SchemaRef,
    pub(crate) storage: Storage,
}

/// How a table's format has stored it.
#[derive(Debug, Clone)]
pub(crate) enum Storage {
    Parquet(Arc<::parquet::file::metadata::ParquetMetaData>),
    Ipc {
        /// Whether the table is an Arrow stream, as opposed to a file with a footer.
        stream: bool,
        codec: Option<arrow_ipc::CompressionType>,
    },
    Sheet(Arc<sheet::SheetTop>),
    Memory,
}

impl Source {
    fn of_table(input: &Input, index: usize, schema: SchemaRef, storage: Storage) -> Self {
        let format = match storage {
            Storage::Parquet(_) => Format::Parquet,
            Storage::Ipc { .. } | Storage::Memory => Format::Arrow,
            Storage::Sheet(_) => Format::Xlsx,
        };
        let names = schema.fields().iter().map(|field| field.name().clone());
        Self {
            columns: names.collect(),
            table: Some(TableLayout { schema, storage }),
            ..Self::new(input, index, format)
        }
    }
}

/// The readers of a table's parts, in order.
pub(super) fn open(
    input: &Input,
    index: usize,
    format: Format,
    reading: &Reading,
) -> Result<Vec<Box<dyn Reader>>> {
    if let Origin::Memory { schema, batches } = &input.origin {
        let source = Source::of_table(input, index, schema.clone(), Storage::Memory);
        let batches = batches.clone();
        let in_order = (0..batches.len()).map(move |at| Ok(batches[at].clone()));
        return Ok(vec![BatchReader::whole(source, in_order)]);
    }
    assert!(
        !input.is_stream(),
        "streams of these formats are saved first"
    );
    let path = input.path().expect("a file");
    unless_damaged(&input.name, format, || match format {
        Format::Parquet => parquet::open(input, index, path, reading),
        Format::Xlsx => Ok(vec![sheet::open(input, index, path, reading)?]),
        _ => Ok(vec![ipc::open(input, index, path)?]),
    })
}
