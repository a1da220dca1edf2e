//! Texts as words, shingles and MinHash bands. `docs/formats.md` specifies them; stored near gates
//! depend on it.

mod bands;
mod outline;
mod runs;
mod shingle;
mod words;

pub use bands::Bands;
pub use outline::Outline;
pub use runs::{PADDING, Runs};
pub use shingle::{Shingle, Shingler, grams, similarity};
pub use words::Words;
