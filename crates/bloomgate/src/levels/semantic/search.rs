//! Searches embeddings a block of rows at a time. An exact search is one with a single partition.

use std::ops::Range;
use std::sync::Mutex;

use bloomgate_core::cosine::{Panels, QUERIES, dot};

use super::load::Matrix;
use super::screen::{Screen, unit};
use super::{Cosine, SemanticMethod};
use crate::engine::{lock, map_parallel};
use crate::levels::Methods;
use crate::levels::search::{Neighbour, Space};
use crate::spec::Level;
use crate::{Key, Result, Session};

/// Rows that meet the pool together, and then each other.
const BLOCK: usize = 3072;
/// The queries of one task.
const TASK: usize = 32 * QUERIES;
/// The partitions that a row is looked for in.
const PROBES: usize = 16;
const RECALL_SAMPLE: usize = 10_000;

pub(super) struct Embeddings {
    matrix: Matrix,
    options: Cosine,
    screen: Screen,
    partitions: usize,
    /// In a partitioned search, each row's nearest partitions, from the nearest.
    nearest: Vec<[u16; PROBES]>,
    /// Of the sampled rows that have a match, those that were found, and all.
    recalled: Mutex<(u64, u64)>,
}

/// Some rows of the pool, in order, each with its place in that order.
#[derive(Clone)]
struct Partition {
    panels: Panels,
    members: Vec<(usize, u64)>,
}

/// A match, and its place in the pool.
type Found = Option<(usize, Neighbour)>;

fn spaced<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    items
        .iter()
        .step_by(items.len().div_ceil(count).max(1))
        .copied()
        .collect()
}

impl Embeddings {
    pub(super) fn new(matrix: Matrix, options: Cosine, session: &Session) -> Result<Self> {
        let rows: Vec<_> = (0..matrix.lengths.len() as u64)
            .filter(|row| matrix.lengths[*row as usize] > 0.0)
            .collect();
        let screen = Screen::new(&matrix, &spaced(&rows, 512), options.threshold);
        let mut space = Self {
            matrix,
            options,
            screen,
            partitions: 1,
            nearest: Vec::new(),
            recalled: Mutex::default(),
        };
        if options.partitioned && rows.len().isqrt() > 2 * PROBES {
            space.partition(
                &spaced(&rows, rows.len().isqrt().min(u16::MAX.into())),
                session,
            )?;
        }
        Ok(space)
    }

    /// Rows of the data serve as centres, since dense regions then get more of them.
    fn partition(&mut self, centres: &[u64], session: &Session) -> Result<()> {
        session.progress.begin("partitioning", None);
        let (matrix, mut panels) = (&self.matrix, Panels::new(self.matrix.dimensions));
        centres
            .iter()
            .for_each(|&row| panels.push((0..matrix.dimensions).map(|at| unit(matrix, row, at))));
        let assign = |task: usize| {
            let rows = (task * TASK..matrix.lengths.len()).take(TASK);
            let queries: Vec<_> = rows
                .clone()
                .flat_map(|row| matrix.vector(row as u64))
                .copied()
                .collect();
            let mut best = vec![[(f32::NEG_INFINITY, 0u16); PROBES]; rows.len()];
            panels.multiply(
                &queries,
                &mut vec![f32::NEG_INFINITY; rows.len()],
                &mut |query, centre, product| {
                    let best = &mut best[query];
                    let place =
                        best[..PROBES - 1].partition_point(|(better, _)| *better >= product);
                    best[place..].rotate_right(1);
                    best[place] = (product, centre as u16);
                    best[PROBES - 1].0
                },
            );
            Ok(best
                .into_iter()
                .map(|best| best.map(|(_, centre)| centre))
                .collect::<Vec<_>>())
        };
        self.nearest = map_parallel(matrix.lengths.len().div_ceil(TASK), session, assign)?.concat();
        self.partitions = centres.len();
        Ok(())
    }

