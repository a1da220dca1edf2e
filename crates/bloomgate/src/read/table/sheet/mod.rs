//! One sheet of an Excel workbook. A sheet has at most a million rows, so it is read whole.

mod cell;
mod workbook;

use std::path::Path;
use std::sync::Arc;

use arrow_schema::{Field, Schema};

pub(crate) use cell::{Cell, Row, kind, text};

use super::kind::Kind;
use super::{CHUNK_BYTES, Storage, TableChunk};
use crate::error::list;
use crate::key::{Value, fold_name};
use crate::read::arena::keep;
use crate::read::header::is_position;
use crate::read::picker::Picker;
use crate::read::text::csv::{SheetLine, header_of_sheet};
use crate::read::{Body, Chunk, Input, Reader, Reading, Rows, Source, Step};
use crate::{Error, Result};
use workbook::Workbook;

/// How many rows are looked at to find a table and its header.
const SAMPLE_ROWS: usize = 200;
/// About the most cells in a chunk.
const CHUNK_CELLS: usize = 64 << 10;
/// A sheet with no more cells than this is a cover, not a table.
const MOST_CELLS_IN_COVER: usize = 2;

/// What a sheet has besides its rows of data.
#[derive(Debug)]
pub(crate) struct SheetTop {
    /// The sheet's name.
    pub(crate) name: String,
    /// The title rows and the header.
    pub(crate) rows: Vec<Row>,
    /// The sheet's column that is the table's first.
    pub(crate) first_column: u16,
}

impl Source {
    /// For a workbook, the top of the sheet that is read.
    pub(crate) fn heading(&self) -> Option<&SheetTop> {
        match &self.table.as_ref()?.storage {
            Storage::Sheet(top) => Some(top),
            _ => None,
        }
    }
}

/// A loaded sheet.
struct Sheet {
    name: String,
    rows: Vec<Row>,
}

/// The columns of a sheet from the first that holds something to the last.
#[derive(Clone, Copy)]
struct UsedColumns {
    first: u16,
    count: usize,
}

pub(super) fn open(
    input: &Input,
    index: usize,
    path: &Path,
    reading: &Reading,
) -> Result<Box<dyn Reader>> {
    let mut workbook = Workbook::open(input, path)?;
    let Sheet { name, mut rows } = choose_sheet(&mut workbook, &input.name, reading)?;
    let mut notes = Vec::new();
    let sheet_names = workbook.sheet_names();
    if reading.options.sheet.is_none() && sheet_names.len() > 1 {
        notes.push(format!(
            "only the sheet {name:?} is read and written; choose among {} with --sheet",
            list(&sheet_names)
        ));
    }

    let columns = UsedColumns::of(&rows);
    let mut column_names = Vec::from_fn(columns.count, |column| (column + 1).to_string());
    let mut top_rows = Vec::new();
    if !reading.options.no_header {
        let first_rows = &rows[..rows_in_chunk(&rows, SAMPLE_ROWS)];
        let sample: Vec<_> = first_rows.iter().map(|row| columns.line(row)).collect();
        if let Some(header) = header_of_sheet(&sample, reading, &mut notes) {
            let names = sample[header].cells.iter();
            column_names = names
                .map(|name| String::from_utf8_lossy(name).trim().into())
                .collect();
            top_rows = rows.drain(..=header).collect();
        }
    }

    let schema = Arc::new(columns.schema(column_names, &rows));
    let storage = Storage::Sheet(Arc::new(SheetTop {
        name,
        rows: top_rows,
        first_column: columns.first,
    }));
    let source = Source {
        notes,
        ..Source::of_table(input, index, schema, storage)
    };
    reading.session.progress.advance(input.bytes.unwrap_or(0));
    Ok(Box::new(SheetReader {
        source: Arc::new(source),
        rows: rows.into_iter(),
        starts_input: true,
    }))
}

