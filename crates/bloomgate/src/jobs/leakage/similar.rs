//! Leaks by similarity.

use super::listing::Listing;
use super::{Leakage, Overlap, Pair, Scanned, each_pair};
use crate::jobs::similar::{Method, Search};
use crate::jobs::{EXAMPLES, share};
use crate::{Result, Session};

impl Leakage {
    pub(super) fn read_similar<'a>(
        &self,
        splits: &[Scanned<'a>],
        session: &Session,
    ) -> Result<Vec<Search<'a>>> {
        let parts = || {
            splits
                .iter()
                .map(|split| (split.dataset, split.selectors[0].clone()))
                .collect()
        };
        let near = self
            .near
            .iter()
            .map(|near| near.read(parts(), near.threshold, session));
        near.chain(
            self.cosine
                .iter()
                .map(|cosine| cosine.read(parts(), session)),
        )
        .collect()
    }
}

/// Adds what `search` finds to each pair.
pub(super) fn count(
    search: &Search,
    pairs: &mut [Pair],
    listing: Option<&Listing>,
    session: &Session,
) -> Result<()> {
    for (pair, (source, target)) in pairs.iter_mut().zip(each_pair(search.ledgers.len())) {
        let mut matches = search.across(source, target, session)?;
        listing.iter().try_for_each(|listing| {
            listing.add_similar((source, target), search.reason(), &matches)
        })?;
        let (rows, distinct) = (matches.len() as u64, search.distinct(target, &matches)?);
        let level = if let Method::Near(_) = search.method() {
            &mut pair.near
        } else {
            &mut pair.semantic
        };
        *level = Some(Overlap {
            rows,
            distinct,
            share: share(rows, pair.target_rows),
        });
        // The equal ones have examples of their own.
        matches.sort_by_key(|found| found.similarity == 1.0);
        pair.similar_examples.extend(search.show(
            source,
            target,
            &matches[..matches.len().min(EXAMPLES)],
            session,
        )?);
    }
    Ok(())
}
