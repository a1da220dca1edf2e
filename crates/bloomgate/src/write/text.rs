//! Text rows, copied: the output is the input less its dropped and malformed rows.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::pack::{Packed, Packer};
use super::targets::Target;
use super::{Finished, MARK_COLUMN, Style, check_markable};
use crate::error::InFile;
use crate::key::fold_name;
use crate::read::text::{Syntax, TextLayout, csv};
use crate::read::{MAX_ROW_BYTES, Rows, Source};
use crate::{Dataset, Error, Format, ReadOptions, Result, system};

fn layout(source: &Source) -> &TextLayout {
    source
        .text
        .as_ref()
        .expect("rows are copied only from text formats")
}

/// The bytes of the rows flagged in `keep`, in the input's encoding, or as the items of a JSON array.
pub(super) fn encode(rows: &Rows, keep: &[bool], style: Style, array: bool) -> Result<Vec<u8>> {
    let chunk = rows
        .chunk
        .text()
        .expect("rows are copied only from text formats");
    let (text, layout) = (chunk.bytes(), layout(&rows.chunk.source));
    if array || chunk.syntax == Syntax::JsonArray {
        return reframe(rows, text, keep, style, array);
    }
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
            mark(
                rows,
                row,
                &text[span.content()],
                chunk.syntax,
                !keep,
                &mut out,
            )
            .map_err(|problem| rows.error(row, problem))?;
        } else if !keep {
            copy(span.start as usize, span.next as usize, &mut out);
        }
    }
    copy(text.len(), text.len(), &mut out);
    if style.terminate {
        terminate(&mut out, layout);
    }
    to_encoding(out, &rows.chunk.source)
}

/// One row as a line of its own, in the input's encoding.
pub(super) fn encode_row(rows: &Rows, position: usize) -> Result<Vec<u8>> {
    let chunk = rows
        .chunk
        .text()
        .expect("rows are copied only from text formats");
    let span = rows.spans[position];
    let mut out = Vec::new();
    if chunk.syntax == Syntax::JsonArray {
        put_json_line(&chunk.bytes()[span.content()], &mut out);
        return Ok(out);
    }
    out.extend_from_slice(&chunk.bytes()[span.whole()]);
    terminate(&mut out, layout(&rows.chunk.source));
    to_encoding(out, &rows.chunk.source)
}

/// A line break is never inside a JSON string, so the lines of a row can be joined.
fn put_json_line(row: &[u8], out: &mut Vec<u8>) {
    for line in row.split(|byte| *byte == b'\n') {
        out.extend_from_slice(line.trim_ascii());
    }
    out.push(b'\n');
}

