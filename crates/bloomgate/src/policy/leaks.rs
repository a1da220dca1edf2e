//! What each split shares with each split before it. `leakage` and `audit` both take this survey.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::levels::equal::{Conflicts, EqualIndex, KeyColumn, Rules};
use crate::levels::{EXAMPLES, Match, MatchOrder, RowMatcher, Search, Signer};
use crate::plan::Plan;
use crate::spec::Level;
use crate::{Matching, Result, Session};

/// The shares of the memory for the keys of the texts, those of the groups, and the listed matches.
const TEXTS_SHARE: f64 = 0.4;
const GROUPS_SHARE: f64 = 0.2;
const LISTING_SHARE: f64 = 0.2;

/// What a survey is to find beyond the counts of leaks.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    /// Also count the copies within each split.
    pub(crate) counts_copies: bool,
    /// Also count the texts with several labels, for which every text of every split must be kept.
    pub(crate) counts_conflicts: bool,
    /// Keep each leaked row's matches.
    pub(crate) lists_leaks: bool,
    /// Others who want to see the rows of the same pass.
    pub(crate) signers: &'a [&'a dyn Signer],
}

/// A split whose rows are matched, and the split in which their matches are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Between {
    pub(crate) source: usize,
    pub(crate) target: usize,
}

impl Between {
    pub(crate) fn of(found: &Match) -> Self {
        Self {
            source: found.matched.part(),
            target: found.row.part(),
        }
    }

    /// Each split with each later split, in the order of a report.
    pub(crate) fn each_pair(splits: usize) -> impl Iterator<Item = Self> {
        (0..splits)
            .flat_map(move |source| (source + 1..splits).map(move |target| Self { source, target }))
    }
}

/// The rows that have a match at one level.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Count {
    pub(crate) rows: u64,
    /// How many of those rows differ from each other. Only leaks are counted so.
    pub(crate) distinct: u64,
}

/// The matches of one split's rows in one split.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shared {
    pub(crate) counts: BTreeMap<Level, Count>,
    /// Equal rows whose label differs from that of their closest match.
    pub(crate) other_label: u64,
    /// The first few rows with different keys, each with its closest equal match.
    pub(crate) examples: Vec<Match>,
    /// A few matches at each level of similarity.
    pub(crate) similar_examples: Vec<Match>,
}

impl Shared {
    pub(crate) fn count(&self, level: Level) -> Count {
        self.counts.get(&level).copied().unwrap_or_default()
    }

    fn add(&mut self, other: Self) {
        for (level, count) in other.counts {
            let total = self.counts.entry(level).or_default();
            total.rows += count.rows;
            total.distinct += count.distinct;
        }
        self.other_label += other.other_label;
        self.examples.extend(other.examples);
        self.examples.sort_by_key(|found| found.row);
        self.examples.truncate(EXAMPLES);
    }
}

/// What is shared by the texts, or by the groups.
#[derive(Default)]
pub(crate) struct Tally {
    /// Only the splits that share something are here. A split's own copies are between it and itself.
    shared: BTreeMap<Between, Shared>,
    /// For each level of equality, from the closest, the texts with several labels.
    conflicts: Vec<Conflicts>,
    /// For each split, its rows with no key.
    pub(crate) keyless: Vec<u64>,
}

impl Tally {
    pub(crate) fn between(&self, splits: Between) -> Shared {
        self.shared.get(&splits).cloned().unwrap_or_default()
    }

    /// The texts with several labels: byte for byte, and once normalised.
    pub(crate) fn conflicts_by_level(&self) -> &[Conflicts; 2] {
        self.conflicts
            .as_array()
            .expect("texts are compared at two levels")
    }

    fn of_equal(index: EqualIndex, listing: &[MatchOrder], session: &Session) -> Result<Self> {
        let compared = index.compare(session, |partition| {
            let mut shared = BTreeMap::new();
            let mut matched_before = HashSet::default();
            partition.for_each_match(|matches| {
                for levels in matches.chunk_by(Match::is_beside) {
                    let counts = shared.entry(Between::of(&levels[0])).or_default();
                    count_row(levels, counts, &mut matched_before);
                }
                list(matches, listing)
            })?;
            Ok(shared)
        })?;
        let mut tally = Self {
            shared: BTreeMap::new(),
            conflicts: compared.conflicts,
            keyless: compared.keyless,
        };
        for (splits, shared) in compared.results.into_iter().flatten() {
            tally.shared.entry(splits).or_default().add(shared);
        }
        Ok(tally)
    }

