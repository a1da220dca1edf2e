//! The lines of `--dropped` and `--matches`.

use std::path::Path;

use super::Finished;
use super::pack::Packer;
use super::targets::Target;
use crate::Result;
use crate::engine::Locator;
use crate::key::number::write_integer;
use crate::read::Rows;

/// What a row matched, why, and how closely.
pub(crate) struct Proof<'a> {
    /// A file's name as JSON, and the row in it.
    pub(crate) matched: (&'a str, u64),
    pub(crate) reason: &'a str,
    pub(crate) similarity: f64,
    /// Further members of the line, each after a comma.
    pub(crate) more: &'a str,
}

pub(crate) struct Evidence {
    packer: Packer,
    lines: Vec<u8>,
}

impl Evidence {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            packer: Packer::create(&Target::file(path), 0)?,
            lines: Vec::new(),
        })
    }

    /// Records that row number `row` of the dataset, which is among `rows`, matches another.
    ///
    /// Written by hand, since with many duplicates this is most of a job's serial work.
    pub(crate) fn record(
        &mut self,
        rows: &Rows,
        row: u64,
        own: &Locator,
        Proof {
            matched,
            reason,
            similarity,
            more,
        }: Proof,
    ) -> Result<()> {
        let (out, (file, row_in_file)) = (&mut self.lines, own.locate(row));
        out.extend_from_slice(b"{\"file\":");
        out.extend_from_slice(file.as_bytes());
        out.extend_from_slice(b",\"row\":");
        write_integer(row_in_file, out);
        out.extend_from_slice(b",\"line\":");
        match rows.line((row - rows.place.in_dataset) as usize) {
            Some(line) => write_integer(line, out),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(b",\"match_file\":");
        out.extend_from_slice(matched.0.as_bytes());
        out.extend_from_slice(b",\"match_row\":");
        write_integer(matched.1, out);
        out.extend_from_slice(b",\"reason\":\"");
        out.extend_from_slice(reason.as_bytes());
        out.extend_from_slice(b"\",\"similarity\":");
        serde_json::to_writer(&mut *out, &similarity).expect("writing to memory");
        out.extend_from_slice(more.as_bytes());
        out.extend_from_slice(b"}\n");
        if out.len() >= 256 << 10 {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let lines = std::mem::replace(&mut self.lines, Vec::with_capacity(260 << 10));
        self.packer.put(lines)
    }

    pub(crate) fn finish(mut self) -> Result<Finished> {
        self.flush()?;
        self.packer.finish()
    }
}
