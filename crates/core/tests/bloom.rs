//! The filter against its formula, the textbook and its golden bits.

use std::assert_matches;

use bloomgate_core::bloom::{BloomFilter, GrowingFilter, Shape};
use bloomgate_core::{Error, Key, KeySet};

/// Distinct keys. Two families share none.
fn keys(family: &str, count: u64) -> Vec<Key> {
    (0..count)
        .map(|number| Key::of(format!("{family}{number}")))
        .collect()
}

fn filled(capacity: u64, error_rate: f64, keys: &[Key]) -> BloomFilter {
    let mut filter = BloomFilter::new(capacity, error_rate).unwrap();
    filter.insert_flagged(keys, &mut vec![true; keys.len()]);
    filter
}

/// The share of `probes` whose flags `unflag` clears.
fn share_seen(unflag: impl Fn(&[Key], &mut [bool]), probes: &[Key]) -> f64 {
    let mut new = vec![true; probes.len()];
    unflag(probes, &mut new);
    let seen = new.iter().filter(|new| !**new).count();
    seen as f64 / probes.len() as f64
}

/// Fills so many `filters` of one shape with `count` keys each, and compares their mean error rate
/// with the formula.
fn assert_errs_as_the_formula_says(shape: Shape, count: u64, filters: usize, probes: &[Key]) {
    let expected = shape.error_rate(count);
    let probes_for_100_errors = (100.0 / expected) as usize;
    let probes = &probes[..probes.len().min(probes_for_100_errors)];
    let rates = Vec::from_fn(filters, |nth| {
        let mut filter = BloomFilter::with_shape(shape, count).unwrap();
        let keys = keys(&format!("f{nth}-"), count);
        filter.insert_flagged(&keys, &mut vec![true; keys.len()]);
        share_seen(|keys, new| filter.unflag_present(keys, new), probes)
    });

    let filters = filters as f64;
    let mean = rates.iter().sum::<f64>() / filters;
    let squares: f64 = rates.iter().map(|rate| (rate - mean).powi(2)).sum();
    let variance = squares / (filters - 1.0);
    let standard_errors = (mean - expected).abs() / (variance / filters).sqrt();
    assert!(
        standard_errors < 4.0,
        "{count} keys in {shape:?}: {mean} against {expected}"
    );
}

#[test]
fn measured_error_is_within_four_standard_errors_of_the_formula() {
    let probes = keys("probe", 2_000_000);
    for (lines, lines_per_key, count) in [(1, 1, 50), (3, 1, 150), (20, 1, 700), (40, 2, 1000)] {
        let tiny = Shape {
            lines,
            lines_per_key,
        };
        assert_errs_as_the_formula_says(tiny, count, 200, &probes);
    }
    for (count, error_rate) in [(300_000, 1e-2), (100_000, 1e-3), (100_000, 1e-5)] {
        let large = Shape::new(count, error_rate).unwrap();
        assert_errs_as_the_formula_says(large, count, 16, &probes);
    }
}

#[test]
fn memory_is_within_a_tenth_of_the_textbook() {
    for hundredths in 200..=1200 {
        let error_rate = 10f64.powf(-f64::from(hundredths) / 100.0);
        let textbook = -1e6 * error_rate.ln() / 2f64.ln().powi(2);
        let ratio = Shape::new(1_000_000, error_rate).unwrap().bits() as f64 / textbook;
        assert!((1.0..=1.10).contains(&ratio), "{ratio} at {error_rate}");
    }
}

#[test]
fn positions_spread_over_filters_past_32_bits() {
    for bits in [(1u64 << 31) + 1, 1 << 32, 1 << 36] {
        let shape = Shape {
            lines: bits.div_ceil(512),
            lines_per_key: 3,
        };
        let mut sixteenths = [0f64; 16];
        for key in keys("k", 100_000) {
            // The eight bits of a line fall together, so only the first of them counts.
            for position in shape.positions(key).step_by(8) {
                sixteenths[(u128::from(position) * 16 / shape.bits()) as usize] += 1.0;
            }
        }
        let expected = 300_000.0 / 16.0;
        for count in sixteenths {
            assert!((count - expected).abs() < 4.0 * f64::sqrt(expected));
        }
    }
}

#[test]
fn strict_rates_use_the_whole_key() {
    let shape = Shape::new(500_000_000, 1e-12).unwrap();
    assert_eq!(shape.lines_per_key, 5);
    assert!(shape.error_rate(500_000_000) <= 1e-12);
    let key = Key::of("a");
    for bit in 0..128 {
        let neighbour = Key::from_bits(key.to_bits() ^ 1 << bit);
        let shared = shape
            .positions(key)
            .zip(shape.positions(neighbour))
            .filter(|(position, other)| position == other);
        assert!(shared.count() < 24, "bit {bit}");
    }
}

#[test]
fn a_growing_filter_keeps_its_rate_far_past_capacity() {
    let probes = keys("probe", 100_000);
    for (capacity, error_rate) in [
        (1, 0.01),
        (50, 0.01),
        (1000, 0.01),
        (1000, 0.5),
        (40_000, 0.1),
    ] {
        for family in ["a", "b", "c", "d", "e", "f"] {
            let mut filter = GrowingFilter::new(capacity, error_rate).unwrap();
            let keys = keys(family, 100_000);
            filter
                .insert_flagged(&keys, &mut vec![true; keys.len()])
                .unwrap();
            assert!(keys.iter().all(|key| filter.contains(*key)));
            let measured = share_seen(|keys, new| filter.unflag_present(keys, new), &probes);
            assert!(
                measured <= error_rate,
                "{capacity} at {error_rate}: {measured}"
            );
            let standard_error = (error_rate / probes.len() as f64).sqrt();
            assert!((measured - filter.error_rate()).abs() < 4.0 * standard_error);
        }
    }
}

#[test]
fn a_union_counts_both_sides_or_is_refused() {
    let left = keys("left", 900);
    let right = keys("right", 900);
    let mut merged = filled(2000, 0.01, &left);
    merged.union(&filled(2000, 0.01, &right)).unwrap();
    assert!(merged.estimated_count().abs_diff(1800) < 40);
    assert!(left.iter().chain(&right).all(|key| merged.contains(*key)));

    let mut small = filled(1000, 0.01, &left);
    let overfull = small.union(&filled(1000, 0.01, &right));
    assert_matches!(overfull, Err(Error::UnionOverCapacity { .. }));
    assert_eq!(small.words(), filled(1000, 0.01, &left).words());
    assert_eq!(small.union(&merged), Err(Error::DifferentShapes));
}

#[test]
fn impossible_settings_are_errors() {
    let error = |capacity, rate| BloomFilter::new(capacity, rate).err().unwrap();
    assert_eq!(error(0, 0.01), Error::ZeroCapacity);
    for rate in [0.0, 1.0, -0.1, f64::NAN, f64::INFINITY, 1e-300] {
        assert_matches!(error(10, rate), Error::ErrorRate(_));
    }
    for capacity in [1_000_000_000_000_000, u64::MAX] {
        assert_matches!(error(capacity, 0.01), Error::OutOfMemory { bytes } if bytes > 1 << 50);
    }
}

#[test]
fn a_size_in_bytes_gives_the_largest_capacity_that_fits() {
    let bytes = |capacity| GrowingFilter::first_shape(capacity, 0.01).unwrap().bytes();
    let capacity = GrowingFilter::capacity_within(1 << 20, 0.01).unwrap();
    assert!(bytes(capacity) <= 1 << 20);
    assert!(bytes(capacity + 1) > 1 << 20);
}
