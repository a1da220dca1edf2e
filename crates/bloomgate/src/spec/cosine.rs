/// Semantic duplicates: rows whose embeddings have at least this cosine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cosine {
    /// Above 0, and at most 1.
    pub threshold: f64,
    /// Compare a row only with those in the partitions nearest to it, and measure what that misses.
    pub partitioned: bool,
}

impl Default for Cosine {
    fn default() -> Self {
        Self {
            threshold: 0.9,
            partitioned: false,
        }
    }
}
