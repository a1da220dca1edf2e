//! One sheet of an Excel workbook. A sheet has at most a million rows, so it is read whole.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use calamine::{Data, DataRef, Reader as _, Xlsx, XlsxError};
use foldhash::{HashMap, HashSet};

use super::kind::Kind;
use super::{CHUNK_BYTES, Storage, TableChunk, damaged};
use crate::error::{InFile, list};
use crate::key::number::{write_float, write_integer};
use crate::key::time::Timestamp;
use crate::key::{Value, fold_name};
use crate::read::select::{Plan, keep};
use crate::read::text::csv;
use crate::read::{Body, Chunk, Format, Input, MAX_ROW_BYTES, Reader, Reading, Rows, Source, Step};
use crate::{Error, Result};

const SAMPLE_ROWS: usize = 200;
/// A workbook is a zip archive, so a small one can unpack to any size. A sheet may take this many times the
/// file's size in memory, and so may the strings that the sheets share.
const MOST_GROWTH: u64 = 100;
/// Any workbook may take this much.
const LEAST_ALLOWANCE: u64 = 512 << 20;

/// What a cell holds.
#[derive(Debug, Clone)]
pub(crate) enum Cell {
    /// Cells with the same text share it, as they do in the file.
    Text(Arc<str>),
    /// A number, a flag, a time or an error.
    Typed(Data),
}

/// The cells of a row that hold something, by column. A far-off cell costs no more than a near one.
#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// From 0.
    pub(crate) number: u32,
    pub(crate) cells: Vec<(u16, Cell)>,
}

impl Row {
    fn text_bytes(&self) -> usize {
        let mut bytes = 0;
        for (_, cell) in &self.cells {
            if let Cell::Text(text) = cell {
                bytes += text.len();
            }
        }
        bytes
    }
}

/// How many of `rows`, up to `most`, hold about a chunk of text. The row that passes that size is included.
fn rows_in_chunk(rows: &[Row], most: usize) -> usize {
    let mut bytes = 0;
    let mut count = 0;
    while count < rows.len().min(most) && bytes < CHUNK_BYTES {
        bytes += rows[count].text_bytes();
        count += 1;
    }
    count
}

/// The sheet's name, its title rows and its header.
#[derive(Debug)]
pub(crate) struct Heading {
    pub(crate) name: String,
    pub(crate) rows: Vec<Row>,
    /// The sheet's column that is the table's first.
    pub(crate) first_column: u16,
}

/// The type of a cell. Excel keeps dates, times and durations as numbers with a format.
pub(crate) fn kind(cell: &Cell) -> Kind {
    let Cell::Typed(data) = cell else {
        return Kind::Text;
    };
    match data {
        Data::Empty => Kind::Null,
        Data::Bool(_) => Kind::Boolean,
        Data::Int(_) | Data::Float(_) => Kind::of_number(&text(cell)),
        Data::DateTime(moment) if moment.is_datetime() && moment.as_f64() >= 1.0 => {
            if moment.as_f64().fract() == 0.0 {
                Kind::Date
            } else {
                Kind::Timestamp
            }
        }
        _ => Kind::Text,
    }
}

pub(crate) fn text(cell: &Cell) -> Vec<u8> {
    let data = match cell {
        Cell::Text(text) => return text.as_bytes().into(),
        Cell::Typed(data) => data,
    };
    let mut out = Vec::new();
    match data {
        Data::Int(integer) => write_integer(*integer, &mut out),
        Data::Float(float) => write_float(*float, &mut out),
        Data::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let iso = format!(
                "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}"
            );
            match (Timestamp::parse(iso.as_bytes()), kind(cell)) {
                (Some(moment), Kind::Date) => moment.write_date(&mut out),
                (Some(moment), Kind::Timestamp) => moment.write(&mut out),
                (Some(time), _) if (0.0..1.0).contains(&moment.as_f64()) => {
                    time.write_time(&mut out)
                }
                _ => write_float(moment.as_f64(), &mut out),
            }
        }
        other => out = other.to_string().into_bytes(),
    }
    out
}

/// The distinct texts of a sheet.
#[derive(Default)]
struct Texts {
    distinct: HashSet<Arc<str>>,
    /// The workbook's shared strings by their address, so that a long one is not hashed for every cell.
    shared: HashMap<usize, Arc<str>>,
    bytes: usize,
}

impl Texts {
    fn of_inline(&mut self, text: &str) -> Cell {
        if let Some(known) = self.distinct.get(text) {
            return Cell::Text(known.clone());
        }
        let text = Arc::<str>::from(text);
        self.bytes += text.len();
        self.distinct.insert(text.clone());
        Cell::Text(text)
    }

