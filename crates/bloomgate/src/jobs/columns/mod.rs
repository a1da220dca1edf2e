//! Which columns to compare across splits when the user names none.
//!
//! An id, or a label that one split withholds, would make every row differ and hide a real leak.

mod column;

use column::{Column, Sample, are_labels};

use crate::engine::{Decision, Scan};
use crate::key::{Value, fold_name};
use crate::read::{Header, Selector};
use crate::{Dataset, Error, Result, Session};

const SAMPLE_ROWS: usize = 1000;

pub(crate) struct Choice {
    pub(crate) names: Vec<String>,
    /// For each split, how it spells the chosen columns.
    pub(crate) fields: Vec<Vec<String>>,
    pub(crate) note: String,
}

/// The columns that all splits share, less the id-like ones and those in `except`.
pub(crate) fn choose(splits: &[&Dataset], except: &[&str], session: &Session) -> Result<Choice> {
    choose_where(splits, except, false, session)
}

/// The same, but beside a text, also less the columns that are only tags on it.
pub(crate) fn choose_text(
    splits: &[&Dataset],
    except: &[&str],
    session: &Session,
) -> Result<Choice> {
    choose_where(splits, except, true, session)
}

/// The column that has a usual name for a class, or beside a text, the last with short values that repeat.
pub(crate) fn likely_label(split: &Dataset, session: &Session) -> Result<Option<String>> {
    const USUAL: [&str; 9] = [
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
    let mut columns = shared_columns(&[header(split, session)?], &[]);
    take_samples(&mut columns, &[split], session)?;
    let is_short = |column: &&Column| !column.is_prose() && columns.len() > 1;
    let named = USUAL.iter().find_map(|name| {
        columns
            .iter()
            .filter(is_short)
            .find(|column| fold_name(&column.name) == *name)
    });
    let by_values = columns
        .iter()
        .rfind(|column| column.is_class())
        .filter(|_| columns.iter().any(Column::is_prose));
    Ok(named.or(by_values).map(|column| column.fields[0].clone()))
}

fn take_samples(columns: &mut [Column], splits: &[&Dataset], session: &Session) -> Result<()> {
    for (position, split) in
        splits
            .iter()
            .enumerate()
            .take(if columns.is_empty() { 0 } else { usize::MAX })
    {
        let selectors: Vec<_> = columns
            .iter()
            .map(|column| Selector {
                optional: true,
                ..Selector::one(&column.fields[position])
            })
            .collect();
        columns
            .iter_mut()
            .zip(sample(split, &selectors, session)?)
            .for_each(|(column, sample)| column.samples.push(sample));
    }
    Ok(())
}

fn choose_where(
    splits: &[&Dataset],
    except: &[&str],
    only_prose: bool,
    session: &Session,
) -> Result<Choice> {
    let headers = splits
        .iter()
        .map(|split| header(split, session))
        .collect::<Result<Vec<_>>>()?;
    let mut columns = shared_columns(&headers, except);
    if columns.is_empty() {
        let lists: Vec<_> = splits
            .iter()
            .zip(&headers)
            .map(|(split, names)| {
                format!("{} has {}", split.inputs[0].name, crate::error::list(names))
            })
            .collect();
        let cure = "pass --fields with a position, and --no-header if the first rows are data";
        return Err(Error::options(format!(
            "the splits share no column to compare ({}); {cure}",
            lists.join("; ")
        )));
    }
    take_samples(&mut columns, splits, session)?;
    let (has_prose, has_words) = (
        columns.iter().any(Column::is_prose),
        columns.iter().any(Column::is_words),
    );
    let (mut left_out, mut chosen): (Vec<_>, Vec<_>) = columns.into_iter().partition(|column| {
        column.is_id()
            || column.marks_split()
            || ((has_words || has_prose) && (column.is_time() || column.is_numbers()))
            || (has_prose
                && (column.is_metadata() || column.is_recoded() || (only_prose && column.is_tag())))
    });
    if chosen.is_empty() {
        // Ids alone would show no leak, whatever the columns that are not shared hold.
        if headers
            .iter()
            .any(|header| header.len() > left_out.len() + except.len())
            && left_out.iter().all(Column::is_id)
        {
            return Err(Error::options(
                "the splits share only ids; give their texts one name, or say what to compare with --fields",
            ));
        }
        chosen = std::mem::take(&mut left_out);
    }
    let names = |columns: &[Column]| {
        crate::error::list(
            &columns
                .iter()
                .map(|column| column.name.clone())
                .collect::<Vec<_>>(),
        )
    };
    if headers.iter().any(|header| header.len() > chosen.len()) && are_labels(&chosen) {
        let problem = format!(
            "only {} is shared by the splits and is no id, but its few values look like labels",
            names(&chosen)
        );
        return Err(Error::options(
            problem + "; say what to compare with --fields",
        ));
    }
    let mut note = format!("compared {}", names(&chosen));
    if !left_out.is_empty() {
        note += &format!("; left out {}, which could hide a match", names(&left_out));
    }
    let fields = (0..splits.len()).map(|split| {
        chosen
            .iter()
            .map(|column| column.fields[split].clone())
            .collect()
    });
    let names = chosen.iter().map(|column| column.name.clone()).collect();
    Ok(Choice {
        names,
        fields: fields.collect(),
        note: note + " (choose with --fields)",
    })
}

/// The columns of the first input that has any.
fn header(split: &Dataset, session: &Session) -> Result<Vec<String>> {
    let headers = (0..split.inputs.len())
        .map(|input| Ok(split.describe(input, session)?.data_columns().to_vec()));
    headers
        .into_iter()
        .find(|header| !header.as_ref().is_ok_and(Vec::is_empty))
        .unwrap_or(Ok(Vec::new()))
}

fn shared_columns(headers: &[Vec<String>], except: &[&str]) -> Vec<Column> {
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
    let (own, lookups) = (
        Header::new(first),
        headers
            .iter()
            .map(|header| Header::new(header))
            .collect::<Vec<_>>(),
    );
    let except: Vec<_> = except.iter().filter_map(|field| own.find(field)).collect();
    let column = |(position, name): (usize, &String)| {
        let nth = own.namesakes(name).partition_point(|&at| at < position);
        let field = |(header, lookup): (&Vec<String>, &Header)| match lookup.namesakes(name)[..] {
            _ if header.is_empty() => Some(name.clone()),
            [only] if nth == 0 => Some(header[only].clone()),
            ref several => several.get(nth).map(|at| (at + 1).to_string()),
        };
        let fields = headers
            .iter()
            .zip(&lookups)
            .map(field)
            .collect::<Option<_>>()?;
        (!except.contains(&position)).then(|| Column {
            name: name.clone(),
            fields,
            samples: Vec::new(),
        })
    };
    first.iter().enumerate().filter_map(column).collect()
}

fn sample(split: &Dataset, selectors: &[Selector], session: &Session) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); selectors.len()];
    let text =
        |value: &Value| (!value.is_blank()).then(|| format!("{:.100}", value.to_string().trim()));
    Scan::new(split, selectors, session, "choosing fields").run(
        |_, _| (),
        |rows, ()| {
            let more = SAMPLE_ROWS - samples[0].len();
            samples
                .iter_mut()
                .zip(&rows.values)
                .for_each(|(sample, values)| sample.extend(values.iter().take(more).map(text)));
            Ok(if samples[0].len() < SAMPLE_ROWS {
                Decision::Next
            } else {
                Decision::Stop
            })
        },
    )?;
    Ok(samples)
}
