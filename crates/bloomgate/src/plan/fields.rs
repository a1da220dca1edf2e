//! Which fields each part is compared by. Nothing is deleted on a guess.

use super::columns::Except;
use super::selection::vector_column;
use super::{Part, Request, Role, columns};
use crate::error::list;
use crate::message::message;
use crate::read::Header;
use crate::spec::Criterion;
use crate::{Dataset, Destination, Error, Hint, Result, Session};

pub(super) struct Choice {
    /// For each part, its fields as it spells them; empty for the whole row.
    pub(super) fields: Vec<Vec<String>>,
    /// The fields as reports name them.
    pub(super) names: Vec<String>,
    pub(super) label: Option<String>,
    pub(super) notes: Vec<String>,
}

/// The label that the user named, or the one that goes without saying.
pub(super) fn given_label(request: &Request) -> Option<String> {
    if !request.has_labels {
        return None;
    }
    let subject = request
        .members
        .iter()
        .find(|member| member.role != Role::Reference)?;
    request
        .label
        .map(String::from)
        .or_else(|| subject.dataset.own_label())
}

/// The fields that a dataset in this role is known to have. They help to find its header.
pub(super) fn named_by_user(role: Role, label: Option<&str>, request: &Request) -> Vec<String> {
    if role == Role::Benchmark {
        return request.benchmark_fields.to_vec();
    }
    let mut named = request.fields.to_vec();
    if role == Role::Reference {
        return named;
    }
    named.extend(request.group.map(String::from));
    // A split may lack the label, so the label is a clue only when there is no other.
    if role != Role::Split || request.fields.is_empty() {
        named.extend(label.map(String::from));
    }
    named.extend(request.keep.field().map(String::from));
    named.extend_from_slice(request.other_fields);
    named
}

pub(super) fn choose(
    request: &Request,
    parts: &[Part],
    label: Option<String>,
    session: &Session,
) -> Result<Choice> {
    if request.fields.is_empty() && request.has(Role::Split) {
        return shared_inputs(request, parts, label, session);
    }
    let is_semantic = matches!(request.criteria[..], [Criterion::Semantic(_)]);
    let needs_sole_column =
        request.fields.is_empty() && request.has(Role::Reference) && !is_semantic;
    let mut choice = Choice {
        fields: Vec::new(),
        names: request.fields.to_vec(),
        label,
        notes: Vec::new(),
    };
    for part in parts {
        let fields = if part.role == Role::Benchmark {
            benchmark_fields(part, request, &mut choice.notes, session)?
        } else if needs_sole_column {
            sole_column(&part.dataset, session)?
        } else {
            request.fields.to_vec()
        };
        choice.fields.push(fields);
    }
    Ok(choice)
}

/// The columns that all splits share, less those that could hide a leak, and the likely label.
fn shared_inputs(
    request: &Request,
    splits: &[Part],
    given_label: Option<String>,
    session: &Session,
) -> Result<Choice> {
    let mut named: Vec<&str> = splits.iter().filter_map(vector_column).collect();
    named.extend(given_label.as_deref());
    named.extend(request.group);
    let mut guessed_label = None;
    if given_label.is_none() {
        guessed_label = columns::likely_label(&splits[0].dataset, &named, session)?;
    }
    let except = Except {
        named,
        guessed_label: guessed_label.as_deref(),
    };
    let datasets: Vec<&Dataset> = splits.iter().map(|split| &split.dataset).collect();
    let mut chosen = columns::choose(&datasets, &except, Hint::Option("fields"), session)?;
    if let Some(label) = &guessed_label {
        chosen.note += &format!("; took {label:?} as the label (--label)");
    }
    Ok(Choice {
        fields: chosen.fields,
        names: chosen.names,
        label: given_label.or(guessed_label),
        notes: vec![chosen.note],
    })
}

/// Whole rows would miss a leak whose id or label differs, so only a single column needs no name.
fn sole_column(dataset: &Dataset, session: &Session) -> Result<Vec<String>> {
    for input in 0..dataset.inputs.len() {
        let source = dataset.describe(input, session)?;
        // Any row of JSON may bring another key.
        if source.data_columns().len() > 1 || source.format.is_json() {
            return Err(Error::options(message![
                Hint::Option("against"),
                " needs ",
                Hint::Option("fields"),
                format!(
                    " to say what to compare; {} has {}",
                    source.name,
                    list(&source.columns)
                ),
            ]));
        }
    }
    Ok(vec!["1".into()])
}

/// The fields that the user named for benchmarks, or else the corpus's, or else the likely texts.
fn benchmark_fields(
    benchmark: &Part,
    request: &Request,
    notes: &mut Vec<String>,
    session: &Session,
) -> Result<Vec<String>> {
    if !request.benchmark_fields.is_empty() {
        return Ok(request.benchmark_fields.to_vec());
    }
    let source = benchmark.dataset.describe(0, session)?;
    let columns = source.data_columns();
    let header = Header::new(columns);
    if !request.fields.is_empty()
        && request
            .fields
            .iter()
            .all(|field| has_root_of(&header, field))
    {
        return Ok(request.fields.to_vec());
    }
    if columns.len() <= 1 {
        return Ok(Vec::new());
    }
    let option = Hint::Option("benchmark_fields");
    if request
        .members
        .iter()
        .any(|member| *member.write != Destination::Nowhere)
    {
        return Err(Error::options(message![
            "nothing is deleted on a guess, so pass ",
            option,
            format!("; {} has {}", benchmark.name, list(columns)),
        ]));
    }
    let mut chosen = columns::choose(&[&benchmark.dataset], &Except::default(), option, session)?;
    notes.push(format!("{}: {}", benchmark.name, chosen.note));
    Ok(chosen.fields.swap_remove(0))
}

/// Whether `field` is a column, or a dotted path into one.
fn has_root_of(header: &Header, field: &str) -> bool {
    let roots = field.match_indices('.').map(|(dot, _)| &field[..dot]);
    roots
        .chain([field])
        .any(|name| !header.namesakes(name).is_empty())
}
