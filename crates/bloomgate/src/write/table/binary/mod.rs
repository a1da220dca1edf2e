//! Parquet and Arrow IPC files, with the codec and the metadata of their model.

mod categories;
mod ipc;
mod parquet;

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;

use super::Table;
use crate::Format;
use crate::read::table::Storage;
use crate::write::file::OutputFile;

type Result<T> = std::result::Result<T, ArrowError>;

pub(in crate::write) enum Piece {
    /// Rows that the writer has yet to encode.
    Batch(RecordBatch),
    RowGroup(Vec<parquet::ColumnChunk>),
}

/// How the table's model is stored, if the model is a typed table.
fn model_storage(table: &Table) -> Option<&Storage> {
    table.model.table.as_ref().map(|layout| &layout.storage)
}

/// Does the part of encoding that any thread can do.
pub(super) fn encode(batch: RecordBatch, table: &Table) -> Result<Piece> {
    if table.format == Format::Arrow {
        ipc::encode(batch).map(Piece::Batch)
    } else {
        parquet::encode(batch, table)
    }
}

pub(super) enum Writer {
    Parquet(Box<parquet::Writer>),
    Ipc(Box<ipc::Writer>),
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self> {
        if table.format == Format::Parquet {
            Ok(Self::Parquet(Box::new(parquet::Writer::new(file, table)?)))
        } else {
            Ok(Self::Ipc(Box::new(ipc::Writer::new(file, table)?)))
        }
    }

    pub(super) fn write(&mut self, piece: Piece) -> Result<()> {
        match (self, piece) {
            (_, Piece::Batch(batch)) if batch.num_rows() == 0 => Ok(()),
            (Self::Ipc(ipc), Piece::Batch(batch)) => ipc.write(&batch),
            (Self::Parquet(parquet), Piece::Batch(batch)) => parquet.gather(&batch),
            (Self::Parquet(parquet), Piece::RowGroup(columns)) => parquet.write(columns),
            (Self::Ipc(_), Piece::RowGroup(_)) => {
                unreachable!("row groups are made only for Parquet")
            }
        }
    }

    pub(super) fn finish(self) -> Result<OutputFile> {
        match self {
            Self::Ipc(ipc) => ipc.finish(),
            Self::Parquet(parquet) => parquet.finish(),
        }
    }
}