    /// Equal vectors give exactly 1.
    fn cosine(&self, one: u64, other: u64) -> f64 {
        let lengths = self.matrix.lengths[one as usize] * self.matrix.lengths[other as usize];
        (dot(self.matrix.vector(one), self.matrix.vector(other)) / lengths * 1e12)
            .round()
            .min(1e12)
            / 1e12
    }

    fn empty(&self, partitions: usize) -> Vec<Partition> {
        vec![
            Partition {
                panels: Panels::new(self.screen.width()),
                members: Vec::new()
            };
            partitions
        ]
    }

    fn add(&self, pool: &mut [Partition], place: usize, row: u64) {
        let partition = &mut pool[if pool.len() == 1 {
            0
        } else {
            self.nearest[row as usize][0].into()
        }];
        partition.panels.push(self.screen.member(&self.matrix, row));
        partition.members.push((place, row));
    }

    fn first_in(&self, partition: &Partition, rows: &[u64]) -> Vec<Found> {
        let queries: Vec<_> = rows
            .iter()
            .flat_map(|row| self.screen.query(&self.matrix, *row))
            .collect();
        let floors: Vec<_> = rows
            .iter()
            .map(|row| self.screen.floor(&self.matrix, *row))
            .collect();
        let mut found = vec![None; rows.len()];
        partition
            .panels
            .multiply(&queries, &mut floors.clone(), &mut |query, member, _| {
                let (row, (place, matched)) = (rows[query], partition.members[member]);
                let similarity = Some(self.cosine(row, matched));
                found[query] = similarity
                    .filter(|cosine| *cosine >= self.options.threshold)
                    .map(|similarity| {
                        (
                            place,
                            Neighbour {
                                row,
                                matched,
                                similarity,
                            },
                        )
                    });
                if found[query].is_some() {
                    f32::INFINITY
                } else {
                    floors[query]
                }
            });
        found
    }

    fn first_matches(
        &self,
        pool: &[Partition],
        rows: &[u64],
        session: &Session,
    ) -> Result<Vec<Found>> {
        let mut askers = vec![Vec::new(); pool.len()];
        for (at, row) in rows.iter().enumerate() {
            let probed = if pool.len() == 1 {
                &[0][..]
            } else {
                &self.nearest[*row as usize]
            };
            probed
                .iter()
                .for_each(|partition| askers[usize::from(*partition)].push(at));
        }
        let tasks = pool
            .iter()
            .zip(&askers)
            .filter(|(partition, _)| !partition.members.is_empty());
        let tasks: Vec<_> = tasks
            .flat_map(|(partition, askers)| {
                askers.chunks(TASK).map(move |askers| (partition, askers))
            })
            .collect();
        let answers = map_parallel(tasks.len(), session, |task| {
            Ok(self.first_in(
                tasks[task].0,
                &tasks[task].1.iter().map(|at| rows[*at]).collect::<Vec<_>>(),
            ))
        })?;
        let mut found: Vec<Found> = vec![None; rows.len()];
        for (at, answer) in tasks
            .iter()
            .flat_map(|(_, askers)| *askers)
            .zip(answers.into_iter().flatten())
        {
            found[*at] = found[*at]
                .into_iter()
                .chain(answer)
                .min_by_key(|(place, _)| *place);
        }
        Ok(found)
    }

    /// Judges rows that matched nothing earlier among themselves, a few at a time, and returns those kept.
    fn settle(&self, rows: &[u64], matches: &mut Vec<Neighbour>) -> Vec<u64> {
        let mut kept = self.empty(1);
        for rows in rows.chunks(QUERIES) {
            let earlier = self.first_in(&kept[0], rows);
            let before = kept[0].members.len();
            for (&row, earlier) in rows.iter().zip(earlier) {
                let neighbours = kept[0].members[before..]
                    .iter()
                    .map(|&(_, matched)| Neighbour {
                        row,
                        matched,
                        similarity: self.cosine(row, matched),
                    });
                match earlier
                    .map(|(_, found)| found)
                    .into_iter()
                    .chain(neighbours)
                    .find(|found| found.similarity >= self.options.threshold)
                {
                    Some(found) => matches.push(found),
                    None => self.add(&mut kept, 0, row),
                }
            }
        }
        kept[0].members.iter().map(|(_, row)| *row).collect()
    }