    fn of_shared(&mut self, text: &str) -> Cell {
        let known = self.shared.entry(text.as_ptr().addr()).or_insert_with(|| {
            self.bytes += text.len();
            text.into()
        });
        Cell::Text(known.clone())
    }
}

fn allowance(input: &Input) -> u64 {
    input
        .bytes
        .unwrap_or(0)
        .saturating_mul(MOST_GROWTH)
        .max(LEAST_ALLOWANCE)
}

fn too_large(input: &Input) -> Error {
    let problem = format!(
        "this workbook unpacks to more than the limit of {} MiB, or {MOST_GROWTH} times its size if that is more; \
         save the sheet as CSV",
        LEAST_ALLOWANCE >> 20
    );
    Error::data(&input.name, None, problem)
}

/// The decoder loads all shared strings when it opens a workbook, so their size is checked first.
fn check_shared_strings(input: &Input, path: &Path) -> Result<()> {
    let file = File::open(path).in_file(&input.name)?;
    // The decoder says what is wrong with a damaged archive.
    let Ok(mut archive) = zip::ZipArchive::new(BufReader::new(file)) else {
        return Ok(());
    };
    for index in 0..archive.len() {
        if let Ok(part) = archive.by_index_raw(index)
            && part
                .name_raw()
                .to_ascii_lowercase()
                .ends_with(b"sharedstrings.xml")
            && part.size() > allowance(input)
        {
            return Err(too_large(input));
        }
    }
    Ok(())
}

fn read_rows(input: &Input, workbook: &mut Xlsx<BufReader<File>>, name: &str) -> Result<Vec<Row>> {
    let fail = |error: XlsxError| damaged(&input.name, Format::Xlsx, error);
    let mut cells = workbook.worksheet_cells_reader(name).map_err(fail)?;
    let mut rows = Vec::<Row>::new();
    let mut texts = Texts::default();
    let mut cell_bytes = 0;
    while let Some(cell) = cells.next_cell_with_formula().map_err(fail)? {
        let (number, column) = cell.pos;
        let value = match cell.value {
            // With no saved result, two different formulas would both read as blank.
            DataRef::Empty => match cell.formula {
                Some(formula) if !formula.is_empty() => texts.of_inline(&format!("={formula}")),
                _ => continue,
            },
            DataRef::SharedString("") => continue,
            DataRef::SharedString(text) => texts.of_shared(text),
            DataRef::String(text) if text.is_empty() => continue,
            DataRef::String(text) => texts.of_inline(&text),
            other => Cell::Typed(other.into()),
        };
        cell_bytes += size_of::<(u16, Cell)>();
        if (cell_bytes + texts.bytes) as u64 > allowance(input) {
            return Err(too_large(input));
        }
        if rows.last().is_none_or(|row| row.number != number) {
            rows.push(Row {
                number,
                cells: Vec::new(),
            });
        }
        rows.last_mut()
            .expect("just pushed")
            .cells
            .push((column.min(16_383) as u16, value));
    }
    rows.retain(|row| {
        row.cells
            .iter()
            .any(|(_, cell)| !matches!(cell, Cell::Text(text) if text.trim().is_empty()))
    });
    if let Some(row) = rows.iter().find(|row| row.text_bytes() > MAX_ROW_BYTES) {
        let problem = format!(
            "this row is longer than the limit of {} MiB",
            MAX_ROW_BYTES >> 20
        );
        return Err(Error::data(
            &input.name,
            Some(u64::from(row.number) + 1),
            problem,
        ));
    }
    Ok(rows)
}

/// Whether it has the fields that were named, or with none, more than a line or two.
fn is_table(rows: &[Row], fields: &[String]) -> bool {
    let top = || rows.iter().take(SAMPLE_ROWS).flat_map(|row| &row.cells);
    let is_there = |field: &String| {
        top().any(
            |(_, cell)| matches!(cell, Cell::Text(name) if fold_name(name) == fold_name(field)),
        )
    };
    let mut named = fields
        .iter()
        .filter(|field| field.parse::<usize>().is_err())
        .peekable();
    if named.peek().is_some() {
        named.all(is_there)
    } else {
        top().count() > 2
    }
}

