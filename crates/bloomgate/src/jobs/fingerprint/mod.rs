//! Is this dataset a re-upload?

mod content;
mod digest;
mod overlap;
mod part;
mod relation;
mod saved;
mod shared_pass;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use content::{ColumnSums, WAYS};
use overlap::{Census, Side, Trial};
pub use part::FingerprintPart;
pub use relation::{Relation, Verdict};
use saved::{Content, Print};
use serde::Serialize;
pub(super) use shared_pass::RowDigests;

use super::{Fingerprint, Inputs};
use crate::engine::{Decision, Entries, Partitions, Scan};
use crate::key::{Encoder, Matcher, fold_name};
use crate::message::message;
use crate::plan::{Member, Plan, Request, Role};
use crate::read::{Listing, Rows, Selector};
use crate::report::DatasetPrint;
use crate::write::{commit, whole_file};
use crate::{Dataset, Error, Format, Hint, Key, ReadOptions, Result, Session};

/// A dataset, or the saved fingerprint that stands in for one.
#[derive(Debug, Clone)]
pub struct Subject {
    name: String,
    form: Form,
}

#[derive(Debug, Clone)]
enum Form {
    Data(Dataset),
    /// Those that were found in one folder are not compared with each other.
    Saved(Box<Print>, Option<PathBuf>),
}

impl Subject {
    /// A dataset that is at hand.
    pub fn new(name: impl Into<String>, dataset: Dataset) -> Self {
        Self {
            name: name.into(),
            form: Form::Data(dataset),
        }
    }

    /// What `path` holds: a saved fingerprint, a folder of nothing but those, or a dataset.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Vec<Self>> {
        let load = |file: &Path, folder: Option<&Path>| {
            let form = Form::Saved(Box::new(Print::load(file)?), folder.map(PathBuf::from));
            Ok(Self {
                name: file.display().to_string(),
                form,
            })
        };
        if saved::is_saved(path) {
            return Ok(vec![load(path, None)?]);
        }
        let dataset = Dataset::open_with([path], options.clone());
        let files = if path.is_dir() && dataset.is_err() {
            Listing::of_files(path)?.taken
        } else {
            Vec::new()
        };
        let prints: Vec<_> = files.iter().filter(|file| saved::is_saved(file)).collect();
        if prints.is_empty() {
            Ok(vec![Self::new(path.display().to_string(), dataset?)])
        } else {
            prints.iter().map(|file| load(file, Some(path))).collect()
        }
    }

    fn dataset(&self) -> Option<&Dataset> {
        if let Form::Data(dataset) = &self.form {
            Some(dataset)
        } else {
            None
        }
    }

    fn shelf(&self) -> Option<&Path> {
        if let Form::Saved(_, folder) = &self.form {
            folder.as_deref()
        } else {
            None
        }
    }
}

/// What `fingerprint` found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FingerprintReport {
    /// Each dataset, in the order given.
    pub datasets: Vec<DatasetPrint>,
    /// Each dataset against each later one.
    pub pairs: Vec<Relation>,
    /// The fingerprint file, if one was written.
    pub written: Vec<String>,
    /// What was read.
    #[serde(flatten)]
    pub inputs: Inputs,
}

impl Fingerprint {
    /// Fingerprints each of `subjects`, and relates them to each other.
    pub fn run(&self, subjects: &[Subject], session: &Session) -> Result<FingerprintReport> {
        let datasets: Vec<_> = subjects.iter().filter_map(Subject::dataset).collect();
        if self.save.is_some() && datasets.len() != 1 {
            return Err(Error::options(message![
                Hint::Option("save"),
                format!(
                    " takes one dataset, not {}; for shards, name their folder or quote their glob",
                    datasets.len()
                ),
            ]));
        }
        let request = Request {
            members: datasets
                .iter()
                .map(|dataset| Member::new(Role::ReadAgain, dataset))
                .collect(),
            fields: &self.fields,
            other_outputs: self.save.as_deref().into_iter().collect(),
            ..Request::default()
        };
        let plan = Plan::resolve(&request, session)?;
        let compares = subjects.len() > 1 || self.save.is_some();
        let mut keys = compares.then(|| Partitions::for_keys(plan.bytes(), 0.4, session));
        let (mut inputs, mut numbers) = (Inputs::default(), 0..);
        // Datasets at hand are numbered among themselves.
        let numbers: Vec<_> = subjects
            .iter()
            .map(|subject| subject.dataset().and_then(|_| numbers.next()))
            .collect();
        let print = |(subject, number): (&Subject, &Option<usize>)| match &subject.form {
            Form::Saved(print, _) => Ok((**print).clone()),
            Form::Data(_) => {
                let dataset = &plan.parts[number.expect("a dataset has a number")].dataset;
                self.print(dataset, keys.as_mut().zip(*number), &mut inputs, session)
            }
        };
        let mut prints = subjects
            .iter()
            .zip(&numbers)
            .map(print)
            .collect::<Result<Vec<_>>>()?;

        let differs = |print: &Print| {
            print
                .content
                .as_ref()
                .is_some_and(|content| content.fields != schema(&self.fields))
        };
        if let Some(at) = prints
            .iter()
            .position(differs)
            .filter(|_| subjects.len() > 1)
        {
            return Err(Error::data(
                &subjects[at].name,
                None,
                "this fingerprint was saved with other --fields; pass the same ones",
            ));
        }
        let saved = std::array::from_fn(|way| {
            prints
                .iter()
                .flat_map(|print| &print.content)
                .flat_map(|content| &content.samples[way])
                .copied()
                .collect::<HashSet<_>>()
        });
        let census = keys
            .map(|keys| overlap::census(&keys, datasets.len(), &saved, session))
            .transpose()?;
        plan.check_unchanged()?;
        let (mut pairs, mut written) = (Vec::new(), Vec::new());
        if let Some(census) = census {
            for (print, number) in prints
                .iter_mut()
                .zip(&numbers)
                .filter_map(|(print, number)| Some((print, (*number)?)))
            {
                print.content.iter_mut().for_each(|content| {
                    content.samples = census.each_ref().map(|way| way.samples[number].clone())
                });
                if let Some(path) = &self.save {
                    written = commit(vec![whole_file(path, &print.to_bytes())?])?;
                }
            }
            pairs = relate_all(subjects, &prints, &numbers, &census);
        }
        let describe = |(subject, print): (&Subject, Print)| DatasetPrint {
            name: subject.name.clone(),
            digest: print.digest.map(|digest| digest.to_string()),
            rows: print.content.as_ref().map(|content| content.rows),
            rows_digest: print
                .content
                .map(|content| content.sums[0].digest().to_string()),
            saved: subject.dataset().is_none(),
        };
        Ok(FingerprintReport {
            datasets: subjects.iter().zip(prints).map(describe).collect(),
            pairs,
            written,
            inputs,
        })
    }

