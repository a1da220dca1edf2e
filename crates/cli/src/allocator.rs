//! Tunes glibc's allocator, which would hand each chunk's buffers back to the kernel and fault them
//! in again for the next chunk.
//!
//! mimalloc needs no tuning, but it is no faster here and holds more: `prep` of 400,000 documents
//! takes 49 MB with it and 32 MB without, and `prep` of 5M Parquet rows 257 MB and 205 MB.

/// Lets the allocator keep freed memory, up to a small share of `cap`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn keep_freed_memory(cap: Option<u64>) {
    const MOST_KEPT: u64 = 128 << 20;
    let kept = cap.map_or(MOST_KEPT, |cap| MOST_KEPT.min(cap / 16)) as i32;
    // SAFETY: these only set thresholds of the allocator, and no worker thread has started.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, kept);
        libc::mallopt(libc::M_MMAP_THRESHOLD, kept / 6);
    }
}

/// Other allocators are left as they are.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn keep_freed_memory(_cap: Option<u64>) {}
