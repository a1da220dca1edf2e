//! Rules out most pairs on a few dimensions, and never a true match.
//!
//! Unit vectors have a cosine of c when their squared distance is 2 − 2c, and the distance over some
//! of the dimensions is at most that over all. So only those that vary most are multiplied.

use super::load::Matrix;

/// Covers the rounding of sums in 32 bits.
const ROUNDING: f32 = 2e-4;
/// Scoring a pair costs about this many times what one of its dimensions does in a block.
const SCORING_COST: f64 = 40.0;

pub(super) struct Screen {
    dimensions: Vec<usize>,
    /// The squared distance at the threshold.
    reach: f32,
}

impl Screen {
    /// Tries pairs among `sample` to see how many dimensions pay. The choice changes only the speed.
    pub(super) fn new(matrix: &Matrix, sample: &[u64], threshold: f64) -> Self {
        let reach = (2.0 - 2.0 * threshold) as f32;
        let pairs =
            || (1..sample.len().min(17)).flat_map(|step| sample.iter().zip(&sample[step..]));
        let gap = |(one, other): (&u64, &u64), at: usize| {
            (unit(matrix, *one, at) - unit(matrix, *other, at)).powi(2)
        };
        let mut spreads: Vec<_> = (0..matrix.dimensions)
            .map(|at| (pairs().take(256).map(|pair| gap(pair, at)).sum::<f32>(), at))
            .collect();
        spreads.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut dimensions: Vec<_> = spreads.into_iter().map(|(_, at)| at).collect();
        // For each pair, the dimensions that it takes to rule it out.
        let needs = pairs().map(|pair| {
            let distances = dimensions.iter().scan(0.0, |sum, at| {
                *sum += gap(pair, *at);
                Some(*sum)
            });
            distances.take_while(|distance| *distance <= reach).count() + 1
        });
        let needs: Vec<_> = needs.collect();
        let passing = |count: usize| {
            (needs.iter().filter(|need| **need > count).count() as f64) / needs.len().max(1) as f64
        };
        let cost = |count: &usize| {
            (*count as f64 + passing(*count) * SCORING_COST * matrix.dimensions as f64) as u64
        };
        // With half as many again, since pairs that are rare in the sample still add up.
        let best = (1..=matrix.dimensions)
            .step_by(4)
            .min_by_key(cost)
            .unwrap_or(1);
        dimensions.truncate(best + best / 2);
        Self { dimensions, reach }
    }

    /// The length of what is multiplied.
    pub(super) fn width(&self) -> usize {
        self.dimensions.len() + 1
    }

    fn half_square(&self, matrix: &Matrix, row: u64) -> f32 {
        self.dimensions
            .iter()
            .map(|at| unit(matrix, row, *at).powi(2))
            .sum::<f32>()
            / 2.0
    }

    /// A row as a member of the pool.
    pub(super) fn member(&self, matrix: &Matrix, row: u64) -> impl Iterator<Item = f32> {
        self.dimensions
            .iter()
            .map(move |at| unit(matrix, row, *at))
            .chain([-self.half_square(matrix, row)])
    }

    /// A row as a query. Its product with a member is its own half square less half their squared distance.
    pub(super) fn query(&self, matrix: &Matrix, row: u64) -> impl Iterator<Item = f32> {
        self.dimensions
            .iter()
            .map(move |at| unit(matrix, row, *at))
            .chain([1.0])
    }

    /// The least product of a query with a member that it matches.
    pub(super) fn floor(&self, matrix: &Matrix, row: u64) -> f32 {
        self.half_square(matrix, row) - self.reach / 2.0 - ROUNDING
    }
}

pub(super) fn unit(matrix: &Matrix, row: u64, at: usize) -> f32 {
    (f64::from(matrix.vector(row)[at]) / matrix.lengths[row as usize]) as f32
}
