//! Every check on a dataset's splits, composed from the other jobs.

mod clean;
mod predictions;
mod report;
mod splits;

use std::collections::BTreeMap;

pub use clean::CleanSplit;
pub use predictions::{Accuracy, Predictions};
pub use report::{AuditReport, Cluster, Duplicates, Gallery, LabelConflicts};
pub use splits::find_splits;

use super::columns;
use super::excerpt::look_up;
use super::similar::{Match, Search};
use super::{
    Audit, Contamination, EXAMPLES, Excerpt, Fingerprint, LabelConflict, Leakage, LeakageReport,
    Near, Subject,
};
use crate::read::{Rows, Selector};
use crate::write::check_distinct;
use crate::{Dataset, Error, Result, Session};

const LARGEST_CLUSTERS: usize = 10;

type Splits = [(String, Dataset)];

/// What is compared, and the note that says so if it was not the user's choice.
struct Columns {
    fields: Vec<String>,
    names: Vec<String>,
    label: Option<String>,
    note: Option<String>,
}

impl Audit {
    fn columns(&self, splits: &Splits, session: &Session) -> Result<Columns> {
        if !self.fields.is_empty() {
            let label = self.label.clone().or(splits[0].1.own_label());
            return Ok(Columns {
                fields: self.fields.clone(),
                names: self.fields.clone(),
                label,
                note: None,
            });
        }
        let datasets: Vec<_> = splits.iter().map(|(_, dataset)| dataset).collect();
        let given = self.label.clone().or(datasets[0].own_label());
        let label = given.clone().map_or_else(
            || columns::likely_label(datasets[0], session),
            |label| Ok(Some(label)),
        )?;
        let vectors = datasets
            .iter()
            .filter_map(|dataset| dataset.vectors.as_ref()?.column());
        let mut choice = columns::choose_text(
            &datasets,
            &label
                .as_deref()
                .into_iter()
                .chain(vectors)
                .collect::<Vec<_>>(),
            session,
        )?;
        let guessed = label
            .as_ref()
            .filter(|_| given.is_none())
            .map(|label| format!("; took {label:?} as the label (--label)"));
        let note = Some(choice.note + &guessed.unwrap_or_default());
        Ok(Columns {
            fields: choice.fields.swap_remove(0),
            names: choice.names,
            label,
            note,
        })
    }

    /// Every dataset that the audit reads.
    fn inputs<'a>(&'a self, splits: &'a Splits) -> Vec<&'a Dataset> {
        let benchmarks = self
            .contamination
            .iter()
            .flat_map(|job| &job.benchmarks)
            .map(|benchmark| &benchmark.dataset);
        splits
            .iter()
            .map(|(_, dataset)| dataset)
            .chain(benchmarks)
            .chain(&self.predictions)
            .collect()
    }

    fn check_outputs(&self, splits: &Splits) -> Result<()> {
        check_distinct(self.page.as_deref(), false, &self.inputs(splits))?;
        match &self.write {
            Some(_) if self.fields.is_empty() && splits[0].1.own_label().is_none() => {
                Err(Error::options(
                    "--write needs --fields, since nothing is deleted on a guess; audit without it shows the likely ones",
                ))
            }
            Some(folder) => clean::check_free(folder),
            None => Ok(()),
        }
    }

