//! What is in a dataset, and how large a filter it needs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::engine::map_parallel;
use crate::key::{Matcher, Value};
use crate::levels::{Filing, Match, RowMatcher, Search, Signer};
use crate::plan::{Member, Plan, Request, Role, Selection};
use crate::policy::copies::Copies;
use crate::read::Rows;
use crate::report::{Finder, InspectReport, NearLevel, Repeated, View, share};
use crate::spec::{Criterion, Inspect};
use crate::{Dataset, Matching, Result, Session};

/// The thresholds that are shown beside the one that the user asked for, from the highest.
const THRESHOLDS: [f64; 5] = [1.0, 0.9, 0.8, 0.7, LOWEST_THRESHOLD];
const LOWEST_THRESHOLD: f64 = 0.6;
/// The least alike pairs that are shown for each threshold.
const BORDERLINE: usize = 2;

impl Inspect {
    /// Reads `dataset` and writes nothing.
    pub fn run(&self, dataset: &Dataset, session: &Session) -> Result<InspectReport> {
        self.size.run(1)?;
        let request = Request {
            members: vec![Member::new(Role::Subject, dataset)],
            fields: &self.fields,
            matching: self.matching,
            criteria: Criterion::all(self.near, None),
            lowest_threshold: self.near.map(|near| near.threshold.min(LOWEST_THRESHOLD)),
            ..Request::default()
        };
        let plan = Plan::resolve(&request, session)?;

        // Equal addresses need not be equal once normalised, so they cannot share an index.
        let matchings: &[Matching] = match self.matching {
            Matching::Exact => &[Matching::Exact, Matching::Normalized],
            _ => &[self.matching],
        };
        let keys = Copies::index(&plan, matchings, session)?;
        let normalized_keys = Copies::index(&plan, &[Matching::Normalized], session)?;
        let characters = CharacterCount::default();
        let mut signers: Vec<&dyn Signer> = vec![&keys, &characters];
        if self.matching == Matching::Url {
            signers.push(&normalized_keys);
        }
        let matcher = RowMatcher::read(&plan, &signers, session)?;

        let copies = Copies::count(keys, self.matching.into(), self.top, session)?;
        let mut duplicates_normalized = copies.by(Matching::Normalized);
        if self.matching == Matching::Url {
            duplicates_normalized =
                Copies::count(normalized_keys, self.matching.into(), 0, session)?
                    .by(Matching::Normalized);
        }
        let finder = Finder {
            plan: &plan,
            ledgers: &matcher.ledgers,
            session,
        };
        let firsts = finder.look_up(
            copies.commonest.iter().map(|common| common.first),
            View::Text,
        )?;
        let mut thresholds = Vec::new();
        let mut duplicates_near = None;
        if let Some(search) = matcher.searches.first() {
            thresholds = near_levels(search, finder)?;
            duplicates_near = thresholds
                .iter()
                .find(|level| level.threshold == search.threshold())
                .map(|level| level.dropped);
        }

        let ledger = &matcher.ledgers[plan.subject()];
        let keyed = ledger.rows - copies.keyless;
        let duplicates = copies.by(self.matching);
        Ok(InspectReport {
            rows: ledger.rows,
            distinct: keyed - duplicates,
            duplicates,
            duplicates_normalized,
            duplicates_near,
            thresholds,
            methods: matcher.methods(),
            no_key: copies.keyless,
            average_length: share(characters.0.into_inner(), keyed),
            fields: self.fields.clone(),
            matching: self.matching,
            top: copies
                .commonest
                .iter()
                .map(|common| Repeated {
                    count: common.rows.0,
                    first: firsts.get(common.first),
                })
                .collect(),
            sizing: self.size.run(keyed - duplicates)?,
            inputs: ledger.inputs.clone(),
        })
    }
}

/// What each threshold would drop.
fn near_levels(search: &Search, finder: Finder) -> Result<Vec<NearLevel>> {
    let session = finder.session;
    let mut thresholds = THRESHOLDS.to_vec();
    thresholds.push(search.threshold());
    thresholds.sort_by(|one, other| other.total_cmp(one));
    thresholds.dedup();
    let subject = finder.plan.subject();
    let found = map_parallel(thresholds.len(), session, |at| {
        search.within(subject, thresholds[at], |_| (), session)
    })?;

    let mut levels = Vec::new();
    let mut borderline: Vec<Match> = Vec::new();
    for (threshold, mut matches) in thresholds.into_iter().zip(found) {
        levels.push(NearLevel {
            threshold,
            dropped: matches.len() as u64,
            borderline: Vec::new(),
        });
        matches.retain(|found| !borderline.contains(found));
        matches.sort_by(|one, other| one.similarity.total_cmp(&other.similarity));
        borderline.extend(matches.into_iter().take(BORDERLINE));
    }
    for pair in finder.similar_pairs(&borderline)? {
        if let Some(level) = levels
            .iter_mut()
            .find(|level| pair.similarity >= level.threshold)
            && level.borderline.len() < BORDERLINE
        {
            level.borderline.push(pair);
        }
    }
    Ok(levels)
}

/// The characters in the compared fields of all rows that have a key.
#[derive(Default)]
struct CharacterCount(AtomicU64);

impl Signer for CharacterCount {
    fn sign<'a>(&'a self, _: usize, rows: &Rows, _: &mut Matcher) -> Filing<'a> {
        let keyed = rows.values[Selection::KEY]
            .iter()
            .filter(|value| !value.is_blank());
        self.0
            .fetch_add(keyed.map(|value| characters(*value)).sum(), Relaxed);
        Box::new(|_| Ok(()))
    }
}

fn characters(value: Value) -> u64 {
    let starts_character = |byte: &&u8| **byte & 0xC0 != 0x80;
    let mut count = 0;
    value.all_texts(&mut |text| {
        count += if text.is_ascii() {
            text.len()
        } else {
            text.iter().filter(starts_character).count()
        };
        true
    });
    count as u64
}

/// The number of different keys in a dataset.
pub(super) fn count_distinct(
    dataset: &Dataset,
    fields: &[String],
    matching: Matching,
    session: &Session,
) -> Result<u64> {
    let request = Request {
        members: vec![Member::new(Role::Subject, dataset)],
        fields,
        matching,
        ..Request::default()
    };
    let plan = Plan::resolve(&request, session)?;
    let keys = Copies::index(&plan, &[matching], session)?;
    let rows = RowMatcher::read(&plan, &[&keys], session)?.ledgers[plan.subject()].rows;
    let copies = Copies::count(keys, matching.into(), 0, session)?;
    Ok(rows - copies.keyless - copies.by(matching))
}
