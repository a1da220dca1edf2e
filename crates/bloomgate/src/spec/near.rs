use crate::{Error, Result, Shingle};

/// Near-duplicates: texts whose shingle sets have at least this Jaccard similarity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Near {
    /// From 0.1 to 1; 0.8 by default.
    pub threshold: f64,
    /// By default word 5-grams for documents and character 5-grams for short texts.
    pub shingle: Option<Shingle>,
}

impl Default for Near {
    fn default() -> Self {
        Self {
            threshold: 0.8,
            shingle: None,
        }
    }
}

impl Near {
    /// The rows from which a shingle is chosen.
    pub const SAMPLE_ROWS: usize = 1000;

    /// Fails unless the threshold can be searched for.
    pub fn check(&self) -> Result<()> {
        let problem = || {
            Error::options(format!(
                "a near threshold is from 0.1 to 1, not {}",
                self.threshold
            ))
        };
        (0.1..=1.0)
            .contains(&self.threshold)
            .then_some(())
            .ok_or_else(problem)
    }
}
