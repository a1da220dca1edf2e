//! Values as CSV, TSV, JSON or lines. A scalar is written as the text that it is compared by.

use arrow_schema::{DataType, Schema};

use super::arrays::member;
use crate::Format;
use crate::key::{Value, View};

type Result<T> = std::result::Result<T, String>;

pub(super) fn header(format: Format, schema: &Schema) -> Result<Vec<u8>> {
    let (mut out, names) = (
        Vec::new(),
        schema
            .fields()
            .iter()
            .map(|field| Ok(field.name().as_bytes().into())),
    );
    match format {
        Format::Txt if names.len() > 1 => {
            return Err(format!("a text file holds one column, not {}", names.len()));
        }
        Format::Csv | Format::Tsv if names.len() > 0 => table_row(format, names, &mut out)?,
        _ => {}
    }
    Ok(out)
}

pub(super) fn rows(format: Format, columns: &[Vec<Value>], schema: &Schema) -> Result<Vec<u8>> {
    let bytes = |value: &Value| {
        if let Value::Text(text) | Value::Nested(text) = value {
            text.len() + 3
        } else {
            1
        }
    };
    let mut out = Vec::with_capacity(columns.iter().flatten().map(bytes).sum());
    for row in 0..columns.first().map_or(0, Vec::len) {
        let cells = schema
            .fields()
            .iter()
            .zip(columns)
            .map(|(field, column)| (field.name().as_bytes(), column[row], field.data_type()));
        if matches!(format, Format::Json | Format::Jsonl) {
            out.extend_from_slice(if format == Format::Json && row > 0 {
                b",\n"
            } else {
                b""
            });
            json_object(cells, &mut out)?;
            out.extend((format == Format::Jsonl).then_some(b'\n'));
        } else {
            table_row(
                format,
                cells.map(|(name, value, data_type)| {
                    cell(value, data_type).map_err(|error| in_column(name, error))
                }),
                &mut out,
            )?;
        }
    }
    Ok(out)
}

fn in_column(name: &[u8], error: String) -> String {
    format!("in {:?}, {error}", String::from_utf8_lossy(name))
}

/// Parquet's 16 bytes in their usual spelling.
pub(super) fn uuid<'a>(value: Value<'a>, arena: &'a bumpalo::Bump) -> Value<'a> {
    let Value::Text(bytes) = value else {
        return value;
    };
    let Ok(hex) = bytes
        .try_into()
        .map(|bytes| format!("{:032x}", u128::from_be_bytes(bytes)))
    else {
        return value;
    };
    let groups = [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ];
    Value::Text(arena.alloc_slice_copy(groups.join("-").as_bytes()))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes)
        .map_err(|_| "a value is binary data, which only Parquet and Arrow can hold".into())
}

/// A list or an object becomes its JSON.
#[inline]
pub(super) fn cell<'a>(
    value: Value<'a>,
    data_type: &DataType,
) -> Result<std::borrow::Cow<'a, [u8]>> {
    let mut out = Vec::new();
    match value {
        Value::Text(text) if text.is_ascii() => Ok(text.into()),
        Value::Text(text) => utf8(text).map(|_| text.into()),
        Value::Null => Ok(out.into()),
        Value::Nested(_) => json(value, data_type, &mut out).map(|()| out.into()),
    }
}

fn table_row<'a>(
    format: Format,
    cells: impl ExactSizeIterator<Item = Result<std::borrow::Cow<'a, [u8]>>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (delimiter, width) = (
        if format == Format::Tsv { b'\t' } else { b',' },
        cells.len(),
    );
    for (column, cell) in cells.enumerate() {
        let cell = cell?;
        out.extend((column > 0).then_some(delimiter));
        // With no early exit, this is a few vector instructions.
        let has = |one, other| {
            cell.iter().fold(false, |found, byte| {
                found | (*byte == one) | (*byte == other)
            })
        };
        let breaks = has(b'\n', b'\r');
        if format == Format::Txt && breaks {
            return Err("a value has a line break, so it cannot be one line of a text file".into());
        }
        // Quotes also keep a lone blank cell from being a blank line, and a leading space from being padding.
        let is_delicate = cell.first().map_or(width == 1, |first| *first == b' ');
        if format != Format::Txt && (breaks || is_delicate || has(delimiter, b'"')) {
            out.push(b'"');
            cell.split_inclusive(|byte| *byte == b'"').for_each(|part| {
                out.extend(part.iter().chain(part.last().filter(|last| **last == b'"')))
            });
            out.push(b'"');
        } else {
            out.extend_from_slice(&cell);
        }
    }
    out.push(b'\n');
    Ok(())
}

/// The type of the values, however they are stored.
pub(super) fn logical(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => logical(values),
        DataType::RunEndEncoded(_, values) => logical(values.data_type()),
        other => other,
    }
}

fn json_string(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(out, utf8(text)?).map_err(|error| error.to_string())
}

fn json_object<'a>(
    members: impl Iterator<Item = (&'a [u8], Value<'a>, &'a DataType)>,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.push(b'{');
    for (position, (name, value, data_type)) in members.enumerate() {
        out.extend((position > 0).then_some(b','));
        json_string(name, out)?;
        out.push(b':');
        json(value, data_type, out).map_err(|error| in_column(name, error))?;
    }
    out.push(b'}');
    Ok(())
}

fn json(value: Value, data_type: &DataType, out: &mut Vec<u8>) -> Result<()> {
    use DataType::*;
    match (value.view(), logical(data_type)) {
        (View::Null, _) => out.extend_from_slice(b"null"),
        (View::Text(text), float) if float.is_floating() => {
            out.extend_from_slice(text.strip_suffix(b"inf").unwrap_or(text));
            // As Python writes them, and with a point, so that a float is read back as one.
            let is_whole = text
                .iter()
                .all(|byte| byte.is_ascii_digit() || *byte == b'-');
            out.extend_from_slice(if text.ends_with(b"inf") {
                b"Infinity"
            } else if is_whole {
                b".0"
            } else {
                b""
            });
        }
        (View::Text(text), bare) if bare.is_numeric() || *bare == Boolean => {
            out.extend_from_slice(text)
        }
        (View::Text(text), _) => json_string(text, out)?,
        (View::List(items), data_type) => {
            let item_type = match data_type {
                List(item)
                | LargeList(item)
                | ListView(item)
                | LargeListView(item)
                | FixedSizeList(item, _) => item.data_type(),
                _ => &Utf8,
            };
            out.push(b'[');
            for (position, item) in items.enumerate() {
                out.extend((position > 0).then_some(b','));
                json(item, item_type, out)?;
            }
            out.push(b']');
        }
        (View::Object(_), Struct(fields)) => {
            json_object(
                fields.iter().map(|field| {
                    (
                        field.name().as_bytes(),
                        member(value, field.name()),
                        field.data_type(),
                    )
                }),
                out,
            )?;
        }
        (View::Object(members), data_type) => {
            let value_type = match data_type {
                Map(entry, _) if let Struct(pair) = entry.data_type() => pair[1].data_type(),
                _ => &Utf8,
            };
            json_object(members.map(|(name, value)| (name, value, value_type)), out)?;
        }
    }
    Ok(())
}
