//! Values as JSON. Every scalar is held as text, so its column's type says whether it gets quotes.

use arrow_schema::DataType;

use super::arrays::member;
use super::logical_type;
use super::text::{Named, Result, utf8};
use crate::key::{Value, View};

pub(super) fn put_object<'a>(
    members: impl Iterator<Item = Named<'a>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.push(b'{');
    for (position, member) in members.enumerate() {
        if position > 0 {
            out.push(b',');
        }
        put_string(member.name, out)?;
        out.push(b':');
        put_value(member.value, member.data_type, out).map_err(|problem| member.locate(problem))?;
    }
    out.push(b'}');
    Ok(())
}

pub(super) fn put_value(value: Value, data_type: &DataType, out: &mut Vec<u8>) -> Result<()> {
    let data_type = logical_type(data_type);
    match value.view() {
        View::Null => out.extend_from_slice(b"null"),
        View::Text(text) if data_type.is_floating() => put_float(text, out),
        View::Text(text) if data_type.is_numeric() || *data_type == DataType::Boolean => {
            out.extend_from_slice(text);
        }
        View::Text(text) => put_string(text, out)?,
        View::List(items) => put_list(items, item_type(data_type), out)?,
        View::Object(_) if let DataType::Struct(fields) = data_type => {
            let members = fields.iter().map(|field| Named {
                name: field.name().as_bytes(),
                value: member(value, field.name()),
                data_type: field.data_type(),
            });
            put_object(members, out)?;
        }
        View::Object(entries) => {
            let data_type = map_value_type(data_type);
            let members = entries.map(|(name, value)| Named {
                name,
                value,
                data_type,
            });
            put_object(members, out)?;
        }
    }
    Ok(())
}

fn put_list<'a>(
    items: impl Iterator<Item = Value<'a>>,
    item_type: &DataType,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.push(b'[');
    for (position, item) in items.enumerate() {
        if position > 0 {
            out.push(b',');
        }
        put_value(item, item_type, out)?;
    }
    out.push(b']');
    Ok(())
}

fn put_string(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(out, utf8(text)?).map_err(|error| error.to_string())
}

/// Writes a float as Python does. A whole number gets a point, so that it is read back as a float.
fn put_float(text: &[u8], out: &mut Vec<u8>) {
    if let Some(sign) = text.strip_suffix(b"inf") {
        out.extend_from_slice(sign);
        out.extend_from_slice(b"Infinity");
        return;
    }
    out.extend_from_slice(text);
    let is_whole = text
        .iter()
        .all(|byte| byte.is_ascii_digit() || *byte == b'-');
    if is_whole {
        out.extend_from_slice(b".0");
    }
}

/// The type of a list's items. Where the column's type is not a list, the items are strings.
fn item_type(list: &DataType) -> &DataType {
    match list {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => item.data_type(),
        _ => &DataType::Utf8,
    }
}

/// The type of a map's values. Where the column's type is not a map, the values are strings.
fn map_value_type(map: &DataType) -> &DataType {
    if let DataType::Map(entry, _) = map
        && let DataType::Struct(pair) = entry.data_type()
        && let [_key, value] = &pair[..]
    {
        return value.data_type();
    }
    &DataType::Utf8
}
