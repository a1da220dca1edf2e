//! The steps that compare texts.

use bloomgate_core::text::{Outline, Shingler};

use crate::gate::{Sketch, Sketcher};
use crate::jobs::{Dropped, Near, Prep};
use crate::key::{Encoder, Value};
use crate::read::ValueRows;
use crate::{Dataset, Key, Result, Session, Shingle};

/// A value as bytes that [`link`] and [`choose`] take.
pub fn pack(value: Value, encoder: &mut Encoder) -> Vec<u8> {
    encoder.clear();
    let list = encoder.open_list();
    encoder.value(value);
    encoder.close(list);
    match encoder.finish() {
        Value::Nested(bytes) => bytes.into(),
        _ => unreachable!("it is a list"),
    }
}

fn sketches(packed: &[&[u8]], threshold: f64, shingle: Shingle) -> Vec<Sketch> {
    Sketcher::new(threshold, shingle).sketch(packed.iter().map(|bytes| Value::Nested(bytes)))
}

/// For each of some packed rows, the position of one row of its group, the same for all rows that
/// verified matches connect. Only rows of one bucket are compared; `sizes` are those of the buckets.
///
/// A row stops at its first match in each group, so a bucket of near copies takes linear time.
pub fn link(packed: &[&[u8]], sizes: &[usize], threshold: f64, shingle: Shingle) -> Vec<usize> {
    let mut roots = Vec::new();
    for &size in sizes {
        let first = roots.len();
        let rows = sketches(&packed[first..first + size], threshold, shingle);
        roots.resize(first + size, 0);
        for group in groups(&rows, threshold) {
            for position in &group {
                roots[first + position] = first + group[0];
            }
        }
    }
    roots
}

/// The positions of the rows that matches connect.
fn groups(rows: &[Sketch], threshold: f64) -> Vec<Vec<usize>> {
    let slack = Outline::slack(threshold);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (position, row) in rows.iter().enumerate() {
        let is_linked = |group: &mut Vec<usize>| {
            group
                .iter()
                .any(|other| row.matches(&rows[*other], threshold, slack))
        };
        let mut joined = vec![position];
        for mut group in groups.extract_if(.., is_linked) {
            // The smaller group moves into the larger.
            if group.len() >= joined.len() {
                std::mem::swap(&mut group, &mut joined);
            }
            joined.extend(group);
        }
        groups.push(joined);
    }
    groups
}

fn dataset_of(packed: &[&[u8]]) -> Result<Dataset> {
    let mut rows = ValueRows::default();
    for bytes in packed {
        rows.push(|encoder| -> Result<()> {
            encoder.value(Value::Nested(bytes));
            Ok(())
        })?;
    }
    Ok(rows.into_dataset("rows", Vec::new()))
}

/// What `prep` drops of these packed rows, each with a number that is equal for equal shingle sets.
pub fn choose(
    rows: &[&[u8]],
    against: &[&[u8]],
    threshold: f64,
    shingle: Shingle,
) -> Result<Vec<(Dropped, u64)>> {
    let prep = Prep {
        near: Some(Near {
            threshold,
            shingle: Some(shingle),
        }),
        against: Some(dataset_of(against)?),
        list_dropped: true,
        ..Prep::default()
    };
    let report = prep.run(
        &dataset_of(rows)?,
        &Session {
            threads: Some(1),
            ..Session::default()
        },
    )?;
    let mut shingler = Shingler::default();
    let mut chosen = Vec::new();
    for dropped in report.dropped_rows {
        let set = shingler.set(Value::Nested(rows[dropped.row as usize]), shingle);
        chosen.push((dropped, Key::of(bytemuck::cast_slice(set)).to_bits() as u64));
    }
    Ok(chosen)
}
