//! The column type that holds a set of JSON values or spreadsheet cells without changing any.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use jiter::{Jiter, JiterError, Peek};

use crate::key::number::{write_decimal, write_float};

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

/// In order of appearance.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Members {
    kinds: Vec<(String, Kind)>,
    positions: HashMap<String, usize>,
}

impl Members {
    pub(crate) fn entry(&mut self, name: &str) -> &mut Kind {
        let position = self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.into(), self.kinds.len());
            self.kinds.push((name.into(), Kind::Null));
            self.kinds.len() - 1
        });
        &mut self.kinds[position].1
    }

    pub(crate) fn len(&self) -> usize {
        self.kinds.len()
    }

    pub(crate) fn fields(&self) -> Fields {
        self.kinds.iter().map(|(name, kind)| Field::new(name, kind.data_type(), true)).collect()
    }

    /// The first member that no column can hold.
    pub(crate) fn mixed(&self) -> Option<&str> {
        self.kinds.iter().find(|(_, kind)| kind.is_mixed()).map(|(name, _)| &**name)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.kinds.into_iter().for_each(|(name, kind)| self.entry(&name).merge(kind));
    }
}

impl Kind {
    /// A number whose digits neither an `i64` nor an `f64` would keep is text.
    pub(crate) fn of_number(text: &[u8]) -> Self {
        let number = String::from_utf8_lossy(text);
        if let Ok(integer) = number.parse::<i64>() {
            return if integer.unsigned_abs() <= 1 << 53 { Self::Integer } else { Self::LargeInteger };
        }
        let (mut given, mut held) = (Vec::new(), Vec::new());
        write_float(number.parse::<f64>().unwrap_or(f64::NAN), &mut held);
        if !write_decimal(text, &mut given) || given == held { Self::Float } else { Self::Text }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        use Kind::*;
        match (&mut *self, other) {
            (_, Null) => {}
            (List(items), List(more)) => items.merge(*more),
            (Object(members), Object(more)) => members.merge(more),
            (Null, other) | (Integer, other @ (LargeInteger | Float)) | (Date, other @ Timestamp) => *self = other,
            (LargeInteger | Float, Integer) | (Timestamp, Date) => {}
            (List(_) | Object(_) | Mixed, _) | (_, List(_) | Object(_) | Mixed) => *self = Mixed,
            (own, other) if *own == other => {}
            _ => *self = Text,
        }
    }

    /// Widens this kind to hold the next value of `json`.
    pub(crate) fn absorb(&mut self, json: &mut Jiter, peek: Peek) -> Result<(), JiterError> {
        let own = match peek {
            Peek::Null => Self::Null,
            Peek::True | Peek::False => Self::Boolean,
            Peek::String => Self::Text,
            Peek::Array => Self::List(Box::default()),
            Peek::Object => Self::Object(Members::default()),
            _ => return json.known_number_bytes(peek).map(|number| self.merge(Self::of_number(number))),
        };
        self.merge(own);
        match (self, peek) {
            (Self::List(items), Peek::Array) => {
                let mut item = json.known_array()?;
                while let Some(peek) = item {
                    items.absorb(json, peek)?;
                    item = json.array_step()?;
                }
                Ok(())
            }
            (Self::Object(members), Peek::Object) => members.absorb(json),
            _ => json.known_skip(peek),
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
            Self::List(items) => DataType::List(Arc::new(Field::new_list_field(items.data_type(), true))),
            Self::Object(members) => DataType::Struct(members.fields()),
        }
    }
}

impl Members {
    /// Widens the members to hold the object that is next in `json`.
    pub(crate) fn absorb(&mut self, json: &mut Jiter) -> Result<(), JiterError> {
        let mut member = json.next_object()?.map(|name| self.entry(name));
        while let Some(kind) = member {
            let peek = json.peek()?;
            kind.absorb(json, peek)?;
            member = json.next_key()?.map(|name| self.entry(name));
        }
        Ok(())
    }
}
