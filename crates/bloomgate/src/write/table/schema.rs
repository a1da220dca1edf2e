//! The columns of a file that is made from other formats, or from several inputs.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields};

use super::index::written_schema;
use super::names::column_ids;
use super::{MOST_CELLS, is_flat};
use crate::engine::{Decision, Scan};
use crate::key::{Value, fold_name};
use crate::read::table::kind::Members;
use crate::read::{Form, MAX_COLUMNS, Rows, Selector, Source};
use crate::{Dataset, Error, Format, Result, Session};

/// A large table that is emptier than this takes time and space out of all proportion to its rows.
const MOST_CELLS_A_VALUE: usize = 1000;

/// The columns of all inputs, in order of appearance.
pub(super) fn union(
    dataset: &Dataset,
    sources: &[Arc<Source>],
    format: Format,
    session: &Session,
) -> Result<Fields> {
    let json_fields = if sources.iter().any(|source| source.format.is_json()) {
        find_json_fields(dataset, format, session)?
    } else {
        Fields::empty()
    };
    let mut union: Vec<Field> = Vec::new();
    let mut positions = HashMap::new();
    for source in sources {
        let fields = match written_schema(source) {
            Some(schema) => schema.fields().clone(),
            None if source.format.is_json() => json_fields.clone(),
            None => text_fields(source),
        };
        for (field, id) in fields.iter().zip(column_ids(&fields, fold_name)) {
            if let Some(&position) = positions.get(&id) {
                union[position] = widened(&union[position], field, source)?;
            } else {
                // The earlier inputs lack this column, so they have nulls there.
                let is_nullable = field.is_nullable() || source.index > 0;
                positions.insert(id, union.len());
                union.push(Field::clone(field).with_nullable(is_nullable));
            }
        }
        let lacks_a_column = fields.len() < union.len();
        if lacks_a_column {
            for field in &mut union {
                field.set_nullable(true);
            }
        }
    }
    Ok(union.into())
}

/// The columns of an input that has no types.
fn text_fields(source: &Source) -> Fields {
    let mut names = source.columns.iter();
    if source.format == Format::Files {
        // The first column is a file's content, which a list of files leaves out.
        names.next();
    }
    names
        .map(|name| Field::new(name, DataType::Utf8, true))
        .collect()
}

/// A column that holds the values of `earlier` and of `later`, which is a column of `source`.
fn widened(earlier: &Field, later: &Field, source: &Source) -> Result<Field> {
    let Some(data_type) = common_type(earlier.data_type(), later.data_type()) else {
        let problem = format!(
            "its column {:?} is {} where an earlier input's is {}; write to a folder instead of \
             one file",
            later.name(),
            later.data_type(),
            earlier.data_type()
        );
        return Err(Error::data(&source.name, None, problem));
    };
    let mut field = earlier.clone().with_data_type(data_type.clone());
    field.set_nullable(earlier.is_nullable() || later.is_nullable());
    Ok(field)
}

fn common_type<'a>(one: &'a DataType, other: &'a DataType) -> Option<&'a DataType> {
    let is_same_scalar = !one.is_nested() && one.equals_datatype(other);
    if one.is_null() {
        Some(other)
    } else if other.is_null() || one == other || is_same_scalar {
        Some(one)
    } else if one.is_string() && other.is_string() {
        Some(&DataType::LargeUtf8)
    } else {
        None
    }
}

/// The columns of the JSON inputs. Every row is read, since the last may bring a new key or a wider
/// type.
fn find_json_fields(dataset: &Dataset, format: Format, session: &Session) -> Result<Fields> {
    /// A selector must name a field, though this one gives the whole row's text.
    const NO_FIELD: &str = "\0";
    let row_text = [Selector {
        optional: true,
        form: Form::RowText,
        ..Selector::one(NO_FIELD)
    }];
    let mut all_members = Members::default();
    let mut row_count = 0;
    let scan = Scan::new(dataset, &row_text, session, "finding columns");
    scan.run(
        |rows, _| members_of(rows),
        |rows, members| {
            let source = &rows.chunk.source;
            all_members.merge(members);
            if source.format.is_json() {
                row_count += rows.len();
            }
            if let Some(obstacle) = obstacle(&all_members, row_count, format) {
                let problem = format!("{obstacle}; write JSON instead");
                return Err(Error::data(&source.name, None, problem));
            }
            Ok(Decision::Next)
        },
    )?;
    Ok(all_members.fields())
}

/// The members of the JSON objects in `rows`, whose only selector gives each row's text.
fn members_of(rows: &Rows) -> Members {
    if !rows.chunk.source.format.is_json() {
        return Members::default();
    }
    let texts = rows.values.iter().flatten().filter_map(|row| match row {
        Value::Text(text) => Some(*text),
        _ => None,
    });
    Members::of_json(texts)
}

/// Why rows with these `members` cannot be a table in `format`.
fn obstacle(members: &Members, row_count: usize, format: Format) -> Option<String> {
    let size = if is_flat(format) {
        members.flat_size()
    } else {
        members.nested_size()
    };
    let place = || match members.widest() {
        Some(name) if !is_flat(format) => format!(" under {name:?}"),
        _ => String::new(),
    };
    if size.columns > MAX_COLUMNS {
        return Some(format!(
            "it has more keys{} than the limit of {MAX_COLUMNS} columns",
            place()
        ));
    }
    let all_cells = size.columns.saturating_mul(row_count);
    let is_sparse = all_cells > MOST_CELLS && all_cells / MOST_CELLS_A_VALUE > size.filled;
    if is_sparse || size.cells > MOST_CELLS {
        return Some(format!(
            "its rows have so many different keys{} that {} or more columns would be nearly empty; \
             the limit is {MOST_CELLS_A_VALUE} cells for each value, and {MOST_CELLS} cells in a \
             batch",
            place(),
            size.columns
        ));
    }
    let name = members.mixed()?;
    Some(format!(
        "the field {name:?} holds values of different shapes, which one column cannot"
    ))
}
