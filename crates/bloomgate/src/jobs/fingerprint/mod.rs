//! Is this dataset a re-upload?

mod content;
mod digest;
mod overlap;
mod part;
mod reading;
mod relation;
mod saved;
mod shared_pass;
mod subject;

use std::collections::HashSet;

use content::{STRICTEST, WAYS, schema};
use overlap::{Census, Side, Trial};
pub use part::FingerprintPart;
use reading::{Filer, read_content};
pub use relation::{Relation, Verdict};
use saved::Print;
use serde::Serialize;
pub(super) use shared_pass::RowDigests;
use subject::Form;
pub use subject::Subject;

use crate::engine::{Inputs, Partitions};
use crate::message::message;
use crate::plan::{Member, Part, Plan, Request, Role};
use crate::report::DatasetPrint;
use crate::spec::Fingerprint;
use crate::{Error, Hint, Result, Session, save_files};

const KEYS_SHARE: f64 = 0.4;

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

/// A subject and its fingerprint.
struct Printed<'a> {
    subject: &'a Subject,
    print: Print,
    /// The subject's number among the datasets that are at hand, if it is one.
    number: Option<usize>,
}

impl Fingerprint {
    /// Fingerprints each of `subjects`, and relates them to each other.
    pub fn run(&self, subjects: &[Subject], session: &Session) -> Result<FingerprintReport> {
        let plan = Plan::resolve(&self.request(subjects)?, session)?;
        let mut keys = None;
        if subjects.len() > 1 || self.save.is_some() {
            keys = Some(Partitions::for_keys(plan.bytes(), KEYS_SHARE, session));
        }
        let mut inputs = Inputs::default();
        let mut all = Vec::new();
        let mut parts = plan.parts.iter().enumerate();
        for subject in subjects {
            if let Form::Saved { print, .. } = &subject.form {
                all.push(Printed {
                    subject,
                    print: (**print).clone(),
                    number: None,
                });
            } else if let Some((number, part)) = parts.next() {
                let filer = keys.as_mut().map(|keys| Filer {
                    keys,
                    dataset: number,
                });
                let print = self.print(part, filer, &mut inputs, session)?;
                all.push(Printed {
                    subject,
                    print,
                    number: Some(number),
                });
            }
        }
        self.check_same_fields(&all)?;

        let mut pairs = Vec::new();
        if let Some(keys) = keys {
            let census = overlap::census(&keys, plan.parts.len(), &saved_hashes(&all), session)?;
            for printed in &mut all {
                if let (Some(number), Some(content)) = (printed.number, &mut printed.print.content)
                {
                    content.samples = census.each_ref().map(|way| way.samples[number].clone());
                }
            }
            pairs = relate_all(&all, &census);
        }
        plan.check_unchanged()?;
        let mut written = Vec::new();
        if let Some(path) = &self.save
            && let Some(printed) = all.iter().find(|printed| printed.number.is_some())
        {
            written = save_files([(path, printed.print.to_bytes())])?;
        }
        Ok(FingerprintReport {
            datasets: all.iter().map(Printed::describe).collect(),
            pairs,
            written,
            inputs,
        })
    }

    fn request<'a>(&'a self, subjects: &'a [Subject]) -> Result<Request<'a>> {
        let datasets = subjects.iter().filter_map(Subject::dataset);
        let members: Vec<Member> = datasets
            .map(|dataset| Member::new(Role::ReadAgain, dataset))
            .collect();
        if self.save.is_some() && members.len() != 1 {
            return Err(Error::options(message![
                Hint::Option("save"),
                format!(" takes one dataset, not {}; ", members.len()),
                "for shards, name their folder or quote their glob",
            ]));
        }
        Ok(Request {
            members,
            fields: &self.fields,
            other_outputs: self.save.as_deref().into_iter().collect(),
            ..Request::default()
        })
    }

    /// Reads the rows too, if they were asked for, or are all that there is, or can be compared.
    fn print(
        &self,
        part: &Part,
        filer: Option<Filer>,
        inputs: &mut Inputs,
        session: &Session,
    ) -> Result<Print> {
        let digest = digest::digest(&part.dataset, session)?;
        let can_be_compared = filer.is_some() && part.dataset.format_of(0).is_some();
        let mut content = None;
        if self.rows || !self.fields.is_empty() || digest.is_none() || can_be_compared {
            content = Some(read_content(part, filer, inputs, session)?);
        } else {
            inputs.notes.extend_from_slice(&part.dataset.notes);
        }
        Ok(Print { digest, content })
    }

    fn check_same_fields(&self, all: &[Printed]) -> Result<()> {
        for printed in all {
            let differs = printed
                .print
                .content
                .as_ref()
                .is_some_and(|content| content.fields != schema(&self.fields));
            if differs && all.len() > 1 {
                let problem = message![
                    "this fingerprint was saved with other ",
                    Hint::Option("fields"),
                    "; pass the same ones"
                ];
                return Err(Error::data(&printed.subject.name, None, problem));
            }
        }
        Ok(())
    }
}

impl Printed<'_> {
    fn describe(&self) -> DatasetPrint {
        let content = self.print.content.as_ref();
        DatasetPrint {
            name: self.subject.name.clone(),
            digest: self.print.digest.map(|digest| digest.to_string()),
            rows: content.map(|content| content.rows),
            rows_digest: content.map(|content| content.sums[STRICTEST].digest().to_string()),
            saved: self.number.is_none(),
        }
    }

    /// What is known of the subject's rows in one way. Its rows must have been read.
    fn side<'a>(&'a self, way: usize, census: &'a Census) -> Side<'a> {
        let content = self.print.content.as_ref().expect("only rows are tried");
        Side {
            rows: content.sums[way].rows,
            sample: &content.samples[way],
            hits: self.number.map(|number| &census.hits[number]),
        }
    }
}

/// For each way, the hashes in all saved samples.
fn saved_hashes(all: &[Printed]) -> [HashSet<u64>; WAYS.len()] {
    let mut hashes = WAYS.map(|_| HashSet::new());
    for content in all
        .iter()
        .filter_map(|printed| printed.print.content.as_ref())
    {
        for (hashes, sample) in hashes.iter_mut().zip(&content.samples) {
            hashes.extend(sample);
        }
    }
    hashes
}

/// Relates each subject to each later one. The fingerprints of one folder are related to each other only
/// if there is nothing else.
fn relate_all(all: &[Printed], census: &[Census; WAYS.len()]) -> Vec<Relation> {
    let has_newcomer = all
        .windows(2)
        .any(|pair| pair[0].subject.shelf() != pair[1].subject.shelf());
    let mut pairs = Vec::new();
    for (position, a) in all.iter().enumerate() {
        for b in &all[position + 1..] {
            let share_a_shelf =
                a.subject.shelf().is_some() && a.subject.shelf() == b.subject.shelf();
            if !(has_newcomer && share_a_shelf) {
                pairs.push(relation::relate(a, b, |way| {
                    try_rows(a, b, way, &census[way])
                }));
            }
        }
    }
    pairs
}

/// Counts the rows that two datasets at hand share, or else estimates them from a sample.
fn try_rows(a: &Printed, b: &Printed, way: usize, census: &Census) -> Trial {
    let a_side = a.side(way, census);
    let b_side = b.side(way, census);
    match (a.number, b.number) {
        (Some(earlier), Some(later)) => Trial {
            found: census.shared[later][earlier],
            tried: a_side.rows.min(b_side.rows),
        },
        _ => overlap::estimate(a_side, b_side),
    }
}
