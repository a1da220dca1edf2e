//! The column type that holds a set of JSON values or spreadsheet cells without changing any.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use foldhash::HashMap;
use jiter::{Jiter, JiterError, Peek};

use crate::key::number::{write_decimal, write_float};
use crate::read::text::{parser, too_deep};
use crate::read::{BARE_COLUMN, MAX_COLUMNS, MAX_NESTING};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Null,
    Boolean,
    /// Small enough for a float to hold, too.
    Integer,
    LargeInteger,
    Float,
    Date,
    Timestamp,
    /// Strings, or scalars of several kinds.
    Text,
    List(Box<Kind>),
    Object(Members),
    /// Scalars, lists and objects together, which no column can hold.
    Mixed,
}

/// How large JSON rows are as a table, in which every row has a cell for the keys of all others.
pub(crate) struct TableSize {
    pub(crate) columns: usize,
    /// The cells of the largest chunk, filled or not.
    pub(crate) cells: usize,
    /// The cells of all chunks that hold a value.
    pub(crate) filled: usize,
}

/// In order of appearance.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Members {
    kinds: Vec<(String, Kind)>,
    positions: HashMap<String, usize>,
    /// The position after the last that was asked for. Most rows have their keys in one order.
    next: usize,
    /// The most objects that one chunk had here.
    objects: usize,
    /// How many members all objects here had between them.
    filled: usize,
}

impl Members {
    /// `None` for a new name once there are more than any table may have.
    fn entry(&mut self, name: &str) -> Option<&mut Kind> {
        if self.kinds.len() > MAX_COLUMNS && !self.positions.contains_key(name) {
            return None;
        }
        let expected = Some(self.next)
            .filter(|at| self.kinds.get(*at).is_some_and(|(known, _)| known == name));
        let position = expected
            .or_else(|| self.positions.get(name).copied())
            .unwrap_or_else(|| {
                self.positions.insert(name.into(), self.kinds.len());
                self.kinds.push((name.into(), Kind::Null));
                self.kinds.len() - 1
            });
        self.next = if position + 1 < self.kinds.len() {
            position + 1
        } else {
            0
        };
        Some(&mut self.kinds[position].1)
    }

    pub(crate) fn len(&self) -> usize {
        self.kinds.len()
    }

    pub(crate) fn fields(&self) -> Fields {
        self.kinds
            .iter()
            .map(|(name, kind)| Field::new(name, kind.data_type(), true))
            .collect()
    }

    /// The first member that no column can hold.
    pub(crate) fn mixed(&self) -> Option<&str> {
        self.kinds
            .iter()
            .find(|(_, kind)| kind.is_mixed())
            .map(|(name, _)| &**name)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.objects = self.objects.max(other.objects);
        self.filled += other.filled;
        for (name, kind) in other.kinds {
            if let Some(own) = self.entry(&name) {
                own.merge(kind);
            }
        }
    }

    /// The size of a table in which only the outermost keys are columns.
    pub(crate) fn flat_size(&self) -> TableSize {
        TableSize {
            columns: self.len(),
            cells: self.len().saturating_mul(self.objects),
            filled: self.filled,
        }
    }

    /// The size of a table in which the keys at every depth are columns.
    pub(crate) fn nested_size(&self) -> TableSize {
        self.size_for(self.objects)
    }

    /// Each of `slots` objects has a cell for every key, even if the object is null.
    fn size_for(&self, slots: usize) -> TableSize {
        let mut total = TableSize {
            columns: 0,
            cells: 0,
            filled: self.filled,
        };
        for (_, kind) in &self.kinds {
            let size = kind.size_for(slots);
            total.columns += size.columns;
            total.filled += size.filled;
            total.cells = total.cells.saturating_add(size.cells);
        }
        total
    }

    /// The member that makes more columns than there are members, if one does.
    pub(crate) fn widest(&self) -> Option<&str> {
        let (name, kind) = self
            .kinds
            .iter()
            .max_by_key(|(_, kind)| kind.size_for(0).columns)?;
        (kind.size_for(0).columns > self.len()).then_some(name)
    }
}