    /// Searches the whole of the pool for some of the rows that were searched in part.
    fn measure_recall(
        &self,
        pool: &[Partition],
        rows: &[u64],
        matches: &[Neighbour],
        session: &Session,
    ) -> Result<()> {
        let (mut members, mut whole): (Vec<_>, _) = (
            pool.iter()
                .flat_map(|partition| partition.members.clone())
                .collect(),
            self.empty(1),
        );
        members.sort_unstable();
        members
            .into_iter()
            .for_each(|(place, row)| self.add(&mut whole, place, row));
        let (sample, matched) = (
            spaced(rows, RECALL_SAMPLE),
            matches
                .iter()
                .map(|found| found.row)
                .collect::<foldhash::HashSet<_>>(),
        );
        // A kept row that missed nothing has itself as its first match.
        let exact = self
            .first_matches(&whole, &sample, session)?
            .into_iter()
            .flatten()
            .filter(|(_, found)| found.row != found.matched);
        let count = |(found, all): (u64, u64), (_, exact): (_, Neighbour)| {
            (found + u64::from(matched.contains(&exact.row)), all + 1)
        };
        let recalled = &mut *lock(&self.recalled);
        *recalled = exact.fold(*recalled, count);
        Ok(())
    }
}

impl Space for Embeddings {
    fn candidates(&self, rows: Range<u64>) -> Vec<u64> {
        rows.filter(|row| self.matrix.lengths[*row as usize] > 0.0)
            .collect()
    }

    /// The screen was made for one threshold, and that is the one used.
    fn search(
        &self,
        given: Option<&[u64]>,
        rows: &[u64],
        _: f64,
        session: &Session,
    ) -> Result<Vec<Neighbour>> {
        session.progress.begin("comparing vectors", None);
        let (mut pool, mut matches, mut size) = (self.empty(self.partitions), Vec::new(), 0);
        given
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(place, row)| self.add(&mut pool, place, *row));
        for block in rows.chunks(BLOCK) {
            let found = self.first_matches(&pool, block, session)?;
            matches.extend(found.iter().flatten().map(|(_, found)| found));
            if given.is_none() {
                let unmatched: Vec<_> = block
                    .iter()
                    .zip(found)
                    .filter(|(_, found)| found.is_none())
                    .map(|(row, _)| *row)
                    .collect();
                for row in self.settle(&unmatched, &mut matches) {
                    self.add(&mut pool, size, row);
                    size += 1;
                }
            }
        }
        if self.partitions > 1 {
            self.measure_recall(&pool, rows, &matches, session)?;
        }
        Ok(matches)
    }

    fn identity(&self, row: u64) -> Result<u64> {
        Ok(Key::of(bytemuck::cast_slice(self.matrix.vector(row))).to_bits() as u64)
    }

    fn level(&self) -> Level {
        Level::Semantic
    }

    fn threshold(&self) -> f64 {
        self.options.threshold
    }

    fn keyless(&self, part: usize) -> u64 {
        self.matrix.zero_vectors[part]
    }

    fn describe(&self, methods: &mut Methods) {
        let (found, sampled) = *lock(&self.recalled);
        let recall = if self.partitions == 1 {
            Some(1.0)
        } else {
            (sampled > 0).then(|| found as f64 / sampled as f64)
        };
        let (cosine, dimensions) = (self.options.threshold, self.matrix.dimensions);
        methods.semantic = Some(SemanticMethod {
            cosine,
            dimensions,
            partitions: self.partitions,
            sampled,
            recall,
        });
    }
}
