//! The sections that `leakage` and `audit` both make of a survey.

use std::collections::BTreeMap;

use super::examples::Examples;
use super::{Finder, Leak, Overlap, Pair, Split, View, share};
use crate::engine::Inputs;
use crate::levels::Match;
use crate::policy::leaks::{Between, Shared, Survey};
use crate::spec::Level;
use crate::{Matching, Result, Session};

impl Survey<'_> {
    pub(crate) fn finder<'a>(&'a self, session: &'a Session) -> Finder<'a> {
        Finder {
            plan: self.matcher.plan,
            ledgers: &self.matcher.ledgers,
            session,
        }
    }

    /// What was read, in all splits together.
    pub(crate) fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        for ledger in &self.matcher.ledgers {
            inputs.extend(ledger.inputs.clone());
        }
        inputs
    }

    pub(crate) fn splits(&self) -> Vec<Split> {
        let split = |position: usize| Split {
            name: self.matcher.plan.parts[position].name.clone(),
            rows: self.matcher.ledgers[position].rows,
            no_key: self.texts.keyless[position],
        };
        (0..self.matcher.ledgers.len()).map(split).collect()
    }

    /// Each later split against each earlier one.
    pub(crate) fn pairs(&self, session: &Session) -> Result<Vec<Pair>> {
        let plan = self.matcher.plan;
        let all_pairs: Vec<Between> = Between::each_pair(plan.parts.len()).collect();
        let texts: Vec<Shared> = all_pairs
            .iter()
            .map(|splits| self.texts.between(*splits))
            .collect();
        let mut groups: Vec<Shared> = Vec::new();
        if let Some(tally) = &self.groups {
            groups.extend(all_pairs.iter().map(|splits| tally.between(*splits)));
        }
        let finder = self.finder(session);
        let equal_rows = finder.look_up_matches(
            texts.iter().flat_map(|shared| &shared.examples),
            View::Labelled,
        )?;
        let similar_rows = finder.look_up_matches(
            texts.iter().flat_map(|shared| &shared.similar_examples),
            View::Text,
        )?;
        let group_rows = finder.look_up_matches(
            groups.iter().flat_map(|shared| &shared.examples),
            View::Group,
        )?;

        let loose = plan.matching.across_splits();
        let mut pairs = Vec::new();
        for (position, (splits, text)) in all_pairs.iter().zip(&texts).enumerate() {
            let target_rows = self.matcher.ledgers[splits.target].rows;
            let overlap = |shared: &Shared, level: Level| {
                let count = shared.count(level);
                Overlap {
                    rows: count.rows,
                    distinct: count.distinct,
                    share: share(count.rows, target_rows),
                }
            };
            let mut similar = BTreeMap::new();
            for search in &self.matcher.searches {
                similar.insert(search.level(), overlap(text, search.level()));
            }
            let group = groups.get(position);
            pairs.push(Pair {
                source: plan.parts[splits.source].name.clone(),
                target: plan.parts[splits.target].name.clone(),
                target_rows,
                exact: overlap(text, Level::Exact),
                normalized: overlap(text, loose.into()),
                near: similar.remove(&Level::Near),
                semantic: similar.remove(&Level::Semantic),
                other_levels: similar,
                similar_examples: similar_rows.similar_pairs(&text.similar_examples),
                group: group.map(|group| overlap(group, Level::Normalized)),
                label_conflicts: plan.label.is_some().then_some(text.other_label),
                examples: leaks(&text.examples, &equal_rows, loose),
                group_examples: group
                    .map_or_default(|group| leaks(&group.examples, &group_rows, loose)),
            });
        }
        Ok(pairs)
    }
}

/// `loose` is the rule behind each match that is not exact.
fn leaks(matches: &[Match], rows: &Examples, loose: Matching) -> Vec<Leak> {
    let leak = |found: &Match| Leak {
        target: rows.get(found.row),
        source: rows.get(found.matched),
        reason: if found.level == Level::Exact {
            Matching::Exact
        } else {
            loose
        },
    };
    matches.iter().map(leak).collect()
}
