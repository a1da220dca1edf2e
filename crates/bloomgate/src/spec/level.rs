//! The levels at which two rows can match.

use serde::{Deserialize, Serialize};

use super::{Cosine, Near};
use crate::message::message;
use crate::{Error, Hint, Matching, Result};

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

/// A search by similarity that a job was asked to make, with its settings.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Criterion {
    Near(Near),
    Semantic(Cosine),
}

impl Criterion {
    /// The searches that a job's options ask for, in the order of their levels.
    pub(crate) fn all(near: Option<Near>, cosine: Option<Cosine>) -> Vec<Self> {
        let mut criteria = Vec::new();
        criteria.extend(near.map(Self::Near));
        criteria.extend(cosine.map(Self::Semantic));
        criteria
    }

    /// The option that asks for the search.
    pub(crate) fn option(self) -> &'static str {
        match self {
            Self::Near(_) => "near",
            Self::Semantic(_) => "vectors",
        }
    }

    /// Whether the search reads the words of the compared fields.
    pub(crate) fn reads_words(self) -> bool {
        match self {
            Self::Near(_) => true,
            Self::Semantic(_) => false,
        }
    }

    /// Fails unless the search can be made, beside equality by `matching`.
    pub(crate) fn check(self, matching: Matching) -> Result<()> {
        match self {
            Self::Near(_) if matching == Matching::Url => Err(Error::options(message![
                Hint::Option("near"),
                " compares words, not addresses; leave out ",
                Hint::value("normalize", "url"),
            ])),
            Self::Near(near) => near.check(),
            Self::Semantic(cosine) if cosine.threshold > 0.0 && cosine.threshold <= 1.0 => Ok(()),
            Self::Semantic(cosine) => Err(Error::options(format!(
                "a cosine threshold is above 0 and at most 1, not {}",
                cosine.threshold
            ))),
        }
    }
}
