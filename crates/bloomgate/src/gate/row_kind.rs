//! What a stored gate's keys were made from. Later runs must make their keys in the same way, or
//! equal keys would stand for different rows.

use serde::{Deserialize, Serialize};

use crate::key::fold_name;

/// What a row was to the first run that read one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum RowKind {
    /// A line of text.
    Lines {
        /// The cells of the first line, if it could be a table's header.
        header: Vec<String>,
    },
    /// A row of a table, or a JSON value.
    Records {
        /// The table's first row was data.
        no_header: bool,
        /// The names of the first columns.
        columns: Vec<String>,
        /// The fields that were chosen by their position.
        positions: Vec<Column>,
    },
}

/// A position that the user gave as a field, and the name that the column there had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) field: String,
    pub(crate) name: String,
}

impl RowKind {
    #[cfg(feature = "redis")]
    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a row kind has only string keys")
    }

    /// `gate` names the gate that `json` was kept with.
    #[cfg(feature = "redis")]
    pub(crate) fn from_json(json: &str, gate: &str) -> crate::Result<Self> {
        serde_json::from_str(json).map_err(|_| crate::Error::State {
            file: gate.into(),
            problem: "its record of what a row is cannot be read; upgrade bloomgate".into(),
        })
    }

    /// Whether equal keys of the two kinds stand for equal rows.
    pub(super) fn can_merge_with(&self, other: &Self) -> bool {
        if let Self::Lines { header: own } = self
            && let Self::Lines { header: theirs } = other
        {
            return !is_reordering(own, theirs);
        }
        if let Self::Records { positions: own, .. } = self
            && let Self::Records { positions, .. } = other
        {
            let mut pairs = own.iter().zip(positions);
            return pairs.all(|(own, theirs)| fold_name(&own.name) == fold_name(&theirs.name));
        }
        // No line has the key of a whole record, and a field that both kinds have means the same in
        // both.
        true
    }
}

/// Whether two headers have the same names in another order.
pub(crate) fn is_reordering(first: &[String], second: &[String]) -> bool {
    first != second && first.len() == second.len() && first.iter().all(|name| second.contains(name))
}
