//! Rows that splits share.

mod listing;
mod overlap;
mod report;
mod similar;

use std::collections::BTreeMap;

use bloomgate_core::KeySet;
use listing::Listing;
use overlap::{Counts, EXACT, Findings, Match, NORMALIZED};
pub use report::{Leak, LeakageReport, LeakedRow, Levels, Overlap, Pair, Split};

use super::excerpt::{Excerpt, look_up};
use super::similar::Search;
use super::{Inputs, Leakage, Methods, columns, share};
use crate::engine::{Decision, Entries, Ledger, Partitions, Scan};
use crate::key::Matcher;
use crate::read::{Rows, Selector};
use crate::write::{Evidence, check_distinct};
use crate::{Dataset, Error, GrowingFilter, Key, Matching, Result, Session};

/// A split that has been read.
struct Scanned<'a> {
    dataset: &'a Dataset,
    /// The key, then the group and the label if there are such.
    selectors: Vec<Selector>,
    ledger: Ledger,
    no_key: u64,
}

/// The keys of all splits, for the text or for the group.
struct Collector {
    partitions: Partitions,
    /// The keys of the later splits. The first split, nearly always the largest, is read last, and
    /// only its rows that may be among these are kept.
    later: Option<GrowingFilter>,
}

impl Collector {
    fn new(bytes: Option<u64>, filtered: bool, session: &Session) -> Result<Self> {
        let later = filtered
            .then(|| GrowingFilter::new(250_000, 0.01))
            .transpose()?;
        Ok(Self {
            partitions: Partitions::for_keys(bytes, 0.2, session),
            later,
        })
    }

    fn add(&mut self, entries: Entries, first_row: u64) -> Result<()> {
        if let Some(later) = &mut self.later {
            later.insert_flagged(&entries.columns[NORMALIZED], &mut vec![true; entries.len()])?;
        }
        self.partitions
            .add(&entries.starting_at(first_row), NORMALIZED)
    }
}

/// Removes the keys that are surely not in `later`.
fn screened(mut keys: Vec<Key>, later: Option<&GrowingFilter>) -> Vec<Key> {
    if let Some(later) = later {
        let mut absent = vec![true; keys.len()];
        later.unflag_present(&keys, &mut absent);
        keys.iter_mut()
            .zip(absent)
            .for_each(|(key, absent)| *key = if absent { Key::NONE } else { *key });
    }
    keys
}

impl Leakage {
    /// Checks each of the named `splits` against each one before it.
    pub fn run(&self, splits: &[(String, Dataset)], session: &Session) -> Result<LeakageReport> {
        check_names(splits, 2)?;
        self.run_with(splits, None, session)
    }

