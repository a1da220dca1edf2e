//! Memory for tables that are probed at random: cache-line aligned, on huge pages, prefetched.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

use crate::Error;

pub(crate) const LINE_BYTES: usize = 64;
const LINE_WORDS: usize = LINE_BYTES / size_of::<u64>();

/// A zeroed array of `T`, each exactly one cache line.
///
/// The array is cut from a longer `Vec<u64>` because an over-aligned allocation is zeroed by hand,
/// which would make every page of an empty filter resident.
pub(crate) struct Lines<T> {
    /// The owner of the memory, which is reached only through `lines`.
    _words: Vec<u64>,
    lines: NonNull<[T]>,
}

// SAFETY: `lines` points into memory that only this value reaches, as in a `Box<[T]>`.
unsafe impl<T: Send> Send for Lines<T> {}
// SAFETY: as above; a shared reference gives only shared access.
unsafe impl<T: Sync> Sync for Lines<T> {}

impl<T: Pod> Lines<T> {
    pub(crate) fn zeroed(count: u64) -> Result<Self, Error> {
        const { assert!(size_of::<T>() == LINE_BYTES && align_of::<T>() <= align_of::<u64>()) };
        let refused = || Error::OutOfMemory {
            bytes: u128::from(count) * LINE_BYTES as u128,
        };
        // A spare line leaves room to start at a line boundary.
        let length = (u128::from(count) + 1) * LINE_WORDS as u128;
        let length = usize::try_from(length).map_err(|_| refused())?;
        let mut words: Vec<u64> = bytemuck::try_zeroed_vec(length).map_err(|()| refused())?;
        ask_for_huge_pages(&words);

        let bytes_to_boundary = words.as_ptr().addr().wrapping_neg() % LINE_BYTES;
        let first = bytes_to_boundary / size_of::<u64>();
        let aligned = &mut words[first..][..count as usize * LINE_WORDS];
        let lines = NonNull::from(bytemuck::cast_slice_mut::<u64, T>(aligned));
        Ok(Self {
            _words: words,
            lines,
        })
    }
}

impl<T: Pod> Deref for Lines<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the vector never moves its memory or lends it, and lives as long as `self`.
        unsafe { self.lines.as_ref() }
    }
}

impl<T: Pod> DerefMut for Lines<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { self.lines.as_mut() }
    }
}

impl<T: Pod> Clone for Lines<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeroed(self.len() as u64).expect("memory for a copy");
        copy.copy_from_slice(self);
        copy
    }
}

/// Spares a large table most of its page faults and TLB misses. A refusal costs only speed.
#[cfg(target_os = "linux")]
pub(crate) fn ask_for_huge_pages<T>(table: &Vec<T>) {
    const PAGE: usize = 4096;
    const LARGE_TABLE_BYTES: usize = 4 << 20;
    let bytes = table.capacity() * size_of::<T>();
    if bytes >= LARGE_TABLE_BYTES {
        // From the page boundary, the allocation stays one mapping, which `realloc` can move.
        let before = table.as_ptr().addr() % PAGE;
        let start = table.as_ptr().cast_mut().wrapping_byte_sub(before);
        // SAFETY: the range covers only pages that the vector touches, and this advice changes
        // neither their contents nor their protection.
        unsafe { libc::madvise(start.cast(), before + bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn ask_for_huge_pages<T>(_table: &Vec<T>) {}

/// Makes room for `more` items in a list that may grow to millions.
#[inline]
pub fn reserve_large<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve(more);
        ask_for_huge_pages(list);
    }
}

/// Starts loading `table[index]` into the cache. Any index is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(table: &[T], index: usize) {
    let address = table.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of every x86-64 processor.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and writes nothing.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    // Other processors get no hint.
    let _ = address;
}
