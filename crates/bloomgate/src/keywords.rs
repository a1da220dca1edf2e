//! Reads the values of options as users type them, for `#[serde(deserialize_with = "…")]`.
//!
//! A switch, a number or a plain text needs nothing from here.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

use crate::{Error, Matching, Result, Spelling, units};

/// One value of any plain type. Many options take several, as in `memory=4096` and `memory="2GB"`.
#[derive(Debug)]
pub(crate) enum Scalar {
    Switch(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(true) => out.write_str("True"),
            Self::Switch(false) => out.write_str("False"),
            Self::Integer(number) => write!(out, "{number}"),
            // `Debug` keeps the `.0`, which a column's name may have.
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Text(text) => out.write_str(text),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a switch, a number or a text")
    }

    fn visit_bool<E>(self, switch: bool) -> Result<Scalar, E> {
        Ok(Scalar::Switch(switch))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.into()))
    }
}

/// Reads a value as the command reads the text of its flag.
pub(crate) fn parsed_by<'de, D: Deserializer<'de>, T>(
    value: D,
    parse: impl FnOnce(&str) -> Result<T>,
) -> Result<Option<T>, D::Error> {
    let Some(scalar) = Option::<Scalar>::deserialize(value)? else {
        return Ok(None);
    };
    match parse(&scalar.to_string()) {
        Ok(parsed) => Ok(Some(parsed)),
        Err(error) => Err(de::Error::custom(error.spelled(Spelling::Keywords))),
    }
}

/// Reads an optional value of a type that has `FromStr`.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = Error>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    parsed_by(value, str::parse)
}

/// Reads a value of a type that has `FromStr` and a default.
pub(crate) fn parsed_or_default<'de, D: Deserializer<'de>, T: FromStr<Err = Error> + Default>(
    value: D,
) -> Result<T, D::Error> {
    Ok(parsed(value)?.unwrap_or_default())
}

/// Reads a size, such as `4096` or `"2GB"`.
pub(crate) fn bytes<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    parsed_by(value, units::parse_bytes)
}

/// Reads a rate, such as `0.01` or `"1%"`.
pub(crate) fn rate<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    parsed_by(value, units::parse_rate)
}

/// Reads a length of time, such as `90` seconds or `"2h"`.
pub(crate) fn duration<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    parsed_by(value, units::parse_duration)
}

/// Reads `normalize`: `False`, `True` or `"url"`.
pub(crate) fn matching<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Matching>, D::Error> {
    parsed_by(value, |text| match text {
        "False" => Ok(Matching::Exact),
        "True" => Ok(Matching::Normalized),
        "url" => Ok(Matching::Url),
        _ => Err(Error::options(format!(
            "it is False, True or 'url', not {text:?}"
        ))),
    })
}

/// Reads `normalize` for a job, which compares exactly unless it is told otherwise.
pub(crate) fn matching_or_exact<'de, D: Deserializer<'de>>(value: D) -> Result<Matching, D::Error> {
    Ok(matching(value)?.unwrap_or_default())
}

/// Reads the names of fields: one name, one position from 1, or a list of names and positions.
pub(crate) fn fields<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    value.deserialize_any(FieldsVisitor)
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Vec<String>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a name, a position or a list of them")
    }

    fn visit_i64<E>(self, position: i64) -> Result<Vec<String>, E> {
        Ok(vec![position.to_string()])
    }

    fn visit_u64<E>(self, position: u64) -> Result<Vec<String>, E> {
        Ok(vec![position.to_string()])
    }

    fn visit_str<E>(self, name: &str) -> Result<Vec<String>, E> {
        Ok(vec![name.into()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<String>, A::Error> {
        let mut names = Vec::new();
        while let Some(name) = list.next_element::<Scalar>()? {
            names.push(name.to_string());
        }
        Ok(names)
    }
}

/// Reads an optional path. Serde's own reader refuses a file name that is not UTF-8.
pub(crate) fn path<'de, D: Deserializer<'de>>(value: D) -> Result<Option<PathBuf>, D::Error> {
    value.deserialize_any(PathVisitor)
}

struct PathVisitor;

impl Visitor<'_> for PathVisitor {
    type Value = Option<PathBuf>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a path")
    }

    fn visit_unit<E>(self) -> Result<Option<PathBuf>, E> {
        Ok(None)
    }

    fn visit_str<E>(self, path: &str) -> Result<Option<PathBuf>, E> {
        Ok(Some(path.into()))
    }

    #[cfg(unix)]
    fn visit_bytes<E>(self, path: &[u8]) -> Result<Option<PathBuf>, E> {
        use std::os::unix::ffi::OsStrExt;

        Ok(Some(std::ffi::OsStr::from_bytes(path).into()))
    }
}
