//! Rows are written in many spellings, and `prep` must keep the first of each value, byte for byte.

use std::collections::HashSet;

use bloomgate::jobs::{Prep, for_each_key};
use bloomgate::{Dataset, Destination, Matching, Quoting, ReadOptions, Session};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{config, json_lines, read, sessions, write};

/// A row's bytes, and what it must be compared as; `None` if it is never dropped.
type Row = (String, Option<String>);

fn check(
    name: &str,
    header: &str,
    rows: &[Row],
    fields: &[&str],
    options: ReadOptions,
    session: &Session,
) {
    let (mut input, mut expected) = (header.to_string(), header.to_string());
    let (mut seen, mut lines) = (HashSet::new(), Vec::new());
    for (bytes, key) in rows {
        if key.as_ref().is_none_or(|key| seen.insert(key)) {
            expected += bytes;
        } else {
            lines.push(json!(1 + input.matches('\n').count()));
            // A blank line below a dropped row stays.
            expected.extend(bytes.ends_with("\n\n").then_some('\n'));
        }
        input += bytes;
    }
    let folder = tempfile::tempdir().unwrap();
    let dataset = Dataset::open_with([write(folder.path(), name, &input)], options).unwrap();
    let (output, dropped) = (folder.path().join("output"), folder.path().join("dropped"));
    let fields = fields.iter().map(|field| field.to_string()).collect();
    let prep = Prep {
        fields,
        write: Destination::Path(output.clone()),
        dropped: Some(dropped.clone()),
        ..Prep::default()
    };
    prep.run(&dataset, session).unwrap();
    assert_eq!(read(&output), expected);
    assert_eq!(
        json_lines(&dropped)
            .iter()
            .map(|line| line["line"].clone())
            .collect::<Vec<_>>(),
        lines
    );
}

fn cell() -> impl Strategy<Value = (String, bool)> {
    (
        prop_oneof![
            "[ab]?",
            "[a\",\n é]{1,2}",
            "[a\",;\t\r\n 漢]{0,5}",
            "x{62,66}\""
        ],
        any::<bool>(),
    )
}

fn spell((text, quote): &(String, bool), delimiter: char) -> String {
    let must_quote = text.starts_with('"') || text.contains([delimiter, '\r', '\n']);
    if must_quote || *quote {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.clone()
    }
}

fn json_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(json!(null)),
        Just(json!(true)),
        (0..2).prop_map(Value::from),
        "[1 \"é\n]?".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 6, 2, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec(("[xy]", inner), 0..3).prop_map(Value::from_iter)
        ]
    })
}

/// Scalars as their text, and objects sorted and without their nulls.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Null | Value::String(_) => value.clone(),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .filter(|(_, value)| !value.is_null())
                .collect();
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

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn tables(
        rows in vec(([cell(), cell(), cell()], "\n|\r\n|\n\n"), 0..40),
        delimiter in prop::sample::select(vec![',', ';', '\t']),
        columns in prop::sample::select(vec![vec![], vec![0], vec![2], vec![1, 0]]),
        session in sessions(),
    ) {
        let row = |(cells, end): &([(String, bool); 3], String)| {
            let chosen = (0..3).filter(|at| columns.is_empty() || columns.contains(at)).map(|at| &cells[at].0);
            let key = Value::from_iter(chosen.cloned());
            let bytes = cells.each_ref().map(|cell| spell(cell, delimiter)).join(&delimiter.to_string()) + end;
            (bytes, has_text(&key).then(|| key.to_string()))
        };
        let fields: Vec<_> = columns.iter().map(|&at| ["ONE", "2", "three"][at]).collect();
        let options = ReadOptions { quoting: (delimiter == '\t').then_some(Quoting::Double), ..Default::default() };
        let header = format!("one{delimiter}two{delimiter}three\n");
        check("t.csv", &header, &rows.iter().map(row).collect::<Vec<_>>(), &fields, options, &session);
    }

    #[test]
    fn chunks_end_where_rows_do_even_in_broken_tables(body in "[a\"\",\n\r ]{0,120}", session in sessions()) {
        let folder = tempfile::tempdir().unwrap();
        let options = ReadOptions { skip_bad_rows: true, delimiter: Some(b','), ..Default::default() };
        let dataset = Dataset::open_with([write(folder.path(), "t.csv", &format!("x,y\n{body}"))], options).unwrap();
        let run = |name: &str, session| {
            let write = Destination::Path(folder.path().join(name));
            let report = Prep { write, fields: vec!["x".into()], ..Prep::default() }.run(&dataset, session).unwrap();
            let aside = report.inputs.bad_rows_file.map(|file| read(file.as_ref()));
            (report.rows, report.inputs.bad_row_examples, read(&folder.path().join(name)), aside)
        };
        let whole = Session::default();
        prop_assert_eq!(run("chunked", &session), run("whole", &whole));
    }

    #[test]
    fn a_stream_that_may_be_a_table_reads_the_same_in_any_chunks(body in "[a\",\n\r\r]{0,80}", session in sessions()) {
        let folder = tempfile::tempdir().unwrap();
        let dataset = Dataset::open([write(folder.path(), "stream", &format!("id,text\n{body}"))]).unwrap();
        let keys = |session| {
            let mut all = Vec::new();
            let take = |keys| {
                all.extend(keys);
                Ok(())
            };
            for_each_key(&dataset, &[], Matching::Exact, session, take).map(|()| all).unwrap()
        };
        let whole = Session::default();
        prop_assert_eq!(keys(&session), keys(&whole));
    }

    #[test]
    fn json(
        rows in vec(vec(("[abc]", json_value()), 0..4), 0..40),
        fields in prop::sample::select(vec![vec![], vec!["a"], vec!["B", "a"], vec!["a.x"]]),
        session in sessions(),
    ) {
        fn step(value: &Value) -> Value {
            let Value::Array(items) = value else { return value["x"].clone() };
            let found: Vec<_> = items.iter().map(step).collect();
            if found.iter().all(Value::is_null) { Value::Null } else { found.into() }
        }
        let row = |(at, object): (usize, Value)| {
            let key = match fields[..] {
                [] => object.clone(),
                ["a.x"] => step(&object["a"]),
                _ => fields.iter().map(|field| object[field.to_lowercase()].clone()).collect(),
            };
            let escaped = object.to_string().replace('é', "\\u00e9").replace('x', "\\u0078").replace("\"a", "\"\\u0061");
            (if at % 2 == 0 { escaped } else { object.to_string() } + "\n", has_text(&key).then(|| canonical(&key).to_string()))
        };
        let objects = rows.into_iter().map(Value::from_iter).chain([json!({"a": {"x": 1}, "b": 1})]);
        check("t.jsonl", "", &objects.enumerate().map(row).collect::<Vec<_>>(), &fields, ReadOptions::default(), &session);
    }

    #[test]
    fn lines(rows in vec(("[ab é\",]{0,2}|x\r[yz]", "\n|\r\n"), 0..60), session in sessions()) {
        let row = |(text, end): &(String, String)| (format!("{text}{end}"), (!text.trim().is_empty()).then(|| text.clone()));
        check("t.txt", "", &rows.iter().map(row).collect::<Vec<_>>(), &[], ReadOptions::default(), &session);
    }
}
