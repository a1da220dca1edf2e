//! What a file's name says about it.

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
    /// The format that a file name's extension stands for, looking past `.gz` and `.zst`.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        split_extension(name).1.split('.').nth(1)?.parse().ok()
    }

    /// The binary format that starts with these bytes.
    pub(crate) fn of_start(start: &[u8]) -> Option<Self> {
        match start {
            [b'P', b'A', b'R', b'1', 0x15 | 0, ..] => Some(Self::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xFF, 0xFF, 0xFF, 0xFF, ..] => {
                Some(Self::Arrow)
            }
            _ => None,
        }
    }

    /// Whether it can be read from a stream, a piece at a time.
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
        let known = EXTENSIONS
            .iter()
            .find(|(extension, _)| extension.eq_ignore_ascii_case(name));
        known.map(|(_, format)| *format).ok_or_else(|| {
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
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Splits `data/train.v2.csv.gz` into `data/train.v2` and `.csv.gz`.
pub(crate) fn split_extension(name: &str) -> (&str, &str) {
    let strip = |name: &str| {
        let extension = std::path::Path::new(name)
            .extension()
            .filter(|_| !name.ends_with('/'));
        name.len() - extension.map_or(0, |extension| extension.len() + 1)
    };
    let uncompressed = if Compression::of_name(name).is_some() {
        strip(name)
    } else {
        name.len()
    };
    name.split_at(strip(&name[..uncompressed]))
}
