//! Python's keyword arguments as input for serde.
//!
//! `pythonize` would not do: it takes any object for a switch by its truth, so that `mark="no"`
//! would mark, and it reads no `Path`, `timedelta` or NumPy value.

use std::fmt;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDelta, PyDict, PyString};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};

use crate::errors::named;

/// A keyword argument that is not `None`.
pub struct Keyword<'py> {
    name: String,
    object: Bound<'py, PyAny>,
    value: Value,
}

impl<'py> Keyword<'py> {
    pub fn new(name: String, object: Bound<'py, PyAny>) -> PyResult<Self> {
        let value = Value::of(&object)?;
        Ok(Self {
            name,
            object,
            value,
        })
    }

    /// Reads this one value.
    pub fn read<T: de::DeserializeOwned>(&self) -> PyResult<T> {
        T::deserialize(&self.value).map_err(|refusal| self.error(&refusal))
    }

    /// An `OptionError` that names this keyword.
    fn error(&self, refusal: &Refusal) -> PyErr {
        match refusal {
            Refusal::WrongType => wrong_type(&self.name, &self.object),
            Refusal::Reason(reason) if reason.contains(&self.name) => {
                named("OptionError", reason.clone())
            }
            Refusal::Reason(reason) => named("OptionError", format!("{}: {reason}", self.name)),
        }
    }
}

/// The `OptionError` for an object of a type that the option `name` does not take.
pub fn wrong_type(name: &str, object: &Bound<PyAny>) -> PyErr {
    named("OptionError", format!("{name} cannot be {object:?}"))
}

/// Reads a `T` from the keywords in `dict`, where `None` and absent are the same.
pub fn read<T: de::DeserializeOwned>(dict: &Bound<PyDict>) -> PyResult<T> {
    let mut keywords = Vec::new();
    for (name, object) in dict {
        if !object.is_none() {
            keywords.push(Keyword::new(name.extract()?, object)?);
        }
    }
    deserialize(&keywords).map_err(|refusal| blame::<T>(&keywords, &refusal))
}

fn deserialize<T: de::DeserializeOwned>(keywords: &[Keyword]) -> Result<T, Refusal> {
    let entries = keywords
        .iter()
        .map(|keyword| (keyword.name.as_str(), &keyword.value));
    T::deserialize(MapDeserializer::new(entries))
}

/// Names the keyword that is refused in the same way when it is alone. Serde does not say which
/// keyword it was reading, and no deserializer can track that through `flatten`.
fn blame<T: de::DeserializeOwned>(keywords: &[Keyword], refusal: &Refusal) -> PyErr {
    for keyword in keywords {
        let alone = deserialize::<T>(std::slice::from_ref(keyword));
        if alone.is_err_and(|own| own == *refusal) {
            return keyword.error(refusal);
        }
    }
    named("OptionError", refusal.to_string())
}

/// What a Python object is to serde.
enum Value {
    Switch(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(String),
    /// A file name that is not UTF-8.
    FileName(Vec<u8>),
    List(Vec<Self>),
    /// An object that no option takes, though a binding may fetch it by its name.
    Other,
}

impl Value {
    fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() || object.hasattr("__fspath__")? {
            return Ok(Self::of_text(object));
        }
        if object.is_instance_of::<PyBytes>() {
            return Ok(Self::Other);
        }
        if object.is_instance_of::<PyDelta>() {
            let seconds = object.call_method0("total_seconds")?.extract()?;
            return Ok(Self::Float(seconds));
        }
        let Ok(items) = object.try_iter() else {
            return Ok(Self::of_number(object).unwrap_or(Self::Other));
        };
        let mut list = Vec::new();
        for item in items {
            list.push(Self::of_item(&item?)?);
        }
        Ok(Self::List(list))
    }

    /// An item of a list is a number or else its text, since any object may name a column.
    fn of_item(item: &Bound<PyAny>) -> PyResult<Self> {
        // NumPy's strings would convert themselves to numbers.
        if !item.is_instance_of::<PyString>()
            && let Some(number) = Self::of_number(item)
        {
            return Ok(number);
        }
        Ok(Self::Text(item.str()?.extract()?))
    }

    /// A string or a path.
    fn of_text(object: &Bound<PyAny>) -> Self {
        if let Ok(text) = object.extract() {
            return Self::Text(text);
        }
        let Ok(path) = object.extract::<PathBuf>() else {
            return Self::Other;
        };
        match path.into_os_string().into_string() {
            Ok(text) => Self::Text(text),
            Err(name) => Self::FileName(name.into_encoded_bytes()),
        }
    }

    fn of_number(object: &Bound<PyAny>) -> Option<Self> {
        if let Ok(switch) = object.extract() {
            Some(Self::Switch(switch))
        } else if let Ok(number) = object.extract() {
            Some(Self::Signed(number))
        } else if let Ok(number) = object.extract() {
            Some(Self::Unsigned(number))
        } else {
            object.extract().ok().map(Self::Float)
        }
    }
}

impl<'de> Deserializer<'de> for &Value {
    type Error = Refusal;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        match self {
            Value::Switch(switch) => visitor.visit_bool(*switch),
            Value::Signed(number) => visitor.visit_i64(*number),
            Value::Unsigned(number) => visitor.visit_u64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_str(text),
            Value::FileName(name) => visitor.visit_bytes(name),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            // No option takes a map. An error here would also refuse the keywords that a type
            // with `flatten` only looks through.
            Value::Other => visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>())),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refusal> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Refusal> for &Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Why keywords could not be read.
#[derive(Debug, PartialEq)]
enum Refusal {
    /// Serde's words for this are about Rust's types, so the error shows the value instead.
    WrongType,
    Reason(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongType => out.write_str("an option has a value of the wrong type"),
            Self::Reason(reason) => out.write_str(reason),
        }
    }
}

impl std::error::Error for Refusal {}

impl de::Error for Refusal {
    fn custom<T: fmt::Display>(reason: T) -> Self {
        Self::Reason(reason.to_string())
    }

    fn invalid_type(_: Unexpected, _: &dyn Expected) -> Self {
        Self::WrongType
    }

    fn invalid_value(_: Unexpected, _: &dyn Expected) -> Self {
        Self::WrongType
    }
}
