//! A Bloom filter whose probes touch whole cache lines. `docs/formats.md` specifies its bits.

mod filter;
mod growth;
mod lines;
mod probe;
mod sizing;
mod words;

pub use filter::BloomFilter;
pub use growth::GrowingFilter;
pub use sizing::Shape;
pub use words::WordLayer;

/// The chance that at least one of several independent events happens.
pub fn any_of(chances: impl Iterator<Item = f64>) -> f64 {
    chances.fold(0.0, |so_far, chance| so_far + chance * (1.0 - so_far))
}
