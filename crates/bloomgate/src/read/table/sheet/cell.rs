//! A sheet's cells, with their types and their text.

use std::sync::Arc;

use calamine::{Data, ExcelDateTime};

use crate::key::number::{write_float, write_integer};
use crate::key::time::Timestamp;
use crate::read::table::kind::Kind;

/// What a cell holds.
#[derive(Debug, Clone)]
pub(crate) enum Cell {
    /// A text, which all cells that have it share, as they do in the file.
    Text(Arc<str>),
    /// A number, a flag, a time or an error.
    Typed(Data),
}

impl Cell {
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Typed(_) => None,
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.as_str().is_some_and(|text| text.trim().is_empty())
    }
}

/// The cells of a row that hold something. A far-off cell costs no more than a near one.
#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// The row's number in the sheet, from 0.
    pub(crate) number: u32,
    /// Each cell, after the number of its column.
    pub(crate) cells: Vec<(u16, Cell)>,
}

impl Row {
    /// The row's number as Excel shows it, from 1.
    pub(super) fn line(&self) -> u64 {
        u64::from(self.number) + 1
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().map(|(_, cell)| cell)
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.contents().filter_map(Cell::as_str).map(str::len).sum()
    }
}

/// The type of a cell.
pub(crate) fn kind(cell: &Cell) -> Kind {
    match cell {
        Cell::Typed(Data::Empty) => Kind::Null,
        Cell::Typed(Data::Bool(_)) => Kind::Boolean,
        Cell::Typed(Data::Int(_) | Data::Float(_)) => Kind::of_number(&text(cell)),
        Cell::Typed(Data::DateTime(moment)) => kind_of_moment(moment),
        _ => Kind::Text,
    }
}

/// Excel keeps dates, times and durations as a number of days with a format. A duration and a
/// time of day are text.
fn kind_of_moment(moment: &ExcelDateTime) -> Kind {
    let days = moment.as_f64();
    let has_date = moment.is_datetime() && days >= 1.0;
    if !has_date {
        Kind::Text
    } else if days.fract() == 0.0 {
        Kind::Date
    } else {
        Kind::Timestamp
    }
}

/// The text by which a cell is compared.
pub(crate) fn text(cell: &Cell) -> Vec<u8> {
    let mut out = Vec::new();
    match cell {
        Cell::Text(text) => return text.as_bytes().into(),
        Cell::Typed(Data::Int(integer)) => write_integer(*integer, &mut out),
        Cell::Typed(Data::Float(float)) => write_float(*float, &mut out),
        Cell::Typed(Data::DateTime(moment)) => write_moment(moment, &mut out),
        Cell::Typed(other) => return other.to_string().into_bytes(),
    }
    out
}

fn write_moment(moment: &ExcelDateTime, out: &mut Vec<u8>) {
    let days = moment.as_f64();
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let iso = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}");
    let Some(timestamp) = Timestamp::parse(iso.as_bytes()) else {
        return write_float(days, out);
    };
    match kind_of_moment(moment) {
        Kind::Date => timestamp.write_date(out),
        Kind::Timestamp => timestamp.write(out),
        _ if (0.0..1.0).contains(&days) => timestamp.write_time(out),
        _ => write_float(days, out),
    }
}
