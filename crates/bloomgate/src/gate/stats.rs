use serde::Serialize;

/// What a gate has done and what it holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Keys offered.
    pub offered: u64,
    /// Keys called new.
    pub kept: u64,
    /// Keys called seen.
    pub dropped: u64,
    /// Keys remembered now.
    pub keys: u64,
    /// The number of keys that the gate was sized for, if it was.
    pub capacity: Option<u64>,
    /// The memory held.
    pub bytes: u64,
    /// The share of a filter's bits that are set.
    pub fill_ratio: Option<f64>,
    /// The chance, right now, that a new key is called seen.
    pub error_rate: f64,
    /// The layers that its filters have added.
    pub growths: u64,
    /// How often the gate started a new generation or slice.
    pub rotations: u64,
    /// With event time: keys that came so late that some or all of their window was forgotten.
    pub late: u64,
    /// With event time: keys dated more than a window ahead of those around them.
    pub stray: u64,
    /// For a confirmed gate: new keys that its filter alone would have dropped.
    pub false_positives: Option<u64>,
}
