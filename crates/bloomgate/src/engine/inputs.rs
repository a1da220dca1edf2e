//! What a pass read, as reports show it.

use serde::Serialize;

use crate::Format;

/// What was read.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Inputs {
    /// Each file, in order.
    pub files: Vec<InputSummary>,
    /// Empty lines and rows of bare separators. They are not rows, and are copied to the output.
    pub blank_rows: u64,
    /// Malformed rows that were skipped on request.
    pub bad_rows: u64,
    /// The first few malformed rows.
    pub bad_row_examples: Vec<BadRow>,
    /// Where the malformed rows were set aside, if rows were written.
    pub bad_rows_file: Option<String>,
    /// What was decided on the user's behalf, such as that a line is a title.
    pub notes: Vec<String>,
}

impl Inputs {
    pub(crate) fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.blank_rows += other.blank_rows;
        self.bad_rows += other.bad_rows;
        self.bad_row_examples.extend(other.bad_row_examples);
        self.notes.extend(other.notes);
    }
}

/// One file that was read.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct InputSummary {
    /// The file's name.
    pub file: String,
    /// The format that the file was read as.
    pub format: Format,
    /// The number of rows in the file.
    pub rows: u64,
    /// The number of the file's first row in the dataset.
    pub first_row: u64,
}

/// A malformed row.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BadRow {
    /// The file.
    pub file: String,
    /// The row's line, from 1.
    pub line: Option<u64>,
    /// What is wrong with the row.
    pub problem: String,
}
