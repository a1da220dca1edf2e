//! Rules out most pairs on a few dimensions, and never a true match.
//!
//! Unit vectors have a cosine of c when their squared distance is 2 − 2c, and the distance over
//! some of the dimensions is at most the distance over all. So only the dimensions that vary most
//! are multiplied.

use super::matrix::Matrix;

/// Covers the rounding of sums in 32 bits.
const ROUNDING: f32 = 2e-4;
/// Scoring a pair costs about this many times what one of its dimensions does in a block.
const SCORING_COST: f64 = 40.0;
/// Each row of the sample is paired with this many rows after it.
const PARTNERS: usize = 16;
/// The pairs from which the spread of a dimension is judged.
const SPREAD_PAIRS: usize = 256;

pub(super) struct Screen {
    dimensions: Vec<usize>,
    /// The squared distance at the threshold.
    reach: f32,
}

#[derive(Clone, Copy)]
struct RowPair {
    one: u64,
    other: u64,
}

impl RowPair {
    fn all_in(sample: &[u64]) -> Vec<Self> {
        let mut pairs = Vec::new();
        for step in 1..sample.len().min(PARTNERS + 1) {
            for (&one, &other) in sample.iter().zip(&sample[step..]) {
                pairs.push(Self { one, other });
            }
        }
        pairs
    }

    /// What one dimension adds to the pair's squared distance.
    fn gap(self, matrix: &Matrix, dimension: usize) -> f32 {
        (matrix.unit(self.one, dimension) - matrix.unit(self.other, dimension)).powi(2)
    }

    /// How many of `dimensions`, from the first, it takes to rule the pair out.
    fn dimensions_needed(self, matrix: &Matrix, dimensions: &[usize], reach: f32) -> usize {
        let mut distance = 0.0;
        for (used, &dimension) in dimensions.iter().enumerate() {
            distance += self.gap(matrix, dimension);
            if distance > reach {
                return used + 1;
            }
        }
        dimensions.len() + 1
    }
}

impl Screen {
    /// Tries pairs among `sample` to see how many dimensions pay. The choice changes only the speed.
    pub(super) fn new(matrix: &Matrix, sample: &[u64], threshold: f64) -> Self {
        let reach = (2.0 - 2.0 * threshold) as f32;
        let pairs = RowPair::all_in(sample);
        let spreads = Vec::from_fn(matrix.dimensions, |dimension| -> f32 {
            pairs
                .iter()
                .take(SPREAD_PAIRS)
                .map(|pair| pair.gap(matrix, dimension))
                .sum()
        });
        let mut dimensions: Vec<usize> = (0..matrix.dimensions).collect();
        dimensions.sort_by(|&one, &other| spreads[other].total_cmp(&spreads[one]));

        let needs: Vec<usize> = pairs
            .iter()
            .map(|pair| pair.dimensions_needed(matrix, &dimensions, reach))
            .collect();
        let cost = |&count: &usize| {
            let passing = needs.iter().filter(|&&need| need > count).count();
            let share_passing = passing as f64 / needs.len().max(1) as f64;
            (count as f64 + share_passing * SCORING_COST * matrix.dimensions as f64) as u64
        };
        let best = (1..=matrix.dimensions)
            .step_by(4)
            .min_by_key(cost)
            .unwrap_or(1);
        // Half as many again are taken, since pairs that are rare in the sample still add up.
        dimensions.truncate(best + best / 2);
        Self { dimensions, reach }
    }

    /// The length of what is multiplied.
    pub(super) fn width(&self) -> usize {
        self.dimensions.len() + 1
    }

    fn numbers(&self, matrix: &Matrix, row: u64) -> impl Iterator<Item = f32> {
        self.dimensions
            .iter()
            .map(move |&dimension| matrix.unit(row, dimension))
    }

    fn half_square(&self, matrix: &Matrix, row: u64) -> f32 {
        self.numbers(matrix, row)
            .map(|number| number.powi(2))
            .sum::<f32>()
            / 2.0
    }

    /// A row as a member of the pool.
    pub(super) fn member(&self, matrix: &Matrix, row: u64) -> impl Iterator<Item = f32> {
        self.numbers(matrix, row)
            .chain([-self.half_square(matrix, row)])
    }

    /// A row as a query. Its product with a member is its own half square less half their squared
    /// distance.
    pub(super) fn query(&self, matrix: &Matrix, row: u64) -> impl Iterator<Item = f32> {
        self.numbers(matrix, row).chain([1.0])
    }

    /// The least product of a query with a member that it matches.
    pub(super) fn floor(&self, matrix: &Matrix, row: u64) -> f32 {
        self.half_square(matrix, row) - self.reach / 2.0 - ROUNDING
    }
}
