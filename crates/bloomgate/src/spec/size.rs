use serde::Deserialize;

/// The options of the sizing table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Size {
    /// The rates to show; a usual few if empty.
    pub error_rates: Vec<f64>,
    /// The factors by which the capacity exceeds the keys; a usual few if empty.
    pub headrooms: Vec<f64>,
}
