//! Summaries of a few measurements. Each function needs at least one value.

/// The fewest values for which [`margin_of_mean`] is accurate.
const FEWEST_FOR_A_MARGIN: usize = 5;

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The middle value, or the higher of the two in the middle.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The standard deviation of a sample, or `None` for a single value.
pub(crate) fn standard_deviation(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((squares / (values.len() as f64 - 1.0)).sqrt())
}

/// Half the width of the mean's 95% interval, or `None` if there are too few values to say.
pub(crate) fn margin_of_mean(values: &[f64]) -> Option<f64> {
    if values.len() < FEWEST_FOR_A_MARGIN {
        return None;
    }
    let count = values.len() as f64;
    let degrees = count - 1.0;
    // Student's t, by its series in 1/degrees, which is within 1% from five values.
    let t = 1.96 + 2.372 / degrees + 2.823 / degrees.powi(2) + 2.556 / degrees.powi(3);
    Some(t * standard_deviation(values)? / count.sqrt())
}
