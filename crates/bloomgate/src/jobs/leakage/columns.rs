//! Which columns to compare across splits when the user names none.
//!
//! An id, or a label that one split withholds, would make every row differ and hide a real leak.

use std::collections::HashSet;

use crate::engine::{Decision, Scan};
use crate::key::{Value, fold_name};
use crate::read::{Header, Selector};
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
    choose_where(splits, except, false, session)
}

/// The same, but beside a text, also less the columns that are only tags on it.
pub(crate) fn choose_text(splits: &[&Dataset], except: &[&str], session: &Session) -> Result<Choice> {
    choose_where(splits, except, true, session)
}

/// The column that has a usual name for a class, or beside a text, the last with short values that repeat.
pub(crate) fn likely_label(split: &Dataset, session: &Session) -> Result<Option<String>> {
    const USUAL: [&str; 9] = ["label", "labels", "class", "category", "intent", "target", "sentiment", "emotion", "y"];
    let mut columns = shared_columns(&[header(split, session)?], &[]);
    take_samples(&mut columns, &[split], session)?;
    let is_short = |column: &&Column| !column.is_prose() && columns.len() > 1;
    let named =
        USUAL.iter().find_map(|name| columns.iter().filter(is_short).find(|column| fold_name(&column.name) == *name));
    let repeats = |column: &&Column| {
        let sample = &column.samples[0];
        !column.is_id()
            && 2 * distinct(sample).len() <= sample.len()
            && distinct(sample).len() > 1
            && column.values().all(|value| words(value) <= 3)
    };
    let by_values = columns.iter().rfind(repeats).filter(|_| columns.iter().any(Column::is_prose));
    Ok(named.or(by_values).map(|column| column.fields[0].clone()))
}

fn take_samples(columns: &mut [Column], splits: &[&Dataset], session: &Session) -> Result<()> {
    for (position, split) in splits.iter().enumerate().take(if columns.is_empty() { 0 } else { usize::MAX }) {
        let selectors: Vec<_> = columns
            .iter()
            .map(|column| Selector { optional: true, ..Selector::one(&column.fields[position]) })
            .collect();
        columns
            .iter_mut()
            .zip(sample(split, &selectors, session)?)
            .for_each(|(column, sample)| column.samples.push(sample));
    }
    Ok(())
}

