//! The levels at which two rows can match.

use serde::{Deserialize, Serialize};

use crate::Matching;

/// How alike two rows are, from the closest level to the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// The same text, byte for byte.
    Exact,
    /// The same apart from letter case, spacing, Unicode form and the spelling of numbers and times.
    Normalized,
    /// The same address.
    Url,
    /// Alike by their shingles.
    Near,
    /// Alike by their embeddings.
    Semantic,
}

impl Level {
    /// Every level, in order.
    pub const ALL: &[Self] = &[
        Self::Exact,
        Self::Normalized,
        Self::Url,
        Self::Near,
        Self::Semantic,
    ];

    /// The level's name in reports, and the `reason` in evidence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Normalized => "normalized",
            Self::Url => "url",
            Self::Near => "near",
            Self::Semantic => "semantic",
        }
    }

    /// Whether rows at this level have equal keys. At the other levels they have a similarity.
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Exact | Self::Normalized | Self::Url)
    }
}

/// A `Matching` is the rule by which a level of equality makes its keys.
impl From<Matching> for Level {
    fn from(matching: Matching) -> Self {
        match matching {
            Matching::Exact => Self::Exact,
            Matching::Normalized => Self::Normalized,
            Matching::Url => Self::Url,
        }
    }
}
