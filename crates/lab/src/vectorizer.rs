//! Texts as word counts, with no vocabulary.

use bloomgate_core::text::Runs;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

/// The number of features.
pub const FEATURES: usize = 1 << 18;

/// The features that are not zero, each with its value, in no order.
pub type Features = [(u32, f32)];

/// The features of scikit-learn's `HashingVectorizer(n_features=2**18, alternate_sign=False)`:
/// words of two or more letters, in lower case, counted by their MurmurHash3 and scaled to
/// length 1.
pub struct Vectorizer {
    runs: Runs,
    /// How often each feature occurs in the text. Every count is zero between calls.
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

/// Whether Python's `\w` matches `character`.
fn is_word_character(character: char) -> bool {
    const IN_WORDS: GeneralCategoryGroup =
        GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Number);
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    character == '_' || IN_WORDS.contains(category)
}

/// The feature that counts `word`. scikit-learn takes the hash as signed, and drops the sign.
#[inline]
fn feature_of(word: &[u8]) -> u32 {
    let hash = murmurhash3::murmurhash3_x86_32(word, 0) as i32;
    hash.unsigned_abs() % FEATURES as u32
}

impl Vectorizer {
    /// The features of `text`.
    pub fn features(&mut self, text: &str) -> &Features {
        self.list_words(text);
        self.count_repeats();
        self.scale_to_unit_length();
        &self.features
    }

    /// Lists the feature of each word of `text`, with repeats, and with no value yet.
    fn list_words(&mut self, text: &str) {
        self.features.clear();
        if text.is_ascii() {
            self.runs.find(text.as_bytes(), b'_');
            for run in self.runs.iter() {
                if run.len() > 1 {
                    let word = &self.runs.lowered()[run];
                    self.features.push((feature_of(word), 0.0));
                }
            }
        } else {
            let lowered = text.to_lowercase();
            for word in lowered.split(|character| !is_word_character(character)) {
                let has_second_letter = word.chars().nth(1).is_some();
                if has_second_letter {
                    self.features.push((feature_of(word.as_bytes()), 0.0));
                }
            }
        }
    }

    /// Keeps each feature once, with the number of times that it was listed as its value.
    fn count_repeats(&mut self) {
        let features = &mut self.features[..];
        let counts = &mut self.counts[..];
        // The loop has no branch, since no predictor can guess which words repeat.
        let mut distinct = 0;
        for at in 0..features.len() {
            let (feature, _) = features[at];
            let (kept, _) = &mut features[distinct];
            *kept = feature;
            distinct += usize::from(counts[feature as usize] == 0);
            counts[feature as usize] += 1;
        }
        self.features.truncate(distinct);
        for (feature, value) in &mut self.features {
            *value = std::mem::take(&mut counts[*feature as usize]) as f32;
        }
    }

    fn scale_to_unit_length(&mut self) {
        let squares = self
            .features
            .iter()
            .map(|&(_, count)| f64::from(count).powi(2));
        let length = squares.sum::<f64>().sqrt() as f32;
        for (_, value) in &mut self.features {
            *value /= length;
        }
    }
}