/// The sheet that the user named, or else the first with a table, or else the first with a cell.
fn choose_sheet(workbook: &mut Workbook, file: &str, reading: &Reading) -> Result<Sheet> {
    let names = workbook.sheet_names();
    let wanted = reading.options.sheet.as_deref();
    let mut fallback: Option<Sheet> = None;
    for name in &names {
        if wanted.is_some_and(|wanted| fold_name(wanted) != fold_name(name)) {
            continue;
        }
        let sheet = Sheet {
            name: name.clone(),
            rows: workbook.rows(name)?,
        };
        // A cover sheet may come before the table.
        if is_table(&sheet.rows, reading.expected) {
            return Ok(sheet);
        }
        let is_better = match &fallback {
            Some(earlier) => earlier.rows.is_empty() && !sheet.rows.is_empty(),
            None => true,
        };
        if is_better {
            fallback = Some(sheet);
        }
    }
    fallback.ok_or_else(|| {
        let problem = format!(
            "there is no sheet {:?}; the sheets are {}",
            wanted.unwrap_or_default(),
            list(&names)
        );
        Error::data(file, None, problem)
    })
}

/// Whether `rows` have the fields that were named, or with none named, more cells than a cover.
fn is_table(rows: &[Row], fields: &[String]) -> bool {
    let top_cells = rows.iter().take(SAMPLE_ROWS).flat_map(Row::contents);
    if fields.iter().all(|field| is_position(field)) {
        return top_cells.count() > MOST_CELLS_IN_COVER;
    }
    let texts: Vec<_> = top_cells.filter_map(Cell::as_str).collect();
    let mut names = fields.iter().filter(|field| !is_position(field));
    names.all(|name| texts.iter().any(|text| fold_name(text) == fold_name(name)))
}

impl UsedColumns {
    fn of(rows: &[Row]) -> Self {
        let cells = rows.iter().flat_map(|row| &row.cells);
        let columns = cells.map(|(column, _)| *column);
        let first = columns.clone().min().unwrap_or(0);
        let count = columns
            .max()
            .map_or_default(|last| usize::from(last - first) + 1);
        Self { first, count }
    }

    /// The table's column for a column of the sheet.
    fn position(self, column: u16) -> usize {
        usize::from(column - self.first)
    }

    fn line(self, row: &Row) -> SheetLine {
        let mut cells = vec![Vec::new(); self.count];
        for (column, cell) in &row.cells {
            cells[self.position(*column)] = text(cell);
        }
        SheetLine {
            number: row.line(),
            cells,
        }
    }

    /// Columns with these `names`, and the types that hold all the cells of `rows`.
    fn schema(self, names: Vec<String>, rows: &[Row]) -> Schema {
        let mut kinds = vec![Kind::Null; self.count];
        for (column, cell) in rows.iter().flat_map(|row| &row.cells) {
            kinds[self.position(*column)].merge(kind(cell));
        }
        let fields: Vec<_> = names
            .into_iter()
            .zip(kinds)
            .map(|(name, kind)| Field::new(name, kind.data_type(), true))
            .collect();
        Schema::new(fields)
    }
}

/// How many of `rows`, up to `most`, hold about a chunk of text. The row that passes that size is
/// included.
fn rows_in_chunk(rows: &[Row], most: usize) -> usize {
    let mut bytes = 0;
    let mut count = 0;
    while count < rows.len().min(most) && bytes < CHUNK_BYTES {
        bytes += rows[count].text_bytes();
        count += 1;
    }
    count
}

struct SheetReader {
    source: Arc<Source>,
    rows: std::vec::IntoIter<Row>,
    starts_input: bool,
}

impl Reader for SheetReader {
    fn read(&mut self, _: &Reading, _: &mut Vec<u8>) -> Result<Step> {
        let most_rows = 1 + CHUNK_CELLS / (1 + self.source.columns.len());
        let count = rows_in_chunk(self.rows.as_slice(), most_rows);
        let rows = self.rows.by_ref().take(count).collect();
        Ok(Step::of(Chunk {
            source: self.source.clone(),
            body: Body::Table(TableChunk::Sheet(rows)),
            starts_input: std::mem::take(&mut self.starts_input),
            ends_input: self.rows.len() == 0,
        }))
    }
}

pub(super) fn parse<'a>(sheet: &'a [Row], picker: &Picker, rows: &mut Rows<'a>) {
    let source = &rows.chunk.source;
    let columns = UsedColumns {
        first: source.heading().map_or_default(|top| top.first_column),
        count: source.columns.len(),
    };
    let mut cells = vec![Value::Null; columns.count];
    for row in sheet {
        cells.fill(Value::Null);
        for (column, cell) in &row.cells {
            cells[columns.position(*column)] = match cell {
                Cell::Text(text) => Value::Text(text.as_bytes()),
                typed => keep(Value::Text(&text(typed)), rows.arena),
            };
        }
        rows.push(picker, &cells);
    }
}
