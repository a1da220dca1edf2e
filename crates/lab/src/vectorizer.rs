//! Texts as word counts, with no vocabulary.

use bloomgate_core::text::Runs;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

/// The number of features.
pub const FEATURES: usize = 1 << 18;

/// The features that are not zero, each with its value, in no order.
pub type Features = [(u32, f32)];

/// Gives the features of scikit-learn's `HashingVectorizer(n_features=2**18, alternate_sign=False)`:
/// words of two or more letters, in lower case, counted by their MurmurHash3 and scaled to length 1.
pub struct Vectorizer {
    runs: Runs,
    /// All zero between calls.
    counts: Vec<u32>,
    features: Vec<(u32, f32)>,
}

impl Default for Vectorizer {
    fn default() -> Self {
        Self {
            runs: Runs::default(),
            counts: vec![0; FEATURES],
            features: Vec::new(),
        }
    }
}

/// Python's `\w`.
fn is_word_character(sign: char) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(sign);
    sign == '_'
        || GeneralCategoryGroup::Letter
            .union(GeneralCategoryGroup::Number)
            .contains(category)
}

impl Vectorizer {
    /// The features of `text`.
    pub fn features(&mut self, text: &str) -> &Features {
        let Self {
            runs,
            counts,
            features,
        } = self;
        features.clear();
        let mut note = |word: &[u8]| {
            let hash = murmurhash3::murmurhash3_x86_32(word, 0) as i32;
            features.push((hash.unsigned_abs() % FEATURES as u32, 0.0));
        };
        if text.is_ascii() {
            runs.find(text.as_bytes(), b'_');
            runs.iter()
                .filter(|run| run.len() > 1)
                .for_each(|run| note(&runs.lowered()[run]));
        } else {
            let lowered = text.to_lowercase();
            let words = lowered
                .split(|sign| !is_word_character(sign))
                .filter(|word| word.chars().nth(1).is_some());
            words.for_each(|word| note(word.as_bytes()));
        }
        // Without a branch, since no predictor can guess which words repeat.
        let mut distinct = 0;
        for at in 0..features.len() {
            let feature = features[at].0;
            features[distinct].0 = feature;
            distinct += usize::from(counts[feature as usize] == 0);
            counts[feature as usize] += 1;
        }
        features.truncate(distinct);
        features.iter_mut().for_each(|(feature, value)| {
            *value = std::mem::take(&mut counts[*feature as usize]) as f32
        });
        let length = features
            .iter()
            .map(|(_, count)| f64::from(*count).powi(2))
            .sum::<f64>()
            .sqrt();
        features
            .iter_mut()
            .for_each(|(_, value)| *value /= length as f32);
        features
    }
}
