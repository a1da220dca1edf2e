//! Searches embeddings a block of rows at a time. An exact search is one with a single region.

use std::ops::Range;
use std::sync::Mutex;

use bloomgate_core::cosine::{Panels, QUERIES};

use super::SemanticMethod;
use super::matrix::Matrix;
use super::regions::{PROBES, nearest_centres};
use super::screen::Screen;
use crate::engine::{lock, map_parallel};
use crate::levels::Methods;
use crate::levels::search::{Neighbour, Space};
use crate::spec::{Cosine, Level};
use crate::{Key, Result, Session};

/// Rows that meet the pool together, and then each other.
const BLOCK: usize = 3072;
/// The queries of one task.
pub(super) const TASK: usize = 32 * QUERIES;
const SCREEN_SAMPLE: usize = 512;
const RECALL_SAMPLE: usize = 10_000;

pub(super) struct Embeddings {
    matrix: Matrix,
    threshold: f64,
    screen: Screen,
    regions: usize,
    /// In a partitioned search, each row's nearest regions, from the nearest.
    nearest: Vec<[u16; PROBES]>,
    recall: Mutex<Recall>,
}

/// The sampled rows that have a match, and how many of them the partitioned search found.
#[derive(Clone, Copy, Default)]
struct Recall {
    sampled: u64,
    found: u64,
}

/// A row that others may match, and its place in the order of the whole pool.
#[derive(Clone, Copy)]
struct PoolRow {
    place: usize,
    row: u64,
}

/// Some rows of the pool, in order.
#[derive(Clone)]
struct Region {
    panels: Panels,
    members: Vec<PoolRow>,
}

/// A match, and the place in the pool of the row that was matched.
#[derive(Clone, Copy)]
struct Found {
    place: usize,
    neighbour: Neighbour,
}

/// Some of a block's rows, by their positions in it, and a region to look for them in.
struct Task<'a> {
    region: &'a Region,
    askers: &'a [usize],
}

/// At most `count` of `rows`, evenly spaced.
fn spaced(rows: &[u64], count: usize) -> Vec<u64> {
    let step = rows.len().div_ceil(count).max(1);
    rows.iter().step_by(step).copied().collect()
}

fn nonzero_rows(matrix: &Matrix, rows: Range<u64>) -> Vec<u64> {
    rows.filter(|row| matrix.lengths[*row as usize] > 0.0)
        .collect()
}

impl Embeddings {
    pub(super) fn new(matrix: Matrix, options: Cosine, session: &Session) -> Result<Self> {
        let rows = nonzero_rows(&matrix, 0..matrix.lengths.len() as u64);
        let screen = Screen::new(&matrix, &spaced(&rows, SCREEN_SAMPLE), options.threshold);
        let mut regions = 1;
        let mut nearest = Vec::new();
        if options.partitioned && rows.len().isqrt() > 2 * PROBES {
            // Rows of the data serve as centres, since dense regions then get more of them.
            let centres = spaced(&rows, rows.len().isqrt().min(u16::MAX.into()));
            nearest = nearest_centres(&matrix, &centres, session)?;
            regions = centres.len();
        }
        Ok(Self {
            matrix,
            threshold: options.threshold,
            screen,
            regions,
            nearest,
            recall: Mutex::default(),
        })
    }

    fn empty_region(&self) -> Region {
        Region {
            panels: Panels::new(self.screen.width()),
            members: Vec::new(),
        }
    }

    fn add_to_region(&self, region: &mut Region, member: PoolRow) {
        region
            .panels
            .push(self.screen.member(&self.matrix, member.row));
        region.members.push(member);
    }

    /// The regions of `pool` in which `row` is looked for, starting with its own.
    fn probed(&self, pool: &[Region], row: u64) -> &[u16] {
        if pool.len() == 1 {
            &[0]
        } else {
            &self.nearest[row as usize]
        }
    }

    fn add_to_pool(&self, pool: &mut [Region], member: PoolRow) {
        let own = usize::from(self.probed(pool, member.row)[0]);
        self.add_to_region(&mut pool[own], member);
    }

    /// `None` unless the two rows reach the threshold.
    fn score(&self, row: u64, matched: u64) -> Option<Neighbour> {
        let similarity = self.matrix.cosine(row, matched);
        (similarity >= self.threshold).then_some(Neighbour {
            row,
            matched,
            similarity,
        })
    }

    /// For each of `rows`, its first match in `region`.
    fn first_in(&self, region: &Region, rows: &[u64]) -> Vec<Option<Found>> {
        let queries: Vec<f32> = rows
            .iter()
            .flat_map(|row| self.screen.query(&self.matrix, *row))
            .collect();
        let floors: Vec<f32> = rows
            .iter()
            .map(|row| self.screen.floor(&self.matrix, *row))
            .collect();
        let mut found = vec![None; rows.len()];
        region
            .panels
            .multiply(&queries, &mut floors.clone(), &mut |query, member, _| {
                let member = region.members[member];
                let Some(neighbour) = self.score(rows[query], member.row) else {
                    return floors[query];
                };
                found[query] = Some(Found {
                    place: member.place,
                    neighbour,
                });
                // No later member can be the first.
                f32::INFINITY
            });
        found
    }

