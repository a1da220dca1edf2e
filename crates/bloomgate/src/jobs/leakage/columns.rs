//! Which columns to compare across splits when the user names none.
//!
//! An id, or a label that one split withholds, would make every row differ and hide a real leak.

use std::collections::HashSet;

use crate::engine::{Decision, Scan};
use crate::key::{Value, fold_name};
use crate::read::{Selector, find_column};
use crate::{Dataset, Error, Result, Session};

const SAMPLE_ROWS: usize = 1000;

/// A column of one split's first rows; `None` for a blank.
type Sample = Vec<Option<String>>;

pub(crate) struct Choice {
    pub(crate) names: Vec<String>,
    /// For each split, how it spells the chosen columns.
    pub(crate) fields: Vec<Vec<String>>,
    pub(crate) note: String,
}

struct Column {
    name: String,
    /// By split: how to ask for it, and its first values.
    fields: Vec<String>,
    samples: Vec<Sample>,
}

/// The columns that all splits share, less the id-like ones and those in `except`.
pub(crate) fn choose(splits: &[&Dataset], except: &[&str], session: &Session) -> Result<Choice> {
    let headers = splits.iter().map(|split| header(split, session)).collect::<Result<Vec<_>>>()?;
    let mut columns = shared_columns(&headers, except);
    if columns.is_empty() {
        let lists: Vec<_> = splits
            .iter()
            .zip(&headers)
            .map(|(split, names)| format!("{} has {}", split.inputs[0].name, crate::error::list(names)))
            .collect();
        let cure = "pass --fields with a position, and --no-header if the first rows are data";
        return Err(Error::options(format!("the splits share no column to compare ({}); {cure}", lists.join("; "))));
    }
    for (position, split) in splits.iter().enumerate() {
        let selectors: Vec<_> = columns
            .iter()
            .map(|column| Selector { optional: true, ..Selector::one(&column.fields[position]) })
            .collect();
        columns
            .iter_mut()
            .zip(sample(split, &selectors, session)?)
            .for_each(|(column, sample)| column.samples.push(sample));
    }
    let (mut left_out, mut chosen): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|column| column.is_id() || column.marks_split());
    if chosen.is_empty() {
        chosen = std::mem::take(&mut left_out);
    }
    let names =
        |columns: &[Column]| crate::error::list(&columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>());
    if left_out.iter().any(Column::is_id) && chosen.iter().all(Column::is_category) && chosen.len() == 1 {
        let (left_out, chosen) = (names(&left_out), names(&chosen));
        return Err(Error::options(format!(
            "{left_out} looks like an id and {chosen} like a label; say what to compare with --fields"
        )));
    }
    let mut note = format!("compared {}", names(&chosen));
    if !left_out.is_empty() {
        note += &format!("; left out {}, which would tell equal rows apart", names(&left_out));
    }
    let fields = (0..splits.len()).map(|split| chosen.iter().map(|column| column.fields[split].clone()).collect());
    let names = chosen.iter().map(|column| column.name.clone()).collect();
    Ok(Choice { names, fields: fields.collect(), note: note + " (choose with --fields)" })
}

/// The columns of the first input that has any.
fn header(split: &Dataset, session: &Session) -> Result<Vec<String>> {
    let headers = (0..split.inputs.len()).map(|input| Ok(split.describe(input, session)?.columns.clone()));
    headers.into_iter().find(|header| !header.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

fn shared_columns(headers: &[Vec<String>], except: &[&str]) -> Vec<Column> {
    let Some(first) = headers.iter().find(|header| !header.is_empty()) else { return Vec::new() };
    // Two lists of texts are compared whatever their one column is called.
    if headers.iter().all(|header| header.len() <= 1) {
        return vec![Column { name: first[0].clone(), fields: vec!["1".into(); headers.len()], samples: Vec::new() }];
    }
    let except: Vec<_> = except.iter().filter_map(|field| find_column(first, field)).collect();
    let folded: Vec<Vec<_>> =
        headers.iter().map(|header| header.iter().map(|name| fold_name(name)).collect()).collect();
    let column = |(position, name): (usize, &String)| {
        let wanted = fold_name(name);
        let nth = first[..position].iter().filter(|other| fold_name(other) == wanted).count();
        let field = |(header, folded): (&Vec<String>, &Vec<String>)| {
            let namesakes: Vec<_> = (0..header.len()).filter(|&at| folded[at] == wanted).collect();
            match namesakes[..] {
                _ if header.is_empty() => Some(name.clone()),
                [only] if nth == 0 => Some(header[only].clone()),
                _ => namesakes.get(nth).map(|at| (at + 1).to_string()),
            }
        };
        let fields = headers.iter().zip(&folded).map(field).collect::<Option<_>>()?;
        (!except.contains(&position)).then(|| Column { name: name.clone(), fields, samples: Vec::new() })
    };
    first.iter().enumerate().filter_map(column).collect()
}

fn sample(split: &Dataset, selectors: &[Selector], session: &Session) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); selectors.len()];
    let text = |value: &Value| (!value.is_blank()).then(|| format!("{:.100}", value.to_string().trim()));
    Scan::new(split, selectors, session, "choosing fields").run(
        |_, _| (),
        |rows, ()| {
            let more = SAMPLE_ROWS - samples[0].len();
            samples
                .iter_mut()
                .zip(&rows.values)
                .for_each(|(sample, values)| sample.extend(values.iter().take(more).map(text)));
            Ok(if samples[0].len() < SAMPLE_ROWS { Decision::Next } else { Decision::Stop })
        },
    )?;
    Ok(samples)
}

