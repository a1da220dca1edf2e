//! From files of any format to rows of [`Value`](crate::key::Value)s.
//!
//! Opening an input gives readers, which cut it into chunks one after another. Any thread can then
//! parse a chunk, keeping only the fields that the job selected.

mod arena;
mod chunk;
mod dataset;
mod decode;
mod files;
mod folder;
mod format;
mod header;
mod input;
mod keywords;
mod options;
mod partition;
mod paths;
mod picker;
mod reader;
mod rows;
mod selector;
mod source;
mod stamp;
mod stream;
#[cfg(feature = "tables")]
pub(crate) mod table;
pub(crate) mod text;
mod values;
mod vectors;

pub(crate) use chunk::{Body, Chunk};
pub(crate) use dataset::Assumed;
pub use dataset::Dataset;
pub(crate) use folder::{Listing, could_be_output, is_housekeeping, shard_format};
pub use format::Format;
pub(crate) use format::{Compression, split_extension};
pub(crate) use header::{Header, is_pandas_index};
pub(crate) use input::{Input, Origin};
pub use options::{Quoting, ReadOptions, parse_delimiter};
pub(crate) use reader::{Extent, Reader, Reading, Step};
pub(crate) use rows::{Place, Rows};
pub(crate) use selector::{Form, Selector};
pub(crate) use source::Source;
#[cfg(feature = "tables")]
pub use table::is_decoding;
pub use values::ValueRows;
pub use vectors::Vectors;

/// The field name of a row that is one bare value, such as a line of text.
pub(crate) const BARE_COLUMN: &str = "text";

/// The first byte of a value that is 32-bit floats as they lie in memory. No text has this byte.
pub(crate) const PACKED_FLOATS: u8 = 0xFF;

/// The bytes in a mebibyte, the unit in which messages state limits.
const MIB: usize = 1 << 20;
/// The longest row that is read.
pub const MAX_ROW_BYTES: usize = 128 * MIB;
/// The most that a chunk may grow by what is stored once and counts in many rows, such as a
/// dictionary's entries or the names of the columns.
const MAX_REPEATED_BYTES: usize = 256 * MIB;
/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 100_000;
/// The deepest that lists and objects may nest within a field.
pub const MAX_NESTING: usize = 200;