    /// For each of `rows`, its first match in the regions that it is looked for in.
    fn first_matches(
        &self,
        pool: &[Region],
        rows: &[u64],
        session: &Session,
    ) -> Result<Vec<Option<Found>>> {
        let mut askers_by_region = vec![Vec::new(); pool.len()];
        for (position, &row) in rows.iter().enumerate() {
            for &region in self.probed(pool, row) {
                askers_by_region[usize::from(region)].push(position);
            }
        }
        let mut tasks = Vec::new();
        for (region, askers) in pool.iter().zip(&askers_by_region) {
            if !region.members.is_empty() {
                tasks.extend(askers.chunks(TASK).map(|askers| Task { region, askers }));
            }
        }
        let answers = map_parallel(tasks.len(), session, |task| {
            let Task { region, askers } = tasks[task];
            let rows: Vec<u64> = askers.iter().map(|&position| rows[position]).collect();
            Ok(self.first_in(region, &rows))
        })?;

        let mut firsts: Vec<Option<Found>> = vec![None; rows.len()];
        for (task, answers) in tasks.iter().zip(answers) {
            for (&position, answer) in task.askers.iter().zip(answers) {
                if let Some(found) = answer
                    && firsts[position].is_none_or(|first| found.place < first.place)
                {
                    firsts[position] = answer;
                }
            }
        }
        Ok(firsts)
    }

    /// Judges rows that matched nothing earlier among themselves, a few at a time, and returns the rows kept.
    fn settle(&self, rows: &[u64], matches: &mut Vec<Neighbour>) -> Vec<u64> {
        let mut kept = self.empty_region();
        for rows in rows.chunks(QUERIES) {
            let earlier = self.first_in(&kept, rows);
            let kept_before = kept.members.len();
            for (&row, earlier) in rows.iter().zip(earlier) {
                let found = match earlier {
                    Some(found) => Some(found.neighbour),
                    None => kept.members[kept_before..]
                        .iter()
                        .find_map(|member| self.score(row, member.row)),
                };
                match found {
                    Some(neighbour) => matches.push(neighbour),
                    None => self.add_to_region(&mut kept, PoolRow { place: 0, row }),
                }
            }
        }
        kept.members.iter().map(|member| member.row).collect()
    }

    /// Searches the whole of the pool for some of the rows that were searched in part.
    fn measure_recall(
        &self,
        pool: &[Region],
        rows: &[u64],
        matches: &[Neighbour],
        session: &Session,
    ) -> Result<()> {
        let mut members: Vec<PoolRow> = pool
            .iter()
            .flat_map(|region| &region.members)
            .copied()
            .collect();
        members.sort_unstable_by_key(|member| member.place);
        let mut whole = self.empty_region();
        for member in members {
            self.add_to_region(&mut whole, member);
        }
        let exact = self.first_matches(&[whole], &spaced(rows, RECALL_SAMPLE), session)?;
        let matched: foldhash::HashSet<u64> = matches.iter().map(|found| found.row).collect();
        let mut recall = lock(&self.recall);
        for Found { neighbour, .. } in exact.into_iter().flatten() {
            // A kept row that missed nothing has itself as its first match.
            if neighbour.row != neighbour.matched {
                recall.sampled += 1;
                recall.found += u64::from(matched.contains(&neighbour.row));
            }
        }
        Ok(())
    }
}

impl Space for Embeddings {
    fn level(&self) -> Level {
        Level::Semantic
    }

    fn threshold(&self) -> f64 {
        self.threshold
    }

    fn candidates(&self, rows: Range<u64>) -> Vec<u64> {
        nonzero_rows(&self.matrix, rows)
    }

    /// The screen was made for one threshold, so no other can be asked for.
    fn search(
        &self,
        given: Option<&[u64]>,
        rows: &[u64],
        _: f64,
        session: &Session,
    ) -> Result<Vec<Neighbour>> {
        session.progress.begin("comparing vectors", None);
        let mut pool = vec![self.empty_region(); self.regions];
        for (place, &row) in given.unwrap_or_default().iter().enumerate() {
            self.add_to_pool(&mut pool, PoolRow { place, row });
        }
        let mut matches = Vec::new();
        let mut place = 0;
        for block in rows.chunks(BLOCK) {
            let mut unmatched = Vec::new();
            for (&row, found) in block.iter().zip(self.first_matches(&pool, block, session)?) {
                match found {
                    Some(found) => matches.push(found.neighbour),
                    None => unmatched.push(row),
                }
            }
            if given.is_none() {
                for row in self.settle(&unmatched, &mut matches) {
                    self.add_to_pool(&mut pool, PoolRow { place, row });
                    place += 1;
                }
            }
        }
        if self.regions > 1 {
            self.measure_recall(&pool, rows, &matches, session)?;
        }
        Ok(matches)
    }

    fn identity(&self, row: u64) -> Result<u64> {
        Ok(Key::of(bytemuck::cast_slice(self.matrix.vector(row))).to_bits() as u64)
    }

    fn keyless(&self, part: usize) -> u64 {
        self.matrix.zero_vectors[part]
    }

    fn describe(&self, methods: &mut Methods) {
        let Recall { sampled, found } = *lock(&self.recall);
        let recall = match sampled {
            _ if self.regions == 1 => Some(1.0),
            0 => None,
            _ => Some(found as f64 / sampled as f64),
        };
        methods.semantic = Some(SemanticMethod {
            cosine: self.threshold,
            dimensions: self.matrix.dimensions,
            partitions: self.regions,
            sampled,
            recall,
        });
    }
}
