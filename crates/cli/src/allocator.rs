//! Keeps mimalloc, the allocator of the command and of the Python module, within `--memory`.

use std::ffi::c_long;

use mimalloc::sys::mi_option_arena_max_object_size;

/// A block is large if this many of them would fill the cap. Under a cap of 32 MB, a job that spills
/// adds 26 MB to the process with this figure, and 38 MB with a third of it.
const LARGE_BLOCKS_IN_CAP: u64 = 96;

/// Hands large blocks back to the system as soon as they are freed. mimalloc would keep them for
/// some seconds, and so go over `cap` in a job that spills.
pub fn fit_within(cap: u64) {
    let large_block_kib = cap / LARGE_BLOCKS_IN_CAP / 1024;
    let largest_by_default = mimalloc::option_get(mi_option_arena_max_object_size);
    if let Ok(largest) = c_long::try_from(large_block_kib)
        && largest < largest_by_default
    {
        mimalloc::option_set(mi_option_arena_max_object_size, largest);
    }
}
