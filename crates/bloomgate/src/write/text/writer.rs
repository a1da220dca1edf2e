//! A file of copied rows: how it starts, and which rows may follow.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;

use super::{can_follow, is_empty_table, layout_of, terminate, to_encoding};
use crate::error::InFile;
use crate::message::message;
use crate::read::text::{Syntax, csv};
use crate::read::{MAX_ROW_BYTES, Source};
use crate::write::pack::{Packed, Packer};
use crate::write::target::Target;
use crate::write::{Finished, MARK_COLUMN, Outlet, Style, check_markable};
use crate::{Dataset, Error, Format, Hint, ReadOptions, Result, Session, system};

pub(in crate::write) struct Writer {
    packer: Packer,
    target: Target,
    as_array: bool,
    /// The input whose header the file has, or the file itself if it had rows before this run.
    first: Option<Arc<Source>>,
}

/// What a file that is appended to holds already.
struct EarlierRows {
    source: Arc<Source>,
    lacks_final_newline: bool,
}

impl Writer {
    pub(in crate::write) fn create(
        target: &Target,
        as_array: bool,
        threads: usize,
    ) -> Result<Self> {
        if as_array && target.append {
            return Err(Error::options(
                "nothing can be appended to a JSON array; write JSONL",
            ));
        }
        let mut packer = Packer::create(target, threads)?;
        if as_array {
            packer.open_array()?;
        }
        Ok(Self {
            packer,
            target: target.clone(),
            as_array,
            first: None,
        })
    }

    /// Adds `rows`, which come from `source`.
    pub(in crate::write) fn write(
        &mut self,
        source: &Arc<Source>,
        rows: Packed,
        style: Style,
    ) -> Result<()> {
        if self.first.is_none() && !is_empty_table(source) {
            self.start(source, style)?;
        }
        if let Some(first) = &self.first
            && !Arc::ptr_eq(first, source)
            && !can_follow(first, source)
        {
            let problem = format!(
                "its columns or layout differ from those of {}, so its rows cannot follow them in \
                 one file",
                first.name
            );
            return Err(Error::data(&source.name, None, problem));
        }
        self.packer.write(rows)
    }

    pub(in crate::write) fn outlet(&self) -> Option<&Arc<Outlet>> {
        self.packer.outlet()
    }

    pub(in crate::write) fn finish(self) -> Result<Finished> {
        self.packer.finish()
    }

    /// Writes what comes before the first row of `source`.
    fn start(&mut self, source: &Arc<Source>, style: Style) -> Result<()> {
        self.check_needs_no_conversion(source)?;
        if style.mark {
            check_markable(&source.name, &source.columns)?;
        }
        let layout = layout_of(source);
        let mut start = Vec::new();
        if let Some(earlier) = self.earlier_rows(source)? {
            if earlier.lacks_final_newline {
                start.push(layout.newline);
            }
            self.first = Some(earlier.source);
        } else {
            start = self.preamble(source, style);
            self.first = Some(source.clone());
        }
        if style.terminate && self.follows_half_line(source)? {
            start.insert(0, layout.newline);
        }
        if style.terminate && layout.header_end.is_some() {
            terminate(&mut start, layout);
        }
        self.packer.put(to_encoding(start, source)?)
    }

    /// The format of a stream is known only with its first rows, which is too late to convert it.
    fn check_needs_no_conversion(&self, source: &Source) -> Result<()> {
        if let Some(format) = self.target.format
            && source.format != Format::Txt
            && format.is_json() != source.format.is_json()
        {
            let problem = message![
                format!("to convert it to {format}, name its format: "),
                Hint::value("format", source.format)
            ];
            return Err(Error::data(&source.name, None, problem));
        }
        Ok(())
    }

    /// The start of a new file: the byte-order mark, the titles and the header of `source`.
    fn preamble(&self, source: &Source, style: Style) -> Vec<u8> {
        let layout = layout_of(source);
        if style.mark
            && let Syntax::Table(dialect) = layout.syntax
            && let Some(header_end) = layout.header_end
        {
            let (header, after_header) = layout.preamble.split_at(header_end);
            let mut preamble = header.to_vec();
            dialect.append_cell(MARK_COLUMN.as_bytes(), &mut preamble);
            preamble.extend_from_slice(after_header);
            return preamble;
        }
        if self.as_array || layout.syntax == Syntax::JsonArray {
            return Vec::new();
        }
        layout.preamble.clone()
    }

    /// Whether the shell's `>>` leads to a file that ends within a line, as after a killed run.
    fn follows_half_line(&self, source: &Source) -> Result<bool> {
        let is_stdout = self.target.path.is_none();
        if !is_stdout || self.as_array || system::stdout_length() == 0 {
            return Ok(false);
        }
        let Some(path) = system::stdout_path() else {
            return Ok(false);
        };
        let newline = encoded_newline(source)?;
        Ok(matches!(ends_with(path, &newline), Ok(false)))
    }

    /// `None` unless the rows of `source` are appended to a file that has a header or rows.
    fn earlier_rows(&self, source: &Source) -> Result<Option<EarlierRows>> {
        let Some(path) = &self.target.path else {
            return Ok(None);
        };
        if !self.packer.had_content {
            return Ok(None);
        }
        let earlier = describe_like(path, source)?;
        self.check_last_row(path, &earlier)?;
        let newline = encoded_newline(source)?;
        let lacks_final_newline = self.target.compression.is_none()
            && !ends_with(path, &newline).in_file(path.display())?;
        if is_empty_table(&earlier) {
            return Ok(None);
        }
        Ok(Some(EarlierRows {
            source: earlier,
            lacks_final_newline,
        }))
    }

    /// Fails if a crash that could not be repaired has left a quote open, which would swallow the
    /// rows to come.
    fn check_last_row(&self, path: &Path, earlier: &Source) -> Result<()> {
        let Some(offset) = self.outlet().and_then(|outlet| outlet.unexplained_from()) else {
            return Ok(());
        };
        let layout = layout_of(earlier);
        let Syntax::Table(dialect) = layout.syntax else {
            return Ok(());
        };
        let tail = read_from(path, offset).in_file(path.display())?;
        let encoding = layout.encoding.unwrap_or(UTF_8);
        let (tail, _) = encoding.decode_without_bom_handling(&tail);
        if csv::ends_inside_quotes(tail.as_bytes(), dialect) {
            let problem =
                "its last row leaves a quote open; mend or remove that row before you append";
            return Err(Error::data(&earlier.name, None, problem));
        }
        Ok(())
    }
}

/// Reads the start of the file at `path` in the way that `model` was read.
fn describe_like(path: &Path, model: &Source) -> Result<Arc<Source>> {
    let layout = layout_of(model);
    let options = ReadOptions {
        format: Some(model.format),
        no_header: layout.header_end.is_none(),
        encoding: layout.encoding.map(|encoding| encoding.name().into()),
        ..ReadOptions::default()
    };
    Dataset::open_with([path], options)?.describe(0, &Session::default())
}

fn encoded_newline(source: &Source) -> Result<Vec<u8>> {
    to_encoding(vec![layout_of(source).newline], source)
}

/// The bytes from `offset` to the end, or no bytes if there are more than a row can have.
fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len().saturating_sub(offset) <= MAX_ROW_BYTES as u64 {
        file.seek(SeekFrom::Start(offset))?;
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn ends_with(path: &Path, ending: &[u8]) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut last_bytes = vec![0; ending.len()];
    file.seek(SeekFrom::End(-(ending.len() as i64)))?;
    file.read_exact(&mut last_bytes)?;
    Ok(last_bytes == ending)
}
