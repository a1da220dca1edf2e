//! From the fields that a user names to the cells of a row.

use std::collections::HashMap;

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
    /// The field is just a column's name, and this many columns before it have that name too.
    pub(crate) nth_namesake: Option<usize>,
    /// That of the first selector holds for all.
    pub(crate) form: Form,
}

/// How values are handed over.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Form {
    /// As they are compared.
    #[default]
    Values,
    /// If there is one selector, a list of floats may come as [`PACKED_FLOATS`](super::PACKED_FLOATS).
    Floats,
    /// A list or an object in JSON comes as its text.
    NestedText,
    /// So does a whole row of JSON, unchecked.
    RowText,
}

impl Form {
    pub(super) fn of(selectors: &[Selector]) -> Self {
        selectors
            .first()
            .map_or(Self::Values, |selector| selector.form)
    }
}

impl Selector {
    pub(crate) fn of(fields: &[String]) -> Self {
        Self {
            fields: fields.to_vec(),
            ..Self::default()
        }
    }

    pub(crate) fn one(field: &str) -> Self {
        Self::of(&[field.into()])
    }
}

/// What pandas calls an index with no name when it saves a frame. It is no part of a row.
pub(crate) fn is_pandas_index(name: &str) -> bool {
    name.starts_with("__index_level_")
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

/// Column names, looked up in any letter case.
pub(crate) struct Header<'a> {
    names: &'a [String],
    folded: HashMap<String, Vec<usize>>,
}

impl<'a> Header<'a> {
    pub(crate) fn new(names: &'a [String]) -> Self {
        let mut folded = HashMap::<_, Vec<_>>::new();
        names
            .iter()
            .enumerate()
            .for_each(|(at, name)| folded.entry(fold_name(name)).or_default().push(at));
        Self { names, folded }
    }

    /// The columns that `name` can mean: those spelt the same, or else those that fold the same.
    pub(crate) fn namesakes(&self, name: &str) -> Vec<usize> {
        let folded = self
            .folded
            .get(&fold_name(name))
            .map_or(&[][..], Vec::as_slice);
        let exact: Vec<_> = folded
            .iter()
            .copied()
            .filter(|&at| self.names[at] == name)
            .collect();
        if exact.is_empty() {
            folded.to_vec()
        } else {
            exact
        }
    }

    /// The column that `field` numbers, unless it is a name.
    pub(crate) fn numbered(&self, field: &str) -> Option<usize> {
        field
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|&at| at < self.names.len() && self.namesakes(field).is_empty())
    }

    /// The column that `field` names or numbers.
    pub(crate) fn find(&self, field: &str) -> Option<usize> {
        self.namesakes(field).pop().or_else(|| self.numbered(field))
    }
}

/// Finds fields among the names of a row.
struct Resolver<'a> {
    row: Header<'a>,
    /// The input's own columns, if a row may have others.
    input: Option<Header<'a>>,
    kind: RowKind,
    file: &'a str,
}

impl Resolver<'_> {
    /// The column, and the path within it.
    fn resolve<'f>(
        &self,
        field: &'f str,
        nth_namesake: Option<usize>,
    ) -> Result<(Option<usize>, Option<&'f str>)> {
        let named = self.row.namesakes(field);
        if let Some(nth) = nth_namesake {
            // In JSON, `a` and `A` may be two columns of which a row has one.
            let is_other = |at: &usize| self.input.is_some() && self.row.names[*at] != field;
            return Ok((named.get(nth).copied().filter(|at| !is_other(at)), None));
        }
        if named.len() > 1 && self.kind == RowKind::Flat {
            let positions: Vec<_> = named.iter().map(|at| (at + 1).to_string()).collect();
            let problem = format!(
                "columns {} are all called {field:?}; choose one by its position",
                positions.join(" and ")
            );
            return Err(Error::data(self.file, None, problem));
        }
        // Positions count the input's columns, whatever order this row has its keys in.
        let numbered = || match &self.input {
            Some(input) => self
                .row
                .namesakes(&input.names[input.numbered(field)?])
                .pop(),
            None => self.row.numbered(field),
        };
        if let Some(column) = named.last().copied().or_else(numbered) {
            return Ok((Some(column), None));
        }
        let mut dots = field
            .rmatch_indices('.')
            .filter(|_| self.kind != RowKind::Flat);
        let nested = dots.find_map(|(dot, _)| {
            Some((self.row.namesakes(&field[..dot]).pop()?, &field[dot + 1..]))
        });
        Ok(nested.unzip())
    }
}

impl Field {
    fn get<'a>(&self, cells: &[Value<'a>], found: &mut [bool], arena: &'a Bump) -> Value<'a> {
        let value = self.column.map_or(Value::Null, |column| {
            follow(cells[column], &self.path, arena)
        });
        found[self.number] |= value != Value::Null;
        value
    }
}

