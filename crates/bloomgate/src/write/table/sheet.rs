//! An Excel workbook of one sheet. Text is always a text cell, never a formula.

use std::io::Write;

use arrow_schema::{DataType, Schema};
use calamine::Data;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::{Table, logical_type, text};
use crate::key::Value;
use crate::read::Source;
use crate::read::table::kind::Kind;
use crate::read::table::sheet::{self, Cell, Row, SheetTop};
use crate::write::MARK_COLUMN;
use crate::write::file::OutputFile;

/// Excel shows no more digits than this, so a longer number would seem to have changed.
const MOST_DIGITS: usize = 15;

const DATE_FORMAT: &str = "yyyy-mm-dd";
const SECONDS_FORMAT: &str = "yyyy-mm-dd hh:mm:ss";
const MILLISECONDS_FORMAT: &str = "yyyy-mm-dd hh:mm:ss.000";
const TIME_OF_DAY_FORMAT: &str = "hh:mm:ss";
const DURATION_FORMAT: &str = "[h]:mm:ss";
/// Excel takes 1900 for a leap year, so its earlier dates are wrong.
const FIRST_SOUND_MONTH: &str = "1900-03";

/// The sheet's name, titles and header, if the table takes them from its model.
fn copied_heading(table: &Table) -> Option<&SheetTop> {
    if table.unconverted {
        table.model.heading()
    } else {
        None
    }
}

fn mark_column(table: &Table) -> u16 {
    first_column(copied_heading(table)) + table.schema.fields().len() as u16
}

fn first_column(heading: Option<&SheetTop>) -> u16 {
    heading.map_or_default(|heading| heading.first_column)
}

/// The kept `rows` of the sheet `source`, each cell with its own type.
pub(super) fn copy(rows: &[Row], keep: &[bool], table: &Table, source: &Source) -> Vec<Row> {
    let old_start = first_column(source.heading());
    let new_start = first_column(table.model.heading());
    let mut copied = Vec::new();
    for (row, &is_kept) in rows.iter().zip(keep) {
        if !is_kept && !table.mark {
            continue;
        }
        let mut cells = Vec::with_capacity(row.cells.len() + usize::from(table.mark));
        for (column, cell) in &row.cells {
            cells.push((column - old_start + new_start, cell.clone()));
        }
        if table.mark {
            cells.push((mark_column(table), Cell::Typed(Data::Bool(!is_kept))));
        }
        copied.push(Row {
            number: row.number,
            cells,
        });
    }
    copied
}

/// The rows of `columns`, which come from another format.
pub(super) fn convert(columns: &[Vec<Value>], schema: &Schema) -> Result<Vec<Row>, String> {
    let row_count = columns.first().map_or_default(Vec::len);
    // The writer numbers the rows as they come.
    let mut rows = Vec::from_fn(row_count, |_| Row {
        number: 0,
        cells: Vec::new(),
    });
    for (position, (values, field)) in columns.iter().zip(schema.fields()).enumerate() {
        // The writer refuses a column past Excel's last.
        let column = u16::try_from(position).unwrap_or(u16::MAX);
        for (row, &value) in rows.iter_mut().zip(values) {
            if value != Value::Null {
                row.cells.push((column, to_cell(value, field.data_type())?));
            }
        }
    }
    Ok(rows)
}

fn to_cell(value: Value, data_type: &DataType) -> Result<Cell, String> {
    let text = String::from_utf8_lossy(&text::cell(value, data_type)?).into_owned();
    let data = match logical_type(data_type) {
        DataType::Boolean => Data::Bool(text == "true"),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(_, None) => {
            Data::DateTimeIso(text)
        }
        other if let Some(number) = to_number(&text, other) => Data::Float(number),
        _ => return Ok(Cell::Text(text.into())),
    };
    Ok(Cell::Typed(data))
}

