//! Embeddings from a column, a NumPy file or memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bloomgate_core::cosine::dot;
use npyz::half::f16;
use npyz::{DType, NpyHeader, Order};

use super::Vectors;
use crate::engine::{Decision, Ledger, Scan};
use crate::error::{InFile, quoted};
use crate::key::Value;
use crate::read::{PACKED_FLOATS, Rows, Selector};
use crate::{Dataset, Error, Result, Session};

const MOST_DIMENSIONS: usize = 65_536;

/// The vectors of all rows.
#[derive(Default)]
pub(super) struct Matrix {
    pub(super) dimensions: usize,
    values: Vec<f32>,
    /// Each one's Euclidean length.
    pub(super) lengths: Vec<f64>,
    /// For each dataset, its vectors that can match nothing.
    pub(super) zero_vectors: Vec<u64>,
}

/// Appends a cell's numbers: a list, or text such as `[0.1, 0.2]`. Fails with what is no number.
fn parse(value: Value, numbers: &mut Vec<f32>) -> Result<(), String> {
    match value {
        Value::Text([PACKED_FLOATS, packed @ ..]) => numbers.extend(
            packed
                .as_chunks()
                .0
                .iter()
                .map(|bytes| f32::from_le_bytes(*bytes)),
        ),
        Value::Nested(_) if let crate::key::View::List(items) = value.view() => {
            for item in items {
                let number = if let Value::Text(text) = item {
                    std::str::from_utf8(text)
                        .ok()
                        .and_then(|text| text.parse().ok())
                } else {
                    None
                };
                numbers.push(number.ok_or_else(|| item.to_string())?);
            }
        }
        _ => {
            for word in value
                .to_string()
                .split(|sign: char| "[](),;".contains(sign) || sign.is_whitespace())
                .filter(|word| !word.is_empty())
            {
                numbers.push(word.parse().map_err(|_| word)?);
            }
        }
    }
    Ok(())
}

impl Matrix {
    pub(super) fn vector(&self, row: u64) -> &[f32] {
        &self.values[row as usize * self.dimensions..][..self.dimensions]
    }

    fn check_dimensions(&mut self, dimensions: usize) -> Result<(), String> {
        if !(1..=MOST_DIMENSIONS).contains(&dimensions) {
            return Err(format!(
                "a vector has 1 to {MOST_DIMENSIONS} numbers, not {dimensions}"
            ));
        }
        match std::mem::replace(&mut self.dimensions, dimensions) {
            before if before == 0 || before == dimensions => Ok(()),
            before => Err(format!(
                "this vector's length is {dimensions}, and that of those before it is {before}"
            )),
        }
    }

    fn make_room(&mut self, values: usize, session: &Session) -> Result<()> {
        let (bytes, cap) = (
            4 * (self.values.len() as u64).saturating_add(values as u64),
            session.memory_cap(),
        );
        if bytes > cap {
            return Err(Error::options(format!(
                "vectors are held in memory, and these need over {cap} bytes; raise --memory"
            )));
        }
        bloomgate_core::reserve_large(&mut self.values, values);
        Ok(())
    }

    /// Takes note of the next vector among the values.
    fn measure(&mut self) -> Result<(), String> {
        let vector = self.vector(self.lengths.len() as u64);
        let length = dot(vector, vector).sqrt();
        self.lengths.push(length);
        if length.is_finite() {
            Ok(())
        } else {
            Err("this vector has a NaN or an infinity".into())
        }
    }

    fn read_column(
        &mut self,
        dataset: &Dataset,
        column: &str,
        session: &Session,
    ) -> Result<Ledger> {
        let selectors = [Selector {
            form: crate::read::Form::Floats,
            ..Selector::one(column)
        }];
        let read = |rows: &Rows, _: &mut _| {
            let mut numbers = Vec::new();
            let ends: Vec<_> = rows.values[0]
                .iter()
                .map(|value| parse(*value, &mut numbers).map(|()| numbers.len()))
                .collect();
            (numbers, ends)
        };
        // A field that is missing is reported as that, once the file has ended.
        let mut first_empty = None;
        let ledger = Scan::new(dataset, &selectors, session, "reading vectors").run(
            read,
            |rows, (numbers, ends)| {
                self.make_room(numbers.len(), session)?;
                self.values.extend(numbers);
                let mut start = 0;
                for (row, end) in ends.into_iter().enumerate() {
                    let end = end.map_err(|word| {
                        rows.error(
                            row,
                            format!(
                                "a vector is a list of numbers, and this has {}",
                                quoted(&word)
                            ),
                        )
                    })?;
                    match end - std::mem::replace(&mut start, end) {
                        0 => drop(first_empty.get_or_insert_with(|| {
                            rows.error(row, "this row has no vector; one of zeros matches nothing")
                        })),
                        length => self
                            .check_dimensions(length)
                            .and_then(|()| self.measure())
                            .map_err(|problem| rows.error(row, problem))?,
                    }
                }
                Ok(Decision::Next)
            },
        )?;
        first_empty.map_or(Ok(ledger), Err)
    }

