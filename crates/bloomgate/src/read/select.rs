//! From the fields that a user names to the cells of a row.

use bumpalo::Bump;

use super::Source;
use crate::key::{Encoder, RowLayout, Value, View, fold_name};
use crate::{Error, Result};

/// One value to take from every row.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selector {
    /// Names, dotted paths or positions. Several make a list; none means the whole row.
    pub(crate) fields: Vec<String>,
    /// Columns to leave out of the whole row.
    pub(crate) except: Vec<String>,
    /// An input may lack the fields.
    pub(crate) optional: bool,
}

impl Selector {
    pub(crate) fn of(fields: &[String]) -> Self {
        Self { fields: fields.to_vec(), ..Self::default() }
    }

    pub(crate) fn one(field: &str) -> Self {
        Self::of(&[field.into()])
    }
}

/// How a row is built.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowKind {
    /// Scalar cells under a header.
    Flat,
    /// Named values that may nest. Each JSON object is its own header.
    Nested,
    /// One value with no name: a line of text, or JSON that is not an object.
    Bare,
}

/// The selectors, resolved against one list of column names.
pub(super) struct Plan {
    /// Which columns must be read.
    pub(super) needed: Vec<bool>,
    pub(super) picks: Vec<Pick>,
}

pub(super) enum Pick {
    /// The usual case, kept apart for speed: one whole cell.
    Cell {
        column: usize,
        field: Option<usize>,
    },
    Fields(Vec<Field>),
    Row(RowLayout),
}

pub(super) struct Field {
    /// Its number among all the fields of all the selectors.
    number: usize,
    column: Option<usize>,
    path: Vec<String>,
}

/// The columns that `name` can mean: those spelt the same, or else those that fold the same.
fn namesakes(names: &[String], name: &str) -> Vec<usize> {
    let positions = |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| same(&names[at])).collect::<Vec<_>>();
    let (exact, folded) = (positions(&|other| other == name), fold_name(name));
    if exact.is_empty() { positions(&|other| fold_name(other) == folded) } else { exact }
}

/// The column that `field` names or numbers.
pub(crate) fn find_column(names: &[String], field: &str) -> Option<usize> {
    let position = || field.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < names.len());
    namesakes(names, field).pop().or_else(position)
}

impl Field {
    fn resolve(number: usize, field: &str, names: &[String], kind: RowKind, source: &Source) -> Result<Self> {
        let at = |column, path: Option<&str>| {
            let path = path.into_iter().flat_map(|path| path.split('.')).map(String::from).collect();
            Ok(Self { number, column, path })
        };
        let mut named = namesakes(names, field);
        if named.len() > 1 && kind == RowKind::Flat {
            let positions: Vec<_> = named.iter().map(|at| (at + 1).to_string()).collect();
            let problem =
                format!("columns {} are all called {field:?}; choose one by its position", positions.join(" and "));
            return Err(Error::data(&source.name, None, problem));
        }
        if let Some(column) = named.pop() {
            return at(Some(column), None);
        }
        // Positions count the input's columns, whatever order this row has its keys in.
        if let Some(position) = find_column(&source.columns, field) {
            let same_header = names == source.columns;
            let exact = names.iter().rposition(|name| *name == source.columns[position]);
            return at(if same_header { Some(position) } else { exact }, None);
        }
        for (dot, _) in field.rmatch_indices('.').filter(|_| kind != RowKind::Flat) {
            if let Some(column) = namesakes(names, &field[..dot]).pop() {
                return at(Some(column), Some(&field[dot + 1..]));
            }
        }
        at(None, None)
    }

    fn get<'a>(&self, cells: &[Value<'a>], found: &mut [bool], arena: &'a Bump) -> Value<'a> {
        let value = self.column.map_or(Value::Null, |column| follow(cells[column], &self.path, arena));
        found[self.number] |= value != Value::Null;
        value
    }
}

/// A step is a key of an object or an index from 0. A key applies to every item of a list.
fn follow<'a>(value: Value<'a>, path: &[String], arena: &'a Bump) -> Value<'a> {
    let [step, rest @ ..] = path else { return value };
    let inner = match (value.view(), step.parse()) {
        (View::Object(mut members), _) => {
            let exact = members.clone().filter(|(name, _)| *name == step.as_bytes()).last();
            let folded = || members.find(|(name, _)| fold_name(&String::from_utf8_lossy(name)) == fold_name(step));
            exact.or_else(folded).map(|(_, value)| value)
        }
        (View::List(mut items), Ok(index)) => items.nth(index),
        (View::List(items), Err(_)) => {
            let values: Vec<_> = items.map(|item| follow(item, path, arena)).collect();
            let any = values.iter().any(|value| *value != Value::Null);
            return if any { list(values.into_iter(), &mut Encoder::default(), arena) } else { Value::Null };
        }
        _ => None,
    };
    inner.map_or(Value::Null, |inner| follow(inner, rest, arena))
}

