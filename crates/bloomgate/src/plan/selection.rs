//! The values that a pass takes from each row of a part.

use super::{Part, Request, Role};
use crate::read::Selector;
use crate::spec::Criterion;

/// A part's selectors, and the position among them of each value that the part has.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    pub(crate) selectors: Vec<Selector>,
    pub(crate) group: Option<usize>,
    pub(crate) label: Option<usize>,
    /// The whole row less its label, which stands for the row's text when no field is chosen.
    pub(crate) unlabelled_row: Option<usize>,
    /// The field that decides which copy stays.
    pub(crate) rank: Option<usize>,
    pub(crate) whole_row: Option<usize>,
}

impl Selection {
    /// The position of the compared fields.
    pub(crate) const KEY: usize = 0;

    pub(super) fn new(
        part: &Part,
        fields: Vec<String>,
        label: Option<&str>,
        request: &Request,
    ) -> Self {
        let is_whole_row = fields.is_empty();
        let mut key = Selector {
            fields,
            ..Selector::default()
        };
        // A row's embedding says nothing to the reader of an example.
        let is_semantic = request
            .criteria
            .iter()
            .any(|criterion| matches!(criterion, Criterion::Semantic(_)));
        if is_whole_row && is_semantic {
            key.except.extend(vector_column(part).map(String::from));
        }
        let mut selection = Self {
            selectors: vec![key],
            ..Self::default()
        };
        if part.role == Role::Reference {
            return selection;
        }
        if let Some(group) = request.group {
            selection.group = selection.add(Selector::one(group));
        }
        if let Some(label) = label {
            // A test split may withhold its labels.
            let optional = part.role == Role::Split;
            selection.label = selection.add(Selector {
                optional,
                ..Selector::one(label)
            });
            if is_whole_row {
                selection.unlabelled_row = selection.add(Selector {
                    except: vec![label.into()],
                    ..Selector::default()
                });
            }
        }
        if let Some(rank) = request.keep.field() {
            selection.rank = selection.add(Selector::one(rank));
        }
        if request.reads_whole_rows {
            selection.whole_row = selection.add(Selector::default());
        }
        selection
    }

    fn add(&mut self, selector: Selector) -> Option<usize> {
        self.selectors.push(selector);
        Some(self.selectors.len() - 1)
    }

    /// The compared fields, as this part spells them.
    pub(crate) fn fields(&self) -> &[String] {
        &self.selectors[Self::KEY].fields
    }

    /// The selectors of a pass that needs only the compared fields.
    pub(crate) fn key_only(&self) -> &[Selector] {
        &self.selectors[..=Self::KEY]
    }

    /// Whether a pass found the label. `found` has a flag for each field of each selector.
    pub(crate) fn found_label(&self, found: &[bool]) -> bool {
        let Some(label) = self.label else {
            return false;
        };
        let fields_before: usize = self.selectors[..label]
            .iter()
            .map(|selector| selector.fields.len())
            .sum();
        found.get(fields_before) == Some(&true)
    }
}

/// The field that holds the part's embeddings, if a field does.
pub(super) fn vector_column(part: &Part) -> Option<&str> {
    part.dataset.vectors.as_ref()?.column()
}