    /// An audit has `given` searches that it has read already, and wants each split's distinct keys counted.
    pub(super) fn run_with(
        &self,
        splits: &[(String, Dataset)],
        given: Option<&[Search]>,
        session: &Session,
    ) -> Result<LeakageReport> {
        super::similar::check_matching(self.matching, self.near)?;
        if let Some(label) = splits[0].1.own_label().filter(|_| self.label.is_none()) {
            return Self {
                label: Some(label),
                ..self.clone()
            }
            .run_with(splits, given, session);
        }
        check_distinct(
            self.matches.as_deref(),
            false,
            &splits
                .iter()
                .map(|(_, dataset)| dataset)
                .collect::<Vec<_>>(),
        )?;
        let mut evidence = self.matches.as_deref().map(Evidence::create).transpose()?;
        let named = || {
            self.fields
                .iter()
                .chain(&self.group)
                .chain(self.label.iter().filter(|_| self.fields.is_empty()))
        };
        let datasets = splits
            .iter()
            .map(|(_, dataset)| dataset.expecting(named()).rereadable(session))
            .collect::<Result<Vec<_>>>()?;
        let datasets: Vec<&Dataset> = datasets.iter().collect();
        Dataset::check_positions(&datasets, session)?;
        for dataset in &datasets {
            dataset.check_comparable(&self.fields, self.matching.across_splits())?;
        }
        let mut inputs = Inputs::default();
        let (names, fields) = if self.fields.is_empty() {
            let vectors = datasets
                .iter()
                .filter_map(|dataset| dataset.vectors.as_ref()?.column());
            let except: Vec<_> = self
                .label
                .iter()
                .chain(&self.group)
                .map(String::as_str)
                .chain(vectors)
                .collect();
            let choice = columns::choose(&datasets, &except, session)?;
            inputs.notes.push(choice.note);
            (choice.names, choice.fields)
        } else {
            (self.fields.clone(), vec![self.fields.clone(); splits.len()])
        };

        let bytes = datasets.iter().map(|dataset| dataset.bytes()).sum();
        // Label conflicts within the first split count too, so then all its rows are needed.
        let mut collectors = [
            Collector::new(bytes, self.label.is_none() && given.is_none(), session)?,
            Collector::new(bytes, self.group.is_some(), session)?,
        ];
        let last_first = (0..splits.len()).rev().map(|split| {
            self.scan(
                split,
                datasets[split],
                &fields[split],
                &mut collectors,
                session,
            )
        });
        let mut scanned = last_first.collect::<Result<Vec<_>>>()?;
        scanned.reverse();
        if let Some(label) = self.label.as_ref().filter(|_| {
            scanned
                .iter()
                .all(|split| split.ledger.found.last() != Some(&true))
        }) {
            return Err(datasets[0].describe(0, session)?.missing(label));
        }

        let [texts, groups] = collectors.map(|collector| collector.partitions);
        let listing =
            (evidence.is_some() || self.list_matches).then(|| Listing::new(&scanned, session));
        let texts = compare(&texts, splits.len(), listing.as_ref(), session)?;
        let groups = compare(&groups, splits.len(), None, session)?;
        let mut pairs = self.pairs(splits, &scanned, &texts, &groups, session)?;
        let own = if given.is_some() {
            Vec::new()
        } else {
            self.read_similar(&scanned, session)?
        };
        let searches = given.unwrap_or(&own);
        searches
            .iter()
            .try_for_each(|search| similar::count(search, &mut pairs, listing.as_ref(), session))?;
        let leaked_rows = listing
            .map(|listing| listing.finish(self, &scanned, evidence.as_mut(), session))
            .transpose()?;
        let methods = Methods::of(searches);
        drop(own);
        let split = |((name, _), split): (&(String, Dataset), Scanned)| {
            inputs.extend(split.ledger.inputs);
            Split {
                name: name.clone(),
                rows: split.ledger.rows,
                no_key: split.no_key,
            }
        };
        let splits = splits.iter().zip(scanned).map(split).collect();
        super::check_unchanged(datasets)?;
        super::finish_output(None, evidence, &mut inputs)?;
        let label_conflicts = self.label.as_ref().map(|_| Levels {
            exact: texts.conflicts[EXACT],
            normalized: texts.conflicts[NORMALIZED],
        });
        Ok(LeakageReport {
            pairs,
            methods,
            distinct: texts
                .distinct
                .iter()
                .map(|keys| Levels {
                    exact: keys[EXACT],
                    normalized: keys[NORMALIZED],
                })
                .collect(),
            conflict_rows: texts
                .conflict_rows
                .iter()
                .map(|&(other, first)| [first, other].map(overlap::split_and_row))
                .collect(),
            leaked_rows: leaked_rows.unwrap_or_default(),
            splits,
            fields: names,
            matching: self.matching.across_splits(),
            label_conflicts,
            inputs,
        })
    }

    fn label_selector(&self) -> Option<usize> {
        self.label
            .as_ref()
            .map(|_| 1 + usize::from(self.group.is_some()))
    }

