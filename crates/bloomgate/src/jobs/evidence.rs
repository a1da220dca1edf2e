use crate::Result;
use crate::engine::Locator;
use crate::levels::Match;
use crate::read::Rows;
use crate::write::{Evidence, Proof};

/// Writes the line for a match of one of `rows`. `locators` has a locator for each part.
pub(super) fn record_match(
    evidence: &mut Evidence,
    rows: &Rows,
    found: &Match,
    locators: &[Locator],
) -> Result<()> {
    let proof = Proof {
        matched: locators[found.matched.part()].locate(found.matched.number()),
        reason: found.level.name(),
        similarity: found.similarity,
        more: "",
    };
    evidence.record(rows, found.row.number(), &locators[found.row.part()], proof)
}
