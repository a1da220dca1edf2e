//! Reports a decoder's failure, or its panic, as a damaged file.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::read::Format;
use crate::{Error, Result};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would be a decoder's, and be reported as a damaged file.
pub fn is_decoding() -> bool {
    DECODING.get()
}

pub(super) fn damaged(name: &str, format: Format, cause: impl Display) -> Error {
    let problem =
        format!("this is not a whole {format} file; it may be damaged or cut short ({cause})");
    Error::data(name, None, problem)
}

/// Runs `decode` and turns its panic into an error: the decoders panic on some kinds of damage.
pub(super) fn unless_damaged<T>(
    name: &str,
    format: Format,
    decode: impl FnOnce() -> Result<T>,
) -> Result<T> {
    DECODING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(false);
    outcome.unwrap_or_else(|_| Err(damaged(name, format, "the decoder failed")))
}
