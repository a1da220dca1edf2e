//! The text of the few rows that a report shows. Jobs hold only hashes, so the text is looked up again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;

use crate::engine::{Decision, Ledger, Scan};
use crate::key::Value;
use crate::levels::equal::Conflict;
use crate::levels::{Match, RowId};
use crate::plan::{Part, Plan, Selection};
use crate::read::Rows;
use crate::{Result, Session};

const LONGEST_TEXT: usize = 1000;

/// A row, as an example.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Excerpt {
    /// The row's file.
    pub file: String,
    /// The row's number among the file's rows, from 0.
    pub row: u64,
    /// The line that the row starts on, from 1, if the format has lines.
    pub line: Option<u64>,
    /// What was compared, cut short after 1,000 bytes.
    pub value: String,
    /// The row's label, if one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// Two rows that are alike.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SimilarPair {
    /// The later row.
    pub target: Excerpt,
    /// The row that it matched.
    pub source: Excerpt,
    /// Their Jaccard or cosine similarity.
    pub similarity: f64,
}

/// Two rows with the same text and different labels.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LabelConflict {
    /// The first row with that text.
    pub first: Excerpt,
    /// The first row that disagrees with it.
    pub other: Excerpt,
}

impl Excerpt {
    /// Shows the value of the selector numbered `value`, and that of `label`, for a row of a chunk.
    pub(crate) fn of(rows: &Rows, row: usize, value: usize, label: Option<usize>) -> Self {
        Self::up_to(LONGEST_TEXT, rows, row, value, label)
    }

    fn up_to(longest: usize, rows: &Rows, row: usize, value: usize, label: Option<usize>) -> Self {
        Self {
            file: rows.chunk.source.name.clone(),
            row: rows.place.in_input + row as u64,
            line: rows.line(row),
            value: shortened(rows.values[value][row], longest),
            label: label.map(|label| shortened(rows.values[label][row], longest)),
        }
    }
}

fn shortened(value: Value, longest: usize) -> String {
    let value = match value {
        Value::Text(bytes) if bytes.contains(&0) && std::str::from_utf8(bytes).is_err() => {
            return format!("({} bytes of binary data)", bytes.len());
        }
        Value::Text(bytes) => Value::Text(&bytes[..bytes.len().min(2 * longest)]),
        other => other,
    };
    let mut text = String::new();
    let _ = write!(text, "{value}");
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push('…');
    }
    text
}

/// What to show of a row.
#[derive(Clone, Copy)]
pub(crate) enum View {
    /// The compared fields.
    Text,
    /// The same, cut short only after this many bytes.
    LongText(usize),
    /// The text and the label.
    Labelled,
    /// The group and the label.
    Group,
}

/// Rows that were looked up.
pub(crate) struct Examples(BTreeMap<RowId, Excerpt>);

/// A plan whose parts have been read, so that their rows can be found by number.
#[derive(Clone, Copy)]
pub(crate) struct Finder<'a> {
    pub(crate) plan: &'a Plan,
    /// For each part, what a whole pass learnt.
    pub(crate) ledgers: &'a [Ledger],
    pub(crate) session: &'a Session,
}

impl Finder<'_> {
    /// Parses only the chunks that hold these rows.
    pub(crate) fn look_up(
        self,
        rows: impl IntoIterator<Item = RowId>,
        view: View,
    ) -> Result<Examples> {
        let mut numbers_by_part = BTreeMap::<usize, BTreeSet<u64>>::new();
        for row in rows {
            numbers_by_part
                .entry(row.part())
                .or_default()
                .insert(row.number());
        }
        let mut examples = BTreeMap::new();
        for (part, numbers) in numbers_by_part {
            let found = look_up_rows(
                &self.plan.parts[part],
                &self.ledgers[part],
                &numbers,
                view,
                self.session,
            )?;
            for (number, excerpt) in found {
                examples.insert(RowId::new(part, number), excerpt);
            }
        }
        Ok(Examples(examples))
    }

    /// Looks up both rows of each match.
    pub(crate) fn look_up_matches<'m>(
        self,
        matches: impl IntoIterator<Item = &'m Match>,
        view: View,
    ) -> Result<Examples> {
        self.look_up(
            matches
                .into_iter()
                .flat_map(|found| [found.row, found.matched]),
            view,
        )
    }

    pub(crate) fn similar_pairs(self, matches: &[Match]) -> Result<Vec<SimilarPair>> {
        Ok(self
            .look_up_matches(matches, View::Text)?
            .similar_pairs(matches))
    }

    pub(crate) fn label_conflicts(self, conflicts: &[Conflict]) -> Result<Vec<LabelConflict>> {
        let rows = conflicts
            .iter()
            .flat_map(|conflict| [conflict.first, conflict.other]);
        let examples = self.look_up(rows, View::Labelled)?;
        let show = |conflict: &Conflict| LabelConflict {
            first: examples.get(conflict.first),
            other: examples.get(conflict.other),
        };
        Ok(conflicts.iter().map(show).collect())
    }
}

impl Examples {
    /// `row` must be one that was looked up.
    pub(crate) fn get(&self, row: RowId) -> Excerpt {
        self.0.get(&row).cloned().unwrap_or_default()
    }

    pub(crate) fn similar_pairs(&self, matches: &[Match]) -> Vec<SimilarPair> {
        let show = |found: &Match| SimilarPair {
            target: self.get(found.row),
            source: self.get(found.matched),
            similarity: found.similarity,
        };
        matches.iter().map(show).collect()
    }
}

/// The rows of one part that have these numbers. `ledger` is that of a whole pass over the part.
pub(crate) fn look_up_rows(
    part: &Part,
    ledger: &Ledger,
    numbers: &BTreeSet<u64>,
    view: View,
    session: &Session,
) -> Result<BTreeMap<u64, Excerpt>> {
    let mut found = BTreeMap::new();
    if numbers.is_empty() {
        return Ok(found);
    }
    let selection = &part.selection;
    let value = match view {
        View::Text | View::LongText(_) => None,
        View::Labelled => selection.unlabelled_row,
        View::Group => selection.group,
    };
    let mut selectors = vec![selection.selectors[value.unwrap_or(Selection::KEY)].clone()];
    let mut label = None;
    if let (View::Labelled | View::Group, Some(position)) = (view, selection.label) {
        label = Some(selectors.len());
        selectors.push(selection.selectors[position].clone());
    }
    let longest = if let View::LongText(bytes) = view {
        bytes
    } else {
        LONGEST_TEXT
    };
    let take = |rows: &Rows, ()| {
        for &number in numbers.range(rows.numbers()) {
            let position = (number - rows.place.in_dataset) as usize;
            found.insert(number, Excerpt::up_to(longest, rows, position, 0, label));
        }
        Ok(if found.len() == numbers.len() {
            Decision::Stop
        } else {
            Decision::Next
        })
    };
    Scan::new(&part.dataset, &selectors, session, "finding examples")
        .revisiting(ledger, &|_, rows| numbers.range(rows).next().is_some())
        .run(|_, _| (), take)?;
    Ok(found)
}
