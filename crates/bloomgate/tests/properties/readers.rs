//! Rows are written in many spellings, and `prep` must keep the first of each value, byte for byte.

use std::collections::HashSet;

use bloomgate::jobs::{BadRow, Prep, for_each_key};
use bloomgate::{Dataset, Destination, Key, Matching, Quoting, ReadOptions, Session};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::sweep::{config, sessions};

/// A row of a file.
struct Row {
    /// The row as it is written, with its line break.
    bytes: String,
    /// What the row must be compared as. A row with no key is never dropped.
    key: Option<String>,
}

/// A file, and how it is to be read.
#[derive(Default)]
struct Input<'a> {
    name: &'a str,
    header: String,
    rows: Vec<Row>,
    fields: Vec<&'a str>,
    options: ReadOptions,
}

impl Input<'_> {
    /// Checks what `prep` writes, and the line that it gives for each dropped row.
    fn check(self, session: &Session) {
        let mut content = self.header.clone();
        let mut expected_output = self.header;
        let mut expected_lines = Vec::new();
        let mut seen = HashSet::new();
        for row in &self.rows {
            if row.key.as_ref().is_none_or(|key| seen.insert(key)) {
                expected_output += &row.bytes;
            } else {
                expected_lines.push(json!(1 + content.matches('\n').count()));
                // A blank line below a dropped row stays.
                if row.bytes.ends_with("\n\n") {
                    expected_output.push('\n');
                }
            }
            content += &row.bytes;
        }

        let folder = Folder::new();
        let path = folder.input(self.name, &content);
        let dataset = Dataset::open_with([path], self.options).unwrap();
        let job = Prep {
            fields: self.fields.into_iter().map(String::from).collect(),
            write: Destination::Path(folder.output("clean")),
            dropped: Some(folder.output("dropped")),
            ..Prep::default()
        };
        job.run(&dataset, session).unwrap();
        assert_eq!(folder.read("clean"), expected_output);
        let evidence = folder.json_lines("dropped");
        let lines = evidence.iter().map(|dropped| dropped["line"].clone());
        assert_eq!(Vec::from_iter(lines), expected_lines);
    }
}

/// A cell of a table.
#[derive(Debug, Clone)]
struct Cell {
    text: String,
    /// Whether the cell is quoted even if its text does not need that.
    is_always_quoted: bool,
}

impl Cell {
    fn spelled(&self, delimiter: char) -> String {
        let text = &self.text;
        let needs_quotes = text.starts_with('"') || text.contains([delimiter, '\r', '\n']);
        if needs_quotes || self.is_always_quoted {
            format!("\"{}\"", text.replace('"', "\"\""))
        } else {
            text.clone()
        }
    }
}

fn cells() -> impl Strategy<Value = Cell> {
    let text = prop_oneof![
        "[ab]?",
        "[a\",\n é]{1,2}",
        "[a\",;\t\r\n 漢]{0,5}",
        // This quote is about where the reader's block of 64 bytes ends.
        "x{62,66}\""
    ];
    (text, any::<bool>()).prop_map(|(text, is_always_quoted)| Cell {
        text,
        is_always_quoted,
    })
}

/// A row of a table, of which the cells at `columns` are compared, or all if there are none.
fn table_row(cells: &[Cell], line_break: &str, delimiter: char, columns: &[usize]) -> Row {
    let mut spellings = Vec::new();
    let mut compared = Vec::new();
    for (column, cell) in cells.iter().enumerate() {
        spellings.push(cell.spelled(delimiter));
        if columns.is_empty() || columns.contains(&column) {
            compared.push(cell.text.clone());
        }
    }
    let key = Value::from(compared);
    Row {
        bytes: spellings.join(&delimiter.to_string()) + line_break,
        key: has_text(&key).then(|| key.to_string()),
    }
}

/// All that a job makes of a table with malformed rows.
#[derive(Debug, PartialEq)]
struct Salvage {
    rows: u64,
    kept: String,
    bad_row_examples: Vec<BadRow>,
    set_aside: Option<String>,
}

fn salvage(dataset: &Dataset, session: &Session) -> Salvage {
    let folder = Folder::new();
    let job = Prep {
        fields: vec!["x".into()],
        write: Destination::Path(folder.output("clean")),
        ..Prep::default()
    };
    let report = job.run(dataset, session).unwrap();
    let bad_rows_file = report.inputs.bad_rows_file;
    Salvage {
        rows: report.rows,
        kept: folder.read("clean"),
        bad_row_examples: report.inputs.bad_row_examples,
        set_aside: bad_rows_file.map(|file| std::fs::read_to_string(file).unwrap()),
    }
}

fn keys(dataset: &Dataset, session: &Session) -> Vec<Key> {
    let mut all = Vec::new();
    for_each_key(dataset, &[], Matching::Exact, session, |keys| {
        all.extend(keys);
        Ok(())
    })
    .unwrap();
    all
}

