//! Which rows of the subject are dropped: each row that is in the reference, and each copy of a kept row.

use std::cmp::Reverse;
use std::sync::Mutex;

use crate::engine::{Decision, Ledger, Locator, Scan, lock};
use crate::key::Matcher;
use crate::levels::equal::{Conflicts, EqualIndex, KeyColumn, Rules, match_while_reading, ranks};
use crate::levels::{EXAMPLES, Filing, Match, MatchOrder, Methods, RowMatcher, Search, Signer};
use crate::plan::Plan;
use crate::read::Rows;
use crate::spec::Keep;
use crate::{Key, Result, Session};

/// The shares of the memory for the keys, and for the matches that wait to be written.
const KEYS_SHARE: f64 = 0.5;
const MATCHES_SHARE: f64 = 0.25;

/// Hears of the rows that are dropped, in order, however they were found.
pub(crate) trait Witness: Send {
    /// Whether it looks at the row that a copy matched.
    fn names_matches(&self) -> bool;

    /// `drops` has one match for each dropped row of the chunk. `locators` has a locator for each part.
    fn record(&mut self, rows: &Rows, drops: &[Match], locators: &[Locator]) -> Result<()>;
}

/// What is known besides the dropped rows.
#[derive(Default)]
pub(crate) struct Outcome {
    /// For each part.
    pub(crate) ledgers: Vec<Ledger>,
    /// The subject's rows that could match nothing.
    pub(crate) keyless: u64,
    pub(crate) conflicts: Conflicts,
    pub(crate) methods: Methods,
    /// The first few matches of a search by similarity: copies, and then leaks.
    pub(crate) similar_examples: Vec<Match>,
    pub(crate) spilled: bool,
}

/// Finds the rows to drop, and writes the others to the subject's output.
pub(crate) fn drop_rows(
    plan: &Plan,
    witness: &mut dyn Witness,
    session: &Session,
) -> Result<Outcome> {
    let rules = rules(plan, witness.names_matches());
    let mut dropper = Dropper {
        witness,
        chunks: 0,
        rows: 0,
    };
    if plan.criteria.is_empty() && plan.keep == Keep::First {
        let decide =
            |rows: &Rows, matches, locators: &[Locator]| dropper.decide(rows, matches, locators);
        if let Some(matched) = match_while_reading(plan, &rules, session, decide)? {
            return Ok(Outcome {
                ledgers: matched.ledgers,
                keyless: matched.keyless,
                conflicts: sum(matched.conflicts),
                ..Outcome::default()
            });
        }
    }

    let (outcome, drops) = match_all(plan, rules, dropper.rows, session)?;
    let subject = &plan.parts[plan.subject()];
    let locators: Vec<Locator> = outcome.ledgers.iter().map(Ledger::locator).collect();
    let chunks_written = dropper.chunks;
    Scan::new(
        &subject.dataset,
        subject.selection.key_only(),
        session,
        "writing",
    )
    .writing(subject.output.as_ref())
    .revisiting(&outcome.ledgers[plan.subject()], &|chunk, _| {
        chunk >= chunks_written
    })
    .run(
        |_, _| (),
        |rows, ()| dropper.decide(rows, drops.take(rows.numbers())?, &locators),
    )?;
    Ok(outcome)
}

/// Turns the matches of each chunk into the rows to write.
struct Dropper<'a> {
    witness: &'a mut dyn Witness,
    /// The chunks that were decided, and the rows in them.
    chunks: usize,
    rows: u64,
}

impl Dropper<'_> {
    fn decide(
        &mut self,
        rows: &Rows,
        mut matches: Vec<Match>,
        locators: &[Locator],
    ) -> Result<Decision> {
        // The kept copy of a leaked row is dropped too, so the leak, which sorts first, is the cause for all.
        if locators.len() > 1 {
            matches.dedup_by_key(|found| found.row);
        }
        self.witness.record(rows, &matches, locators)?;
        self.chunks += 1;
        self.rows = rows.numbers().end;
        let mut keep = vec![true; rows.len()];
        for found in &matches {
            keep[(found.row.number() - rows.place.in_dataset) as usize] = false;
        }
        Ok(Decision::Keep(keep))
    }
}

