//! The columns that splits share, and their first values.

use super::column::{Column, Sample};
use crate::engine::{Decision, Scan};
use crate::key::Value;
use crate::read::{Header, Rows, Selector};
use crate::{Dataset, Result, Session};

const SAMPLE_ROWS: usize = 1000;

/// The columns of the first input that has any.
pub(super) fn header(split: &Dataset, session: &Session) -> Result<Vec<String>> {
    for input in 0..split.inputs.len() {
        let source = split.describe(input, session)?;
        if !source.data_columns().is_empty() {
            return Ok(source.data_columns().to_vec());
        }
    }
    Ok(Vec::new())
}

/// The columns that every header has, less those in `except`. An empty split agrees with any header.
pub(super) fn shared_columns(headers: &[Vec<String>], except: &[&str]) -> Vec<Column> {
    let Some(first) = headers.iter().find(|header| !header.is_empty()) else {
        return Vec::new();
    };
    // Two lists of texts are compared whatever their one column is called.
    if headers.iter().all(|header| header.len() <= 1) {
        return vec![Column {
            name: first[0].clone(),
            fields: vec!["1".into(); headers.len()],
            samples: Vec::new(),
        }];
    }
    let first_lookup = Header::new(first);
    let lookups: Vec<Header> = headers.iter().map(|header| Header::new(header)).collect();
    let excepted: Vec<usize> = except
        .iter()
        .filter_map(|field| first_lookup.find(field))
        .collect();
    let mut columns = Vec::new();
    for (position, name) in first.iter().enumerate() {
        let namesakes_before = first_lookup
            .namesakes(name)
            .partition_point(|&at| at < position);
        let spellings = headers
            .iter()
            .zip(&lookups)
            .map(|(header, lookup)| spelling(header, lookup, name, namesakes_before));
        if !excepted.contains(&position)
            && let Some(fields) = spellings.collect()
        {
            columns.push(Column {
                name: name.clone(),
                fields,
                samples: Vec::new(),
            });
        }
    }
    columns
}

/// How to ask a split for a column: by its own name, or by its position if several have that name.
fn spelling(
    header: &[String],
    lookup: &Header,
    name: &str,
    namesakes_before: usize,
) -> Option<String> {
    if header.is_empty() {
        return Some(name.into());
    }
    let namesakes = lookup.namesakes(name);
    let position = *namesakes.get(namesakes_before)?;
    if namesakes.len() == 1 {
        Some(header[position].clone())
    } else {
        Some((position + 1).to_string())
    }
}

/// Gives each column a sample from each split. There must be a column.
pub(super) fn take_samples(
    columns: &mut [Column],
    splits: &[&Dataset],
    session: &Session,
) -> Result<()> {
    for (position, split) in splits.iter().enumerate() {
        let selector = |column: &Column| Selector {
            optional: true,
            ..Selector::one(&column.fields[position])
        };
        let selectors: Vec<Selector> = columns.iter().map(selector).collect();
        for (column, sample) in columns
            .iter_mut()
            .zip(first_values(split, &selectors, session)?)
        {
            column.samples.push(sample);
        }
    }
    Ok(())
}

fn first_values(split: &Dataset, selectors: &[Selector], session: &Session) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); selectors.len()];
    let mut sampled = 0;
    let take = |rows: &Rows, ()| {
        let count = rows.len().min(SAMPLE_ROWS - sampled);
        for (sample, values) in samples.iter_mut().zip(&rows.values) {
            sample.extend(values[..count].iter().map(start_of));
        }
        sampled += count;
        Ok(if sampled < SAMPLE_ROWS {
            Decision::Next
        } else {
            Decision::Stop
        })
    };
    Scan::new(split, selectors, session, "choosing fields").run(|_, _| (), take)?;
    Ok(samples)
}

/// The first hundred characters of a value that is not blank.
fn start_of(value: &Value) -> Option<String> {
    if value.is_blank() {
        return None;
    }
    Some(format!("{:.100}", value.to_string().trim()))
}
