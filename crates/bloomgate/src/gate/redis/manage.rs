//! Finds, makes, clears and deletes gates.
//!
//! Shards may lie on several nodes, so a gate is made in steps: the first shard, which settles a
//! race, then the other shards, then a mark that the gate is ready. A client that finds no mark
//! finishes the job.

use std::ops::Range;
use std::sync::LazyLock;

use super::link::{Call, Link, Script};
use super::spec::{FORMAT, MOST_STORED_SHARDS, SPREAD, Spec};
use crate::{Error, Result};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/manage.lua")));

/// The argument of an operation that writes no spec.
const NO_SPEC: &str = "";

/// What the script found in one shard.
struct Found {
    /// The JSON of the gate's [`Spec`].
    spec: Option<String>,
    is_ready: bool,
    has_keys: bool,
}

fn run(link: &mut Link, operation: &str, spec: &str, shards: Range<usize>) -> Result<Vec<Found>> {
    let call = |shard| Call {
        shard,
        arguments: vec![operation.as_bytes(), spec.as_bytes()],
    };
    let calls: Vec<_> = shards.map(call).collect();
    let mut found = Vec::new();
    // The calls go a few at a time, so that each reply comes within the time-out.
    for calls in calls.chunks(SPREAD) {
        let replies = link
            .run(&SCRIPT, calls)
            .map_err(|error| link.explain(error))?;
        for reply in replies {
            let (spec, is_ready, has_keys) = link.parse(reply)?;
            found.push(Found {
                spec,
                is_ready,
                has_keys,
            });
        }
    }
    Ok(found)
}

fn run_on_first_shard(link: &mut Link, operation: &str, spec: &str) -> Result<Found> {
    Ok(run(link, operation, spec, 0..1)?.remove(0))
}

pub(super) fn no_such_gate(link: &Link) -> Error {
    link.unusable("there is no such gate")
}

pub(super) fn lost_settings(link: &Link) -> Error {
    link.forgotten("its settings are gone, as after an eviction")
}

fn parse(link: &Link, json: &str) -> Result<Spec> {
    let value: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    if let Some(format) = value["format"].as_u64()
        && format != u64::from(FORMAT)
    {
        return Err(link.unusable(format!(
            "this has format version {format}; upgrade bloomgate to use it"
        )));
    }
    match serde_json::from_value::<Spec>(value) {
        Ok(spec) if spec.is_sound() => Ok(spec),
        _ => Err(link.unusable("its settings are damaged")),
    }
}

/// Reads the first shard's spec, and makes the other shards unless the gate is ready.
fn finish(link: &mut Link, first: Found) -> Result<Spec> {
    let json = first.spec.unwrap_or_default();
    let spec = parse(link, &json)?;
    if !first.is_ready {
        run(link, "make", &json, 1..spec.shards)?;
        run_on_first_shard(link, "ready", NO_SPEC)?;
    }
    Ok(spec)
}

/// The gate's spec, or `None` if there is no trace of the gate.
pub(super) fn find(link: &mut Link) -> Result<Option<Spec>> {
    let mut first = run_on_first_shard(link, "find", NO_SPEC)?;
    if first.spec.is_none() {
        let others = run(link, "find", NO_SPEC, 1..SPREAD)?;
        if others.iter().any(|shard| shard.has_keys) {
            // The other shards are remains, unless a client has made the gate since the first look.
            first = run_on_first_shard(link, "find", NO_SPEC)?;
            first.has_keys = true;
        }
    }
    if first.spec.is_some() {
        Ok(Some(finish(link, first)?))
    } else if first.has_keys {
        Err(lost_settings(link))
    } else {
        Ok(None)
    }
}

/// Makes the gate, and returns its spec. The spec is another client's if that client was first.
pub(super) fn make(link: &mut Link, spec: &Spec) -> Result<Spec> {
    let json = serde_json::to_string(spec).expect("a spec has only string keys");
    let first = run_on_first_shard(link, "make", &json)?;
    finish(link, first)
}

/// The gate's row record, or `None` if there is no record or no gate. A gate that has no record
/// takes `proposal`.
pub(super) fn row_record(link: &mut Link, proposal: Option<&str>) -> Result<Option<String>> {
    let mut arguments = vec!["row".as_bytes()];
    if let Some(proposal) = proposal {
        arguments.push(proposal.as_bytes());
    }
    link.run_on_first_shard(&SCRIPT, arguments)
}

/// The spec from any shard that still has it, or `None` if only other keys are left. It is an error
/// if nothing is left.
fn remaining_spec(link: &mut Link) -> Result<Option<String>> {
    let shards = run(link, "find", NO_SPEC, 0..SPREAD)?;
    if !shards.iter().any(|shard| shard.has_keys) {
        return Err(no_such_gate(link));
    }
    Ok(shards.into_iter().find_map(|shard| shard.spec))
}

pub(super) fn clear(link: &mut Link) -> Result<()> {
    let Some(json) = remaining_spec(link)? else {
        return Err(link.unusable("its settings are gone, so it can only be deleted"));
    };
    let spec = parse(link, &json)?;
    run(link, "clear", &json, 0..spec.shards)?;
    Ok(())
}

pub(super) fn delete(link: &mut Link) -> Result<()> {
    // The spec is not checked, so that even a gate whose settings cannot be used can be removed.
    let json = remaining_spec(link)?.unwrap_or_default();
    let spec: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
    let stated_shards = spec["shards"].as_u64().unwrap_or_default();
    let shards = stated_shards.clamp(SPREAD as u64, MOST_STORED_SHARDS as u64) as usize;
    run(link, "delete", NO_SPEC, 1..shards)?;
    run_on_first_shard(link, "delete", NO_SPEC)?;
    Ok(())
}