impl Kind {
    /// A number whose digits neither an `i64` nor an `f64` would keep is text.
    pub(crate) fn of_number(text: &[u8]) -> Self {
        if text.len() < 16 && text.iter().all(u8::is_ascii_digit) {
            return Self::Integer;
        }
        let number = String::from_utf8_lossy(text);
        if let Ok(integer) = number.parse::<i64>() {
            return if integer.unsigned_abs() <= 1 << 53 {
                Self::Integer
            } else {
                Self::LargeInteger
            };
        }
        let (mut given, mut held) = (Vec::new(), Vec::new());
        write_float(number.parse::<f64>().unwrap_or(f64::NAN), &mut held);
        if !write_decimal(text, &mut given) || given == held {
            Self::Float
        } else {
            Self::Text
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        use Kind::*;
        match (&mut *self, other) {
            (_, Null) => {}
            (List(items), List(more)) => items.merge(*more),
            (Object(members), Object(more)) => members.merge(more),
            (Null, other)
            | (Integer, other @ (LargeInteger | Float))
            | (Date, other @ Timestamp) => *self = other,
            (LargeInteger | Float, Integer) | (Timestamp, Date) => {}
            (List(_) | Object(_) | Mixed, _) | (_, List(_) | Object(_) | Mixed) => *self = Mixed,
            (own, other) if *own == other => {}
            _ => *self = Text,
        }
    }

    /// Widens this kind to hold the next value of `json`, which lies inside `depth` others.
    fn absorb(&mut self, json: &mut Jiter, peek: Peek, depth: usize) -> Result<(), JiterError> {
        match (&*self, peek) {
            (Self::Text, Peek::String) => return json.known_skip(peek),
            (_, Peek::Array | Peek::Object) if depth >= MAX_NESTING => return Err(too_deep(json)),
            _ => {}
        }
        let own = match peek {
            Peek::Null => Self::Null,
            Peek::True | Peek::False => Self::Boolean,
            Peek::String => Self::Text,
            Peek::Array => Self::List(Box::default()),
            Peek::Object => Self::Object(Members::default()),
            _ => {
                return json
                    .known_number_bytes(peek)
                    .map(|number| self.merge(Self::of_number(number)));
            }
        };
        self.merge(own);
        match (self, peek) {
            (Self::List(items), Peek::Array) => {
                let mut item = json.known_array()?;
                while let Some(peek) = item {
                    items.absorb(json, peek, depth + 1)?;
                    item = json.array_step()?;
                }
                Ok(())
            }
            (Self::Object(members), Peek::Object) => members.absorb(json, depth + 1),
            _ => json.known_skip(peek),
        }
    }

    fn size_for(&self, slots: usize) -> TableSize {
        match self {
            Self::Object(members) => members.size_for(slots.max(members.objects)),
            // An empty list has no cells, so only the objects that lists do hold count.
            Self::List(items) => items.size_for(0),
            _ => TableSize {
                columns: 1,
                cells: slots,
                filled: 0,
            },
        }
    }

    fn is_mixed(&self) -> bool {
        match self {
            Self::List(items) => items.is_mixed(),
            Self::Object(members) => members.mixed().is_some(),
            other => *other == Self::Mixed,
        }
    }

    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer | Self::LargeInteger => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Millisecond, None),
            Self::Text | Self::Mixed => DataType::Utf8,
            Self::List(items) => {
                DataType::List(Arc::new(Field::new_list_field(items.data_type(), true)))
            }
            // Parquet has no struct without fields.
            Self::Object(members) if members.len() == 0 => DataType::Null,
            Self::Object(members) => DataType::Struct(members.fields()),
        }
    }
}

impl Members {
    /// The members that hold those of `rows` that are valid JSON.
    pub(crate) fn of_json<'a>(rows: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let absorb = |mut members: Self, row| {
            let mut json = parser(row);
            match json.peek()? {
                Peek::Object => members.absorb(&mut json, 0),
                peek => {
                    members.objects += 1;
                    match members.entry(BARE_COLUMN) {
                        Some(kind) => kind.absorb(&mut json, peek, 0),
                        None => json.known_skip(peek),
                    }
                }
            }?;
            json.finish().map(|()| members)
        };
        let is_valid = |row: &&'a [u8]| absorb(Self::default(), row).is_ok();
        let of_valid = || {
            rows.clone()
                .filter(is_valid)
                .try_fold(Self::default(), absorb)
        };
        rows.clone()
            .try_fold(Self::default(), absorb)
            .or_else(|_| of_valid())
            .unwrap_or_default()
    }

    /// Widens the members to hold the object that is next in `json`.
    fn absorb(&mut self, json: &mut Jiter, depth: usize) -> Result<(), JiterError> {
        self.objects += 1;
        let mut member = json.next_object()?.map(|name| self.entry(name));
        while let Some(kind) = member {
            let peek = json.peek()?;
            match kind {
                Some(kind) => kind.absorb(json, peek, depth)?,
                None => json.known_skip(peek)?,
            }
            self.filled += 1;
            member = json.next_key()?.map(|name| self.entry(name));
        }
        Ok(())
    }
}
