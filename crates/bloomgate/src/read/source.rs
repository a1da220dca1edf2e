//! What opening an input reveals: its format, its columns and its layout.

use super::header::is_position;
#[cfg(feature = "tables")]
use super::table::TableLayout;
use super::text::TextLayout;
use super::{Format, Header, Input, MAX_REPEATED_BYTES, files};
use crate::{Error, Result};

/// An opened input.
#[derive(Debug)]
pub(crate) struct Source {
    /// The input's position in the dataset.
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) format: Format,
    /// The names of the columns. For JSON, these are the keys of the first rows.
    pub(crate) columns: Vec<String>,
    /// What was decided on the user's behalf.
    pub(crate) notes: Vec<String>,
    pub(crate) text: Option<TextLayout>,
    #[cfg(feature = "tables")]
    pub(crate) table: Option<TableLayout>,
}

impl Source {
    /// A source of which only the format is known so far.
    pub(super) fn new(input: &Input, index: usize, format: Format) -> Self {
        Self {
            index,
            name: input.name.clone(),
            format,
            columns: Vec::new(),
            notes: Vec::new(),
            text: None,
            #[cfg(feature = "tables")]
            table: None,
        }
    }

    /// Fails if a position among `fields` means one column in `first` and another here.
    pub(crate) fn check_positions(&self, first: &Self, fields: &[String]) -> Result<()> {
        for field in fields.iter().filter(|field| is_position(field)) {
            let Some(column_in_first) = Header::new(&first.columns).numbered(field) else {
                continue;
            };
            let name = &first.columns[column_in_first];
            let header = Header::new(&self.columns);
            let namesakes = header.namesakes(name);
            if let Some(column) = header.numbered(field)
                && !namesakes.is_empty()
                && !namesakes.contains(&column)
            {
                let problem = format!(
                    "column {field} is {name:?} in {} but not here; choose fields by name",
                    first.name
                );
                return Err(Error::data(&self.name, None, problem));
            }
        }
        Ok(())
    }

    /// The columns that make up a whole row. For a file, that is its content.
    pub(crate) fn data_columns(&self) -> &[String] {
        if self.format == Format::Files {
            std::slice::from_ref(&self.columns[files::CONTENT_COLUMN])
        } else {
            &self.columns
        }
    }

    /// The length of all column names together.
    pub(super) fn name_bytes(&self) -> usize {
        self.columns.iter().map(String::len).sum()
    }

    /// The most rows that a chunk may have if the names of the columns are repeated in each.
    /// `None` if the names set no limit.
    pub(super) fn most_rows_with_names(&self) -> Option<usize> {
        /// Each cell takes a byte or more, so names this short cannot multiply a chunk beyond the
        /// limit.
        const SHORT_NAME_BYTES: usize = 100;
        let name_bytes = self.name_bytes();
        // Rows of JSON already hold their names.
        if name_bytes <= SHORT_NAME_BYTES * self.columns.len() || self.format.is_json() {
            return None;
        }
        Some(MAX_REPEATED_BYTES / name_bytes)
    }

    /// The error for a field that no row has.
    pub(crate) fn missing(&self, field: &str) -> Error {
        Error::MissingField {
            file: self.name.clone(),
            field: field.into(),
            available: self.columns.clone(),
        }
    }
}
