//! Embeddings from a column, a NumPy file or memory.

use super::matrix::Matrix;
use crate::engine::{Decision, Scan};
use crate::error::quoted;
use crate::key::{Value, View};
use crate::read::{Form, PACKED_FLOATS, Rows, Selector, Vectors};
use crate::{Dataset, Error, Result, Session};

/// Appends a cell's numbers: a list, or text such as `[0.1, 0.2]`. Fails with what is no number.
fn parse(value: Value, numbers: &mut Vec<f32>) -> Result<(), String> {
    if let Value::Text([PACKED_FLOATS, packed @ ..]) = value {
        let (floats, _) = packed.as_chunks();
        numbers.extend(floats.iter().map(|bytes| f32::from_le_bytes(*bytes)));
    } else if let View::List(items) = value.view() {
        for item in items {
            numbers.push(number_in(item).ok_or_else(|| item.to_string())?);
        }
    } else {
        let text = value.to_string();
        let words = text.split(|sign: char| "[](),;".contains(sign) || sign.is_whitespace());
        for word in words.filter(|word| !word.is_empty()) {
            numbers.push(word.parse().map_err(|_| word)?);
        }
    }
    Ok(())
}

fn number_in(item: Value) -> Option<f32> {
    let Value::Text(text) = item else { return None };
    std::str::from_utf8(text).ok()?.parse().ok()
}

/// The vectors of a chunk.
struct Parsed {
    numbers: Vec<f32>,
    /// For each row, how many of the numbers are its own, or the word that is no number.
    counts: Vec<Result<usize, String>>,
}

impl Parsed {
    fn of(cells: &[Value]) -> Self {
        let mut parsed = Self {
            numbers: Vec::new(),
            counts: Vec::new(),
        };
        for cell in cells {
            let before = parsed.numbers.len();
            let outcome = parse(*cell, &mut parsed.numbers);
            parsed
                .counts
                .push(outcome.and(Ok(parsed.numbers.len() - before)));
        }
        parsed
    }
}

impl Matrix {
    fn read_column(&mut self, dataset: &Dataset, column: &str, session: &Session) -> Result<()> {
        let selectors = [Selector {
            form: Form::Floats,
            ..Selector::one(column)
        }];
        // A field that is missing is reported as that, once the file has ended.
        let mut first_empty = None;
        let take = |rows: &Rows, parsed: Parsed| {
            self.make_room(parsed.numbers.len(), session)?;
            self.values.extend(parsed.numbers);
            for (row, count) in parsed.counts.into_iter().enumerate() {
                let count = count.map_err(|word| {
                    rows.error(
                        row,
                        format!(
                            "a vector is a list of numbers, and this has {}",
                            quoted(&word)
                        ),
                    )
                })?;
                if count > 0 {
                    self.check_dimensions(count)
                        .map_err(|problem| rows.error(row, problem))?;
                    self.measure().map_err(|problem| rows.error(row, problem))?;
                } else if first_empty.is_none() {
                    first_empty = Some(
                        rows.error(row, "this row has no vector; one of zeros matches nothing"),
                    );
                }
            }
            Ok(Decision::Next)
        };
        Scan::new(dataset, &selectors, session, "reading vectors")
            .run(|rows, _| Parsed::of(&rows.values[0]), take)?;
        match first_empty {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    #[cfg(not(feature = "npy"))]
    fn read_npy(&mut self, path: &std::path::Path, _session: &Session) -> Result<()> {
        let problem = "this needs the feature `npy` of the bloomgate crate";
        Err(Error::data(&path.display().to_string(), None, problem))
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
