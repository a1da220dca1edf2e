//! The hot loops of a filter: all the probes of a key, and batches that fetch their memory ahead.
//!
//! Every function is inlined into its caller's `dispatch!`, which compiles it for each vector
//! level.

use fearless_simd::Simd;

use super::probe::{Line, Probe};
use crate::Key;
use crate::memory::prefetch;

/// How many keys ahead a batch asks for memory.
const AHEAD: usize = 32;

/// The probes that a lookup always makes. Nearly every absent key fails one of two, and up to there
/// a branch would cost more than it saves.
const EAGER_PROBES: u32 = 2;

/// Starts to fetch the lines of the first `probes` probes of `key`.
#[inline(always)]
pub(super) fn fetch(lines: &[Line], probes: u32, key: Key) {
    for nth in 0..probes {
        let probe = Probe::new(key, nth, lines.len() as u64);
        prefetch(lines, probe.line as usize);
    }
}

/// Whether every bit of `key` is set.
#[inline(always)]
pub(super) fn test<S: Simd>(simd: S, lines: &[Line], probes: u32, key: Key) -> bool {
    let mut present = true;
    for nth in 0..probes {
        if nth >= EAGER_PROBES && !present {
            break;
        }
        let probe = Probe::new(key, nth, lines.len() as u64);
        present &= probe.test(simd, &lines[probe.line as usize]);
    }
    present
}

/// Sets every bit of `key` if `wanted`, and says whether that changed a line.
#[inline(always)]
pub(super) fn set<S: Simd>(
    simd: S,
    lines: &mut [Line],
    probes: u32,
    key: Key,
    wanted: bool,
) -> bool {
    let mut changed = false;
    for nth in 0..probes {
        let probe = Probe::new(key, nth, lines.len() as u64);
        changed |= probe.set(simd, &mut lines[probe.line as usize], wanted);
    }
    changed
}

/// Clears the flag in `new` of each key whose bits are all set.
#[inline(always)]
pub(super) fn test_flagged<S: Simd>(
    simd: S,
    lines: &[Line],
    probes: u32,
    keys: &[Key],
    new: &mut [bool],
) {
    let eager = probes.min(EAGER_PROBES);
    for &key in keys.iter().take(AHEAD) {
        fetch(lines, eager, key);
    }
    for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
        if let Some(&later) = keys.get(at + AHEAD) {
            fetch(lines, eager, later);
        }
        *new &= !test(simd, lines, probes, key);
    }
}

/// Sets the bits of each key whose flag in `new` is set, and clears the flag if they all were set.
#[inline(always)]
pub(super) fn set_flagged<S: Simd>(
    simd: S,
    lines: &mut [Line],
    probes: u32,
    keys: &[Key],
    new: &mut [bool],
) {
    for &key in keys.iter().take(AHEAD) {
        fetch(lines, probes, key);
    }
    for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
        if let Some(&later) = keys.get(at + AHEAD) {
            fetch(lines, probes, later);
        }
        *new = set(simd, lines, probes, key, *new);
    }
}

/// Clears the flag in `new` of each key whose bits are all set in one of `filters`.
///
/// Each filter has `line_count` lines, so a key's first probe is worked out once for all of them.
#[inline(always)]
pub(super) fn test_flagged_in<S: Simd>(
    simd: S,
    filters: &[&[Line]],
    line_count: u64,
    probes: u32,
    keys: &[Key],
    new: &mut [bool],
) {
    // A key fetches a line of every filter, so fewer keys keep as many lines on their way.
    let ahead = (2 * AHEAD).div_ceil(filters.len()).max(2);
    for (at, (&key, new)) in keys.iter().zip(new).enumerate() {
        let probe = Probe::new(key, 0, line_count);
        let later_key = keys[(at + ahead).min(keys.len() - 1)];
        let later_probe = Probe::new(later_key, 0, line_count);
        let mut present = false;
        for lines in filters {
            prefetch(lines, later_probe.line as usize);
            present |= probe.test(simd, &lines[probe.line as usize]);
        }
        if probes > 1 && present {
            // A closure would not be compiled for the vector level, so this is no `any`.
            present = false;
            for lines in filters {
                present = present || test(simd, lines, probes, key);
            }
        }
        *new &= !present;
    }
}