    /// With `keys`, the rows are hashed in every way and filed there under the dataset's number.
    fn print(
        &self,
        dataset: &Dataset,
        mut keys: Option<(&mut Partitions, usize)>,
        inputs: &mut Inputs,
        session: &Session,
    ) -> Result<Print> {
        let digest = digest::digest(dataset, session)?;
        if !(self.rows
            || !self.fields.is_empty()
            || digest.is_none()
            || (keys.is_some() && dataset.format_of(0).is_some()))
        {
            inputs.notes.extend_from_slice(&dataset.notes);
            return Ok(Print {
                digest,
                content: None,
            });
        }
        let ways = &WAYS[..if keys.is_some() { WAYS.len() } else { 1 }];
        let hash = |rows: &Rows, matcher: &mut Matcher| {
            let mut encoder = Encoder::default();
            let column = |way| {
                ways.get(way).map_or(Vec::new(), |way: &content::Way| {
                    rows.values[0]
                        .iter()
                        .map(|row| way.key(*row, matcher, &mut encoder))
                        .collect()
                })
            };
            let entries = Entries::keyed::<4>(std::array::from_fn(column));
            (
                entries,
                ColumnSums::of(if ways.len() > 1 { &rows.values[0] } else { &[] }, matcher),
            )
        };
        let (mut content, mut columns) = (
            Content {
                fields: schema(&self.fields),
                ..Content::default()
            },
            ColumnSums::default(),
        );
        let ledger = Scan::new(dataset, &[Selector::of(&self.fields)], session, "reading").run(
            hash,
            |rows, (mut entries, sums)| {
                columns.merge(sums);
                if content.schema == 0 && !rows.chunk.source.columns.is_empty() {
                    let source = &rows.chunk.source;
                    // A bare value is not a row with a column called `text`.
                    let is_bare =
                        matches!(source.format, Format::Txt | Format::Files | Format::Values)
                            && source.data_columns().len() == 1;
                    content.schema = if self.fields.is_empty() {
                        schema(source.data_columns()) ^ u128::from(is_bare)
                    } else {
                        content.fields
                    };
                }
                content
                    .sums
                    .iter_mut()
                    .zip(&entries.columns)
                    .for_each(|(sum, keys)| sum.add(keys));
                if let Some((keys, number)) = &mut keys {
                    entries.rows.fill(*number as u64);
                    keys.add(&entries, WAYS.len() - 1)?;
                }
                Ok(Decision::Next)
            },
        )?;
        (content.rows, content.columns) = (ledger.rows, columns.digest());
        inputs.extend(ledger.inputs);
        Ok(Print {
            digest,
            content: Some(content),
        })
    }
}

fn schema(columns: &[String]) -> u128 {
    columns
        .iter()
        .filter(|name| !crate::read::is_pandas_index(name))
        .fold(0, |sum, name| {
            sum.wrapping_add(Key::of(fold_name(name)).to_bits())
        })
}

fn relate_all(
    subjects: &[Subject],
    prints: &[Print],
    numbers: &[Option<usize>],
    census: &[Census; 4],
) -> Vec<Relation> {
    let side = |subject: usize, way: usize| {
        let content = prints[subject]
            .content
            .as_ref()
            .expect("only rows are tried");
        Side {
            rows: content.sums[way].rows,
            sample: &content.samples[way],
            hits: numbers[subject].map(|number| &census[way].hits[number]),
        }
    };
    let relate = |(a, b): (usize, usize)| {
        relation::relate(
            (&subjects[a].name, &subjects[b].name),
            &prints[a],
            &prints[b],
            |way| match (numbers[a], numbers[b]) {
                (Some(earlier), Some(later)) => Trial {
                    found: census[way].shared[later][earlier],
                    tried: side(a, way).rows.min(side(b, way).rows),
                },
                _ => overlap::estimate(side(a, way), side(b, way)),
            },
        )
    };
    let has_new = subjects
        .iter()
        .any(|subject| subject.shelf() != subjects[0].shelf());
    let wanted = |&(a, b): &(usize, usize)| {
        !has_new || subjects[a].shelf().is_none() || subjects[a].shelf() != subjects[b].shelf()
    };
    (0..subjects.len())
        .flat_map(|a| (a + 1..subjects.len()).map(move |b| (a, b)))
        .filter(wanted)
        .map(relate)
        .collect()
}
