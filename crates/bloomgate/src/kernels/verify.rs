//! The steps that compare texts.

use bloomgate_core::text::{Outline, Shingler};

use crate::gate::{Sketch, Sketcher};
use crate::jobs::{Dropped, Near, Prep};
use crate::key::{Encoder, Value};
use crate::read::ValueRows;
use crate::{Result, Session, Shingle};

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
    let (mut roots, slack) = (Vec::new(), Outline::slack(threshold));
    for size in sizes {
        let (first, mut groups) = (roots.len(), Vec::<Vec<usize>>::new());
        let rows = sketches(&packed[first..first + size], threshold, shingle);
        for (at, row) in rows.iter().enumerate() {
            let linked = groups.extract_if(.., |group| {
                group
                    .iter()
                    .any(|other| row.matches(&rows[*other], threshold, slack))
            });
            let join = |one: Vec<usize>, other: Vec<usize>| {
                let (mut larger, smaller) = if one.len() > other.len() {
                    (one, other)
                } else {
                    (other, one)
                };
                larger.extend(smaller);
                larger
            };
            let joined = linked.fold(vec![at], join);
            groups.push(joined);
        }
        roots.resize(first + size, 0);
        groups.iter().for_each(|group| {
            group
                .iter()
                .for_each(|at| roots[first + at] = first + group[0])
        });
    }
    roots
}

/// What `prep` drops of these packed rows, each with a number that is equal for equal shingle sets.
pub fn choose(
    rows: &[&[u8]],
    against: &[&[u8]],
    threshold: f64,
    shingle: Shingle,
) -> Result<Vec<(Dropped, u64)>> {
    let dataset = |rows: &[&[u8]]| {
        let mut collected = ValueRows::default();
        let write = |bytes, encoder: &mut Encoder| {
            encoder.value(Value::Nested(bytes));
            Ok::<_, crate::Error>(())
        };
        rows.iter()
            .try_for_each(|bytes| collected.push(|encoder| write(bytes, encoder)))
            .map(|()| collected.into_dataset("rows", Vec::new()))
    };
    let (near, against) = (
        Some(Near {
            threshold,
            shingle: Some(shingle),
        }),
        Some(dataset(against)?),
    );
    let prep = Prep {
        near,
        against,
        list_dropped: true,
        ..Prep::default()
    };
    let report = prep.run(
        &dataset(rows)?,
        &Session {
            threads: Some(1),
            ..Session::default()
        },
    )?;
    let mut shingler = Shingler::default();
    let identity = |row: &Dropped| {
        crate::Key::of(bytemuck::cast_slice(
            shingler.set(Value::Nested(rows[row.row as usize]), shingle),
        ))
        .to_bits() as u64
    };
    let identities: Vec<_> = report.dropped_rows.iter().map(identity).collect();
    Ok(report.dropped_rows.into_iter().zip(identities).collect())
}