    fn scan<'a>(
        &self,
        split: usize,
        dataset: &'a Dataset,
        fields: &[String],
        collectors: &mut [Collector; 2],
        session: &Session,
    ) -> Result<Scanned<'a>> {
        let mut selectors = vec![Selector::of(fields)];
        selectors.extend(self.group.as_deref().map(Selector::one));
        selectors.extend(self.label.as_deref().map(|label| Selector {
            optional: true,
            ..Selector::one(label)
        }));
        let later = collectors
            .each_mut()
            .map(|collector| collector.later.take_if(|_| split == 0));
        let prepare = |rows: &Rows, matcher: &mut Matcher| {
            let keys = rows.keys(0, self.matching.across_splits(), matcher);
            let no_key = keys.iter().filter(|key| **key == Key::NONE).count() as u64;
            let labels = self.label_selector().map_or(Vec::new(), |label| {
                rows.keys(label, Matching::Normalized, matcher)
            });
            let mut texts = Entries::keyed([screened(keys, later[0].as_ref()), Vec::new(), labels]);
            texts.columns[EXACT] = texts
                .rows
                .iter()
                .map(|&row| rows.values[0][row as usize].key())
                .collect();
            let groups = self
                .group
                .as_ref()
                .map_or(Vec::new(), |_| rows.keys(1, Matching::Normalized, matcher));
            (
                no_key,
                [texts, Entries::keyed([screened(groups, later[1].as_ref())])],
            )
        };
        let mut no_key = 0;
        let ledger = Scan::new(dataset, &selectors, session, "reading").run(
            prepare,
            |rows, (blank, entries)| {
                no_key += blank;
                let first_row = overlap::first_row_of(split) + rows.place.in_dataset;
                collectors
                    .iter_mut()
                    .zip(entries)
                    .try_for_each(|(collector, entries)| collector.add(entries, first_row))?;
                Ok(Decision::Next)
            },
        )?;
        Ok(Scanned {
            dataset,
            selectors,
            ledger,
            no_key,
        })
    }

    fn reason(&self, matched: Match) -> Matching {
        if matched.exact {
            Matching::Exact
        } else {
            self.matching.across_splits()
        }
    }

    /// For each split, its rows among the examples, showing the value of `selector`.
    fn excerpts(
        &self,
        splits: &[Scanned],
        findings: &Findings,
        selector: usize,
        session: &Session,
    ) -> Result<Vec<BTreeMap<u64, Excerpt>>> {
        let mut wanted = vec![Vec::new(); splits.len()];
        for (target, sources) in findings.pairs.iter().enumerate() {
            for matched in sources.iter().flat_map(|counts| &counts.examples) {
                wanted[target].push(matched.row);
                wanted[matched.source].push(matched.source_row);
            }
        }
        let show = |rows: &Rows, row| Excerpt::of(rows, row, selector, self.label_selector());
        let look_up = |(split, rows): (&Scanned, _)| {
            look_up(
                split.dataset,
                (&split.selectors, &split.ledger),
                rows,
                session,
                show,
            )
        };
        splits.iter().zip(wanted).map(look_up).collect()
    }

    fn pairs(
        &self,
        names: &[(String, Dataset)],
        splits: &[Scanned],
        texts: &Findings,
        groups: &Findings,
        session: &Session,
    ) -> Result<Vec<Pair>> {
        let shown = [
            self.excerpts(splits, texts, 0, session)?,
            self.excerpts(splits, groups, 1, session)?,
        ];
        let pair = |(source, target): (usize, usize)| {
            let (text, group, target_rows) = (
                &texts.pairs[target][source],
                &groups.pairs[target][source],
                splits[target].ledger.rows,
            );
            let overlap = |counts: &Counts, level: usize| Overlap {
                rows: counts.rows[level],
                distinct: counts.distinct[level],
                share: share(counts.rows[level], target_rows),
            };
            let examples = |counts: &Counts, shown: &[BTreeMap<u64, Excerpt>]| {
                let leak = |matched: &Match| {
                    let (target, source) = (
                        shown[target].get(&matched.row)?,
                        shown[source].get(&matched.source_row)?,
                    );
                    Some(Leak {
                        target: target.clone(),
                        source: source.clone(),
                        reason: self.reason(*matched),
                    })
                };
                counts.examples.iter().filter_map(leak).collect()
            };
            Pair {
                source: names[source].0.clone(),
                target: names[target].0.clone(),
                target_rows,
                exact: overlap(text, EXACT),
                normalized: overlap(text, NORMALIZED),
                group: self.group.as_ref().map(|_| overlap(group, NORMALIZED)),
                label_conflicts: self.label.as_ref().map(|_| text.other_label),
                near: None,
                semantic: None,
                similar_examples: Vec::new(),
                examples: examples(text, &shown[0]),
                group_examples: examples(group, &shown[1]),
            }
        };
        Ok(each_pair(splits.len()).map(pair).collect())
    }
}

/// Each source and each later target, in the order of a report's pairs.
fn each_pair(splits: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..splits).flat_map(move |source| (source + 1..splits).map(move |target| (source, target)))
}

fn compare(
    keys: &Partitions,
    splits: usize,
    listing: Option<&Listing>,
    session: &Session,
) -> Result<Findings> {
    let list = |target: usize, matches: &[Match]| {
        listing.map_or(Ok(()), |listing| listing.add_equal(target, matches))
    };
    let parts = keys.map(session, |part| overlap::compare(keys, part, splits, list))?;
    Ok(parts.into_iter().fold(Findings::new(splits), Findings::add))
}

pub(super) fn check_names(splits: &[(String, Dataset)], least: usize) -> Result<()> {
    const MOST_SPLITS: usize = 256;
    if !(least..=MOST_SPLITS).contains(&splits.len()) {
        return Err(Error::options(format!(
            "leakage compares {least} to {MOST_SPLITS} splits, such as train=train.csv test=test.csv"
        )));
    }
    let repeated = splits
        .iter()
        .enumerate()
        .find(|(at, (name, _))| splits[..*at].iter().any(|(other, _)| other == name));
    repeated.map_or(Ok(()), |(_, (name, _))| {
        Err(Error::options(format!(
            "two splits are called {name:?}; name them as NAME=FILE"
        )))
    })
}
