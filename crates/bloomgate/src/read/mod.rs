//! From files of any format to rows of [`Value`](crate::key::Value)s.
//!
//! Opening an input gives readers, which cut it into chunks one after another. Any thread can then
//! parse a chunk, keeping only the fields that the job selected.

mod dataset;
mod files;
mod folder;
mod format;
mod keywords;
mod partition;
mod paths;
mod rows;
mod select;
mod source;
mod stamp;
mod stream;
#[cfg(feature = "tables")]
pub(crate) mod table;
pub(crate) mod text;
mod values;
mod vectors;

pub use dataset::Dataset;
pub(crate) use dataset::{Assumed, Input, Origin};
pub(crate) use folder::{Listing, could_be_output, is_housekeeping, shard_format};
pub use format::Format;
pub(crate) use format::{Compression, split_extension};
pub(crate) use rows::{Place, Rows};
pub(crate) use select::{Form, Header, Selector, is_pandas_index};
pub(crate) use source::{Body, Chunk, Extent, Reader, Reading, Source, Step};
pub use values::ValueRows;
pub use vectors::Vectors;

#[cfg(feature = "tables")]
pub use table::is_decoding;

/// The field name of a row that is one bare value, such as a line of text.
pub(crate) const BARE_COLUMN: &str = "text";

/// Starts a value that is 32-bit floats as they lie in memory. No text starts with it.
pub(crate) const PACKED_FLOATS: u8 = 0xFF;

/// The longest row that is read.
pub const MAX_ROW_BYTES: usize = 128 << 20;
/// The most that a chunk may grow by what is stored once and counts in many rows, such as a dictionary's
/// entries or the names of the columns.
const MAX_REPEATED_BYTES: usize = 256 << 20;
/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 100_000;
/// The deepest that lists and objects may nest within a field.
pub const MAX_NESTING: usize = 200;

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
    /// A table's first row is data. Its columns are then named `1`, `2`, ….
    pub no_header: bool,
    /// Count malformed rows and set them aside, where the default is to stop at the first.
    pub skip_bad_rows: bool,
}

impl ReadOptions {
    /// For a file that goes with the dataset, such as a benchmark. A stated format, and the layout that goes
    /// with it, seldom fit a file whose name gives its own.
    pub fn for_companion(self) -> Self {
        if self.format.is_some() {
            Self {
                format: None,
                delimiter: None,
                no_header: false,
                ..self
            }
        } else {
            self
        }
    }
}

/// What a double quote means in a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// It encloses a cell, and is doubled inside one.
    Double,
    /// It is a character like any other.
    None,
}

impl std::str::FromStr for Quoting {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        match name.to_lowercase().as_str() {
            "double" | "csv" => Ok(Self::Double),
            "none" => Ok(Self::None),
            _ => Err(crate::Error::options(format!(
                "quoting is `double` or `none`, not {name:?}"
            ))),
        }
    }
}

/// Reads a delimiter as people type it: one ASCII character, `tab` or `\t`.
pub fn parse_delimiter(text: &str) -> crate::Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err(crate::Error::options(format!(
            "a delimiter is one ASCII character or `tab`, not {text:?}"
        ))),
    }
}
