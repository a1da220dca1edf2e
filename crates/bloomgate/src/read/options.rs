//! What a user can say about how files are read.

use super::{Format, keywords};
use crate::{Error, Result};

/// Overrides for what is otherwise learnt from a file's name and first rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The format, whatever the name says. [`Format::Files`] makes each file one row.
    #[serde(flatten, deserialize_with = "keywords::format")]
    pub format: Option<Format>,
    /// The byte between the cells of a table.
    #[serde(deserialize_with = "keywords::delimiter")]
    pub delimiter: Option<u8>,
    /// Whether double quotes enclose cells.
    #[serde(deserialize_with = "crate::keywords::parsed")]
    pub quoting: Option<Quoting>,
    /// The name of the text encoding, such as `latin1`. The default is UTF-8, or what a BOM says.
    pub encoding: Option<String>,
    /// The sheet of a workbook; by default the first with a table.
    pub sheet: Option<String>,
    /// A table's first row is data. The columns are then named `1`, `2`, ….
    pub no_header: bool,
    /// Count malformed rows and set them aside, where the default is to stop at the first.
    pub skip_bad_rows: bool,
}

impl ReadOptions {
    /// The options for a file that goes with the dataset, such as a benchmark. A stated format,
    /// and the layout that goes with it, seldom fit a file whose name gives its own.
    pub fn for_companion(self) -> Self {
        if self.format.is_none() {
            return self;
        }
        Self {
            format: None,
            delimiter: None,
            no_header: false,
            ..self
        }
    }
}

/// What a double quote means in a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// A quote encloses a cell, and is doubled inside one.
    Double,
    /// A quote is a character like any other.
    None,
}

impl std::str::FromStr for Quoting {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "double" | "csv" => Ok(Self::Double),
            "none" => Ok(Self::None),
            _ => Err(Error::options(format!(
                "quoting is `double` or `none`, not {name:?}"
            ))),
        }
    }
}

/// Reads a delimiter as people type it: one ASCII character, `tab` or `\t`.
pub fn parse_delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err(Error::options(format!(
            "a delimiter is one ASCII character or `tab`, not {text:?}"
        ))),
    }
}
