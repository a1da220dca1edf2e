//! Embeddings, and blocked multiplication of many with many.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

/// The vectors that lie side by side in a panel.
pub const LANES: usize = 16;
/// The queries that are multiplied with a panel at once. More would not fit AVX2's registers.
pub const QUERIES: usize = 6;
/// The values of each lane in a tile: the panels that stay in the cache while every query passes
/// over them.
const TILE_DEPTH: usize = 8192;

/// Up to [`QUERIES`] queries, dimension by dimension, and zeros for those that are lacking.
type Block = [[f32; QUERIES]];
/// Up to [`LANES`] vectors, dimension by dimension, and zeros for those that are lacking.
type Panel = [[f32; LANES]];

/// The dot product, summed in one fixed order so that it is the same on every machine.
pub fn dot(one: &[f32], other: &[f32]) -> f64 {
    const SUMS: usize = 8;
    let (groups, rest) = one.as_chunks::<SUMS>();
    let (other_groups, other_rest) = other.as_chunks::<SUMS>();
    let mut sums = [0.0; SUMS];
    for (group, other_group) in groups.iter().zip(other_groups) {
        for at in 0..SUMS {
            sums[at] += f64::from(group[at]) * f64::from(other_group[at]);
        }
    }
    let last_products = rest
        .iter()
        .zip(other_rest)
        .map(|(&value, &other_value)| f64::from(value) * f64::from(other_value));
    sums.into_iter().chain(last_products).sum()
}

/// Vectors in panels of sixteen, dimension by dimension, so that one multiplication serves a whole
/// panel.
#[derive(Clone)]
pub struct Panels {
    dimensions: usize,
    values: Vec<[f32; LANES]>,
    count: usize,
}

impl Panels {
    /// An empty list of vectors that have so many dimensions.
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
        let lane = self.count % LANES;
        for (lanes, value) in self.values[start..].iter_mut().zip(vector) {
            lanes[lane] = value;
        }
        self.count += 1;
    }

    /// The number of vectors.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Calls `found(query, vector, product)` for each product that reaches its query's floor, and
    /// takes what `found` returns as the new floor. A query meets the vectors in order.
    pub fn multiply(
        &self,
        queries: &[f32],
        floors: &mut [f32],
        found: &mut dyn FnMut(usize, usize, f32) -> f32,
    ) {
        let panels_per_tile = (TILE_DEPTH / self.dimensions).max(1);
        let blocks: Vec<_> = queries
            .chunks(QUERIES * self.dimensions)
            .map(|queries| self.block_of(queries))
            .collect();
        dispatch!(Level::new(), simd => {
            let tiles = self.values.chunks(panels_per_tile * self.dimensions);
            for (tile_number, tile) in tiles.enumerate() {
                let blocks_with_floors = blocks.iter().zip(floors.chunks_mut(QUERIES));
                for (block_number, (block, floors)) in blocks_with_floors.enumerate() {
                    let corner = Corner {
                        query: block_number * QUERIES,
                        vector: tile_number * panels_per_tile * LANES,
                    };
                    self.multiply_tile(simd, block, tile, corner, floors, found);
                }
            }
        });
    }

    /// Turns queries that lie one after another into a [`Block`].
    fn block_of(&self, queries: &[f32]) -> Vec<[f32; QUERIES]> {
        let value = |query: usize, dimension: usize| {
            let at = query * self.dimensions + dimension;
            queries.get(at).copied().unwrap_or(0.0)
        };
        Vec::from_fn(self.dimensions, |dimension| {
            std::array::from_fn(|query| value(query, dimension))
        })
    }

    /// The part of [`multiply`](Self::multiply) for one block, with its `floors`, and one tile.
    #[inline(always)]
    fn multiply_tile<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        tile: &[[f32; LANES]],
        corner: Corner,
        floors: &mut [f32],
        found: &mut dyn FnMut(usize, usize, f32) -> f32,
    ) {
        if floors.iter().all(|floor| *floor == f32::INFINITY) {
            return;
        }
        for (panel_number, panel) in tile.chunks_exact(self.dimensions).enumerate() {
            let first_vector = corner.vector + panel_number * LANES;
            let by_query = products(simd, block, panel);
            for (nth, (floor, by_vector)) in floors.iter_mut().zip(by_query).enumerate() {
                if !by_vector.simd_ge(*floor).any_true() {
                    continue;
                }
                for (vector, product) in (first_vector..self.count).zip(by_vector.to_array()) {
                    if product >= *floor {
                        *floor = found(corner.query + nth, vector, product);
                    }
                }
            }
        }
    }
}

/// The numbers of the first query of a block and of the first vector of a tile.
#[derive(Clone, Copy)]
struct Corner {
    query: usize,
    vector: usize,
}

/// The product of each query of `block` with each vector of `panel`.
#[inline(always)]
fn products<S: Simd>(simd: S, block: &Block, panel: &Panel) -> [f32x16<S>; QUERIES] {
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

    const DIMENSIONS: usize = 300;

    /// A vector of small whole numbers, so that every product is exact.
    fn vector(number: usize) -> Vec<f32> {
        Vec::from_fn(DIMENSIONS, |at| ((number * 31 + at * at) % 17) as f32 - 8.0)
    }

    #[test]
    fn panels_give_the_plain_products() {
        const VECTOR_COUNT: usize = 500;
        const QUERY_COUNT: usize = 8;
        const FLOOR: f32 = 10.0;
        let mut panels = Panels::new(DIMENSIONS);
        for number in 0..VECTOR_COUNT {
            panels.push(vector(number));
        }
        let queries: Vec<_> = (0..QUERY_COUNT).flat_map(vector).collect();
        let mut floors = [FLOOR; QUERY_COUNT];
        let mut found = Vec::new();
        panels.multiply(&queries, &mut floors, &mut |query, number, product| {
            found.push((query, number, f64::from(product)));
            FLOOR
        });
        found.sort_by_key(|&(query, number, _)| (query, number));

        let mut plain = Vec::new();
        for query in 0..QUERY_COUNT {
            for number in 0..VECTOR_COUNT {
                let product = dot(&vector(query), &vector(number));
                if product >= f64::from(FLOOR) {
                    plain.push((query, number, product));
                }
            }
        }
        assert_eq!(found, plain);
    }
}