fn json_values() -> impl Strategy<Value = Value> {
    const MOST_LEVELS: u32 = 3;
    const USUAL_VALUES: u32 = 6;
    const USUAL_ITEMS: u32 = 2;
    let scalar = prop_oneof![
        Just(json!(null)),
        Just(json!(true)),
        (0..2).prop_map(Value::from),
        "[1 \"é\n]?".prop_map(Value::from)
    ];
    scalar.prop_recursive(MOST_LEVELS, USUAL_VALUES, USUAL_ITEMS, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec(("[xy]", inner), 0..3).prop_map(Value::from_iter)
        ]
    })
}

/// A value with its scalars as their text, and its objects sorted and without their nulls.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Null | Value::String(_) => value.clone(),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.retain(|(_, value)| !value.is_null());
            members.sort_by_key(|(name, _)| *name);
            members
                .into_iter()
                .map(|(name, value)| (name, canonical(value)))
                .collect()
        }
        _ => value.to_string().into(),
    }
}

fn has_text(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => items.iter().any(has_text),
        Value::Object(members) => members.values().any(has_text),
        _ => !value.is_null(),
    }
}

/// What a step of a dotted path selects: the member called `name`, or that of each item of a list.
fn member(value: &Value, name: &str) -> Value {
    let Value::Array(items) = value else {
        return value[name].clone();
    };
    let found: Vec<_> = items.iter().map(|item| member(item, name)).collect();
    if found.iter().all(Value::is_null) {
        Value::Null
    } else {
        found.into()
    }
}

/// A line of JSON. If it `is_escaped`, some letters of its keys and texts are written by number.
fn json_row(object: &Value, fields: &[&str], is_escaped: bool) -> Row {
    let compared = match fields {
        [] => object.clone(),
        ["a.x"] => member(&object["a"], "x"),
        _ => fields
            .iter()
            .map(|field| object[field.to_lowercase()].clone())
            .collect(),
    };
    let mut bytes = format!("{object}\n");
    if is_escaped {
        bytes = bytes
            .replace('é', "\\u00e9")
            .replace('x', "\\u0078")
            .replace("\"a", "\"\\u0061");
    }
    let key = has_text(&compared).then(|| canonical(&compared).to_string());
    Row { bytes, key }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn tables(
        lines in vec(([cells(), cells(), cells()], "\n|\r\n|\n\n"), 0..40),
        delimiter in select(&[',', ';', '\t']),
        columns in select(vec![vec![], vec![0], vec![2], vec![1, 0]]),
        session in sessions(),
    ) {
        // A column is chosen by its name in another case, by its position, and by its name.
        const FIELD_OF_COLUMN: [&str; 3] = ["ONE", "2", "three"];
        let mut input = Input {
            name: "t.csv",
            header: format!("one{delimiter}two{delimiter}three\n"),
            fields: columns.iter().map(|&column| FIELD_OF_COLUMN[column]).collect(),
            ..Input::default()
        };
        if delimiter == '\t' {
            input.options.quoting = Some(Quoting::Double);
        }
        for (cells, line_break) in &lines {
            input.rows.push(table_row(cells, line_break, delimiter, &columns));
        }
        input.check(&session);
    }

    #[test]
    fn chunks_end_where_rows_do_even_in_broken_tables(
        body in "[a\"\",\n\r ]{0,120}",
        session in sessions(),
    ) {
        let folder = Folder::new();
        let path = folder.input("t.csv", &format!("x,y\n{body}"));
        let options = ReadOptions {
            skip_bad_rows: true,
            delimiter: Some(b','),
            ..ReadOptions::default()
        };
        let dataset = Dataset::open_with([path], options).unwrap();
        prop_assert_eq!(salvage(&dataset, &session), salvage(&dataset, &Session::default()));
    }

    #[test]
    fn a_stream_that_may_be_a_table_reads_the_same_in_any_chunks(
        body in "[a\",\n\r\r]{0,80}",
        session in sessions(),
    ) {
        let folder = Folder::new();
        let path = folder.input("stream", &format!("id,text\n{body}"));
        let dataset = Dataset::open([path]).unwrap();
        prop_assert_eq!(keys(&dataset, &session), keys(&dataset, &Session::default()));
    }

    #[test]
    fn json(
        members_of_rows in vec(vec(("[abc]", json_values()), 0..4), 0..40),
        fields in select(vec![vec![], vec!["a"], vec!["B", "a"], vec!["a.x"]]),
        session in sessions(),
    ) {
        let mut objects: Vec<Value> = members_of_rows.into_iter().map(Value::from_iter).collect();
        // A field that no row has would be an error.
        objects.push(json!({"a": {"x": 1}, "b": 1}));
        let mut rows = Vec::new();
        for (position, object) in objects.iter().enumerate() {
            let is_escaped = position % 2 == 0;
            rows.push(json_row(object, &fields, is_escaped));
        }
        Input { name: "t.jsonl", rows, fields, ..Input::default() }.check(&session);
    }

    #[test]
    fn lines(lines in vec(("[ab é\",]{0,2}|x\r[yz]", "\n|\r\n"), 0..60), session in sessions()) {
        let mut rows = Vec::new();
        for (text, line_break) in lines {
            let bytes = format!("{text}{line_break}");
            let is_blank = text.trim().is_empty();
            let key = if is_blank { None } else { Some(text) };
            rows.push(Row { bytes, key });
        }
        Input { name: "t.txt", rows, ..Input::default() }.check(&session);
    }
}