    fn add_similar(
        &mut self,
        search: &Search,
        splits: Between,
        listing: &[MatchOrder],
        session: &Session,
    ) -> Result<()> {
        let mut matches = search.across(splits.source, splits.target, session)?;
        list(&matches, listing)?;
        let shared = self.shared.entry(splits).or_default();
        let count = Count {
            rows: matches.len() as u64,
            distinct: search.distinct(&matches)?,
        };
        shared.counts.insert(search.level(), count);
        // The equal rows have examples of their own.
        matches.sort_by_key(|found| found.similarity == 1.0);
        shared
            .similar_examples
            .extend(matches.into_iter().take(EXAMPLES));
        Ok(())
    }
}

/// A key of the source that the target's rows were matched with at a level.
#[derive(PartialEq, Eq, Hash)]
struct MatchedKey {
    row: crate::levels::RowId,
    level: Level,
    target: usize,
}

/// Counts one row's matches in one split, which come from the closest level.
fn count_row(levels: &[Match], shared: &mut Shared, matched_before: &mut HashSet<MatchedKey>) {
    let closest = levels[0];
    let mut is_new_key = false;
    for found in levels {
        // One row of the source stands for each of its keys, so distinct keys have distinct matches.
        let key = MatchedKey {
            row: found.matched,
            level: found.level,
            target: found.row.part(),
        };
        is_new_key = found.is_leak() && matched_before.insert(key);
        let count = shared.counts.entry(found.level).or_default();
        count.rows += 1;
        count.distinct += u64::from(is_new_key);
    }
    shared.other_label += u64::from(closest.labels_differ);
    if is_new_key && shared.examples.len() < EXAMPLES {
        shared.examples.push(closest);
    }
}

/// Files the leaks among `matches`, which are sorted, under their splits. An empty listing takes none.
fn list(matches: &[Match], listing: &[MatchOrder]) -> Result<()> {
    for of_split in matches.chunk_by(|one, next| one.row.part() == next.row.part()) {
        if let Some(order) = listing.get(of_split[0].row.part()) {
            order.add(of_split.iter().copied().filter(Match::is_leak))?;
        }
    }
    Ok(())
}

pub(crate) struct Survey<'a> {
    pub(crate) matcher: RowMatcher<'a>,
    pub(crate) texts: Tally,
    /// If the plan has a group.
    pub(crate) groups: Option<Tally>,
    /// For each split, its leaked rows' matches, if the scope lists them.
    pub(crate) listing: Vec<MatchOrder>,
}

impl<'a> Survey<'a> {
    /// Reads each split once, and compares them at both levels of equality and by each of the plan's searches.
    pub(crate) fn take(plan: &'a Plan, scope: Scope, session: &Session) -> Result<Self> {
        let text_column = |matching| KeyColumn {
            across: true,
            within: scope.counts_copies,
            compares_labels: true,
            finds_conflicts: scope.counts_conflicts,
            ..KeyColumn::of_fields(matching)
        };
        let columns = vec![
            text_column(Matching::Exact),
            text_column(plan.matching.across_splits()),
        ];
        let text_keys = EqualIndex::new(
            plan,
            Rules {
                columns,
                names_matches: false,
            },
            TEXTS_SHARE,
            session,
        )?;
        let mut group_keys = None;
        if let Some(selector) = plan.parts[0].selection.group {
            let columns = vec![KeyColumn {
                selector,
                across: true,
                ..KeyColumn::of_fields(Matching::Normalized)
            }];
            group_keys = Some(EqualIndex::new(
                plan,
                Rules {
                    columns,
                    names_matches: false,
                },
                GROUPS_SHARE,
                session,
            )?);
        }
        let mut signers = scope.signers.to_vec();
        signers.push(&text_keys);
        if let Some(group_keys) = &group_keys {
            signers.push(group_keys);
        }
        let matcher = RowMatcher::read(plan, &signers, session)?;

        let splits = plan.parts.len();
        let mut listing = Vec::new();
        if scope.lists_leaks {
            for (split, ledger) in matcher.ledgers.iter().enumerate() {
                listing.push(MatchOrder::new(
                    split,
                    ledger.rows,
                    LISTING_SHARE / splits as f64,
                    session,
                ));
            }
        }
        let mut texts = Tally::of_equal(text_keys, &listing, session)?;
        let groups = group_keys
            .map(|keys| Tally::of_equal(keys, &[], session))
            .transpose()?;
        for search in &matcher.searches {
            for between in Between::each_pair(splits) {
                texts.add_similar(search, between, &listing, session)?;
            }
        }
        Ok(Self {
            matcher,
            texts,
            groups,
            listing,
        })
    }
}