pub(super) fn open(
    input: &Input,
    index: usize,
    path: &Path,
    reading: &Reading,
) -> Result<Box<dyn Reader>> {
    let fail = |error: XlsxError| damaged(&input.name, Format::Xlsx, error);
    check_shared_strings(input, path)?;
    let mut workbook: Xlsx<_> = calamine::open_workbook(path).map_err(fail)?;
    let (names, wanted) = (workbook.sheet_names(), reading.options.sheet.as_deref());
    let mut sheets = names
        .iter()
        .filter(|name| wanted.is_none_or(|wanted| fold_name(name) == fold_name(wanted)));
    let Some(mut name) = sheets.next() else {
        let problem = format!(
            "there is no sheet {:?}; the sheets are {}",
            wanted.unwrap_or_default(),
            list(&names)
        );
        return Err(Error::data(&input.name, None, problem));
    };
    let mut rows = read_rows(input, &mut workbook, name)?;
    // A cover sheet may come before the table.
    while !is_table(&rows, reading.expected)
        && let Some(later) = sheets.next()
    {
        let later_rows = read_rows(input, &mut workbook, later)?;
        if is_table(&later_rows, reading.expected) {
            (name, rows) = (later, later_rows);
        }
    }
    let columns = || {
        rows.iter()
            .flat_map(|row| &row.cells)
            .map(|(column, _)| *column)
    };
    let first_column = columns().min().unwrap_or(0);
    let width = columns()
        .max()
        .map_or(0, |last| usize::from(last - first_column) + 1);
    let texts = |row: &Row| {
        let mut texts = vec![Vec::new(); width];
        row.cells
            .iter()
            .for_each(|(column, cell)| texts[usize::from(column - first_column)] = text(cell));
        texts
    };

    let mut notes = Vec::new();
    if wanted.is_none() && names.len() > 1 {
        notes.push(format!(
            "only the sheet {name:?} is read and written; choose among {} with --sheet",
            list(&names)
        ));
    }
    let top = &rows[..rows_in_chunk(&rows, SAMPLE_ROWS)];
    let sample: Vec<_> = top
        .iter()
        .map(|row| (u64::from(row.number) + 1, texts(row)))
        .collect();
    let header = (!reading.options.no_header)
        .then(|| csv::header_of_sheet(&sample, reading, &mut notes))
        .flatten();
    let column_names = (0..width).map(|column| match header {
        Some(header) => String::from_utf8_lossy(&sample[header].1[column])
            .trim()
            .to_string(),
        None => (column + 1).to_string(),
    });
    let heading = Heading {
        name: name.clone(),
        rows: rows
            .drain(..header.map_or(0, |header| header + 1))
            .collect(),
        first_column,
    };

    let mut kinds = vec![Kind::Null; width];
    rows.iter()
        .flat_map(|row| &row.cells)
        .for_each(|(column, cell)| kinds[usize::from(column - first_column)].merge(kind(cell)));
    let fields = column_names
        .zip(kinds)
        .map(|(name, kind)| Field::new(name, kind.data_type(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let source = Source {
        notes,
        ..Source::of_table(
            input,
            index,
            Format::Xlsx,
            schema,
            Storage::Sheet(Arc::new(heading)),
        )
    };
    reading.session.progress.advance(input.bytes.unwrap_or(0));
    Ok(Box::new(SheetReader {
        source: Arc::new(source),
        rows: rows.into_iter(),
        started: false,
    }))
}

struct SheetReader {
    source: Arc<Source>,
    rows: std::vec::IntoIter<Row>,
    started: bool,
}

impl Reader for SheetReader {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let most = 1 + (64 << 10) / (1 + self.source.columns.len());
        let count = rows_in_chunk(self.rows.as_slice(), most);
        let rows = self.rows.by_ref().take(count).collect();
        let (starts_input, ends_input) = (
            !std::mem::replace(&mut self.started, true),
            self.rows.len() == 0,
        );
        let chunk = Chunk {
            source: self.source.clone(),
            body: Body::Table(TableChunk::Sheet(rows)),
            starts_input,
            ends_input,
        };
        Ok(if ends_input {
            Step::Last(chunk)
        } else {
            Step::More(chunk)
        })
    }
}

impl Source {
    pub(crate) fn heading(&self) -> Option<&Heading> {
        match &self.table.as_ref()?.storage {
            Storage::Sheet(heading) => Some(heading),
            _ => None,
        }
    }
}

pub(super) fn parse<'a>(sheet: &'a [Row], plan: &Plan, rows: &mut Rows<'a>) {
    let first_column = rows
        .chunk
        .source
        .heading()
        .map_or(0, |heading| heading.first_column);
    let mut cells = vec![Value::Null; plan.needed.len()];
    for row in sheet {
        cells.fill(Value::Null);
        for (column, cell) in &row.cells {
            cells[usize::from(column - first_column)] = match cell {
                Cell::Text(text) => Value::Text(text.as_bytes()),
                other => keep(Value::Text(&text(other)), rows.arena),
            };
        }
        rows.push(plan, &cells);
    }
}
