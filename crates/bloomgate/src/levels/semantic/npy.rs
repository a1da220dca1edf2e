//! Embeddings from a NumPy file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::half::f16;
use npyz::{DType, NpyFile, NpyHeader, Order};

use super::matrix::Matrix;
use crate::error::InFile;
use crate::{Error, Result, Session};

/// A damaged file may claim a header of any length.
const LONGEST_NPY_HEADER: u64 = 1 << 16;

impl Matrix {
    pub(super) fn read_npy(&mut self, path: &Path, session: &Session) -> Result<()> {
        let refuse = |problem: String| Error::data(&path.display().to_string(), None, problem);
        let file = File::open(path).in_file(path.display())?;
        let size = file.metadata().in_file(path.display())?.len();
        let mut file = BufReader::with_capacity(1 << 20, file);
        let header = NpyHeader::from_reader(file.by_ref().take(LONGEST_NPY_HEADER))
            .map_err(|error| refuse(format!("this is no NumPy file: {error}")))?;
        let (&[rows, dimensions], DType::Plain(kind)) = (header.shape(), header.dtype()) else {
            let shape = header.shape();
            return Err(refuse(format!(
                "vectors are an array of two dimensions, and this has the shape {shape:?}"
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

        let start = self.values.len();
        let is_by_column = header.order() == Order::Fortran;
        let file = NpyFile::with_header(header, file);
        let wrong_kind = |_| {
            refuse(format!(
                "vectors are f16, f32 or f64, and this holds {kind}"
            ))
        };
        let read = match kind.size_field() {
            2 => self.extend(file.data::<f16>().map_err(wrong_kind)?, f32::from),
            8 => self.extend(file.data::<f64>().map_err(wrong_kind)?, |value| {
                value as f32
            }),
            _ => self.extend(file.data::<f32>().map_err(wrong_kind)?, |value| value),
        };
        read.map_err(|error| refuse(format!("this is cut short: {error}")))?;
        if is_by_column {
            let by_column = self.values.split_off(start);
            for row in 0..rows as usize {
                self.values
                    .extend(by_column[row..].iter().step_by(rows as usize));
            }
        }
        Ok(())
    }

    fn extend<T>(
        &mut self,
        values: impl Iterator<Item = io::Result<T>>,
        convert: impl Fn(T) -> f32,
    ) -> io::Result<()> {
        for value in values {
            self.values.push(convert(value?));
        }
        Ok(())
    }
}
