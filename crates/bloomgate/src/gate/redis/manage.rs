//! Finds, makes, clears and deletes gates.
//!
//! Shards may lie on several nodes, so a gate is made in steps: the first shard, which settles a race,
//! then the others, then a mark that it is ready. Whoever finds no mark finishes the job.

use std::ops::Range;
use std::sync::LazyLock;

use super::link::{Link, Script};
use super::spec::{FORMAT, SPREAD, Spec};
use crate::{Error, Result};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/manage.lua")));

/// A shard's spec, whether it is ready, and whether it has any key at all.
type Found = (Option<String>, bool, bool);

fn run(link: &mut Link, op: &str, spec: &str, shards: Range<usize>) -> Result<Vec<Found>> {
    let calls: Vec<_> = shards
        .map(|shard| (shard, vec![op.as_bytes(), spec.as_bytes()]))
        .collect();
    let mut found = Vec::new();
    // A few at a time, so that each reply comes within the time-out.
    for calls in calls.chunks(SPREAD) {
        for reply in link
            .run(&SCRIPT, calls)
            .map_err(|error| link.explain(error))?
        {
            found.push(redis::from_redis_value(reply).map_err(|error| link.explain(error))?);
        }
    }
    Ok(found)
}

pub(super) fn refuse(link: &Link, problem: impl Into<String>) -> Error {
    Error::State {
        file: link.label(),
        problem: problem.into(),
    }
}

pub(super) fn no_such_gate(link: &Link) -> Error {
    refuse(link, "there is no such gate")
}

fn parse(link: &Link, text: &str) -> Result<Spec> {
    let value: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    if let Some(format) = value["format"]
        .as_u64()
        .filter(|format| *format != u64::from(FORMAT))
    {
        return Err(refuse(
            link,
            format!("this has format version {format}; upgrade bloomgate to use it"),
        ));
    }
    serde_json::from_value(value)
        .ok()
        .filter(Spec::is_sound)
        .ok_or_else(|| refuse(link, "its settings are damaged"))
}

fn finish(link: &mut Link, text: &str, is_ready: bool) -> Result<Spec> {
    let spec = parse(link, text)?;
    if !is_ready {
        run(link, "make", text, 1..spec.shards)?;
        run(link, "ready", "", 0..1)?;
    }
    Ok(spec)
}

pub(super) fn lost_settings(link: &Link) -> Error {
    Error::Forgotten {
        gate: link.label(),
        problem: "its settings are gone, as after an eviction".into(),
    }
}

/// `None` if there is no trace of the gate.
pub(super) fn find(link: &mut Link) -> Result<Option<Spec>> {
    let mut first = run(link, "find", "", 0..1)?.remove(0);
    if first.0.is_none()
        && run(link, "find", "", 1..SPREAD)?
            .iter()
            .any(|(.., has_keys)| *has_keys)
    {
        // Those are remains, unless someone has made the gate since the first look.
        first = run(link, "find", "", 0..1)?.remove(0);
        first.2 = true;
    }
    match first {
        (Some(text), is_ready, _) => finish(link, &text, is_ready).map(Some),
        (None, _, true) => Err(lost_settings(link)),
        (None, _, false) => Ok(None),
    }
}

/// The gate that is there afterwards, which is another client's if that one was first.
pub(super) fn make(link: &mut Link, spec: &Spec) -> Result<Spec> {
    let text = serde_json::to_string(spec).expect("a spec has only string keys");
    let (stored, is_ready, _) = run(link, "make", &text, 0..1)?.remove(0);
    finish(link, &stored.unwrap_or_default(), is_ready)
}

/// The gate's row record. A gate that has none takes `proposal`. `None` if there is no record, or no gate.
pub(super) fn row_record(link: &mut Link, proposal: Option<&str>) -> Result<Option<String>> {
    let mut arguments = vec!["row".as_bytes()];
    arguments.extend(proposal.map(str::as_bytes));
    let mut replies = link
        .run(&SCRIPT, &[(0, arguments)])
        .map_err(|error| link.explain(error))?;
    redis::from_redis_value(replies.remove(0)).map_err(|error| link.explain(error))
}

/// The spec from any shard that still has it, and whether any key is left.
fn remains(link: &mut Link) -> Result<(Option<String>, bool)> {
    let found = run(link, "find", "", 0..SPREAD)?;
    let has_keys = found.iter().any(|(.., has_keys)| *has_keys);
    Ok((found.into_iter().find_map(|(spec, ..)| spec), has_keys))
}

pub(super) fn clear(link: &mut Link) -> Result<()> {
    match remains(link)? {
        (Some(text), _) => run(link, "clear", &text, 0..parse(link, &text)?.shards).map(drop),
        (None, true) => Err(refuse(
            link,
            "its settings are gone, so it can only be deleted",
        )),
        (None, false) => Err(no_such_gate(link)),
    }
}

pub(super) fn delete(link: &mut Link) -> Result<()> {
    let shards = match remains(link)? {
        (Some(text), _) => {
            // Even a gate whose settings cannot be used can be removed.
            let shards =
                serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default()["shards"]
                    .as_u64();
            shards.map_or(SPREAD, |shards| shards.min(1 << 16) as usize)
        }
        (None, true) => SPREAD,
        (None, false) => return Err(no_such_gate(link)),
    };
    run(link, "delete", "", 1..shards.max(SPREAD))?;
    run(link, "delete", "", 0..1).map(drop)
}
