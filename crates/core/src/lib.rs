//! The algorithms of bloomgate. Nothing here touches a file, a socket, a clock or a thread.
//!
//! Most programs want the `bloomgate` crate, which builds gates and dataset jobs on these parts.

pub mod bloom;
pub mod cosine;
mod error;
mod exact;
pub mod key;
mod memory;
mod mix;
mod ring;
mod set;
pub mod text;
pub mod window;

pub use error::Error;
pub use exact::KeyIndex;
pub use key::Key;
pub use memory::reserve_large;
pub use ring::{Ring, Slice};
pub use set::{KeySet, count_flags};