/// The number that `text` stands for, if its column is numeric and Excel can show the number.
fn to_number(text: &str, data_type: &DataType) -> Option<f64> {
    if !data_type.is_numeric() {
        return None;
    }
    let significant = text.trim_matches(['-', '0', '.']);
    let digit_count = significant.bytes().filter(u8::is_ascii_digit).count();
    if digit_count > MOST_DIGITS && !data_type.is_floating() {
        return None;
    }
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(number)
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
        // This sheet's rows go to a temporary file, and only the distinct texts stay in memory.
        let sheet = workbook.new_worksheet_with_low_memory()?;
        let mut writer = Self {
            file,
            workbook,
            sheet,
            next_row: 0,
        };
        writer.write_heading(table)?;
        Ok(writer)
    }

    fn write_heading(&mut self, table: &Table) -> Result<(), XlsxError> {
        if let Some(heading) = copied_heading(table) {
            self.sheet.set_name(&heading.name)?;
            for row in &heading.rows {
                self.next_row = row.number;
                self.write_row(row)?;
            }
        } else {
            for (column, field) in (0..=u16::MAX).zip(table.schema.fields()) {
                self.sheet
                    .write_string(self.next_row, column, field.name())?;
            }
            self.next_row += 1;
        }
        if table.mark
            && let Some(header_row) = self.next_row.checked_sub(1)
        {
            self.sheet
                .write_string(header_row, mark_column(table), MARK_COLUMN)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, rows: &[Row]) -> Result<(), XlsxError> {
        for row in rows {
            self.write_row(row)?;
        }
        Ok(())
    }

    fn write_row(&mut self, row: &Row) -> Result<(), XlsxError> {
        for (column, cell) in &row.cells {
            self.write_cell(*column, cell)?;
        }
        self.next_row += 1;
        Ok(())
    }

    fn write_cell(&mut self, column: u16, cell: &Cell) -> Result<(), XlsxError> {
        let sheet = &mut self.sheet;
        let row = self.next_row;
        match cell {
            Cell::Text(text) => sheet.write_string(row, column, &**text)?,
            Cell::Typed(Data::Float(number)) => sheet.write_number(row, column, *number)?,
            Cell::Typed(Data::Int(number)) => sheet.write_number(row, column, *number as f64)?,
            Cell::Typed(Data::Bool(flag)) => sheet.write_boolean(row, column, *flag)?,
            // A time that has no date is of the kind `Text`.
            Cell::Typed(Data::DateTime(time)) if matches!(sheet::kind(cell), Kind::Text) => {
                let pattern = if time.is_duration() {
                    DURATION_FORMAT
                } else {
                    TIME_OF_DAY_FORMAT
                };
                let format = Format::new().set_num_format(pattern);
                sheet.write_number_with_format(row, column, time.as_f64(), &format)?
            }
            Cell::Typed(Data::DateTime(_) | Data::DateTimeIso(_))
                if let Some((moment, format)) = to_moment(&text_of(cell)) =>
            {
                sheet.write_datetime_with_format(row, column, moment, &format)?
            }
            Cell::Typed(_) => sheet.write_string(row, column, text_of(cell))?,
        };
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<OutputFile, XlsxError> {
        // The time of writing would make the same rows give different bytes.
        let fixed_date = ExcelDateTime::from_ymd(2000, 1, 1)?;
        let properties = DocProperties::new().set_creation_datetime(&fixed_date);
        self.workbook.set_properties(&properties);
        self.workbook.push_worksheet(self.sheet);
        self.file.write_all(&self.workbook.save_to_buffer()?)?;
        Ok(self.file)
    }
}

fn text_of(cell: &Cell) -> String {
    String::from_utf8_lossy(&sheet::text(cell)).into_owned()
}

/// A date or a time in ISO 8601, as Excel holds and shows it. Returns `None` for what Excel cannot
/// hold: the years before March 1900, a zone, and parts of a millisecond.
fn to_moment(iso: &str) -> Option<(ExcelDateTime, Format)> {
    if iso < FIRST_SOUND_MONTH || iso.ends_with('Z') {
        return None;
    }
    // Each format is as long as the text that it shows, but a fraction may have fewer digits.
    let lengths_with_fraction = SECONDS_FORMAT.len() + ".0".len()..=MILLISECONDS_FORMAT.len();
    let pattern = if iso.len() == DATE_FORMAT.len() {
        DATE_FORMAT
    } else if iso.len() == SECONDS_FORMAT.len() {
        SECONDS_FORMAT
    } else if lengths_with_fraction.contains(&iso.len()) {
        MILLISECONDS_FORMAT
    } else {
        return None;
    };
    let moment = ExcelDateTime::parse_from_str(iso).ok()?;
    Some((moment, Format::new().set_num_format(pattern)))
}
