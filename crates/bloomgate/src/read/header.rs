//! Finds a column by its name or its position.

use std::collections::HashMap;

use crate::key::fold_name;

/// Whether `name` is what pandas calls an index with no name when it saves a frame. Such an index
/// is no part of a row.
pub(crate) fn is_pandas_index(name: &str) -> bool {
    name.starts_with("__index_level_")
}

/// Whether `field` may be a column's position, as opposed to its name.
pub(super) fn is_position(field: &str) -> bool {
    field.parse::<usize>().is_ok()
}

/// Column names, looked up in any letter case.
pub(crate) struct Header<'a> {
    names: &'a [String],
    /// The columns that have each folded name.
    folded: HashMap<String, Vec<usize>>,
}

impl<'a> Header<'a> {
    pub(crate) fn new(names: &'a [String]) -> Self {
        let mut folded = HashMap::<_, Vec<_>>::new();
        for (column, name) in names.iter().enumerate() {
            folded.entry(fold_name(name)).or_default().push(column);
        }
        Self { names, folded }
    }

    pub(super) fn name(&self, column: usize) -> &'a str {
        &self.names[column]
    }

    /// The columns that `name` can mean: those spelt the same, or else those that fold the same.
    pub(crate) fn namesakes(&self, name: &str) -> Vec<usize> {
        let Some(folded) = self.folded.get(&fold_name(name)) else {
            return Vec::new();
        };
        let exact: Vec<_> = folded
            .iter()
            .copied()
            .filter(|&column| self.names[column] == name)
            .collect();
        if exact.is_empty() {
            folded.clone()
        } else {
            exact
        }
    }

    /// The last column that `name` can mean, as the last of a repeated key counts in JSON.
    pub(super) fn named(&self, name: &str) -> Option<usize> {
        self.namesakes(name).pop()
    }

    /// The column that `field` numbers from 1, unless `field` is a column's name.
    pub(crate) fn numbered(&self, field: &str) -> Option<usize> {
        let position: usize = field.parse().ok()?;
        let column = position.checked_sub(1)?;
        if column >= self.names.len() || self.named(field).is_some() {
            return None;
        }
        Some(column)
    }

    /// The column that `field` names or numbers.
    pub(crate) fn find(&self, field: &str) -> Option<usize> {
        self.named(field).or_else(|| self.numbered(field))
    }
}
