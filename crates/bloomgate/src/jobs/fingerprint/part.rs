//! A fingerprint in parts that can be made anywhere and added up.

use serde::{Deserialize, Serialize};

use super::content::{ColumnSums, Sum, WAYS};
use super::overlap::occurrence;
use super::saved::{Content, Print, SAMPLE_SIZE};
use super::{Form, Subject, schema};
use crate::Key;
use crate::key::{Encoder, Matcher, Value};
use crate::levels::keep_smallest;

/// What some rows add to a fingerprint.
#[derive(Default, Serialize, Deserialize)]
pub struct FingerprintPart {
    rows: u64,
    sums: [Sum; 4],
    columns: ColumnSums,
    samples: [Vec<u64>; 4],
}

impl FingerprintPart {
    /// Adds rows, and returns their keys in each of the first `ways` ways: 1 for a digest, 4 to compare or save.
    pub fn add_rows(&mut self, rows: &[Value], ways: usize) -> Vec<Vec<Key>> {
        let (mut matcher, mut encoder) = (Matcher::default(), Encoder::default());
        self.rows += rows.len() as u64;
        self.columns.merge(ColumnSums::of(
            if ways > 1 { rows } else { &[] },
            &mut matcher,
        ));
        let add = |(way, sum): (&super::content::Way, &mut Sum)| {
            let keyed = rows.iter().filter(|row| !row.is_blank());
            let keys: Vec<_> = keyed
                .map(|row| way.key(*row, &mut matcher, &mut encoder))
                .collect();
            sum.add(&keys);
            keys
        };
        WAYS.iter()
            .zip(&mut self.sums)
            .take(ways)
            .map(add)
            .collect()
    }

    /// Adds to the samples a key of one way, with the number of its copies in the whole dataset.
    pub fn add_key(&mut self, way: usize, key: Key, copies: u64) {
        for copy in 0..copies {
            self.samples[way].push(occurrence(key, copy));
            if self.samples[way].len() > 8 * SAMPLE_SIZE {
                keep_smallest(&mut self.samples[way], SAMPLE_SIZE);
            }
        }
    }

    /// Adds another part.
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.columns.merge(other.columns);
        for ((sum, sample), (part, more)) in self
            .sums
            .iter_mut()
            .zip(&mut self.samples)
            .zip(other.sums.iter().zip(other.samples))
        {
            *sum = Sum {
                rows: sum.rows + part.rows,
                keys: sum.keys.wrapping_add(part.keys),
            };
            sample.extend(more);
            keep_smallest(sample, SAMPLE_SIZE);
        }
    }

    /// The whole as a saved fingerprint, and as the bytes of its file.
    pub fn finish(
        mut self,
        name: &str,
        columns: &[String],
        fields: &[String],
    ) -> (Subject, Vec<u8>) {
        self.merge(Self::default());
        let cells = self.columns.digest();
        let (
            Self {
                rows,
                sums,
                samples,
                ..
            },
            schema_of_all,
        ) = (
            self,
            schema(if fields.is_empty() { columns } else { fields }),
        );
        let content = Content {
            rows,
            schema: schema_of_all,
            fields: schema(fields),
            columns: cells,
            sums,
            samples,
        };
        let print = Print {
            digest: None,
            content: Some(content),
        };
        let bytes = print.to_bytes();
        (
            Subject {
                name: name.into(),
                form: Form::Saved(Box::new(print), None),
            },
            bytes,
        )
    }
}
