//! Matching rows as they are read, so that they can be written in the same pass.
//!
//! This needs the first copy to stay, and all keys to fit in memory.

use super::comparison::Comparison;
use super::rules::{Signed, Unranked};
use super::{Conflicts, Rules};
use crate::engine::{Decision, Ledger, Locator, Scan};
use crate::levels::matcher::stage_of;
use crate::levels::{Match, RowId};
use crate::plan::Plan;
use crate::read::Rows;
use crate::{Result, Session};

/// What a pass that reached the end has learnt.
pub(crate) struct Matched {
    /// For each part.
    pub(crate) ledgers: Vec<Ledger>,
    /// The subject's rows with no key.
    pub(crate) keyless: u64,
    /// For each column of the rules.
    pub(crate) conflicts: Vec<Conflicts>,
}

/// Gives `decide` each chunk of the subject with its sorted matches, and a locator for each part.
/// `None` if memory ran short. The chunks that `decide` got have then been written.
pub(crate) fn match_while_reading(
    plan: &Plan,
    rules: &Rules,
    session: &Session,
    mut decide: impl FnMut(&Rows, Vec<Match>, &[Locator]) -> Result<Decision> + Send,
) -> Result<Option<Matched>> {
    // A table nearly doubles for a moment while it grows.
    let most_bytes = session.memory_cap() / 2;
    let mut comparison = Comparison::new(plan, rules);
    let mut locators = Vec::new();
    let mut ledgers = Vec::new();
    let mut keyless = 0;
    for (position, part) in plan.parts.iter().enumerate() {
        locators.push(Locator::following(&part.dataset));
        let take = |rows: &Rows, signed: Result<Signed, Unranked>| {
            if comparison.bytes() > most_bytes {
                return Ok(Decision::Stop);
            }
            let signed = signed.map_err(|unranked| unranked.error(rows, &part.selection))?;
            let first_row = RowId::new(position, rows.place.in_dataset);
            let matches = comparison.compare(&signed.entries.starting_at(first_row.0))?;
            locators[position].follow(rows);
            if position != plan.subject() {
                return Ok(Decision::Next);
            }
            keyless += signed.keyless;
            decide(rows, matches, &locators)
        };
        let scan = Scan::new(
            &part.dataset,
            &part.selection.selectors,
            session,
            stage_of(part.role),
        );
        let ledger = scan.writing(part.output.as_ref()).run(
            |rows, hasher| rules.sign(plan, position, rows, None, hasher),
            take,
        )?;
        if !ledger.complete {
            return Ok(None);
        }
        ledgers.push(ledger);
    }
    Ok(Some(Matched {
        ledgers,
        keyless,
        conflicts: comparison.into_conflicts(),
    }))
}
