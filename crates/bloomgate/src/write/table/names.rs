//! Telling columns apart where several have the same name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{Field, FieldRef, Fields};

use crate::read::{Form, Selector};

/// What a column is known by in its table.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ColumnId {
    name: String,
    earlier_namesakes: usize,
}

/// The id of each of `fields`. `spelling` gives the form in which names are compared.
pub(super) fn column_ids(fields: &Fields, spelling: fn(&str) -> String) -> Vec<ColumnId> {
    let mut counts = HashMap::new();
    let mut ids = Vec::with_capacity(fields.len());
    for field in fields {
        let name = spelling(field.name());
        let count = counts.entry(name.clone()).or_insert(0);
        ids.push(ColumnId {
            name,
            earlier_namesakes: *count,
        });
        *count += 1;
    }
    ids
}

/// A selector for each of `fields`, which gives nulls in an input that lacks the column.
pub(super) fn selectors(fields: &Fields, form: Form) -> Vec<Selector> {
    let selector = |id: &ColumnId| Selector {
        optional: true,
        nth_namesake: Some(id.earlier_namesakes),
        form,
        ..Selector::one(&id.name)
    };
    let ids = column_ids(fields, str::to_string);
    ids.iter().map(selector).collect()
}

/// `fields`, with namesakes renamed as pandas does it: `a`, `a.1`, `a.2`.
pub(super) fn with_distinct_names(fields: &Fields) -> Vec<FieldRef> {
    let mut taken: HashSet<_> = fields.iter().map(|field| field.name().clone()).collect();
    let mut distinct = fields.to_vec();
    for (field, id) in distinct.iter_mut().zip(column_ids(fields, str::to_string)) {
        if id.earlier_namesakes == 0 {
            continue;
        }
        for number in id.earlier_namesakes.. {
            let name = format!("{}.{number}", id.name);
            if taken.insert(name.clone()) {
                *field = Arc::new(Field::clone(field).with_name(name));
                break;
            }
        }
    }
    distinct
}