fn choose_where(splits: &[&Dataset], except: &[&str], only_prose: bool, session: &Session) -> Result<Choice> {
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
    take_samples(&mut columns, splits, session)?;
    let has_prose = columns.iter().any(Column::is_prose);
    let (mut left_out, mut chosen): (Vec<_>, Vec<_>) = columns.into_iter().partition(|column| {
        column.is_id()
            || column.marks_split()
            || (has_prose && (column.is_metadata() || column.is_recoded() || (only_prose && column.is_tag())))
    });
    if chosen.is_empty() {
        // Ids alone would show no leak, whatever the columns that are not shared hold.
        if headers.iter().any(|header| header.len() > left_out.len() + except.len())
            && left_out.iter().all(Column::is_id)
        {
            return Err(Error::options(
                "the splits share only ids; give their texts one name, or say what to compare with --fields",
            ));
        }
        chosen = std::mem::take(&mut left_out);
    }
    let names =
        |columns: &[Column]| crate::error::list(&columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>());
    if headers.iter().any(|header| header.len() > chosen.len()) && are_labels(&chosen) {
        let problem = format!(
            "only {} is shared by the splits and is no id, but its few values look like labels",
            names(&chosen)
        );
        return Err(Error::options(problem + "; say what to compare with --fields"));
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
    let headers = (0..split.inputs.len()).map(|input| Ok(split.describe(input, session)?.data_columns().to_vec()));
    headers.into_iter().find(|header| !header.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

fn shared_columns(headers: &[Vec<String>], except: &[&str]) -> Vec<Column> {
    let Some(first) = headers.iter().find(|header| !header.is_empty()) else { return Vec::new() };
    // Two lists of texts are compared whatever their one column is called.
    if headers.iter().all(|header| header.len() <= 1) {
        return vec![Column { name: first[0].clone(), fields: vec!["1".into(); headers.len()], samples: Vec::new() }];
    }
    let (own, lookups) = (Header::new(first), headers.iter().map(|header| Header::new(header)).collect::<Vec<_>>());
    let except: Vec<_> = except.iter().filter_map(|field| own.find(field)).collect();
    let column = |(position, name): (usize, &String)| {
        let nth = own.namesakes(name).partition_point(|&at| at < position);
        let field = |(header, lookup): (&Vec<String>, &Header)| match lookup.namesakes(name)[..] {
            _ if header.is_empty() => Some(name.clone()),
            [only] if nth == 0 => Some(header[only].clone()),
            ref several => several.get(nth).map(|at| (at + 1).to_string()),
        };
        let fields = headers.iter().zip(&lookups).map(field).collect::<Option<_>>()?;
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

    /// One short value throughout a split, such as a placeholder for its labels or its own name,
    /// and others elsewhere.
    fn marks_split(&self) -> bool {
        let is_placeholder =
            |value: &Option<String>| value.as_deref().is_none_or(|value| ["-1", "-1.0", "?", "NA"].contains(&value));
        self.samples.iter().any(|sample| {
            let constant = distinct(sample).len() == 1
                && words(&sample[0]) <= 1
                && (sample.len() > 1 || is_placeholder(&sample[0]));
            constant && self.values().any(|value| *value != sample[0])
        })
    }

    fn values(&self) -> impl Iterator<Item = &Option<String>> {
        self.samples.iter().flatten()
    }

    fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.values().flatten().filter(|value| test(value)).count() > self.values().count()
    }

    fn rarely_repeats(&self) -> bool {
        self.samples.iter().all(|sample| 10 * distinct(sample).len() >= 9 * sample.len())
    }

    fn is_prose(&self) -> bool {
        let is_sentence = |value: &str| {
            value.split_whitespace().count() > 3 || value.chars().filter(|letter| !letter.is_ascii()).count() > 8
        };
        self.mostly(|value| !value.starts_with('{') && is_sentence(value))
            && self.samples.iter().all(|sample| 5 * distinct(sample).len() >= sample.len())
    }

    fn is_tag(&self) -> bool {
        !self.is_prose() && self.values().all(|value| words(value) <= 3)
    }

    /// A label that the splits spell differently, such as by name and by number.
    fn is_recoded(&self) -> bool {
        let is_foreign =
            |sample: &Sample| !sample.is_empty() && distinct(sample).is_disjoint(&distinct(&self.samples[0]));
        !self.rarely_repeats() && self.values().all(|value| words(value) <= 2) && self.samples.iter().any(is_foreign)
    }

    /// Beside a text: a time, a path, a counter or a record about the row, which differs for each.
    fn is_metadata(&self) -> bool {
        let is_stamp = |value: &str| {
            value.contains(|letter: char| letter.is_ascii_digit()) && value.split_whitespace().count() <= 3
        };
        self.values().count() >= 4
            && self.rarely_repeats()
            && self.mostly(|value| is_stamp(value) || (value.starts_with('{') && value.contains("id: ")))
    }
}

fn words(value: &Option<String>) -> usize {
    value.as_ref().map_or(0, |value| value.split_whitespace().count())
}

/// Whether the columns together take only a few short values.
fn are_labels(columns: &[Column]) -> bool {
    let repeats = |split: usize| {
        let count = columns[0].samples[split].len();
        let rows: HashSet<Vec<_>> =
            (0..count).map(|row| columns.iter().map(|column| &column.samples[split][row]).collect()).collect();
        count >= 20 && 4 * rows.len() <= count
    };
    columns.iter().flat_map(Column::values).all(|value| words(value) <= 2) && (0..columns[0].samples.len()).any(repeats)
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