    /// Audits the named `splits`. Those called train, validation and test are taken in that order, and the
    /// first is the training split.
    pub fn run(&self, splits: &Splits, session: &Session) -> Result<AuditReport> {
        super::leakage::check_names(splits, 1)?;
        self.check_outputs(splits)?;
        let named = || {
            self.fields
                .iter()
                .chain(self.label.iter().filter(|_| self.fields.is_empty()))
        };
        let saved = splits.iter().map(|(name, dataset)| {
            Ok((
                name.clone(),
                dataset.expecting(named()).rereadable(session)?,
            ))
        });
        let splits = splits::in_order(saved.collect::<Result<_>>()?);
        let Columns {
            fields,
            names,
            label,
            note,
        } = self.columns(&splits, session)?;
        // Each job must find the header that the others do.
        let splits: &Splits = &splits
            .into_iter()
            .map(|(name, dataset)| (name, dataset.expecting(&fields)))
            .collect::<Vec<_>>();

        let parts = || {
            splits
                .iter()
                .map(|(_, dataset)| (dataset, Selector::of(&fields)))
                .collect()
        };
        let near = self.near.unwrap_or_default();
        let mut searches = vec![near.read(parts(), near.threshold, session)?];
        searches.extend(
            self.cosine
                .map(|cosine| cosine.read(parts(), session))
                .transpose()?,
        );
        let job = Leakage {
            fields: fields.clone(),
            label: label.clone(),
            list_matches: true,
            ..Leakage::default()
        };
        let mut leakage = job.run_with(splits, Some(&searches), session)?;
        let mut report = AuditReport {
            fields: names,
            label,
            removes_near: self.near.is_some(),
            ..AuditReport::default()
        };
        let quota = self.pairs / (splits.len() * (splits.len() + 1) / 2);
        report.galleries = leak_galleries(&leakage, &searches[0], quota, session)?;
        for split in 0..splits.len() {
            let (duplicates, gallery) = duplicates(split, &leakage, &searches, quota, session)?;
            report.duplicates.push(duplicates);
            report.galleries.push(gallery);
        }
        report.label_conflicts = conflicts(splits, &job, &leakage, &searches[0], session)?;
        report.methods = super::Methods::of(&searches);
        drop(searches);

        let contamination = self.contamination.clone().map(|job| Contamination {
            fields: fields.clone(),
            ..job
        });
        report.contamination = contamination
            .map(|job| job.run(&splits[0].1, session))
            .transpose()?;
        report.predictions = self.score(splits, report.label.as_ref(), &leakage, session)?;
        report.fingerprints = fingerprints(splits, session)?;
        report.inputs = std::mem::take(&mut leakage.inputs);
        report.inputs.notes.splice(0..0, note);
        (report.splits, report.pairs) = (leakage.splits, leakage.pairs);
        if let Some(folder) = &self.write {
            let near = self.near.map(|near| Near {
                shingle: report.methods.near.as_ref().map(|method| method.shingle),
                ..near
            });
            let staged = clean::stage(
                folder,
                splits,
                (&fields, near),
                &report.fingerprints,
                session,
            )?;
            super::check_unchanged(self.inputs(splits))?;
            report.written = staged.commit()?;
        } else {
            super::check_unchanged(self.inputs(splits))?;
        }
        Ok(report)
    }
}

fn fingerprints(splits: &Splits, session: &Session) -> Result<Vec<super::DatasetPrint>> {
    let job = Fingerprint {
        rows: true,
        ..Fingerprint::default()
    };
    let print = |(name, dataset): &(String, Dataset)| {
        Ok(job
            .run(&[Subject::new(name, dataset.clone())], session)?
            .datasets
            .remove(0))
    };
    splits.iter().map(print).collect()
}

/// Up to `quota` of the matches, evenly from the least alike to the most.
fn gallery(
    search: &Search,
    (source, target): (usize, usize),
    mut matches: Vec<Match>,
    quota: usize,
    session: &Session,
) -> Result<Gallery> {
    matches.sort_by(|one, other| one.similarity.total_cmp(&other.similarity));
    let mut similarities = BTreeMap::new();
    matches.iter().for_each(|found| {
        *similarities
            .entry((found.similarity * 100.0 + 1e-9) as u8)
            .or_default() += 1
    });
    let shown: Vec<_> = (0..quota.min(matches.len()))
        .map(|nth| matches[nth * matches.len() / quota.min(matches.len())])
        .collect();
    let pairs = search.show_up_to(Gallery::LONGEST_TEXT, (source, target), &shown, session)?;
    Ok(Gallery {
        source,
        target,
        total: matches.len() as u64,
        similarities,
        pairs,
    })
}

