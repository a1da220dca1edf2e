//! From the fields that a user names to the cells of a row.

use bumpalo::Bump;

use super::arena::{keep, list};
use super::{BARE_COLUMN, Format, Header, Selector, Source, is_pandas_index};
use crate::key::{Encoder, RowLayout, Value, View, fold_name};
use crate::{Error, Result};

/// How a row is built.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowShape {
    /// Scalar cells under a header.
    Flat,
    /// Named values that may nest. Each JSON object is its own header.
    Nested,
    /// One value with no name: a line of text, or JSON that is not an object.
    Bare,
}

/// The column that holds the value of a [bare](RowShape::Bare) row.
const BARE_VALUE: usize = 0;

/// The selectors, resolved against one list of column names.
pub(super) struct Picker {
    /// Which columns must be read.
    pub(super) needed: Vec<bool>,
    /// A pick for each selector.
    pub(super) picks: Vec<Pick>,
}

/// How one selector's value is made from the cells of a row.
pub(super) enum Pick {
    /// The usual case, kept apart for speed: one whole cell.
    Cell {
        column: usize,
        /// The number of the field that names the cell. A bare row's value needs no name.
        field_number: Option<usize>,
    },
    /// One field that is absent or lies within a cell, or a list of any fields.
    Fields(Vec<PickedField>),
    /// The whole row.
    Row(RowLayout),
}

pub(super) struct PickedField {
    /// The field's number among all the fields of all the selectors.
    number: usize,
    /// `None` if the row lacks the field.
    location: Option<Location>,
}

/// Where a field lies in a row.
struct Location {
    column: usize,
    /// The steps from the cell to a value within it.
    path: Vec<String>,
}

impl Location {
    fn whole_cell(column: usize) -> Self {
        Self {
            column,
            path: Vec::new(),
        }
    }

    fn is_whole_cell(&self) -> bool {
        self.path.is_empty()
    }
}

impl Picker {
    /// Resolves `selectors` for rows of `source` whose columns have these `names`.
    pub(super) fn new(
        selectors: &[Selector],
        names: &[String],
        kind: RowShape,
        source: &Source,
    ) -> Result<Self> {
        let mut resolver = Resolver::new(names, kind, source);
        let mut picks = Vec::new();
        for selector in selectors {
            picks.push(resolver.pick(selector)?);
        }
        Ok(Self {
            needed: resolver.needed,
            picks,
        })
    }

    /// The picker for those rows of `source` that are one bare value.
    pub(super) fn for_bare_rows(selectors: &[Selector], source: &Source) -> Result<Self> {
        Self::new(selectors, &[BARE_COLUMN.into()], RowShape::Bare, source)
    }

    /// The picker for an input with a header. Fails at once if a column is missing.
    pub(super) fn for_header(
        selectors: &[Selector],
        kind: RowShape,
        source: &Source,
    ) -> Result<Self> {
        let picker = Self::new(selectors, &source.columns, kind, source)?;
        // An empty file has no header, and so lacks no column.
        if source.columns.is_empty() {
            return Ok(picker);
        }
        for (selector, pick) in selectors.iter().zip(&picker.picks) {
            if !selector.optional
                && let Pick::Fields(fields) = pick
                && let Some(absent) = fields.iter().position(|field| field.location.is_none())
            {
                return Err(source.missing(&selector.fields[absent]));
            }
        }
        Ok(picker)
    }

    /// The columns that must be read, in order.
    pub(super) fn needed_columns(&self) -> Vec<usize> {
        (0..self.needed.len())
            .filter(|&column| self.needed[column])
            .collect()
    }

    /// Marks the fields that are plain columns as found. A path is found when a row has a value
    /// there.
    pub(super) fn mark_found(&self, found: &mut [bool]) {
        for pick in &self.picks {
            match pick {
                Pick::Cell {
                    field_number: Some(number),
                    ..
                } => found[*number] = true,
                Pick::Fields(fields) => {
                    for field in fields {
                        found[field.number] |= field.whole_cell().is_some();
                    }
                }
                _ => {}
            }
        }
    }
}

/// Finds fields among the names of a row, and notes which columns they need.
struct Resolver<'a> {
    row: Header<'a>,
    /// The input's own columns, if a row may have others.
    input: Option<Header<'a>>,
    kind: RowShape,
    file: &'a str,
    needed: Vec<bool>,
    next_field_number: usize,
}

impl<'a> Resolver<'a> {
    fn new(names: &'a [String], kind: RowShape, source: &'a Source) -> Self {
        let rows_vary = source.format.is_json() || source.format == Format::Values;
        Self {
            row: Header::new(names),
            input: rows_vary.then(|| Header::new(&source.columns)),
            kind,
            file: &source.name,
            needed: vec![false; names.len()],
            next_field_number: 0,
        }
    }

    fn pick(&mut self, selector: &Selector) -> Result<Pick> {
        if selector.fields.is_empty() {
            return self.pick_whole_row(selector);
        }
        let mut fields = Vec::new();
        for field in &selector.fields {
            let location = self.locate(field, selector.nth_namesake)?;
            if let Some(location) = &location {
                self.needed[location.column] = true;
            }
            let number = self.next_field_number;
            self.next_field_number += 1;
            fields.push(PickedField { number, location });
        }
        if let [only] = &fields[..]
            && let Some(column) = only.whole_cell()
        {
            return Ok(Pick::Cell {
                column,
                field_number: Some(only.number),
            });
        }
        Ok(Pick::Fields(fields))
    }