    fn read_npy(&mut self, path: &Path, session: &Session) -> Result<()> {
        let refuse = |problem: String| Error::data(&path.display().to_string(), None, problem);
        let file = File::open(path).in_file(path.display())?;
        let (size, mut file) = (
            file.metadata().in_file(path.display())?.len(),
            BufReader::with_capacity(1 << 20, file),
        );
        let header = NpyHeader::from_reader(file.by_ref().take(1 << 16))
            .map_err(|error| refuse(format!("this is no NumPy file: {error}")))?;
        let (&[rows, dimensions], DType::Plain(kind)) = (header.shape(), header.dtype()) else {
            return Err(refuse(format!(
                "vectors are an array of two dimensions, and this has the shape {:?}",
                header.shape()
            )));
        };
        self.check_dimensions(dimensions as usize).map_err(refuse)?;
        if rows
            .saturating_mul(dimensions)
            .saturating_mul(kind.size_field())
            > size
        {
            return Err(refuse("this is cut short".into()));
        }
        self.make_room((rows * dimensions) as usize, session)?;
        let (start, order, file) = (
            self.values.len(),
            header.order(),
            npyz::NpyFile::with_header(header, file),
        );
        let mut take = |value: io::Result<f32>| value.map(|value| self.values.push(value));
        let wrong_kind = |_| {
            refuse(format!(
                "vectors are f16, f32 or f64, and this holds {kind}"
            ))
        };
        match kind.size_field() {
            2 => file
                .data::<f16>()
                .map_err(wrong_kind)?
                .try_for_each(|value| take(value.map(f32::from))),
            8 => file
                .data::<f64>()
                .map_err(wrong_kind)?
                .try_for_each(|value| take(value.map(|value| value as f32))),
            _ => file.data::<f32>().map_err(wrong_kind)?.try_for_each(take),
        }
        .map_err(|error| refuse(format!("this is cut short: {error}")))?;
        if order == Order::Fortran {
            let (by_column, rows) = (self.values.split_off(start), rows as usize);
            self.values
                .extend((0..rows).flat_map(|row| by_column[row..].iter().step_by(rows)));
        }
        Ok(())
    }

    /// Adds the vectors of a dataset that has `rows` rows.
    pub(super) fn append(&mut self, dataset: &Dataset, rows: u64, session: &Session) -> Result<()> {
        let first = self.lengths.len();
        let name = match &dataset.vectors {
            None => {
                let problem = format!(
                    "{} has no vectors; name a field or a .npy file for each dataset",
                    dataset.name()
                );
                return Err(Error::options(problem));
            }
            Some(Vectors::Column(column)) => {
                self.read_column(dataset, column, session)?;
                dataset.name()
            }
            Some(Vectors::Npy(path)) => {
                let read = self.read_npy(path, session);
                dataset.check_unchanged()?;
                read?;
                path.display().to_string()
            }
            Some(Vectors::Memory(values, dimensions)) => {
                let name = format!("the vectors of {}", dataset.name());
                if !values.is_empty() {
                    self.check_dimensions(*dimensions)
                        .map_err(|problem| Error::data(&name, None, problem))?;
                    self.make_room(values.len(), session)?;
                    self.values
                        .extend(&values[..values.len() / dimensions * dimensions]);
                }
                name
            }
        };
        let count = self.values.len() / self.dimensions.max(1) - first;
        // A column's vectors were measured as they were read.
        for row in self.lengths.len() - first..count {
            self.measure()
                .map_err(|problem| Error::data(&name, None, format!("row {row}: {problem}")))?;
        }
        if count as u64 != rows {
            let problem = format!(
                "there are {count} vectors, and {} has {rows} rows",
                dataset.name()
            );
            return Err(Error::data(&name, None, problem));
        }
        let zeros = self.lengths[first..]
            .iter()
            .filter(|length| **length == 0.0)
            .count();
        self.zero_vectors.push(zeros as u64);
        Ok(())
    }
}
