//! A fingerprint in parts that can be made anywhere and added up.

use serde::{Deserialize, Serialize};

use super::Subject;
use super::content::{ColumnSums, Sum, WAYS, schema};
use super::overlap::{add_to_sample, occurrence};
use super::saved::{Content, Print, SAMPLE_SIZE};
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
        let mut matcher = Matcher::default();
        let mut encoder = Encoder::default();
        self.rows += rows.len() as u64;
        if ways > 1 {
            self.columns.merge(ColumnSums::of(rows, &mut matcher));
        }
        let mut keys_by_way = Vec::new();
        for (way, sum) in WAYS.iter().zip(&mut self.sums).take(ways) {
            let keyed = rows.iter().filter(|row| !row.is_blank());
            let keys: Vec<Key> = keyed
                .map(|row| way.key(*row, &mut matcher, &mut encoder))
                .collect();
            sum.add(&keys);
            keys_by_way.push(keys);
        }
        keys_by_way
    }

    /// Adds to the samples a key of one way, with the number of its copies in the whole dataset.
    pub fn add_key(&mut self, way: usize, key: Key, copies: u64) {
        for copy in 0..copies {
            add_to_sample(&mut self.samples[way], occurrence(key, copy));
        }
    }

    /// Adds another part.
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.columns.merge(other.columns);
        for (sum, more) in self.sums.iter_mut().zip(other.sums) {
            sum.merge(more);
        }
        for (sample, more) in self.samples.iter_mut().zip(other.samples) {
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
        for sample in &mut self.samples {
            keep_smallest(sample, SAMPLE_SIZE);
        }
        let content = Content {
            rows: self.rows,
            schema: schema(if fields.is_empty() { columns } else { fields }),
            fields: schema(fields),
            columns: self.columns.digest(),
            sums: self.sums,
            samples: self.samples,
        };
        let print = Print {
            digest: None,
            content: Some(content),
        };
        let bytes = print.to_bytes();
        (Subject::saved(name, print, None), bytes)
    }
}
