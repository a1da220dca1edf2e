//! The rows that repeat within each split, and the pairs that a page shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::levels::{Match, RowId};
use crate::policy::leaks::{Between, Survey};
use crate::report::{Cluster, Duplicates, Finder, Gallery, View};
use crate::spec::Level;
use crate::{Result, Session};

const LARGEST_CLUSTERS: usize = 10;

/// Each list has an item for each split.
#[derive(Default)]
pub(super) struct Repeats {
    pub(super) sections: Vec<Duplicates>,
    /// The split's rows that are near a kept row.
    pub(super) near: Vec<Vec<Match>>,
}

pub(super) fn find(survey: &Survey, session: &Session) -> Result<Repeats> {
    let mut repeats = Repeats::default();
    for (position, split) in survey.splits().into_iter().enumerate() {
        let mut counts = BTreeMap::new();
        let mut near = Vec::new();
        for search in &survey.matcher.searches {
            let matches = search.within(position, search.threshold(), |_| (), session)?;
            counts.insert(search.level(), matches.len() as u64);
            if search.level() == Level::Near {
                near = matches;
            }
        }
        let equal = survey.texts.between(Between {
            source: position,
            target: position,
        });
        let mut section = Duplicates {
            split: split.name,
            rows: split.rows,
            exact: equal.count(Level::Exact).rows,
            normalized: equal.count(Level::Normalized).rows,
            near: counts.remove(&Level::Near).unwrap_or(0),
            semantic: counts.remove(&Level::Semantic),
            other_levels: counts,
            cluster_sizes: BTreeMap::new(),
            clusters: Vec::new(),
        };
        add_clusters(&mut section, &near, survey.finder(session))?;
        repeats.sections.push(section);
        repeats.near.push(near);
    }
    Ok(repeats)
}

/// A cluster is a kept row and the rows that match it.
fn add_clusters(section: &mut Duplicates, matches: &[Match], finder: Finder) -> Result<()> {
    let mut sizes = BTreeMap::<RowId, u64>::new();
    for found in matches {
        *sizes.entry(found.matched).or_insert(1) += 1;
    }
    for size in sizes.values() {
        *section.cluster_sizes.entry(*size).or_default() += 1;
    }
    let mut largest: Vec<(RowId, u64)> = sizes.into_iter().collect();
    largest.sort_by_key(|(_, size)| Reverse(*size));
    largest.truncate(LARGEST_CLUSTERS);
    let firsts = finder.look_up(largest.iter().map(|(first, _)| *first), View::Text)?;
    for (first, size) in largest {
        section.clusters.push(Cluster {
            size,
            first: firsts.get(first),
        });
    }
    Ok(())
}

/// A gallery for each two splits that share a row, and then one for each split. They share `pairs` evenly.
pub(super) fn galleries(
    leaks: &[Match],
    repeats: Vec<Vec<Match>>,
    pairs: usize,
    finder: Finder,
) -> Result<Vec<Gallery>> {
    let splits = repeats.len();
    let quota = pairs / (splits * (splits + 1) / 2);
    let mut across = BTreeMap::<Between, Vec<Match>>::new();
    for leak in leaks {
        across.entry(Between::of(leak)).or_default().push(*leak);
    }
    let within = repeats.into_iter().enumerate().map(|(split, matches)| {
        (
            Between {
                source: split,
                target: split,
            },
            matches,
        )
    });

    let mut galleries = Vec::new();
    let mut shown = Vec::new();
    for (Between { source, target }, mut matches) in across.into_iter().chain(within) {
        matches.sort_by(|one, other| one.similarity.total_cmp(&other.similarity));
        let mut similarities = BTreeMap::new();
        for found in &matches {
            let percent = (found.similarity * 100.0 + 1e-9) as u8;
            *similarities.entry(percent).or_default() += 1;
        }
        galleries.push(Gallery {
            source,
            target,
            total: matches.len() as u64,
            similarities,
            pairs: Vec::new(),
        });
        shown.push(evenly_spaced(&matches, quota));
    }
    let rows = finder.look_up_matches(
        shown.iter().flatten(),
        View::LongText(Gallery::LONGEST_TEXT),
    )?;
    for (gallery, matches) in galleries.iter_mut().zip(&shown) {
        gallery.pairs = rows.similar_pairs(matches);
    }
    Ok(galleries)
}

fn evenly_spaced(matches: &[Match], most: usize) -> Vec<Match> {
    let count = most.min(matches.len());
    Vec::from_fn(count, |nth| matches[nth * matches.len() / count])
}
