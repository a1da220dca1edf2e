use std::assert_matches;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::{Destination, Matching, Shingle};

fn read<T: DeserializeOwned>(keywords: Value) -> T {
    serde_json::from_value(keywords).unwrap()
}

fn refusal<T: DeserializeOwned + std::fmt::Debug>(keywords: Value) -> String {
    let error = serde_json::from_value::<T>(keywords).unwrap_err();
    error.to_string()
}

#[test]
fn options_are_read_as_users_type_them() {
    let prep: Prep = read(json!({
        "fields": ["text", 2],
        "normalize": "url",
        "near": true,
        "shingle": "char:3",
        "keep": "max:votes",
        "write": "clean.csv",
    }));
    let near = Near {
        threshold: 0.8,
        shingle: Some(Shingle::Char(3)),
    };
    assert_eq!(prep.fields, ["text", "2"]);
    assert_eq!(prep.matching, Matching::Url);
    assert_eq!(prep.near, Some(near));
    assert_eq!(prep.cosine, None);
    assert_eq!(prep.keep, Keep::Max("votes".into()));
    assert_matches!(prep.write, Destination::Path(path) if path == *"clean.csv");
}

#[test]
fn an_absent_keyword_leaves_the_default() {
    let inspect: Inspect = read(json!({"fields": 1, "headrooms": [2]}));
    assert_eq!(inspect.fields, ["1"]);
    assert_eq!(inspect.top, Inspect::default().top);
    assert_eq!(inspect.size.headrooms, [2.0]);
}

#[test]
fn an_audit_keeps_its_own_keywords_from_contamination() {
    let mut audit: Audit = read(json!({"fields": "text", "write": "clean", "ngram": 8}));
    audit.set_benchmarks(vec![Benchmark::default()]);
    let contamination = audit.contamination.clone().unwrap();
    assert_eq!(contamination.ngram, 8);
    assert!(contamination.fields.is_empty());
    assert_matches!(contamination.write, Destination::Nowhere);

    audit.set_benchmarks(Vec::new());
    assert!(audit.contamination.is_none());
}

#[test]
fn a_keyword_that_nothing_reads_is_refused() {
    let misspelt = || json!({"normalise": true});
    assert!(refusal::<Prep>(misspelt()).contains("normalise"));
    assert!(refusal::<Audit>(misspelt()).contains("normalise"));
    assert!(refusal::<Contamination>(misspelt()).contains("normalise"));
    assert!(refusal::<Leakage>(json!({"shingle": "word:5"})).contains("needs near"));
}
