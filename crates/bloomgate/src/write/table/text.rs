//! Values as CSV, TSV, JSON or lines. A scalar is written as the text that it is compared by.

use std::borrow::Cow;

use arrow_schema::{DataType, Schema};
use bumpalo::Bump;

use super::json;
use crate::Format;
use crate::key::Value;

/// The error says which value the format cannot hold.
pub(super) type Result<T> = std::result::Result<T, String>;

/// A value, with the name and the type of its column or member.
pub(super) struct Named<'a> {
    pub(super) name: &'a [u8],
    pub(super) value: Value<'a>,
    pub(super) data_type: &'a DataType,
}

impl Named<'_> {
    /// Adds the value's name to a `problem` with the value.
    pub(super) fn locate(&self, problem: String) -> String {
        format!("in {:?}, {problem}", String::from_utf8_lossy(self.name))
    }
}

/// The line with the names of the columns, or nothing in a format that has no header.
pub(super) fn header(format: Format, schema: &Schema) -> Result<Vec<u8>> {
    let fields = schema.fields();
    let mut out = Vec::new();
    match format {
        Format::Txt if fields.len() > 1 => {
            let count = fields.len();
            return Err(format!("a text file holds one column, not {count}"));
        }
        Format::Csv | Format::Tsv if !fields.is_empty() => {
            let names = fields
                .iter()
                .map(|field| Ok(field.name().as_bytes().into()));
            put_table_row(format, names, &mut out)?;
        }
        _ => {}
    }
    Ok(out)
}

/// The rows of `columns`. For a JSON array, they are items with no brackets around them.
pub(super) fn rows(format: Format, columns: &[Vec<Value>], schema: &Schema) -> Result<Vec<u8>> {
    let row_count = columns.first().map_or_default(Vec::len);
    let mut out = Vec::with_capacity(columns.iter().flatten().map(likely_bytes).sum());
    for row in 0..row_count {
        let fields = schema.fields().iter();
        let values = fields.zip(columns).map(|(field, column)| Named {
            name: field.name().as_bytes(),
            value: column[row],
            data_type: field.data_type(),
        });
        match format {
            Format::Json => {
                if row > 0 {
                    out.extend_from_slice(b",\n");
                }
                json::put_object(values, &mut out)?;
            }
            Format::Jsonl => {
                json::put_object(values, &mut out)?;
                out.push(b'\n');
            }
            _ => {
                let cells = values.map(|named| {
                    cell(named.value, named.data_type).map_err(|problem| named.locate(problem))
                });
                put_table_row(format, cells, &mut out)?;
            }
        }
    }
    Ok(out)
}

/// The room that a value takes in a table, with its quotes and its delimiter.
fn likely_bytes(value: &Value) -> usize {
    match value {
        Value::Text(text) | Value::Nested(text) => text.len() + "\"\",".len(),
        Value::Null => ",".len(),
    }
}

/// The 16 bytes of a UUID in their usual spelling. Any other value is left as it is.
pub(super) fn uuid<'a>(value: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let Value::Text(bytes) = value else {
        return value;
    };
    let Ok(bytes) = bytes.try_into() else {
        return value;
    };
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    let groups = [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ];
    Value::Text(arena.alloc_slice_copy(groups.join("-").as_bytes()))
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes)
        .map_err(|_| "a value is binary data, which only Parquet and Arrow can hold".into())
}

/// The text of `value` in a cell. A list or an object becomes its JSON.
#[inline]
pub(super) fn cell<'a>(value: Value<'a>, data_type: &DataType) -> Result<Cow<'a, [u8]>> {
    match value {
        Value::Text(text) if text.is_ascii() => Ok(Cow::Borrowed(text)),
        Value::Text(text) => Ok(Cow::Borrowed(utf8(text)?.as_bytes())),
        Value::Null => Ok(Cow::Borrowed(b"")),
        Value::Nested(_) => {
            let mut out = Vec::new();
            json::put_value(value, data_type, &mut out)?;
            Ok(Cow::Owned(out))
        }
    }
}

/// Writes one line of CSV, TSV or plain text.
fn put_table_row<'a>(
    format: Format,
    cells: impl ExactSizeIterator<Item = Result<Cow<'a, [u8]>>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let delimiter = if format == Format::Tsv { b'\t' } else { b',' };
    let is_one_column = cells.len() == 1;
    for (column, cell) in cells.enumerate() {
        let cell = cell?;
        if column > 0 {
            out.push(delimiter);
        }
        let has_line_break = has_either(&cell, b'\n', b'\r');
        if format == Format::Txt && has_line_break {
            return Err("a value has a line break, so it cannot be one line of a text file".into());
        }
        // Without quotes, a leading space would be padding, and a lone blank cell a blank line.
        let would_be_misread = match cell.first() {
            Some(first) => *first == b' ',
            None => is_one_column,
        };
        if format != Format::Txt
            && (has_line_break || would_be_misread || has_either(&cell, delimiter, b'"'))
        {
            put_quoted(&cell, out);
        } else {
            out.extend_from_slice(&cell);
        }
    }
    out.push(b'\n');
    Ok(())
}

/// Whether `text` holds one of two bytes. With no early exit, this is a few vector instructions.
#[inline]
fn has_either(text: &[u8], one: u8, other: u8) -> bool {
    text.iter().fold(false, |found, byte| {
        found | (*byte == one) | (*byte == other)
    })
}

/// Writes `cell` in quotes, with each of its own quotes doubled.
#[inline]
fn put_quoted(cell: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for part in cell.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(part);
        if part.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
