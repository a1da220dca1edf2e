//! The column type that holds a set of JSON values or spreadsheet cells without changing any.

mod members;

use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use jiter::{Jiter, JiterError, Peek};

pub(crate) use members::{Members, TableSize};

use crate::key::number::{write_decimal, write_float};
use crate::read::MAX_NESTING;
use crate::read::text::too_deep;

/// A float holds every integer up to this one.
const LARGEST_SAFE_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// The narrowest type for some values.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Null,
    Boolean,
    /// Integers that are small enough for a float to hold, too.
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

impl Kind {
    /// The kind of the number `text`. A number whose digits neither an `i64` nor an `f64` would
    /// keep is text.
    pub(crate) fn of_number(text: &[u8]) -> Self {
        if text.len() <= f64::DIGITS as usize && text.iter().all(u8::is_ascii_digit) {
            return Self::Integer;
        }
        let number = String::from_utf8_lossy(text);
        if let Ok(integer) = number.parse::<i64>() {
            return if integer.unsigned_abs() <= LARGEST_SAFE_INTEGER {
                Self::Integer
            } else {
                Self::LargeInteger
            };
        }
        let mut given = Vec::new();
        if !write_decimal(text, &mut given) {
            // `NaN` and `Infinity` have no digits to lose.
            return Self::Float;
        }
        let mut held = Vec::new();
        write_float(number.parse::<f64>().unwrap_or(f64::NAN), &mut held);
        if given == held {
            Self::Float
        } else {
            Self::Text
        }
    }

    /// Widens this kind to hold the values of `other` too.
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
                self.merge(Self::of_number(json.known_number_bytes(peek)?));
                return Ok(());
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

    /// The size of the columns that this kind makes in `slots` rows.
    fn size_for(&self, slots: usize) -> TableSize {
        match self {
            Self::Object(members) => members.size_for(slots),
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