fn leak_galleries(
    leakage: &LeakageReport,
    near: &Search,
    quota: usize,
    session: &Session,
) -> Result<Vec<Gallery>> {
    let mut by_pair = BTreeMap::<_, Vec<_>>::new();
    for leak in &leakage.leaked_rows {
        let found = Match {
            row: leak.row,
            matched: leak.source_row,
            similarity: leak.similarity,
        };
        by_pair
            .entry((leak.source, leak.target))
            .or_default()
            .push(found);
    }
    by_pair
        .into_iter()
        .map(|(pair, matches)| gallery(near, pair, matches, quota, session))
        .collect()
}

fn duplicates(
    split: usize,
    leakage: &LeakageReport,
    searches: &[Search],
    quota: usize,
    session: &Session,
) -> Result<(Duplicates, Gallery)> {
    let mut found = searches
        .iter()
        .map(|search| search.within(split, search.threshold, |_| (), session));
    let (near, semantic) = (
        found.next().transpose()?.unwrap_or_default(),
        found.next().transpose()?,
    );
    let mut clusters = BTreeMap::<u64, (u64, Match)>::new();
    near.iter()
        .for_each(|found| clusters.entry(found.matched).or_insert((1, *found)).0 += 1);
    let mut cluster_sizes = BTreeMap::new();
    clusters
        .values()
        .for_each(|(size, _)| *cluster_sizes.entry(*size).or_default() += 1);
    let mut largest: Vec<_> = clusters.into_values().collect();
    largest.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
    largest.truncate(LARGEST_CLUSTERS);
    let shown = searches[0].show(
        split,
        split,
        &largest.iter().map(|(_, found)| *found).collect::<Vec<_>>(),
        session,
    )?;
    let (about, distinct) = (&leakage.splits[split], leakage.distinct[split]);
    let duplicates = Duplicates {
        split: about.name.clone(),
        rows: about.rows,
        exact: about.rows - about.no_key - distinct.exact,
        normalized: about.rows - about.no_key - distinct.normalized,
        near: near.len() as u64,
        semantic: semantic.map(|matches| matches.len() as u64),
        cluster_sizes,
        clusters: largest
            .iter()
            .zip(shown)
            .map(|((size, _), pair)| Cluster {
                size: *size,
                first: pair.source,
            })
            .collect(),
    };
    Ok((
        duplicates,
        gallery(&searches[0], (split, split), near, quota, session)?,
    ))
}

fn conflicts(
    splits: &Splits,
    job: &Leakage,
    leakage: &LeakageReport,
    near: &Search,
    session: &Session,
) -> Result<Option<LabelConflicts>> {
    let Some((texts, label)) = leakage.label_conflicts.zip(job.label.as_deref()) else {
        return Ok(None);
    };
    let selectors = [
        Selector::of(&job.fields),
        Selector {
            optional: true,
            ..Selector::one(label)
        },
    ];
    let wanted = &leakage.conflict_rows[..leakage.conflict_rows.len().min(EXAMPLES)];
    let look = |(split, (_, dataset)): (usize, &(String, Dataset))| {
        let rows = wanted
            .iter()
            .flatten()
            .filter(|(own, _)| *own == split)
            .map(|(_, row)| *row);
        look_up(
            dataset,
            (&selectors, &near.ledgers[split]),
            rows,
            session,
            |rows: &Rows, row| Excerpt::of(rows, row, 0, Some(1)),
        )
    };
    let shown = splits
        .iter()
        .enumerate()
        .map(look)
        .collect::<Result<Vec<_>>>()?;
    let example = |rows: &[(usize, u64); 2]| {
        let [first, other] = rows.map(|(split, row)| shown[split].get(&row).cloned());
        Some(LabelConflict {
            first: first?,
            other: other?,
        })
    };
    Ok(Some(LabelConflicts {
        exact: texts.exact,
        normalized: texts.normalized,
        examples: wanted.iter().filter_map(example).collect(),
    }))
}
