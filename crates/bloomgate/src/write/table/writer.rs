//! An open table of any format, which takes its pieces in order.

use super::{InTarget, Piece, Table, binary, sheet, text};
use crate::message::message;
use crate::write::file::OutputFile;
use crate::write::pack::Packer;
use crate::write::target::Target;
use crate::write::{Finished, check_markable};
use crate::{Error, Format, Hint, Result};

pub(in crate::write) struct Writer {
    target: Target,
    sink: Sink,
}

enum Sink {
    Text(Box<Packer>),
    Binary(binary::Writer),
    Sheet(Box<sheet::Writer>),
}

impl Writer {
    pub(in crate::write) fn create(table: &Table, target: &Target, threads: usize) -> Result<Self> {
        if table.mark {
            let fields = table.schema.fields();
            let names: Vec<_> = fields.iter().map(|field| field.name().clone()).collect();
            check_markable(&table.model.name, &names)?;
        }
        if target.append {
            let problem = message![
                "cannot be written: ",
                Hint::Switch("append"),
                " needs CSV, TSV, JSONL or text, in the input's own format"
            ];
            return Err(Error::data(&target.name(), None, problem));
        }
        Ok(Self {
            target: target.clone(),
            sink: Sink::create(table, target, threads)?,
        })
    }

    pub(in crate::write) fn write(&mut self, piece: Piece) -> Result<()> {
        let target = &self.target;
        match (&mut self.sink, piece) {
            (Sink::Text(packer), Piece::Text(packed)) => packer.write(packed),
            (Sink::Binary(writer), Piece::Binary(piece)) => writer.write(piece).in_target(target),
            (Sink::Sheet(writer), Piece::Sheet(rows)) => writer.write(&rows).in_target(target),
            _ => unreachable!("pieces are encoded for their writer"),
        }
    }

    pub(in crate::write) fn finish(self) -> Result<Finished> {
        match self.sink {
            Sink::Text(packer) => packer.finish(),
            Sink::Binary(writer) => Ok(writer.finish().in_target(&self.target)?.close()),
            Sink::Sheet(writer) => Ok(writer.finish().in_target(&self.target)?.close()),
        }
    }
}

impl Sink {
    /// Opens the file, and writes what comes before its rows.
    fn create(table: &Table, target: &Target, threads: usize) -> Result<Self> {
        match table.format {
            Format::Parquet | Format::Arrow => {
                let file = OutputFile::create_binary(target)?;
                let writer = binary::Writer::new(file, table).in_target(target)?;
                Ok(Self::Binary(writer))
            }
            Format::Xlsx => {
                let file = OutputFile::create_binary(target)?;
                let writer = sheet::Writer::new(file, table).in_target(target)?;
                Ok(Self::Sheet(Box::new(writer)))
            }
            Format::Json => {
                let mut packer = Packer::create(target, threads)?;
                packer.open_array()?;
                Ok(Self::Text(Box::new(packer)))
            }
            format => {
                let header = text::header(format, &table.marked_schema()).in_target(target)?;
                let mut packer = Packer::create(target, threads)?;
                packer.put(header)?;
                Ok(Self::Text(Box::new(packer)))
            }
        }
    }
}
