//! The text of the few rows that a report shows. Jobs hold only hashes, so it is looked up again.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::engine::{Decision, Ledger, Scan};
use crate::key::Value;
use crate::read::{Rows, Selector};
use crate::{Dataset, Result, Session};

pub(super) const LONGEST_TEXT: usize = 1000;

/// A row, as an example.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Excerpt {
    /// Its file.
    pub file: String,
    /// Its number among the file's rows, from 0.
    pub row: u64,
    /// The line that it starts on, from 1, if the format has lines.
    pub line: Option<u64>,
    /// What was compared, cut short after 1,000 bytes.
    pub value: String,
    /// Its label, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

impl Excerpt {
    /// Shows the row's value for the selector numbered `key`, and for `label`.
    pub(crate) fn of(rows: &Rows, row: usize, key: usize, label: Option<usize>) -> Self {
        Self::up_to(LONGEST_TEXT, rows, row, key, label)
    }

    pub(super) fn up_to(
        longest: usize,
        rows: &Rows,
        row: usize,
        key: usize,
        label: Option<usize>,
    ) -> Self {
        Self {
            file: rows.chunk.source.name.clone(),
            row: rows.place.in_input + row as u64,
            line: rows.line(row),
            value: shortened(rows.values[key][row], longest),
            label: label.map(|label| shortened(rows.values[label][row], longest)),
        }
    }
}

fn shortened(value: Value, longest: usize) -> String {
    let mut text = String::new();
    let value = match value {
        Value::Text(bytes) if bytes.contains(&0) && std::str::from_utf8(bytes).is_err() => {
            return format!("({} bytes of binary data)", bytes.len());
        }
        Value::Text(bytes) => Value::Text(&bytes[..bytes.len().min(2 * longest)]),
        other => other,
    };
    let _ = write!(text, "{value}");
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push('…');
    }
    text
}

/// Looks up rows by their number in the dataset. The selectors and the ledger are those of an
/// earlier pass, and `show` makes the excerpt.
pub(super) fn look_up(
    dataset: &Dataset,
    (selectors, ledger): (&[Selector], &Ledger),
    numbers: impl IntoIterator<Item = u64>,
    session: &Session,
    show: impl Fn(&Rows, usize) -> Excerpt + Sync,
) -> Result<BTreeMap<u64, Excerpt>> {
    let wanted: std::collections::BTreeSet<_> = numbers.into_iter().collect();
    let mut found = BTreeMap::new();
    if !wanted.is_empty() {
        let scan = Scan::new(dataset, selectors, session, "finding examples");
        scan.revisiting(ledger, &|_, rows| wanted.range(rows).next().is_some())
            .run(
                |_, _| (),
                |rows, ()| {
                    found.extend(wanted.range(rows.numbers()).map(|&number| {
                        (
                            number,
                            show(rows, (number - rows.place.in_dataset) as usize),
                        )
                    }));
                    Ok(if found.len() == wanted.len() {
                        Decision::Stop
                    } else {
                        Decision::Next
                    })
                },
            )?;
    }
    Ok(found)
}
