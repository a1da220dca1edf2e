//! An Excel workbook of one sheet. Text is always a text cell, never a formula.

use arrow_schema::{DataType, Schema};
use calamine::Data;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::Table;
use super::text::{cell, logical};
use crate::key::Value;
use crate::read::Source;
use crate::read::table::kind::Kind;
use crate::read::table::sheet::{self, Cell, Row};
use crate::write::MARK_COLUMN;
use crate::write::file::OutputFile;

/// Excel shows no more digits than this, so a longer number would seem to have changed.
const MOST_DIGITS: usize = 15;

fn mark_column(table: &Table) -> u16 {
    table
        .model
        .heading()
        .filter(|_| table.unconverted)
        .map_or(0, |heading| heading.first_column)
        + table.schema.fields().len() as u16
}

/// The cells of another sheet, each with its own type.
pub(super) fn copy(rows: &[Row], keep: &[bool], table: &Table, source: &Source) -> Vec<Row> {
    let first_column = |source: &Source| source.heading().map_or(0, |heading| heading.first_column);
    let (from, to) = (first_column(source), first_column(&table.model));
    let copy = |(row, kept): (&Row, &bool)| {
        let cells = row
            .cells
            .iter()
            .map(|(column, cell)| (column - from + to, cell.clone()));
        Row {
            number: row.number,
            cells: cells
                .chain(
                    table
                        .mark
                        .then(|| (mark_column(table), Cell::Typed(Data::Bool(!kept)))),
                )
                .collect(),
        }
    };
    rows.iter()
        .zip(keep)
        .filter(|(_, kept)| **kept || table.mark)
        .map(copy)
        .collect()
}

pub(super) fn convert(columns: &[Vec<Value>], schema: &Schema) -> Result<Vec<Row>, String> {
    let mut rows = vec![
        Row {
            number: 0,
            cells: Vec::new()
        };
        columns.first().map_or(0, Vec::len)
    ];
    for (position, (values, field)) in columns.iter().zip(schema.fields()).enumerate() {
        for (row, value) in rows
            .iter_mut()
            .zip(values)
            .filter(|(_, value)| **value != Value::Null)
        {
            let text = String::from_utf8_lossy(&cell(*value, field.data_type())?).into_owned();
            let fits = text
                .trim_matches(['-', '0', '.'])
                .bytes()
                .filter(u8::is_ascii_digit)
                .count()
                <= MOST_DIGITS;
            let data = match (logical(field.data_type()), text.parse::<f64>()) {
                (DataType::Boolean, _) => Cell::Typed(Data::Bool(text == "true")),
                (numeric, Ok(number))
                    if numeric.is_numeric()
                        && number.is_finite()
                        && (fits || numeric.is_floating()) =>
                {
                    Cell::Typed(Data::Float(number))
                }
                (DataType::Date32 | DataType::Date64 | DataType::Timestamp(_, None), _) => {
                    Cell::Typed(Data::DateTimeIso(text))
                }
                _ => Cell::Text(text.into()),
            };
            row.cells.push((position.min(u16::MAX.into()) as u16, data));
        }
    }
    Ok(rows)
}

pub(super) struct Writer {
    file: OutputFile,
    workbook: Workbook,
    sheet: Worksheet,
    next_row: u32,
}

impl Writer {
    pub(super) fn new(file: OutputFile, table: &Table) -> Result<Self, XlsxError> {
        let mut workbook = Workbook::new();
        // Its rows go to a temporary file, and only the distinct texts stay in memory.
        let sheet = workbook.new_worksheet_with_low_memory()?;
        let mut writer = Self {
            file,
            workbook,
            sheet,
            next_row: 0,
        };
        match table.model.heading().filter(|_| table.unconverted) {
            Some(heading) => {
                writer.sheet.set_name(&heading.name)?;
                for row in &heading.rows {
                    writer.next_row = row.number;
                    writer.write(std::slice::from_ref(row))?;
                }
            }
            None => {
                let names = table
                    .schema
                    .fields()
                    .iter()
                    .map(|field| Cell::Text(field.name().as_str().into()));
                writer.write(&[Row {
                    number: 0,
                    cells: (0..=u16::MAX).zip(names).collect(),
                }])?;
            }
        }
        if let Some(header) = writer.next_row.checked_sub(1).filter(|_| table.mark) {
            writer
                .sheet
                .write_string(header, mark_column(table), MARK_COLUMN)?;
        }
        Ok(writer)
    }

    pub(super) fn write(&mut self, rows: &[Row]) -> Result<(), XlsxError> {
        for row in rows {
            row.cells
                .iter()
                .try_for_each(|(column, cell)| self.write_cell(*column, cell))?;
            self.next_row += 1;
        }
        Ok(())
    }

    fn write_cell(&mut self, column: u16, cell: &Cell) -> Result<(), XlsxError> {
        let (sheet, row) = (&mut self.sheet, self.next_row);
        let text = || String::from_utf8_lossy(&sheet::text(cell)).into_owned();
        let data = match cell {
            Cell::Text(text) => return sheet.write_string(row, column, &**text).map(drop),
            Cell::Typed(data) => data,
        };
        match (data, sheet::kind(cell)) {
            (Data::Float(number), _) => sheet.write_number(row, column, *number),
            (Data::Int(number), _) => sheet.write_number(row, column, *number as f64),
            (Data::Bool(flag), _) => sheet.write_boolean(row, column, *flag),
            (Data::DateTime(span), Kind::Text) => {
                let format = Format::new().set_num_format(if span.is_duration() {
                    "[h]:mm:ss"
                } else {
                    "hh:mm:ss"
                });
                sheet.write_number_with_format(row, column, span.as_f64(), &format)
            }
            (Data::DateTime(_) | Data::DateTimeIso(_), _)
                if let Some((moment, format)) = moment(&text()) =>
            {
                sheet.write_datetime_with_format(row, column, moment, &format)
            }
            _ => sheet.write_string(row, column, text()),
        }
        .map(drop)
    }

    pub(super) fn finish(mut self) -> Result<OutputFile, XlsxError> {
        let mut workbook = self.workbook;
        // The time of writing would make the same rows give different bytes.
        workbook.set_properties(
            &DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?),
        );
        workbook.push_worksheet(self.sheet);
        std::io::Write::write_all(&mut self.file, &workbook.save_to_buffer()?)?;
        Ok(self.file)
    }
}

/// `None` for what Excel cannot hold: the years before March 1900, and parts of a millisecond.
fn moment(iso: &str) -> Option<(ExcelDateTime, Format)> {
    let format = match iso.len() {
        _ if iso < "1900-03" || iso.ends_with('Z') => return None,
        10 => "yyyy-mm-dd",
        19 => "yyyy-mm-dd hh:mm:ss",
        21..=23 => "yyyy-mm-dd hh:mm:ss.000",
        _ => return None,
    };
    Some((
        ExcelDateTime::parse_from_str(iso).ok()?,
        Format::new().set_num_format(format),
    ))
}
