//! What a file's name says about it.

use std::path::Path;

use serde::Serialize;

use crate::{Error, Result};

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Cells between commas, semicolons, tabs or bars.
    Csv,
    /// Cells between tabs.
    Tsv,
    /// One JSON value a line.
    Jsonl,
    /// One row a line.
    Txt,
    /// One JSON array of rows.
    Json,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file (Feather) or as a stream.
    Arrow,
    /// One sheet of an Excel workbook.
    Xlsx,
    /// Each file is one row, with the fields `text` (its content), `label` (its folder) and `path`.
    Files,
    /// Rows that a program handed over; see [`ValueRows`](super::ValueRows).
    Values,
}

const EXTENSIONS: &[(&str, Format)] = &[
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("tab", Format::Tsv),
    ("jsonl", Format::Jsonl),
    ("ndjson", Format::Jsonl),
    ("txt", Format::Txt),
    ("json", Format::Json),
    ("parquet", Format::Parquet),
    ("pq", Format::Parquet),
    ("arrow", Format::Arrow),
    ("arrows", Format::Arrow),
    ("feather", Format::Arrow),
    ("ipc", Format::Arrow),
    ("xlsx", Format::Xlsx),
];

impl Format {
    /// How many bytes [`of_start`](Self::of_start) needs.
    pub(super) const START_BYTES: usize = 8;

    /// The format that a file name's extension stands for, looking past `.gz` and `.zst`.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        let (_, extensions) = split_extension(name);
        let first = extensions.strip_prefix('.')?.split('.').next()?;
        Self::of_extension(first)
    }

    fn of_extension(extension: &str) -> Option<Self> {
        let (_, format) = EXTENSIONS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(extension))?;
        Some(*format)
    }

    /// The binary format that starts with these bytes.
    pub(crate) fn of_start(start: &[u8]) -> Option<Self> {
        match start {
            // The byte after the magic word starts a page's header, or the footer of an empty file.
            [b'P', b'A', b'R', b'1', 0x15 | 0, ..] => Some(Self::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Some(Self::Arrow),
            // An Arrow stream has this marker before each message.
            [0xFF, 0xFF, 0xFF, 0xFF, ..] => Some(Self::Arrow),
            _ => None,
        }
    }

    /// Whether the format can be read from a stream, a piece at a time.
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Txt) || self.is_json()
    }

    pub(crate) fn is_json(self) -> bool {
        matches!(self, Self::Jsonl | Self::Json)
    }
}

impl std::str::FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::of_extension(name).ok_or_else(|| {
            let names: Vec<_> = EXTENSIONS.iter().map(|(extension, _)| *extension).collect();
            Error::options(format!(
                "{name:?} is not a format; the formats are {}",
                names.join(", ")
            ))
        })
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        match extension.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Splits `data/train.v2.csv.gz` into `data/train.v2` and `.csv.gz`.
pub(crate) fn split_extension(name: &str) -> (&str, &str) {
    let mut stem = without_extension(name);
    if Compression::of_name(name).is_some() {
        stem = without_extension(stem);
    }
    name.split_at(stem.len())
}

fn without_extension(name: &str) -> &str {
    // A slash marks a folder, whose name has no extension.
    if name.ends_with('/') {
        return name;
    }
    match Path::new(name).extension() {
        Some(extension) => &name[..name.len() - extension.len() - ".".len()],
        None => name,
    }
}
