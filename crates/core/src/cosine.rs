//! Embeddings, and blocked multiplication of many with many.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

/// The vectors that lie side by side in a panel.
pub const LANES: usize = 16;
/// The queries that are multiplied with a panel at once. More would not fit AVX2's registers.
pub const QUERIES: usize = 6;

/// The dot product, summed in one fixed order so that it is the same on every machine.
pub fn dot(one: &[f32], other: &[f32]) -> f64 {
    let ((eights, rest), (other_eights, other_rest)) =
        (one.as_chunks::<8>(), other.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (one, other) in eights.iter().zip(other_eights) {
        (0..8).for_each(|at| sums[at] += f64::from(one[at]) * f64::from(other[at]));
    }
    sums.into_iter()
        .chain(
            rest.iter()
                .zip(other_rest)
                .map(|(a, b)| f64::from(*a) * f64::from(*b)),
        )
        .sum()
}

/// Vectors in panels of sixteen, dimension by dimension, so that one multiplication serves them all.
#[derive(Clone)]
pub struct Panels {
    dimensions: usize,
    values: Vec<[f32; LANES]>,
    count: usize,
}

impl Panels {
    /// None yet.
    pub fn new(dimensions: usize) -> Self {
        Self {
            dimensions,
            values: Vec::new(),
            count: 0,
        }
    }

    /// Adds a vector.
    pub fn push(&mut self, vector: impl IntoIterator<Item = f32>) {
        let start = self.count / LANES * self.dimensions;
        self.values.resize(start + self.dimensions, [0.0; LANES]);
        self.values[start..]
            .iter_mut()
            .zip(vector)
            .for_each(|(lanes, value)| lanes[self.count % LANES] = value);
        self.count += 1;
    }

    /// The number of vectors.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `found(query, vector, product)` for each product that reaches its query's floor, and takes
    /// what it returns as the new floor. A query meets the vectors in order.
    pub fn multiply(
        &self,
        queries: &[f32],
        floors: &mut [f32],
        found: &mut dyn FnMut(usize, usize, f32) -> f32,
    ) {
        // A tile stays in the cache while every query passes over it.
        let tile = (8192 / self.dimensions).max(1);
        let blocks = queries.chunks(QUERIES * self.dimensions).map(|block| {
            let value = |at: usize, query: usize| {
                block
                    .get(query * self.dimensions + at)
                    .copied()
                    .unwrap_or(0.0)
            };
            (0..self.dimensions)
                .map(|at| std::array::from_fn(|query| value(at, query)))
                .collect::<Vec<[f32; QUERIES]>>()
        });
        let blocks: Vec<_> = blocks.collect();
        dispatch!(Level::new(), simd => for (number, panels) in self.values.chunks(tile * self.dimensions).enumerate() {
            for ((first, block), floors) in (0..).step_by(QUERIES).zip(&blocks).zip(floors.chunks_mut(QUERIES)) {
                if floors.iter().all(|floor| *floor == f32::INFINITY) {
                    continue;
                }
                for (at, panel) in panels.chunks_exact(self.dimensions).enumerate() {
                    let (products, start) = (products(simd, block, panel), (number * tile + at) * LANES);
                    for (query, (floor, products)) in floors.iter_mut().zip(products).enumerate() {
                        if products.simd_ge(*floor).any_true() {
                            for (vector, product) in (start..self.count).zip(products.to_array()) {
                                if product >= *floor {
                                    *floor = found(first + query, vector, product);
                                }
                            }
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn products<S: Simd>(
    simd: S,
    block: &[[f32; QUERIES]],
    panel: &[[f32; LANES]],
) -> [f32x16<S>; QUERIES] {
    let mut sums = [f32x16::splat(simd, 0.0); QUERIES];
    for (queries, lanes) in block.iter().zip(panel) {
        let lanes = f32x16::load_array_ref(simd, lanes);
        for at in 0..QUERIES {
            sums[at] = lanes.mul_add_precise(queries[at], sums[at]);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panels_give_the_plain_products() {
        let vector = |number: usize| {
            (0..300)
                .map(move |at| ((number * 31 + at * at) % 17) as f32 - 8.0)
                .collect::<Vec<_>>()
        };
        let (mut panels, mut found) = (Panels::new(300), Vec::new());
        (0..500).for_each(|number| panels.push(vector(number)));
        panels.multiply(
            &(0..8).flat_map(vector).collect::<Vec<_>>(),
            &mut [10.0; 8],
            &mut |query, at, product| {
                found.push((query, at, f64::from(product)));
                10.0
            },
        );
        found.sort_by_key(|&(query, at, _)| (query, at));
        let plain = (0..8).flat_map(|query| {
            (0..500).map(move |at| (query, at, dot(&vector(query), &vector(at))))
        });
        assert_eq!(
            found,
            plain
                .filter(|(.., product)| *product >= 10.0)
                .collect::<Vec<_>>()
        );
    }
}
