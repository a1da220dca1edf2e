//! Text rows, copied: the output is the input less its dropped and malformed rows.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::pack::{Packed, Packer, pack};
use super::targets::Target;
use super::{Finished, MARK_COLUMN, Style};
use crate::error::InFile;
use crate::key::fold_name;
use crate::read::text::{Syntax, TextLayout};
use crate::read::{Body, Rows, Source, find_column};
use crate::{Dataset, Error, Format, ReadOptions, Result};

fn layout(source: &Source) -> &TextLayout {
    source.text.as_ref().expect("rows are copied only from text formats")
}

/// The bytes of the rows flagged in `keep`, in the input's encoding.
pub(super) fn encode(rows: &Rows, keep: &[bool], style: Style) -> Result<Vec<u8>> {
    let Body::Text(chunk) = &rows.chunk.body;
    let (text, layout) = (chunk.bytes(), layout(&rows.chunk.source));
    let mut out = Vec::with_capacity(text.len() + 2);
    let (mut from, mut bad) = (0, rows.bad.iter().map(|bad| bad.span.whole()).peekable());
    // Copies from where the last call left off up to `to`, and then moves on to `next`.
    let mut copy = |to: usize, next: usize, out: &mut Vec<u8>| {
        while let Some(bad) = bad.next_if(|bad| bad.start < to) {
            out.extend_from_slice(&text[from..bad.start]);
            from = bad.end;
        }
        out.extend_from_slice(&text[from..to]);
        from = next;
    };
    for (row, (span, &keep)) in rows.spans.iter().zip(keep).enumerate() {
        if style.mark {
            copy(span.start as usize, span.end as usize, &mut out);
            mark(rows, row, &text[span.content()], chunk.syntax, !keep, &mut out)
                .map_err(|problem| rows.error(row, problem))?;
        } else if !keep {
            copy(span.start as usize, span.next as usize, &mut out);
        }
    }
    copy(text.len(), text.len(), &mut out);
    if style.terminate {
        terminate(&mut out, layout);
    }
    Ok(to_encoding(out, layout.encoding))
}

fn mark(
    rows: &Rows,
    position: usize,
    row: &[u8],
    syntax: Syntax,
    duplicate: bool,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    let verdict: &[u8] = if duplicate { b"true" } else { b"false" };
    match (syntax, row.trim_ascii_end().strip_suffix(b"}").map(<[u8]>::trim_ascii_end)) {
        (Syntax::Table(dialect), _) => {
            let width = rows.chunk.source.columns.len();
            let ragged = rows.ragged.binary_search_by_key(&position, |(position, _)| *position);
            dialect.append_row(row, ragged.map_or(width, |at| rows.ragged[at].1), width, out);
            dialect.append_cell(verdict, out);
        }
        (Syntax::Lines { .. }, _) => {
            return Err("a line of text has no room for a mark; write a .csv or .jsonl file");
        }
        (_, None) => return Err("only a JSON object has room for a mark"),
        (_, Some(members)) => {
            let comma: &[u8] = if members.ends_with(b"{") { b"\"" } else { b", \"" };
            for part in [members, comma, MARK_COLUMN.as_bytes(), b"\": ", verdict, &row[members.len()..]] {
                out.extend_from_slice(part);
            }
        }
    }
    Ok(())
}

fn terminate(text: &mut Vec<u8>, layout: &TextLayout) {
    if text.last().is_some_and(|last| !b"\r\n".contains(last)) {
        let crlf = layout.preamble.ends_with(b"\r\n")
            || memchr::memrchr(b'\n', text).is_some_and(|at| text[..at].ends_with(b"\r"));
        text.extend(crlf.then_some(b'\r').into_iter().chain([layout.newline]));
    }
}

fn to_encoding(utf8: Vec<u8>, encoding: Option<&'static Encoding>) -> Vec<u8> {
    let Some(encoding) = encoding else { return utf8 };
    let text = String::from_utf8_lossy(&utf8);
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding.encode(&text).0.into_owned(),
    }
}