/// JSON rows with commas between them, or each on a line of its own.
fn reframe(rows: &Rows, text: &[u8], keep: &[bool], style: Style, array: bool) -> Result<Vec<u8>> {
    let (mut out, mut marked) = (Vec::with_capacity(text.len()), Vec::new());
    for (position, (span, &keep)) in rows
        .spans
        .iter()
        .zip(keep)
        .enumerate()
        .filter(|(_, (_, keep))| **keep || style.mark)
    {
        let mut row = &text[span.content()];
        if style.mark {
            marked.clear();
            mark(rows, position, row, Syntax::JsonArray, !keep, &mut marked)
                .map_err(|problem| rows.error(position, problem))?;
            row = &marked;
        }
        if array {
            let indent = text[..span.start as usize]
                .iter()
                .rev()
                .take_while(|byte| **byte == b' ');
            out.extend_from_slice(if out.is_empty() { b"" } else { b",\n" });
            out.extend(indent);
            out.extend_from_slice(row);
        } else {
            put_json_line(row, &mut out);
        }
    }
    Ok(out)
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
    match (
        syntax,
        row.trim_ascii_end()
            .strip_suffix(b"}")
            .map(<[u8]>::trim_ascii_end),
    ) {
        (Syntax::Table(dialect), _) => {
            let width = rows.chunk.source.columns.len();
            let ragged = rows
                .ragged
                .binary_search_by_key(&position, |(position, _)| *position);
            dialect.append_row(
                row,
                ragged.map_or(width, |at| rows.ragged[at].1),
                width,
                out,
            );
            dialect.append_cell(verdict, out);
        }
        (Syntax::Lines(_), _) => {
            return Err("a line of text has no room for a mark; write a .csv or .jsonl file");
        }
        (_, None) => return Err("only a JSON object has room for a mark"),
        (_, Some(members)) => {
            let comma: &[u8] = if members.ends_with(b"{") {
                b"\""
            } else {
                b", \""
            };
            for part in [
                members,
                comma,
                MARK_COLUMN.as_bytes(),
                b"\": ",
                verdict,
                &row[members.len()..],
            ] {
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

fn to_encoding(utf8: Vec<u8>, source: &Source) -> Result<Vec<u8>> {
    let Some(encoding) = layout(source).encoding else {
        return Ok(utf8);
    };
    let text = String::from_utf8_lossy(&utf8);
    match encoding {
        _ if encoding == UTF_16LE => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        _ if encoding == UTF_16BE => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        _ if let (bytes, _, false) = encoding.encode(&text) => Ok(bytes.into_owned()),
        _ => Err(Error::data(
            &source.name,
            None,
            format!(
                "some of its characters cannot be written back as {}; convert it to UTF-8",
                encoding.name()
            ),
        )),
    }
}

/// A file of blank lines, or none.
fn is_empty_table(source: &Source) -> bool {
    source.columns.is_empty() && matches!(source.format, Format::Csv | Format::Tsv)
}

/// Whether rows of `other` read the same under the header of `first`.
pub(super) fn can_follow(first: &Source, other: &Source) -> bool {
    let (Some(a), Some(b)) = (&first.text, &other.text) else {
        return false;
    };
    if is_empty_table(other) {
        return true;
    }
    let same_columns = || {
        first
            .columns
            .iter()
            .map(|name| fold_name(name))
            .eq(other.columns.iter().map(|name| fold_name(name)))
    };
    (a.encoding, a.newline) == (b.encoding, b.newline)
        && match (a.syntax, b.syntax) {
            (Syntax::Table(a), Syntax::Table(b)) => a.agrees_with(b) && same_columns(),
            (Syntax::Lines(_), Syntax::Lines(_)) => true,
            _ => first.format.is_json() && other.format.is_json(),
        }
}

pub(super) struct Writer {
    pub(super) packer: Packer,
    target: Target,
    array: bool,
    /// The input whose header the file has.
    first: Option<Arc<Source>>,
}

impl Writer {
    pub(super) fn create(target: &Target, array: bool, threads: usize) -> Result<Self> {
        if array && target.append {
            return Err(Error::options(
                "nothing can be appended to a JSON array; write JSONL",
            ));
        }
        let mut packer = Packer::create(target, threads)?;
        if array {
            packer.open_array()?;
        }
        Ok(Self {
            packer,
            target: target.clone(),
            array,
            first: None,
        })
    }

    pub(super) fn write(&mut self, source: &Arc<Source>, rows: Packed, style: Style) -> Result<()> {
        if self.first.is_none() && !is_empty_table(source) {
            self.start(source, style)?;
        }
        if let Some(first) = self
            .first
            .as_ref()
            .filter(|first| !Arc::ptr_eq(first, source) && !can_follow(first, source))
        {
            let problem = format!(
                "its columns or layout differ from those of {}, so its rows cannot follow them in one file",
                first.name
            );
            return Err(Error::data(&source.name, None, problem));
        }
        self.packer.write(rows)
    }

    fn start(&mut self, source: &Arc<Source>, style: Style) -> Result<()> {
        let layout = layout(source);
        // The format of a stream is known only now, too late to convert it.
        if let Some(format) = self.target.format.filter(|format| {
            source.format != Format::Txt && format.is_json() != source.format.is_json()
        }) {
            let problem = format!(
                "to convert it to {format}, name its format: --format {}",
                source.format
            );
            return Err(Error::data(&source.name, None, problem));
        }
        check_markable(&source.name, &source.columns, style.mark)?;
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
            _ if self.array || layout.syntax == Syntax::JsonArray => {}
            _ => start.clone_from(&layout.preamble),
        }
        if style.terminate && self.follows_half_line(source)? {
            start.insert(0, layout.newline);
        }
        if style.terminate && layout.header_end.is_some() {
            terminate(&mut start, layout);
        }
        self.first.get_or_insert_with(|| source.clone());
        self.packer.put(to_encoding(start, source)?)
    }

    /// Whether the shell's `>>` leads to a file that ends within a line, as a killed run may leave it.
    fn follows_half_line(&self, source: &Source) -> Result<bool> {
        if self.target.path.is_some() || self.array || system::stdout_length() == 0 {
            return Ok(false);
        }
        let ending = to_encoding(vec![layout(source).newline], source)?;
        Ok(system::stdout_path().is_some_and(|path| matches!(ends_with(path, &ending), Ok(false))))
    }

    /// When appending: how the file starts, and whether its last line lacks a line break.
    fn earlier_rows(&self, source: &Source) -> Result<Option<(Arc<Source>, bool)>> {
        let Some(path) = self
            .target
            .path
            .as_deref()
            .filter(|_| self.target.append && self.packer.had_content)
        else {
            return Ok(None);
        };
        let layout = layout(source);
        let mut options = ReadOptions {
            format: Some(source.format),
            no_header: layout.header_end.is_none(),
            ..ReadOptions::default()
        };
        options.encoding = layout.encoding.map(|encoding| encoding.name().into());
        let earlier = Dataset::open_with([path], options)?.describe(0, &Default::default())?;
        self.check_last_row(path, &earlier)?;
        let ending = to_encoding(vec![layout.newline], source)?;
        let open_line = self.target.compression.is_none()
            && !ends_with(path, &ending).in_file(path.display())?;
        Ok(Some((earlier, open_line)).filter(|(earlier, _)| !is_empty_table(earlier)))
    }

    /// After a crash that cannot be repaired, a quote that is left open would swallow the rows to come.
    fn check_last_row(&self, path: &Path, earlier: &Source) -> Result<()> {
        let Some(offset) = self
            .packer
            .outlet()
            .and_then(|outlet| outlet.unexplained_from())
        else {
            return Ok(());
        };
        let Syntax::Table(dialect) = layout(earlier).syntax else {
            return Ok(());
        };
        let tail = read_from(path, offset).in_file(path.display())?;
        let (tail, _) = layout(earlier)
            .encoding
            .unwrap_or(UTF_8)
            .decode_without_bom_handling(&tail);
        if csv::ends_inside_quotes(tail.as_bytes(), dialect) {
            let problem =
                "its last row leaves a quote open; mend or remove that row before you append";
            return Err(Error::data(&earlier.name, None, problem));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Finished> {
        self.packer.finish()
    }
}

/// The bytes from `offset` to the end, or none if they are more than any row's.
fn read_from(path: &Path, offset: u64) -> std::io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len().saturating_sub(offset) <= MAX_ROW_BYTES as u64 {
        file.seek(SeekFrom::Start(offset))?;
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn ends_with(path: &Path, ending: &[u8]) -> std::io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, vec![0; ending.len()]);
    file.seek(SeekFrom::End(-(ending.len() as i64)))?;
    file.read_exact(&mut last).map(|()| last == ending)
}