fn list<'a>(items: impl Iterator<Item = Value<'a>>, encoder: &mut Encoder, arena: &'a Bump) -> Value<'a> {
    encoder.clear();
    let list = encoder.open_list();
    items.for_each(|item| encoder.value(item));
    encoder.close(list);
    keep(encoder.finish(), arena)
}

/// Copies `value` into the arena.
#[inline]
pub(super) fn keep<'a>(value: Value, arena: &'a Bump) -> Value<'a> {
    match value {
        Value::Null => Value::Null,
        Value::Text(text) => Value::Text(arena.alloc_slice_copy(text)),
        Value::Nested(encoded) => Value::Nested(arena.alloc_slice_copy(encoded)),
    }
}

impl Plan {
    pub(super) fn new(selectors: &[Selector], names: &[String], kind: RowKind, source: &Source) -> Result<Self> {
        let mut plan = Self { needed: vec![false; names.len()], picks: Vec::new() };
        let mut numbers = 0..;
        for selector in selectors {
            let resolve = |number, field: &String| Field::resolve(number, field, names, kind, source);
            let fields = selector.fields.iter().zip(&mut numbers).map(|(field, number)| resolve(number, field));
            let fields: Vec<_> = fields.collect::<Result<_>>()?;
            fields.iter().filter_map(|field| field.column).for_each(|column| plan.needed[column] = true);
            plan.picks.push(match fields[..] {
                [Field { number, column: Some(column), ref path }] if path.is_empty() => {
                    Pick::Cell { column, field: Some(number) }
                }
                [] if kind == RowKind::Bare => Pick::Cell { column: 0, field: None },
                [] => {
                    let except: Vec<_> =
                        selector.except.iter().map(|field| resolve(0, field)).collect::<Result<_>>()?;
                    let left_out = |at| except.iter().any(|field| field.column == Some(at) && field.path.is_empty());
                    let columns = names.iter().map(String::as_str).enumerate().filter(|(at, _)| !left_out(*at));
                    Pick::Row(RowLayout::new(columns.inspect(|(at, _)| plan.needed[*at] = true)))
                }
                _ => Pick::Fields(fields),
            });
        }
        if kind == RowKind::Bare {
            plan.needed.fill(true);
        }
        Ok(plan)
    }

    /// Marks the fields that are plain columns as found. A path is found when a row has a value there.
    pub(super) fn mark_found(&self, found: &mut [bool]) {
        for pick in &self.picks {
            match pick {
                Pick::Cell { field: Some(number), .. } => found[*number] = true,
                Pick::Fields(fields) => {
                    fields
                        .iter()
                        .for_each(|field| found[field.number] |= field.column.is_some() && field.path.is_empty());
                }
                _ => {}
            }
        }
    }

    /// For inputs with a header: fails at once if a column is missing.
    pub(super) fn for_header(selectors: &[Selector], kind: RowKind, source: &Source) -> Result<Self> {
        let plan = Self::new(selectors, &source.columns, kind, source)?;
        for (selector, pick) in selectors.iter().zip(&plan.picks).filter(|(selector, _)| !selector.optional) {
            if let Pick::Fields(fields) = pick
                && let Some(at) = fields.iter().position(|field| field.column.is_none())
                && !source.columns.is_empty()
            {
                return Err(source.missing(&selector.fields[at]));
            }
        }
        Ok(plan)
    }
}

impl Pick {
    #[inline]
    pub(super) fn get<'a>(
        &self,
        cells: &[Value<'a>],
        found: &mut [bool],
        encoder: &mut Encoder,
        arena: &'a Bump,
    ) -> Value<'a> {
        match self {
            Self::Cell { column, .. } => cells[*column],
            Self::Fields(fields) if fields.len() == 1 => fields[0].get(cells, found, arena),
            Self::Fields(fields) => list(fields.iter().map(|field| field.get(cells, found, arena)), encoder, arena),
            Self::Row(layout) => {
                encoder.clear();
                layout.encode(cells, encoder);
                keep(encoder.finish(), arena)
            }
        }
    }
}

impl Source {
    pub(crate) fn missing(&self, field: &str) -> Error {
        Error::MissingField { file: self.name.clone(), field: field.into(), available: self.columns.clone() }
    }
}
