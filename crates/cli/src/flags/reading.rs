//! How to read the inputs, and what to call them.

use std::path::{Path, PathBuf};

use bloomgate::{Dataset, Format, Quoting, ReadOptions, Result, read};
use clap::Args;

/// The flags that override what is guessed about a file.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// Each file under a folder is one row, matched by content and labelled by its sub-folder
    #[arg(long, conflicts_with = "format")]
    files: bool,
    /// One of csv, tsv, jsonl, json, txt, parquet, arrow or xlsx [default: from the file's name]
    #[arg(long)]
    format: Option<Format>,
    /// The character between cells, or `tab` [default: found from the first rows]
    #[arg(long, value_name = "CHAR", value_parser = read::parse_delimiter)]
    delimiter: Option<u8>,
    /// `double` if quotes enclose cells, `none` if they are plain text
    #[arg(long)]
    quoting: Option<Quoting>,
    /// The text encoding, such as latin1 or utf-16le [default: UTF-8]
    #[arg(long)]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the first with a table]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The first row is data; choose columns by position
    #[arg(long)]
    no_header: bool,
    /// Count malformed rows and set them aside in NAME.bad-rows, rather than stop
    #[arg(long)]
    skip_bad_rows: bool,
}

impl ReadFlags {
    pub fn options(&self) -> ReadOptions {
        let format = if self.files {
            Some(Format::Files)
        } else {
            self.format
        };
        ReadOptions {
            format,
            delimiter: self.delimiter,
            quoting: self.quoting,
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            no_header: self.no_header,
            skip_bad_rows: self.skip_bad_rows,
        }
    }

    /// The flags as they would be typed again.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if self.files {
            arguments.push("--files".into());
        }
        if self.no_header {
            arguments.push("--no-header".into());
        }
        if self.skip_bad_rows {
            arguments.push("--skip-bad-rows".into());
        }
        if let Some(format) = self.format {
            arguments.push(format!("--format={format}"));
        }
        match self.delimiter {
            Some(b'\t') => arguments.push("--delimiter=tab".into()),
            Some(byte) => arguments.push(format!("--delimiter={}", char::from(byte))),
            None => {}
        }
        if let Some(quoting) = self.quoting {
            arguments.push(format!("--quoting={quoting:?}").to_lowercase());
        }
        if let Some(encoding) = &self.encoding {
            arguments.push(format!("--encoding={encoding}"));
        }
        if let Some(sheet) = &self.sheet {
            arguments.push(format!("--sheet={sheet}"));
        }
        arguments
    }

    /// Opens all of `paths` as one dataset.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Dataset> {
        Dataset::open_with(paths, self.options())
    }

    /// Opens a dataset for each `NAME=PATH`.
    pub fn open_named(&self, arguments: &[PathBuf]) -> Result<Vec<(String, Dataset)>> {
        let mut datasets = Vec::new();
        for argument in arguments {
            let NamedPath { name, path } = NamedPath::parse(argument);
            datasets.push((name, self.open(&[path])?));
        }
        Ok(datasets)
    }
}

/// An argument of the form `NAME=PATH`.
pub(super) struct NamedPath {
    pub(super) name: String,
    pub(super) path: PathBuf,
}

impl NamedPath {
    /// Splits `argument` at its first `=`. A bare path, even one with `=` in it, is its own name.
    pub(super) fn parse(argument: &Path) -> Self {
        let text = argument.to_string_lossy();
        if let Some((name, path)) = text.split_once('=')
            && !name.is_empty()
            && !name.contains(std::path::is_separator)
            && !argument.exists()
        {
            return Self {
                name: name.into(),
                path: path.into(),
            };
        }
        Self {
            name: text.into_owned(),
            path: argument.into(),
        }
    }
}
