//! The lines of `--dropped` and `--matches`.

use std::path::Path;

use super::Finished;
use super::pack::{NO_THREADS, Packer};
use super::target::Target;
use crate::Result;
use crate::engine::Locator;
use crate::key::number::write_integer;
use crate::read::Rows;

/// Lines are gathered until they take this much.
const FLUSH_BYTES: usize = 256 << 10;
/// Room for the line that passes [`FLUSH_BYTES`], so that the buffer seldom grows.
const SPARE_BYTES: usize = 4 << 10;

/// What a row matched, why, and how closely.
pub(crate) struct Proof<'a> {
    /// A file's name as JSON, and the row in it.
    pub(crate) matched: (&'a str, u64),
    pub(crate) reason: &'a str,
    pub(crate) similarity: f64,
    /// Further members of the line, each after a comma.
    pub(crate) more: &'a str,
}

/// A JSONL file with a line for each match.
pub(crate) struct Evidence {
    packer: Packer,
    lines: Vec<u8>,
}

impl Evidence {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            packer: Packer::create(&Target::file(path), NO_THREADS)?,
            lines: Vec::new(),
        })
    }

    /// Records that row number `row` of the dataset, which is among `rows`, matches another.
    ///
    /// The line is put together without serde, since with many duplicates this is most of a job's
    /// serial work.
    pub(crate) fn record(
        &mut self,
        rows: &Rows,
        row: u64,
        own: &Locator,
        proof: Proof,
    ) -> Result<()> {
        let (file, row_in_file) = own.locate(row);
        let (match_file, match_row) = proof.matched;
        let row_in_chunk = (row - rows.place.in_dataset) as usize;
        let out = &mut self.lines;
        out.extend_from_slice(b"{\"file\":");
        out.extend_from_slice(file.as_bytes());
        out.extend_from_slice(b",\"row\":");
        write_integer(row_in_file, out);
        out.extend_from_slice(b",\"line\":");
        match rows.line(row_in_chunk) {
            Some(line) => write_integer(line, out),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(b",\"match_file\":");
        out.extend_from_slice(match_file.as_bytes());
        out.extend_from_slice(b",\"match_row\":");
        write_integer(match_row, out);
        out.extend_from_slice(b",\"reason\":\"");
        out.extend_from_slice(proof.reason.as_bytes());
        out.extend_from_slice(b"\",\"similarity\":");
        serde_json::to_writer(&mut *out, &proof.similarity).expect("writing to memory");
        out.extend_from_slice(proof.more.as_bytes());
        out.extend_from_slice(b"}\n");
        if out.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let empty = Vec::with_capacity(FLUSH_BYTES + SPARE_BYTES);
        let lines = std::mem::replace(&mut self.lines, empty);
        self.packer.put(lines)
    }

    pub(crate) fn finish(mut self) -> Result<Finished> {
        self.flush()?;
        self.packer.finish()
    }
}