    fn pick_whole_row(&mut self, selector: &Selector) -> Result<Pick> {
        if self.kind == RowShape::Bare {
            self.needed[BARE_VALUE] = true;
            return Ok(Pick::Cell {
                column: BARE_VALUE,
                field_number: None,
            });
        }
        let mut left_out = Vec::new();
        for field in &selector.except {
            if let Some(location) = self.locate(field, selector.nth_namesake)?
                && location.is_whole_cell()
            {
                left_out.push(location.column);
            }
        }
        let mut columns = Vec::new();
        for (column, needed) in self.needed.iter_mut().enumerate() {
            let name = self.row.name(column);
            if !left_out.contains(&column) && !is_pandas_index(name) {
                *needed = true;
                columns.push((column, name));
            }
        }
        Ok(Pick::Row(RowLayout::new(columns)))
    }

    /// Reads `field` as a name, or else as a position, or else as a dotted path.
    fn locate(&self, field: &str, nth_namesake: Option<usize>) -> Result<Option<Location>> {
        if let Some(nth) = nth_namesake {
            return Ok(self.nth_namesake(field, nth).map(Location::whole_cell));
        }
        let namesakes = self.row.namesakes(field);
        if namesakes.len() > 1 && self.kind == RowShape::Flat {
            return Err(self.ambiguous(field, &namesakes));
        }
        if let Some(column) = namesakes.last().copied().or_else(|| self.numbered(field)) {
            return Ok(Some(Location::whole_cell(column)));
        }
        if self.kind == RowShape::Flat {
            return Ok(None);
        }
        Ok(self.locate_path(field))
    }

    fn nth_namesake(&self, name: &str, nth: usize) -> Option<usize> {
        let column = *self.row.namesakes(name).get(nth)?;
        // In JSON, `a` and `A` may be two columns of which a row has one.
        if self.input.is_some() && self.row.name(column) != name {
            return None;
        }
        Some(column)
    }

    /// Positions count the input's columns, whatever order this row has its keys in.
    fn numbered(&self, field: &str) -> Option<usize> {
        match &self.input {
            Some(input) => self.row.named(input.name(input.numbered(field)?)),
            None => self.row.numbered(field),
        }
    }

    /// A column's name may have dots of its own, so the longest name is tried first.
    fn locate_path(&self, field: &str) -> Option<Location> {
        for (dot, _) in field.rmatch_indices('.') {
            if let Some(column) = self.row.named(&field[..dot]) {
                let path = field[dot + 1..].split('.').map(String::from).collect();
                return Some(Location { column, path });
            }
        }
        None
    }

    fn ambiguous(&self, field: &str, columns: &[usize]) -> Error {
        let positions: Vec<_> = columns
            .iter()
            .map(|column| (column + 1).to_string())
            .collect();
        let problem = format!(
            "columns {} are all called {field:?}; choose one by its position",
            positions.join(" and ")
        );
        Error::data(self.file, None, problem)
    }
}

impl Pick {
    /// The selector's value in the row that has these cells. Notes in `found` which fields have a
    /// value there.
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
            Self::Fields(fields) if let [only] = &fields[..] => only.get(cells, found, arena),
            Self::Fields(fields) => {
                let values = fields.iter().map(|field| field.get(cells, found, arena));
                list(values, encoder, arena)
            }
            Self::Row(layout) => {
                encoder.clear();
                layout.encode(cells, encoder);
                keep(encoder.finish(), arena)
            }
        }
    }
}

impl PickedField {
    /// The field's column, if the field is all of that column's cell.
    fn whole_cell(&self) -> Option<usize> {
        let location = self.location.as_ref()?;
        location.is_whole_cell().then_some(location.column)
    }

    fn get<'a>(&self, cells: &[Value<'a>], found: &mut [bool], arena: &'a Bump) -> Value<'a> {
        let Some(location) = &self.location else {
            return Value::Null;
        };
        let value = follow(cells[location.column], &location.path, arena);
        found[self.number] |= value != Value::Null;
        value
    }
}

/// The value that `path` leads to within `value`. A step is a key of an object or an index from 0.
/// A key applies to every item of a list.
fn follow<'a>(value: Value<'a>, path: &[String], arena: &'a Bump) -> Value<'a> {
    let [step, rest @ ..] = path else {
        return value;
    };
    let inner = match value.view() {
        View::Object(members) => member(members, step),
        View::List(mut items) if let Ok(index) = step.parse() => items.nth(index),
        View::List(items) => {
            let values: Vec<_> = items.map(|item| follow(item, path, arena)).collect();
            if values.iter().all(|value| *value == Value::Null) {
                return Value::Null;
            }
            return list(values.into_iter(), &mut Encoder::default(), arena);
        }
        _ => None,
    };
    inner.map_or(Value::Null, |inner| follow(inner, rest, arena))
}

/// The value of the last member called `key`, or else of the first whose name folds the same.
fn member<'a>(
    mut members: impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone,
    key: &str,
) -> Option<Value<'a>> {
    let exact = members.clone().filter(|(name, _)| *name == key.as_bytes());
    if let Some((_, value)) = exact.last() {
        return Some(value);
    }
    let folded_key = fold_name(key);
    let (_, value) =
        members.find(|(name, _)| fold_name(&String::from_utf8_lossy(name)) == folded_key)?;
    Some(value)
}
