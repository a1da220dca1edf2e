//! What a column seems to be, by its name and its first values.

use std::collections::HashSet;

use crate::key::fold_name;
use crate::key::time::Timestamp;

/// A column of one split's first rows; `None` for a blank.
pub(super) type Sample = Vec<Option<String>>;

pub(super) struct Column {
    pub(super) name: String,
    /// For each split, how to ask for the column.
    pub(super) fields: Vec<String>,
    /// For each split, the column's first values.
    pub(super) samples: Vec<Sample>,
}

fn distinct(sample: &Sample) -> HashSet<&Option<String>> {
    sample.iter().collect()
}

impl Column {
    pub(super) fn is_id(&self) -> bool {
        let name = fold_name(&self.name);
        let last_word = name.rsplit(['_', ' ', '-', '.']).next().unwrap_or_default();
        let by_name = [
            "id", "idx", "index", "uid", "uuid", "guid", "rowid", "qid", "#",
        ]
        .contains(&last_word)
            || self.name.ends_with("Id")
            || self
                .name
                .strip_suffix("ID")
                .is_some_and(|rest| rest.ends_with(char::is_lowercase))
            || ["", "unnamed: 0", "__index_level_0__"].contains(&name.as_str());
        by_name || self.samples.iter().any(is_serial) || is_tokens(&self.samples)
    }

    /// One short value throughout a split, such as a placeholder for its labels or its own name,
    /// and others elsewhere.
    pub(super) fn marks_split(&self) -> bool {
        let is_placeholder = |value: &Option<String>| {
            value
                .as_deref()
                .is_none_or(|value| ["-1", "-1.0", "?", "NA"].contains(&value))
        };
        self.samples.iter().any(|sample| {
            let constant = distinct(sample).len() == 1
                && words(&sample[0]) <= 1
                && (sample.len() > 1 || is_placeholder(&sample[0]));
            constant && self.values().any(|value| *value != sample[0])
        })
    }

    /// The position of a split that has rows and leaves the column blank, while another fills it.
    pub(super) fn blank_split(&self) -> Option<usize> {
        if self.values().all(Option::is_none) {
            return None;
        }
        self.samples
            .iter()
            .position(|sample| !sample.is_empty() && sample.iter().all(Option::is_none))
    }

    fn values(&self) -> impl Iterator<Item = &Option<String>> {
        self.samples.iter().flatten()
    }

    fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.values().flatten().filter(|value| test(value)).count() > self.values().count()
    }

    fn rarely_repeats(&self) -> bool {
        self.samples
            .iter()
            .all(|sample| 10 * distinct(sample).len() >= 9 * sample.len())
    }

    pub(super) fn is_prose(&self) -> bool {
        let is_sentence = |value: &str| {
            value.split_whitespace().count() > 3
                || value.chars().filter(|letter| !letter.is_ascii()).count() > 8
        };
        self.mostly(|value| !value.starts_with('{') && is_sentence(value))
            && !self.is_numbers()
            && self
                .samples
                .iter()
                .all(|sample| 5 * distinct(sample).len() >= sample.len())
    }

    /// Texts of any length, as opposed to numbers, codes and classes.
    pub(super) fn is_words(&self) -> bool {
        self.mostly(|value| {
            2 * value
                .chars()
                .filter(|letter| letter.is_alphabetic())
                .count()
                > value.chars().count()
        }) && !self.is_id()
            && self
                .samples
                .iter()
                .all(|sample| 2 * distinct(sample).len() > sample.len())
    }

    /// When each row was made.
    pub(super) fn is_time(&self) -> bool {
        self.mostly(|value| Timestamp::parse(value.as_bytes()).is_some())
    }

    /// An embedding or token ids. They are made from the text, and may differ from one making to the next.
    pub(super) fn is_numbers(&self) -> bool {
        self.mostly(|value| {
            value.starts_with('[')
                && value
                    .bytes()
                    .all(|byte| b"0123456789.e+-,[] \n".contains(&byte))
        })
    }

    /// Short values that repeat in the first split.
    pub(super) fn is_class(&self) -> bool {
        let classes = distinct(&self.samples[0]).len();
        !self.is_id()
            && (2..=self.samples[0].len() / 2).contains(&classes)
            && self.values().all(|value| words(value) <= 3)
    }

    pub(super) fn is_tag(&self) -> bool {
        !self.is_prose() && self.values().all(|value| words(value) <= 3)
    }

    /// A label that the splits spell differently, such as by name and by number.
    pub(super) fn is_recoded(&self) -> bool {
        let is_foreign = |sample: &Sample| {
            !sample.is_empty() && distinct(sample).is_disjoint(&distinct(&self.samples[0]))
        };
        !self.rarely_repeats()
            && self.values().all(|value| words(value) <= 2)
            && self.samples.iter().any(is_foreign)
    }

    /// Beside a text: a time, a path, a counter or a record about the row, which differs for each.
    pub(super) fn is_metadata(&self) -> bool {
        let is_stamp = |value: &str| {
            value.contains(|letter: char| letter.is_ascii_digit())
                && value.split_whitespace().count() <= 3
        };
        self.values().count() >= 4
            && self.rarely_repeats()
            && self.mostly(|value| {
                is_stamp(value) || (value.starts_with('{') && value.contains("id: "))
            })
    }
}

fn words(value: &Option<String>) -> usize {
    value
        .as_ref()
        .map_or(0, |value| value.split_whitespace().count())
}

/// Whether the columns together take only a few short values.
pub(super) fn are_labels(columns: &[Column]) -> bool {
    let repeats = |split: usize| {
        let count = columns[0].samples[split].len();
        let rows: HashSet<Vec<_>> = (0..count)
            .map(|row| {
                columns
                    .iter()
                    .map(|column| &column.samples[split][row])
                    .collect()
            })
            .collect();
        count >= 20 && 4 * rows.len() <= count
    };
    columns
        .iter()
        .flat_map(Column::values)
        .all(|value| words(value) <= 2)
        && (0..columns[0].samples.len()).any(repeats)
}

/// Integers that count up by one, or that rise for too long to be chance.
fn is_serial(sample: &Sample) -> bool {
    let numbers: Option<Vec<i128>> = sample
        .iter()
        .map(|value| value.as_ref()?.parse().ok())
        .collect();
    numbers.is_some_and(|numbers| {
        let steps = || {
            numbers
                .windows(2)
                .map(|pair| pair[1].saturating_sub(pair[0]))
        };
        (numbers.len() >= 3 && steps().all(|step| step == 1))
            || (numbers.len() >= 20 && steps().all(|step| step > 0))
    })
}

/// Codes such as `ed00q6i` or `train-17`: one word, all different, and many with a digit.
fn is_tokens(samples: &[Sample]) -> bool {
    let is_token = |value: &str| {
        value.len() <= 64
            && value
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let mut tokens = Vec::new();
    for value in samples.iter().flatten() {
        match value.as_deref() {
            Some(value) if is_token(value) => tokens.push(value),
            _ => return false,
        }
    }
    let with_digit = tokens
        .iter()
        .filter(|token| token.contains(|letter: char| letter.is_ascii_digit()))
        .count();
    // A few measurements are all different too.
    let are_numbers = tokens.iter().all(|token| token.parse::<i128>().is_ok());
    let enough = if are_numbers { 200 } else { 4 };
    tokens.len() >= enough
        && 2 * with_digit >= tokens.len()
        && samples
            .iter()
            .all(|sample| distinct(sample).len() == sample.len())
}
