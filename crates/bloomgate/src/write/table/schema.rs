//! The columns of a file that is made from other formats, or from several inputs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use super::MOST_CELLS;
use super::index::written_schema;
use crate::engine::{Decision, Scan};
use crate::key::{Value, fold_name};
use crate::read::table::kind::Members;
use crate::read::{Form, MAX_COLUMNS, Rows, Selector, Source};
use crate::{Dataset, Error, Format, Result, Session};

/// A large table that would be emptier than this takes time and space out of all proportion to its rows.
const MOST_CELLS_A_VALUE: usize = 1000;

/// Each name, and how many before it are the same.
pub(super) fn numbered(
    fields: &Fields,
    name: impl Fn(&str) -> String,
) -> impl Iterator<Item = ((String, usize), &Field)> {
    let mut met = HashMap::new();
    fields.iter().map(move |field| {
        let name = name(field.name());
        let nth = *met
            .entry(name.clone())
            .and_modify(|nth| *nth += 1)
            .or_insert(0);
        ((name, nth), &**field)
    })
}

pub(super) fn selectors(schema: &Schema, form: Form) -> Vec<Selector> {
    let column = |((name, nth), _): ((String, _), _)| Selector {
        optional: true,
        nth_namesake: Some(nth),
        form,
        ..Selector::one(&name)
    };
    numbered(schema.fields(), str::to_string)
        .map(column)
        .collect()
}

/// As pandas names them: `a`, `a.1`, `a.2`.
pub(super) fn with_distinct_names(fields: &Fields) -> Vec<FieldRef> {
    let mut taken: HashSet<_> = fields.iter().map(|field| field.name().clone()).collect();
    let rename = |(((name, nth), _), field): (((String, usize), _), &FieldRef)| {
        let mut others = (nth..)
            .map(|number| format!("{name}.{number}"))
            .filter(|other| taken.insert(other.clone()));
        let other = (nth > 0).then(|| others.next()).flatten();
        other.map_or_else(
            || field.clone(),
            |other| (**field).clone().with_name(other).into(),
        )
    };
    numbered(fields, str::to_string)
        .zip(fields)
        .map(rename)
        .collect()
}

/// The columns of all inputs, in order of appearance.
pub(super) fn union(
    dataset: &Dataset,
    sources: &[Arc<Source>],
    format: Format,
    session: &Session,
) -> Result<SchemaRef> {
    let json = if sources.iter().any(|source| source.format.is_json()) {
        json_fields(dataset, format, session)?
    } else {
        Fields::empty()
    };
    let (mut union, mut positions) = (Vec::<Field>::new(), HashMap::new());
    for source in sources {
        let texts = || {
            source
                .columns
                .iter()
                .skip(usize::from(source.format == Format::Files))
                .map(|name| Field::new(name, DataType::Utf8, true))
        };
        let fields = match &source.table {
            Some(table) => written_schema(&table.schema).fields().clone(),
            None if source.format.is_json() => json.clone(),
            None => texts().collect(),
        };
        let known = union.len();
        for (name, field) in numbered(&fields, fold_name) {
            let position = *positions.entry(name).or_insert(union.len());
            match union.get_mut(position) {
                None => union.push(
                    field
                        .clone()
                        .with_nullable(field.is_nullable() || source.index > 0),
                ),
                Some(earlier) => {
                    *earlier = widened(earlier, field).ok_or_else(|| {
                        let problem = format!(
                            "its column {:?} is {} where an earlier input's is {}",
                            field.name(),
                            field.data_type(),
                            earlier.data_type()
                        );
                        Error::data(
                            &source.name,
                            None,
                            problem + "; write to a folder instead of one file",
                        )
                    })?
                }
            }
        }
        // An input that lacks a column has nulls there.
        if fields.len() - (union.len() - known) < known {
            union.iter_mut().for_each(|field| field.set_nullable(true));
        }
    }
    let metadata = sources[0]
        .table
        .as_ref()
        .map(|table| written_schema(&table.schema).metadata().clone());
    Ok(Arc::new(Schema::new_with_metadata(
        union,
        metadata.unwrap_or_default(),
    )))
}

fn widened(earlier: &Field, later: &Field) -> Option<Field> {
    let data_type = match (earlier.data_type(), later.data_type()) {
        (DataType::Null, other) | (other, DataType::Null) => other,
        (one, other) if one.equals_datatype(other) && !one.is_nested() || one == other => one,
        (one, other) if one.is_string() && other.is_string() => &DataType::LargeUtf8,
        _ => return None,
    };
    Some(
        earlier
            .clone()
            .with_data_type(data_type.clone())
            .with_nullable(earlier.is_nullable() || later.is_nullable()),
    )
}

/// Reads every JSON row, since the last may bring a new key or a wider type.
fn json_fields(dataset: &Dataset, format: Format, session: &Session) -> Result<Fields> {
    let mut all = Members::default();
    let mut row_count = 0;
    let members_of = |rows: &Rows| {
        let texts = rows.values[0]
            .iter()
            .filter(|_| rows.chunk.source.format.is_json());
        Members::of_json(texts.filter_map(|row| {
            if let Value::Text(text) = row {
                Some(*text)
            } else {
                None
            }
        }))
    };
    Scan::new(
        dataset,
        &[Selector {
            optional: true,
            form: Form::RowText,
            ..Selector::one("\0")
        }],
        session,
        "finding columns",
    )
    .run(
        |rows, _| members_of(rows),
        |rows, members| {
            all.merge(members);
            row_count += if rows.chunk.source.format.is_json() {
                rows.len()
            } else {
                0
            };
            match obstacle(&all, row_count, format) {
                Some(problem) => Err(Error::data(
                    &rows.chunk.source.name,
                    None,
                    problem + "; write JSON instead",
                )),
                None => Ok(Decision::Next),
            }
        },
    )?;
    Ok(all.fields())
}

/// Why rows with these `members` cannot be a table in `format`.
fn obstacle(members: &Members, row_count: usize, format: Format) -> Option<String> {
    let is_flat = super::is_flat(format);
    let size = if is_flat {
        members.flat_size()
    } else {
        members.nested_size()
    };
    let place = || match members.widest() {
        Some(name) if !is_flat => format!(" under {name:?}"),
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
            "its rows have so many different keys{} that {} or more columns would be nearly empty; the limit is \
             {MOST_CELLS_A_VALUE} cells for each value, and {MOST_CELLS} cells in a batch",
            place(),
            size.columns
        ));
    }
    let name = members.mixed()?;
    Some(format!(
        "the field {name:?} holds values of different shapes, which one column cannot"
    ))
}
