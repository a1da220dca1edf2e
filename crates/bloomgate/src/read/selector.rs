//! What a job asks to be given from each row.

/// One value to take from every row.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selector {
    /// Names, dotted paths or positions. Several make a list; none means the whole row.
    pub(crate) fields: Vec<String>,
    /// Columns to leave out of the whole row.
    pub(crate) except: Vec<String>,
    /// Whether an input may lack the fields.
    pub(crate) optional: bool,
    /// The field is just a column's name, and this many columns before it have that name too.
    pub(crate) nth_namesake: Option<usize>,
    /// How values are handed over. The form of a pass's first selector holds for all its selectors.
    pub(crate) form: Form,
}

/// How values are handed over.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Form {
    /// Each value comes as it is compared.
    #[default]
    Values,
    /// If there is one selector, a list of floats may come packed, after
    /// [`PACKED_FLOATS`](super::PACKED_FLOATS).
    Floats,
    /// A list or an object in JSON comes as its text.
    NestedText,
    /// A whole row of JSON comes as its text, unchecked.
    RowText,
}

impl Form {
    pub(super) fn of(selectors: &[Selector]) -> Self {
        selectors.first().map_or_default(|selector| selector.form)
    }
}

impl Selector {
    pub(crate) fn of(fields: &[String]) -> Self {
        Self {
            fields: fields.to_vec(),
            ..Self::default()
        }
    }

    pub(crate) fn one(field: &str) -> Self {
        Self::of(&[field.into()])
    }
}
