//! From a job's options and its data to a [`Plan`]. All guessing and every guard happens here, once.

mod columns;
mod commit;
mod fields;
mod guards;
mod request;
mod selection;

pub(crate) use commit::commit_outputs;
pub(crate) use request::{Member, Request, Role};
pub(crate) use selection::Selection;

use crate::spec::{Criterion, Keep};
use crate::write::{Evidence, Output};
use crate::{Dataset, Matching, Result, Session};

/// What a job will read, compare and write. Nothing in it is left to guess.
pub(crate) struct Plan {
    /// The request's members, in order.
    pub(crate) parts: Vec<Part>,
    /// The compared fields, as reports name them; empty for the whole row.
    pub(crate) fields: Vec<String>,
    pub(crate) label: Option<String>,
    pub(crate) is_label_guessed: bool,
    pub(crate) keep: Keep,
    pub(crate) matching: Matching,
    pub(crate) criteria: Vec<Criterion>,
    pub(crate) lowest_threshold: Option<f64>,
    /// What was decided on the user's behalf.
    pub(crate) notes: Vec<String>,
    evidence: Option<std::path::PathBuf>,
    other_inputs: Vec<Dataset>,
}

/// One dataset of a plan.
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) dataset: Dataset,
    pub(crate) selection: Selection,
    pub(crate) output: Option<Output>,
    /// Whether the dataset has streams that the job must record while it reads them, to convert them later.
    pub(crate) needs_recording: bool,
}

impl Plan {
    /// Checks the request and settles what it leaves open. No file is created yet.
    pub(crate) fn resolve(request: &Request, session: &Session) -> Result<Self> {
        guards::check_options(request)?;
        let given_label = fields::given_label(request);
        let mut parts = Vec::new();
        for member in &request.members {
            parts.push(Part::open(
                member,
                given_label.as_deref(),
                request,
                session,
            )?);
        }
        guards::check_positions(&parts, session)?;

        let is_label_given = given_label.is_some();
        let choice = fields::choose(request, &parts, given_label, session)?;
        for (part, fields) in parts.iter_mut().zip(choice.fields) {
            part.selection = Selection::new(part, fields, choice.label.as_deref(), request);
            guards::check_fields(part, request)?;
        }
        for (part, member) in parts.iter_mut().zip(&request.members) {
            part.output = Output::new(&part.dataset, member.write, request.style, session)?;
        }
        guards::check_outputs(&parts, request)?;

        Ok(Self {
            parts,
            fields: choice.names,
            is_label_guessed: choice.label.is_some() && !is_label_given,
            label: choice.label,
            keep: request.keep.clone(),
            matching: request.matching,
            criteria: request.criteria.clone(),
            lowest_threshold: request.lowest_threshold,
            notes: choice.notes,
            evidence: request.evidence.map(Into::into),
            other_inputs: request.other_inputs.iter().copied().cloned().collect(),
        })
    }

    /// The position of the part that the job is about: the first that is no reference.
    pub(crate) fn subject(&self) -> usize {
        self.parts
            .iter()
            .take_while(|part| part.role == Role::Reference)
            .count()
    }

    /// The size of all parts, unless one is a stream.
    pub(crate) fn bytes(&self) -> Option<u64> {
        self.parts.iter().map(|part| part.dataset.bytes()).sum()
    }

    /// Starts the file of evidence, if one was asked for.
    pub(crate) fn create_evidence(&self) -> Result<Option<Evidence>> {
        self.evidence.as_deref().map(Evidence::create).transpose()
    }

    /// The only part of a plan that has one.
    pub(crate) fn into_only_part(mut self) -> Part {
        self.parts.swap_remove(0)
    }
}

impl Part {
    /// Makes the member's dataset readable as often as its role needs, with the same header each time.
    fn open(
        member: &Member,
        label: Option<&str>,
        request: &Request,
        session: &Session,
    ) -> Result<Self> {
        let mut dataset =
            member
                .dataset
                .expecting(&fields::named_by_user(member.role, label, request));
        let converts = member.write.converts(&dataset);
        let mut needs_recording = false;
        let must_save = match member.role {
            Role::ReadOnce => false,
            Role::Corpus => converts,
            Role::Stream => {
                if member.write.copies_lines(&dataset)? {
                    dataset.allow_growth()?;
                }
                needs_recording =
                    converts && !member.write.is_stream() && dataset.streams_are_text(session)?;
                converts && !needs_recording
            }
            Role::Subject | Role::Reference | Role::Split | Role::Benchmark | Role::ReadAgain => {
                true
            }
        };
        if must_save {
            dataset = dataset.rereadable(session)?;
        }
        Ok(Self {
            name: member.name.into(),
            role: member.role,
            dataset,
            selection: Selection::default(),
            output: None,
            needs_recording,
        })
    }
}
