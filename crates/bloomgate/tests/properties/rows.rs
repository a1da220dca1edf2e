//! The rows that the jobs are tested on. Their values are few, so that many rows match.

use std::fmt::Write;
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Every phrase is a run of these words. Runs that start a word apart are alike, and runs that
/// start further apart are not, which gives chains in which A ~ B ~ C but not A ~ C.
const WORDS: [&str; 14] = [
    "ant", "bee", "cat", "dog", "éel", "fox", "gnu", "hen", "ant", "bee", "koi", "lark", "mole",
    "newt",
];

#[derive(Debug, Clone, Default)]
pub struct Row {
    pub text: String,
    /// The row's class, which may be blank.
    pub label: String,
    /// The row's group, which may be blank.
    pub user: String,
    /// The number that `keep` goes by. `None` is written as NaN.
    pub score: Option<i32>,
    /// The row's embedding. Its numbers are whole, so that the reference rounds nothing.
    pub vector: [i32; 3],
}

/// The `fields` that choose a row's text.
pub fn text_field() -> Vec<String> {
    vec!["text".into()]
}

/// Every run of [`WORDS`].
pub fn all_phrases() -> Vec<String> {
    (1..=WORDS.len())
        .flat_map(|length| WORDS.windows(length))
        .map(|words| words.join(" "))
        .collect()
}

/// Phrases, some in spellings that only normalising or only shingling sees through.
fn phrases() -> impl Strategy<Value = String> {
    let phrase = || select(all_phrases());
    prop_oneof![
        5 => phrase(),
        2 => phrase().prop_map(|phrase| phrase.to_uppercase()),
        1 => phrase().prop_map(|phrase| phrase.replace(' ', "  ")),
        1 => phrase().prop_map(|phrase| phrase.replace(' ', "; ") + "!"),
    ]
}

/// Phrases, and texts of a few signs. The short texts often repeat, and some are blank or have no
/// words.
fn texts() -> impl Strategy<Value = String> {
    prop_oneof![
        6 => phrases(),
        3 => "[aA ]{0,2}b?",
        1 => "[!?]|[c-z]{2}",
    ]
}

pub fn rows(count: Range<usize>) -> impl Strategy<Value = Vec<Row>> {
    let label = "[xy]?";
    let user = "[p-z]?";
    let score = prop::option::of(-3..3);
    let vector = prop::array::uniform3(-1..3);
    let row =
        (texts(), label, user, score, vector).prop_map(|(text, label, user, score, vector)| Row {
            text,
            label,
            user,
            score,
            vector,
        });
    vec(row, count)
}

/// The rows as a table. The last two columns are never empty, so no row is blank.
pub fn csv<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut table = String::from("text,label,user,score,vector\n");
    for row in rows {
        let score = row.score.map_or("NaN".into(), |score| score.to_string());
        write!(table, "{},{},{},", row.text, row.label, row.user).unwrap();
        writeln!(table, "{score},\"{:?}\"", row.vector).unwrap();
    }
    table
}