/// A search by similarity takes the place of equality, so the keys then serve only to compare labels.
fn rules(plan: &Plan, names_matches: bool) -> Rules {
    let selection = &plan.parts[plan.subject()].selection;
    let by_equality = plan.criteria.is_empty();
    let has_reference = by_equality && plan.subject() > 0;
    let across = plan.matching.across_splits();
    let mut columns = vec![KeyColumn {
        within: by_equality,
        across: has_reference && across == plan.matching,
        finds_conflicts: selection.label.is_some() && selection.unlabelled_row.is_none(),
        ..KeyColumn::of_fields(plan.matching)
    }];
    if let Some(selector) = selection.unlabelled_row {
        columns.push(KeyColumn {
            selector,
            finds_conflicts: true,
            ..KeyColumn::of_fields(plan.matching)
        });
    } else if has_reference && across != plan.matching {
        columns.push(KeyColumn {
            across: true,
            ..KeyColumn::of_fields(across)
        });
    }
    Rules {
        columns,
        names_matches,
    }
}

/// Only one column of the rules finds any.
fn sum(conflicts: Vec<Conflicts>) -> Conflicts {
    conflicts
        .into_iter()
        .max_by_key(|found| found.texts)
        .unwrap_or_default()
}

/// Reads every row before any is decided. The matches of the first `rows_written` rows are left out.
fn match_all(
    plan: &Plan,
    rules: Rules,
    rows_written: u64,
    session: &Session,
) -> Result<(Outcome, MatchOrder)> {
    let subject = plan.subject();
    let keys = EqualIndex::new(plan, rules, KEYS_SHARE, session)?;
    let ranks = RankList {
        plan,
        ranks: Mutex::default(),
    };
    let mut signers: Vec<&dyn Signer> = Vec::new();
    if plan.criteria.is_empty() || plan.label.is_some() {
        signers.push(&keys);
    }
    if !plan.criteria.is_empty() {
        signers.push(&ranks);
    }
    let matcher = RowMatcher::read(plan, &signers, session)?;

    let drops = MatchOrder::new(
        subject,
        matcher.ledgers[subject].rows,
        MATCHES_SHARE,
        session,
    );
    let is_to_write = |found: &Match| found.row.number() >= rows_written;
    let compared = keys.compare(session, |partition| {
        partition.for_each_match(|matches| drops.add(matches.iter().copied().filter(is_to_write)))
    })?;
    let mut outcome = Outcome {
        keyless: compared.keyless[subject],
        conflicts: sum(compared.conflicts),
        spilled: compared.spilled,
        ..Outcome::default()
    };
    if let Some(search) = matcher.searches.first() {
        let similar = find_similar(plan, search, &lock(&ranks.ranks), session)?;
        outcome.similar_examples = similar.iter().copied().take(EXAMPLES).collect();
        outcome.keyless = search.keyless(subject);
        outcome.spilled |= search.spilled();
        drops.add(similar)?;
    }
    outcome.methods = matcher.methods();
    outcome.ledgers = matcher.ledgers;
    Ok((outcome, drops))
}

/// The rows that are like a kept row, and then the rows that are in the reference, which are never kept.
fn find_similar(
    plan: &Plan,
    search: &Search,
    ranks: &[Key],
    session: &Session,
) -> Result<Vec<Match>> {
    let subject = plan.subject();
    let mut leaks = Vec::new();
    if subject > 0 {
        leaks = search.across(0, subject, session)?;
    }
    let arrange = |rows: &mut Vec<u64>| {
        rows.retain(|row| {
            leaks
                .binary_search_by_key(row, |leak| leak.row.number())
                .is_err()
        });
        match plan.keep {
            Keep::First => {}
            Keep::Last => rows.reverse(),
            Keep::Max(_) | Keep::Min(_) => rows.sort_by_key(|&row| Reverse(ranks[row as usize])),
        }
    };
    let mut matches = search.within(subject, search.threshold(), arrange, session)?;
    matches.extend(leaks);
    Ok(matches)
}

/// The precedence of each of the subject's rows, if a field decides it.
struct RankList<'a> {
    plan: &'a Plan,
    ranks: Mutex<Vec<Key>>,
}

impl Signer for RankList<'_> {
    fn sign<'a>(&'a self, part: usize, rows: &Rows, _: &mut Matcher) -> Filing<'a> {
        let selection = &self.plan.parts[part].selection;
        let ranks = ranks(rows, selection, &self.plan.keep);
        Box::new(move |rows| {
            let ranks = ranks.map_err(|unranked| unranked.error(rows, selection))?;
            lock(&self.ranks).extend(ranks);
            Ok(())
        })
    }
}
