//! Which columns to compare across splits when the user names none.
//!
//! An id, or a label that one split withholds, would make every row differ and hide a real leak.

mod column;
mod sample;

use column::{Column, are_labels};
use sample::{header, shared_columns, take_samples};

use crate::error::list;
use crate::key::fold_name;
use crate::message::message;
use crate::{Dataset, Error, Hint, Result, Session, Spelling};

const USUAL_LABELS: [&str; 9] = [
    "label",
    "labels",
    "class",
    "category",
    "intent",
    "target",
    "sentiment",
    "emotion",
    "y",
];

/// The columns that have another role than being compared.
#[derive(Default)]
pub(super) struct Except<'a> {
    /// By the user's word.
    pub(super) named: Vec<&'a str>,
    pub(super) guessed_label: Option<&'a str>,
}

pub(super) struct Chosen {
    pub(super) names: Vec<String>,
    /// For each split, how it spells the chosen columns.
    pub(super) fields: Vec<Vec<String>>,
    /// What was chosen and left out, for the report.
    pub(super) note: String,
}

/// The column that has a usual name for a class, or beside a text, the last with short values that repeat.
/// The columns that the user `named` have other roles.
pub(super) fn likely_label(
    split: &Dataset,
    named: &[&str],
    session: &Session,
) -> Result<Option<String>> {
    let mut columns = shared_columns(&[header(split, session)?], named);
    if columns.len() <= 1 {
        return Ok(None);
    }
    take_samples(&mut columns, &[split], session)?;
    for usual in USUAL_LABELS {
        if let Some(column) = columns
            .iter()
            .find(|column| fold_name(&column.name) == usual && !column.is_prose())
        {
            return Ok(Some(column.fields[0].clone()));
        }
    }
    if !columns.iter().any(Column::is_prose) {
        return Ok(None);
    }
    let class = columns.iter().rfind(|column| column.is_class());
    Ok(class.map(|column| column.fields[0].clone()))
}

/// The columns that all splits share, less those in `except` and those that could hide a match.
/// `option` is the one by which the user could choose instead.
pub(super) fn choose(
    splits: &[&Dataset],
    except: &Except,
    option: Hint,
    session: &Session,
) -> Result<Chosen> {
    let mut headers = Vec::new();
    for split in splits {
        headers.push(header(split, session)?);
    }
    let mut excepted = except.named.clone();
    excepted.extend(except.guessed_label);
    let mut columns = shared_columns(&headers, &excepted);
    if columns.is_empty() {
        return Err(nothing_shared(splits, &headers, option));
    }
    take_samples(&mut columns, splits, session)?;
    let (mut left_out, mut chosen) = part_with_distractions(columns);

    let widest = headers.iter().map(Vec::len).max().unwrap_or(0);
    if chosen.is_empty() {
        // Ids alone would show no leak, whatever the other columns hold.
        if widest > left_out.len() + except.named.len() && left_out.iter().all(Column::is_id) {
            let problem = "the splits share only ids; give their texts one name, or say what to compare with ";
            return Err(Error::options(message![problem, option]));
        }
        // A column that one split leaves blank would show none either.
        for column in &left_out {
            if let Some(split) = column.blank_split() {
                let problem = format!(
                    "{:?} is blank in the first rows of {}; say what to compare with ",
                    column.name,
                    splits[split].name()
                );
                return Err(Error::options(message![problem, option]));
            }
        }
        chosen = std::mem::take(&mut left_out);
    }
    if widest > chosen.len() && are_labels(&chosen) {
        return Err(Error::options(message![
            format!(
                "only {} is shared by the splits and is no id, ",
                list(&names(&chosen))
            ),
            "but its few values look like labels; say what to compare with ",
            option,
        ]));
    }

    let mut note = format!("compared {}", list(&names(&chosen)));
    if !left_out.is_empty() {
        note += &format!(
            "; left out {}, which could hide a match",
            list(&names(&left_out))
        );
    }
    note += &format!(" (choose with {})", option.spelled(Spelling::Flags));
    let fields_of = |split: usize| {
        chosen
            .iter()
            .map(|column| column.fields[split].clone())
            .collect()
    };
    Ok(Chosen {
        names: names(&chosen),
        fields: (0..splits.len()).map(fields_of).collect(),
        note,
    })
}

/// The columns that could tell equal rows apart, and the others.
fn part_with_distractions(columns: Vec<Column>) -> (Vec<Column>, Vec<Column>) {
    let has_prose = columns.iter().any(Column::is_prose);
    let has_text = has_prose || columns.iter().any(Column::is_words);
    columns.into_iter().partition(|column| {
        column.is_id()
            || column.marks_split()
            || (has_text && (column.is_time() || column.is_numbers()))
            || (has_prose && (column.is_metadata() || column.is_recoded() || column.is_tag()))
    })
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

fn nothing_shared(splits: &[&Dataset], headers: &[Vec<String>], option: Hint) -> Error {
    let mut lists = Vec::new();
    for (split, header) in splits.iter().zip(headers) {
        lists.push(format!("{} has {}", split.inputs[0].name, list(header)));
    }
    Error::options(message![
        format!(
            "the splits share no column to compare ({}); pass ",
            lists.join("; ")
        ),
        option,
        " with a position, and ",
        Hint::Switch("no_header"),
        " if the first rows are data",
    ])
}
