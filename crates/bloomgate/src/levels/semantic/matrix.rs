//! The vectors of all rows, in memory.

use bloomgate_core::cosine::dot;

use crate::message::message;
use crate::{Error, Hint, Result, Session};

const MOST_DIMENSIONS: usize = 65_536;

#[derive(Default)]
pub(super) struct Matrix {
    pub(super) dimensions: usize,
    /// Row after row.
    pub(super) values: Vec<f32>,
    /// Each vector's Euclidean length.
    pub(super) lengths: Vec<f64>,
    /// For each dataset, its vectors that can match nothing.
    pub(super) zero_vectors: Vec<u64>,
}

impl Matrix {
    pub(super) fn vector(&self, row: u64) -> &[f32] {
        &self.values[row as usize * self.dimensions..][..self.dimensions]
    }

    /// One number of the row's vector, scaled so that the vector's length is 1.
    pub(super) fn unit(&self, row: u64, dimension: usize) -> f32 {
        (f64::from(self.vector(row)[dimension]) / self.lengths[row as usize]) as f32
    }

    /// Equal vectors give exactly 1.
    pub(super) fn cosine(&self, one: u64, other: u64) -> f64 {
        const STEPS: f64 = 1e12;
        let lengths = self.lengths[one as usize] * self.lengths[other as usize];
        let cosine = dot(self.vector(one), self.vector(other)) / lengths;
        (cosine * STEPS).round().min(STEPS) / STEPS
    }

    /// Takes the number of dimensions, which must be that of the vectors before.
    pub(super) fn check_dimensions(&mut self, dimensions: usize) -> Result<(), String> {
        if !(1..=MOST_DIMENSIONS).contains(&dimensions) {
            return Err(format!(
                "a vector has 1 to {MOST_DIMENSIONS} numbers, not {dimensions}"
            ));
        }
        let before = std::mem::replace(&mut self.dimensions, dimensions);
        if before != 0 && before != dimensions {
            return Err(format!(
                "this vector's length is {dimensions}, and that of those before it is {before}"
            ));
        }
        Ok(())
    }

    pub(super) fn make_room(&mut self, values: usize, session: &Session) -> Result<()> {
        let all_values = (self.values.len() as u64).saturating_add(values as u64);
        let cap = session.memory_cap();
        if all_values.saturating_mul(size_of::<f32>() as u64) > cap {
            let problem =
                format!("vectors are held in memory, and these need over {cap} bytes; raise ");
            return Err(Error::options(message![problem, Hint::Option("memory")]));
        }
        bloomgate_core::reserve_large(&mut self.values, values);
        Ok(())
    }

    /// Notes the length of the next vector among the values.
    pub(super) fn measure(&mut self) -> Result<(), String> {
        let vector = self.vector(self.lengths.len() as u64);
        let length = dot(vector, vector).sqrt();
        self.lengths.push(length);
        if !length.is_finite() {
            return Err("this vector has a NaN or an infinity".into());
        }
        Ok(())
    }
}
