//! Divides the vectors among centres, so that a row is looked for only near its own.

use bloomgate_core::cosine::Panels;

use super::matrix::Matrix;
use super::search::TASK;
use crate::engine::map_parallel;
use crate::{Result, Session};

/// The regions that a row is looked for in.
pub(super) const PROBES: usize = 16;

#[derive(Clone, Copy)]
struct Closeness {
    product: f32,
    centre: u16,
}

/// For each row, the positions among `centres` of the nearest ones, from the nearest.
pub(super) fn nearest_centres(
    matrix: &Matrix,
    centres: &[u64],
    session: &Session,
) -> Result<Vec<[u16; PROBES]>> {
    session.progress.begin("partitioning", None);
    let mut panels = Panels::new(matrix.dimensions);
    for &row in centres {
        panels.push((0..matrix.dimensions).map(|dimension| matrix.unit(row, dimension)));
    }
    let row_count = matrix.lengths.len();
    let assign = |task: usize| {
        let rows = task * TASK..row_count.min((task + 1) * TASK);
        let queries = &matrix.values[rows.start * matrix.dimensions..rows.end * matrix.dimensions];
        let far = Closeness {
            product: f32::NEG_INFINITY,
            centre: 0,
        };
        let mut best = vec![[far; PROBES]; rows.len()];
        let mut floors = vec![far.product; rows.len()];
        panels.multiply(queries, &mut floors, &mut |query, centre, product| {
            let best = &mut best[query];
            let place = best[..PROBES - 1].partition_point(|better| better.product >= product);
            best[place..].rotate_right(1);
            best[place] = Closeness {
                product,
                centre: centre as u16,
            };
            best[PROBES - 1].product
        });
        let nearest = best
            .into_iter()
            .map(|best| best.map(|closeness| closeness.centre));
        Ok(nearest.collect::<Vec<_>>())
    };
    Ok(map_parallel(row_count.div_ceil(TASK), session, assign)?.concat())
}