fn distinct(sample: &Sample) -> HashSet<&Option<String>> {
    sample.iter().collect()
}

impl Column {
    fn is_id(&self) -> bool {
        let name = fold_name(&self.name);
        let last_word = name.rsplit(['_', ' ', '-', '.']).next().unwrap_or_default();
        let by_name = ["id", "idx", "index", "uid", "uuid", "guid", "rowid", "qid", "#"].contains(&last_word)
            || self.name.ends_with("Id")
            || self.name.strip_suffix("ID").is_some_and(|rest| rest.ends_with(char::is_lowercase))
            || ["", "unnamed: 0", "__index_level_0__"].contains(&name.as_str());
        by_name || self.samples.iter().any(is_serial) || is_tokens(&self.samples)
    }

    /// Withheld in one split (blank or −1 throughout), or the name of the split itself.
    fn marks_split(&self) -> bool {
        let filled: Vec<_> = self.samples.iter().filter(|sample| !sample.is_empty()).collect();
        let constant = |sample: &Sample| distinct(sample).len() == 1;
        let withheld = |sample: &&Sample| {
            constant(sample) && sample[0].as_deref().is_none_or(|value| ["-1", "?"].contains(&value))
        };
        let names_split = filled.iter().all(|sample| constant(sample))
            && filled.iter().any(|sample| sample.len() > 1)
            && filled.iter().any(|sample| sample[0] != filled[0][0]);
        names_split || (filled.iter().any(withheld) && !filled.iter().all(withheld))
    }

    fn is_category(&self) -> bool {
        let is_short =
            |value: &Option<String>| value.as_ref().is_none_or(|value| value.split_whitespace().count() <= 2);
        self.samples.iter().all(|sample| sample.iter().all(is_short))
            && self.samples.iter().any(|sample| sample.len() >= 20 && 4 * distinct(sample).len() <= sample.len())
    }
}

/// Integers that count up by one, or that rise for too long to be chance.
fn is_serial(sample: &Sample) -> bool {
    let numbers: Option<Vec<i128>> = sample.iter().map(|value| value.as_ref()?.parse().ok()).collect();
    numbers.is_some_and(|numbers| {
        let steps = || numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        (numbers.len() >= 3 && steps().all(|step| step == 1)) || (numbers.len() >= 20 && steps().all(|step| step > 0))
    })
}

/// Codes such as `ed00q6i` or `train-17`: one word, all different, and many with a digit.
fn is_tokens(samples: &[Sample]) -> bool {
    let all: Vec<_> = samples.iter().flatten().collect();
    let is_token = |value: &&Option<String>| {
        value.as_ref().is_some_and(|value| {
            value.len() <= 64 && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        })
    };
    let with_digit = all
        .iter()
        .filter(|value| value.as_ref().is_some_and(|value| value.contains(|letter: char| letter.is_ascii_digit())));
    let is_number = |value: &&Option<String>| value.as_ref().is_some_and(|value| value.parse::<i128>().is_ok());
    // A few measurements are all different too.
    let enough = if all.iter().all(is_number) { 200 } else { 4 };
    all.len() >= enough
        && all.iter().all(is_token)
        && 2 * with_digit.count() >= all.len()
        && samples.iter().all(|sample| distinct(sample).len() == sample.len())
}