/// A step is a key of an object or an index from 0. A key applies to every item of a list.
fn follow<'a>(value: Value<'a>, path: &[String], arena: &'a Bump) -> Value<'a> {
    let [step, rest @ ..] = path else {
        return value;
    };
    let inner = match (value.view(), step.parse()) {
        (View::Object(mut members), _) => {
            let exact = members
                .clone()
                .filter(|(name, _)| *name == step.as_bytes())
                .last();
            let folded = || {
                members
                    .find(|(name, _)| fold_name(&String::from_utf8_lossy(name)) == fold_name(step))
            };
            exact.or_else(folded).map(|(_, value)| value)
        }
        (View::List(mut items), Ok(index)) => items.nth(index),
        (View::List(items), Err(_)) => {
            let values: Vec<_> = items.map(|item| follow(item, path, arena)).collect();
            let any = values.iter().any(|value| *value != Value::Null);
            return if any {
                list(values.into_iter(), &mut Encoder::default(), arena)
            } else {
                Value::Null
            };
        }
        _ => None,
    };
    inner.map_or(Value::Null, |inner| follow(inner, rest, arena))
}

pub(super) fn list<'a, 'b>(
    items: impl Iterator<Item = Value<'b>>,
    encoder: &mut Encoder,
    arena: &'a Bump,
) -> Value<'a> {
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
    pub(super) fn new(
        selectors: &[Selector],
        names: &[String],
        kind: RowKind,
        source: &Source,
    ) -> Result<Self> {
        let mut plan = Self {
            needed: vec![false; names.len()],
            picks: Vec::new(),
        };
        let mut numbers = 0..;
        let input = (source.format.is_json() || source.format == super::Format::Values)
            .then(|| Header::new(&source.columns));
        let resolver = Resolver {
            row: Header::new(names),
            input,
            kind,
            file: &source.name,
        };
        for selector in selectors {
            let resolve = |number, field: &String| {
                let (column, path) = resolver.resolve(field, selector.nth_namesake)?;
                Ok(Field {
                    number,
                    column,
                    path: path
                        .into_iter()
                        .flat_map(|path| path.split('.'))
                        .map(String::from)
                        .collect(),
                })
            };
            let fields = selector
                .fields
                .iter()
                .zip(&mut numbers)
                .map(|(field, number)| resolve(number, field));
            let fields: Vec<_> = fields.collect::<Result<_>>()?;
            fields
                .iter()
                .filter_map(|field| field.column)
                .for_each(|column| plan.needed[column] = true);
            plan.picks.push(match fields[..] {
                [
                    Field {
                        number,
                        column: Some(column),
                        ref path,
                    },
                ] if path.is_empty() => Pick::Cell {
                    column,
                    field: Some(number),
                },
                [] if kind == RowKind::Bare => {
                    plan.needed[0] = true;
                    Pick::Cell {
                        column: 0,
                        field: None,
                    }
                }
                [] => {
                    let except: Vec<_> = selector
                        .except
                        .iter()
                        .map(|field| resolve(0, field))
                        .collect::<Result<_>>()?;
                    let left_out = |at| {
                        except
                            .iter()
                            .any(|field| field.column == Some(at) && field.path.is_empty())
                    };
                    let columns = names
                        .iter()
                        .map(String::as_str)
                        .enumerate()
                        .filter(|(at, name)| !left_out(*at) && !is_pandas_index(name));
                    Pick::Row(RowLayout::new(
                        columns.inspect(|(at, _)| plan.needed[*at] = true),
                    ))
                }
                _ => Pick::Fields(fields),
            });
        }
        Ok(plan)
    }

    /// Marks the fields that are plain columns as found. A path is found when a row has a value there.
    pub(super) fn mark_found(&self, found: &mut [bool]) {
        for pick in &self.picks {
            match pick {
                Pick::Cell {
                    field: Some(number),
                    ..
                } => found[*number] = true,
                Pick::Fields(fields) => {
                    fields.iter().for_each(|field| {
                        found[field.number] |= field.column.is_some() && field.path.is_empty()
                    });
                }
                _ => {}
            }
        }
    }

    /// For inputs with a header: fails at once if a column is missing.
    pub(super) fn for_header(
        selectors: &[Selector],
        kind: RowKind,
        source: &Source,
    ) -> Result<Self> {
        let plan = Self::new(selectors, &source.columns, kind, source)?;
        for (selector, pick) in selectors
            .iter()
            .zip(&plan.picks)
            .filter(|(selector, _)| !selector.optional)
        {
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
            Self::Fields(fields) => list(
                fields.iter().map(|field| field.get(cells, found, arena)),
                encoder,
                arena,
            ),
            Self::Row(layout) => {
                encoder.clear();
                layout.encode(cells, encoder);
                keep(encoder.finish(), arena)
            }
        }
    }
}
