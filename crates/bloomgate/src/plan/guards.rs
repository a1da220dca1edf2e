//! What a job is refused for before it starts.

use std::path::Path;

use super::{Part, Request, Role};
use crate::message::message;
use crate::write::{Output, check_distinct};
use crate::{Dataset, Destination, Error, Hint, Result, Session};

/// The guards that need no input to be opened.
pub(super) fn check_options(request: &Request) -> Result<()> {
    for criterion in &request.criteria {
        criterion.check(request.matching)?;
    }
    if !request.fields.is_empty() {
        return Ok(());
    }
    for member in &request.members {
        // Rows that differ only in such a column would be dropped as equal.
        if matches!(member.role, Role::Subject | Role::Stream)
            && let Some(column) = member.dataset.partition_column()
        {
            return Err(Error::options(message![
                format!(
                    "the column {column:?} is in the folders' names and is not read; say what to compare with "
                ),
                Hint::Option("fields"),
            ]));
        }
    }
    // A file is compared by its content, which is no guess.
    if request.writes_splits && request.members[0].dataset.own_label().is_none() {
        return Err(Error::options(message![
            Hint::Option("write"),
            " needs ",
            Hint::Option("fields"),
            ", since nothing is deleted on a guess; audit without it shows the likely ones",
        ]));
    }
    Ok(())
}

/// Fails if a position that the user named means different columns in parts that are compared.
pub(super) fn check_positions(parts: &[Part], session: &Session) -> Result<()> {
    let [first, others @ ..] = parts else {
        return Ok(());
    };
    let fields = &first.dataset.expected;
    let has_position = fields.iter().any(|field| field.parse::<usize>().is_ok());
    if !has_position || !matches!(first.role, Role::Reference | Role::Split) {
        return Ok(());
    }
    let first_source = first.dataset.describe(0, session)?;
    for other in others {
        other
            .dataset
            .describe(0, session)?
            .check_positions(&first_source, fields)?;
    }
    Ok(())
}

/// Fails if the part has a file that is too large for the way in which its fields are compared.
pub(super) fn check_fields(part: &Part, request: &Request) -> Result<()> {
    let fields = part.selection.fields();
    let is_across = request.has(Role::Reference) || request.has(Role::Split);
    let matching = if is_across {
        request.matching.across_splits()
    } else {
        request.matching
    };
    if request.reads_words
        || request
            .criteria
            .iter()
            .any(|criterion| criterion.reads_words())
    {
        part.dataset.check_searchable(fields)?;
    }
    part.dataset.check_comparable(fields, matching)
}

/// Fails if an output is an input or another output, or would share a folder with an earlier run's files.
pub(super) fn check_outputs(parts: &[Part], request: &Request) -> Result<()> {
    let mut inputs: Vec<&Dataset> = parts.iter().map(|part| &part.dataset).collect();
    inputs.extend(&request.other_inputs);
    let mut outputs: Vec<&Path> = parts
        .iter()
        .flat_map(|part| &part.output)
        .flat_map(Output::paths)
        .collect();
    outputs.extend(request.evidence);
    outputs.extend(&request.other_outputs);

    let to_stdout = request
        .members
        .iter()
        .any(|member| *member.write == Destination::Stdout);
    check_distinct(outputs.iter().copied(), to_stdout, &inputs)?;
    if !request.adds_to_folder {
        for (member, part) in request.members.iter().zip(parts) {
            member
                .write
                .check_no_stale_files(&part.dataset, &outputs, &inputs)?;
        }
    }
    Ok(())
}