/// Whether rows of `other` read the same under the header of `first`.
pub(super) fn can_follow(first: &Source, other: &Source) -> bool {
    let (Some(a), Some(b)) = (&first.text, &other.text) else { return false };
    let same_columns =
        || first.columns.iter().map(|name| fold_name(name)).eq(other.columns.iter().map(|name| fold_name(name)));
    (a.encoding, a.newline) == (b.encoding, b.newline)
        && match (a.syntax, b.syntax) {
            (Syntax::Table(a), Syntax::Table(b)) => a.agrees_with(b) && same_columns(),
            (a, b) => std::mem::discriminant(&a) == std::mem::discriminant(&b),
        }
}

pub(super) struct Writer {
    packer: Packer,
    target: Target,
    /// The input whose header the file has.
    first: Option<Arc<Source>>,
}

impl Writer {
    pub(super) fn create(target: &Target, threads: usize) -> Result<Self> {
        Ok(Self { packer: Packer::create(target, threads)?, target: target.clone(), first: None })
    }

    pub(super) fn write(&mut self, source: &Arc<Source>, rows: Packed, style: Style) -> Result<()> {
        if source.columns.is_empty() && self.first.is_some() {
            return Ok(());
        }
        if self.first.is_none() && !source.columns.is_empty() {
            self.start(source, style)?;
        }
        if let Some(first) =
            self.first.as_ref().filter(|first| !Arc::ptr_eq(first, source) && !can_follow(first, source))
        {
            let problem = format!(
                "its columns or layout differ from those of {}, so its rows cannot follow them in one file",
                first.name
            );
            return Err(Error::data(&source.name, None, problem));
        }
        self.packer.write(rows).in_file(&self.packer.name)
    }

    fn start(&mut self, source: &Arc<Source>, style: Style) -> Result<()> {
        let layout = layout(source);
        let is_table = |format| matches!(format, Format::Csv | Format::Tsv);
        let fits = |format| {
            format == source.format || source.format == Format::Txt || (is_table(format) && is_table(source.format))
        };
        if let Some(format) = self.target.format.filter(|format| !fits(*format)) {
            let problem = format!("to convert it to {format}, name its format: --format {}", source.format);
            return Err(Error::data(&source.name, None, problem));
        }
        if style.mark && find_column(&source.columns, MARK_COLUMN).is_some() {
            return Err(Error::data(
                &source.name,
                None,
                format!("it already has a column {MARK_COLUMN:?}; remove or rename it"),
            ));
        }
        let mut start = Vec::new();
        match (self.earlier_rows(source)?, layout.syntax, layout.header_end) {
            (Some((earlier, open_line)), ..) => {
                start.extend(open_line.then_some(layout.newline));
                self.first = Some(earlier);
            }
            (None, Syntax::Table(dialect), Some(end)) if style.mark => {
                start.extend_from_slice(&layout.preamble[..end]);
                dialect.append_cell(MARK_COLUMN.as_bytes(), &mut start);
                start.extend_from_slice(&layout.preamble[end..]);
            }
            _ => start.clone_from(&layout.preamble),
        }
        if style.terminate && layout.header_end.is_some() {
            terminate(&mut start, layout);
        }
        self.first.get_or_insert_with(|| source.clone());
        self.packer.write(pack(to_encoding(start, layout.encoding), self.target.compression)).in_file(&self.packer.name)
    }

    /// When appending: how the file starts, and whether its last line lacks a line break.
    fn earlier_rows(&self, source: &Source) -> Result<Option<(Arc<Source>, bool)>> {
        let Some(path) = self.target.path.as_deref().filter(|_| self.target.append && self.packer.had_content) else {
            return Ok(None);
        };
        let layout = layout(source);
        let mut options = ReadOptions {
            format: Some(source.format),
            no_header: layout.header_end.is_none(),
            ..ReadOptions::default()
        };
        options.encoding = layout.encoding.map(|encoding| encoding.name().into());
        let earlier = Dataset::open([path])?.with_options(options).describe(0, &Default::default())?;
        let ending = to_encoding(vec![layout.newline], layout.encoding);
        let open_line = self.target.compression.is_none() && !ends_with(path, &ending).in_file(path.display())?;
        Ok(Some((earlier, open_line)).filter(|(earlier, _)| !earlier.columns.is_empty()))
    }

    pub(super) fn finish(self) -> Result<Finished> {
        self.packer.finish()
    }
}

fn ends_with(path: &Path, ending: &[u8]) -> std::io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, vec![0; ending.len()]);
    file.seek(SeekFrom::End(-(ending.len() as i64)))?;
    file.read_exact(&mut last).map(|()| last == ending)
}
