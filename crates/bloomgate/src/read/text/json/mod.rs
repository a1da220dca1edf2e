//! JSON rows, whether they are lines or the items of an array.

mod row;
mod values;

use std::collections::HashSet;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::{is_utf8, not_utf8};
use crate::Result;
use crate::key::Value;
use crate::read::rows::Span;
use crate::read::{BARE_COLUMN, Form, MAX_COLUMNS, MAX_NESTING, MIB, Rows};
use row::RowReader;
use values::{DECODED_ALLOWANCE, DECODED_GROWTH, MOST_DECODED_BYTES};

/// The keys of this many rows are taken for a file's columns.
const SAMPLE_ROWS: usize = 100;

const TOO_DEEP: JiterErrorType = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);

type Parsed<T> = std::result::Result<T, Problem>;

/// Why a row cannot be read.
enum Problem {
    Json(JiterError),
    TooManyKeys,
    TooLarge,
}

impl From<JiterError> for Problem {
    fn from(error: JiterError) -> Self {
        Self::Json(error)
    }
}

impl Problem {
    #[cold]
    fn describe(&self) -> String {
        match self {
            Self::Json(error) if error.error_type == TOO_DEEP => {
                format!("the JSON nests deeper than the limit of {MAX_NESTING} levels")
            }
            Self::Json(error) => format!(
                "this row is not one JSON value: {} at its byte {}",
                error.error_type,
                error.index + 1
            ),
            Self::TooManyKeys => {
                format!("this row has more keys than the limit of {MAX_COLUMNS} columns")
            }
            Self::TooLarge => format!(
                "with each number written out in full, this row passes the limit of \
                 {DECODED_GROWTH} times its length plus {} MiB, or {} MiB in all",
                DECODED_ALLOWANCE / MIB,
                MOST_DECODED_BYTES / MIB
            ),
        }
    }
}

/// A parser of `text` that also accepts `NaN` and `Infinity`, which Python writes.
pub(in crate::read) fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

/// The error for a value that nests deeper than [`MAX_NESTING`].
pub(in crate::read) fn too_deep(json: &Jiter) -> JiterError {
    JiterError {
        error_type: TOO_DEEP,
        index: json.current_index(),
    }
}

/// Whether `text` is one whole JSON object.
pub(super) fn is_object(text: &[u8]) -> bool {
    let mut json = parser(text);
    json.peek().is_ok_and(|peek| peek == Peek::Object)
        && json.next_skip().is_ok()
        && json.finish().is_ok()
}

/// The keys of the first rows, in order of appearance. A malformed row gives those before its
/// fault.
pub(super) fn keys<'a>(rows: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let mut keys = Vec::new();
    let mut known = HashSet::new();
    for row in rows.take(SAMPLE_ROWS) {
        let mut json = parser(row);
        let Ok(mut key) = json.next_object() else {
            if known.insert(BARE_COLUMN.to_string()) {
                keys.push(BARE_COLUMN.into());
            }
            continue;
        };
        while let Some(name) = key
            && keys.len() <= MAX_COLUMNS
        {
            if known.insert(name.to_string()) {
                keys.push(name.to_string());
            }
            if json.next_skip().is_err() {
                break;
            }
            key = json.next_key().unwrap_or(None);
        }
    }
    keys
}

/// Adds the rows that lie at `spans` in `text`.
pub(super) fn parse<'a>(
    text: &'a [u8],
    spans: impl Iterator<Item = Span>,
    rows: &mut Rows<'a>,
) -> Result<()> {
    let is_all_utf8 = is_utf8(text);
    let form = Form::of(rows.reading.selectors);
    let mut reader = RowReader::new(rows)?;
    for span in spans {
        let row = &text[span.content()];
        if row.trim_ascii_start().is_empty() {
            rows.blank += 1;
        } else if !is_all_utf8 && !is_utf8(row) {
            rows.reject(span, not_utf8())?;
        } else if form == Form::RowText {
            rows.only_values().push(Value::Text(row));
        } else if let Err(problem) = reader.read(row, rows)? {
            rows.reject(span, problem.describe().into())?;
        } else {
            rows.spans.push(span);
        }
    }
    Ok(())
}
